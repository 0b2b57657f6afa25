import { mkdirSync, writeFileSync } from "node:fs";
import { delimiter } from "node:path";
import { describe, expect, test } from "vitest";
import { BINARIES, createProject, fails, SLOW, succeeds } from "./project";

const STACK = `
  const pve = new ProxmoxCluster(stack, "pve", { defaults });
  const named = (id) => { const made = new resource.Resource(stack, id); made.overrideLogicalId(id); return made; };
  new TerraformVariable(stack, "note", { default: "" });
  named("other");
  new Vm(pve, "db");
  new Vm(pve, "web", { dependsOn: [named("dns")] });`;
const DNS = "null_resource.dns";
const OTHER = "null_resource.other";
const LIFETIME = "null_resource.slotwise_lab-pve_lifetime";
const FOLDER = "cdktf.out/stacks/lab";
const DATA_LOSS = { SLOTWISE_ALLOW: "data-loss" };

async function deployed(binary: string) {
  const project = await createProject(binary);
  await project.synth(STACK);
  await succeeds(project.apply());
  const writes = project.bed.writeCount();
  return {
    ...project,
    destroy: (args: string[] = [], env = {}) =>
      project.terraform(["destroy", "-auto-approve", "-no-color", ...args], env),
    refuses: async (running, reason: RegExp) => {
      const output = (await fails(running)).replace(/\s+/g, " ");
      expect(output).toMatch(reason);
      expect(output).toContain("SLOTWISE_ALLOW=data-loss");
      expect(project.bed.writeCount()).toBe(writes);
    },
  };
}

describe.for(BINARIES)("%s", SLOW, (binary) => {
  test("a targeted destroy erases no VM without consent, however it is spelt", async () => {
    const { apply, destroy, refuses, run, path, vmNames, expectNoChanges } = await deployed(binary);
    const runs = [
      () => destroy([`-target=${DNS}`]),
      () => destroy(["--target", LIFETIME]),
      () => apply(["-destroy", "-target", DNS]),
      () => destroy([], { TF_CLI_ARGS: `-target=${DNS}` }),
      () => destroy([], { TF_CLI_ARGS_destroy: `'-target' "${DNS}"` }),
      () => apply([], { TF_CLI_ARGS_apply: `-destroy -target=${DNS}` }),
      () => run(binary, [`-chdir=${FOLDER}`, "destroy", "-auto-approve", "-no-color", `-target=${DNS}`]),
    ];
    if (binary === "tofu") {
      writeFileSync(path(`${FOLDER}/targets`), DNS);
      writeFileSync(path(`${FOLDER}/excluded`), OTHER);
      const flags = [`-exclude=${OTHER}`, "-target-file=targets", "-exclude-file=excluded"];
      runs.push(...flags.map((flag) => () => destroy([flag])));
    }
    for (const start of runs) await refuses(start(), /db \(VM.*web \(VM.*has -target or -exclude/);

    await succeeds(apply());
    await expectNoChanges();
    await succeeds(destroy([`-target=${OTHER}`]));
    expect(await vmNames()).toEqual(["db", "web"]);
    await succeeds(destroy([`-target=${DNS}`], DATA_LOSS));
    expect(await vmNames()).toEqual([]);
  });

  test("a saved plan needs consent, and a replacement erases nothing even with it", async () => {
    const { apply, terraform, refuses, review, vmNames } = await deployed(binary);
    const replace = `-replace=${LIFETIME}`;
    await succeeds(apply([replace, "-var", "note=x -destroy"], DATA_LOSS));
    await succeeds(apply(["-destroy", "-destroy=false"], { ...DATA_LOSS, TF_CLI_ARGS_apply: replace }));
    await succeeds(terraform(["plan", replace, "-out=replace"]));
    expect(await fails(apply(["replace"], DATA_LOSS))).toMatch(/does\s+not\s+name/);
    const both = ["plan", replace, "-replace=terraform_data.slotwise_lab-pve_roster", "-out=both"];
    expect(await fails(terraform(both))).toMatch(/cannot\s+be\s+replaced/);
    await succeeds(terraform(["plan", "-destroy", `-target=${DNS}`, "-out=destroy"]));
    await refuses(apply(["-destroy", "destroy"]), /a saved plan does not say/);
    expect(await vmNames()).toEqual(["db", "web"]);
    expect((await review(["-destroy", `-target=${DNS}`])).actions).toEqual({ db: "delete", web: "delete" });
    await succeeds(apply(["plan"], DATA_LOSS));
    expect(await vmNames()).toEqual([]);
  });

  test("a whole destroy needs no variable", async () => {
    const { apply, run, vmNames } = await deployed(binary);
    const args = [`-chdir=${FOLDER}`, "destroy", "-auto-approve", "-var", "note=-target=apply"];
    await succeeds(run(binary, args, { TF_CLI_ARGS: "-no-color", TF_CLI_ARGS_apply: `-target=${DNS}` }));
    expect(await vmNames()).toEqual([]);

    await succeeds(apply());
    await succeeds(apply([], { TF_CLI_ARGS_apply: "-destroy" }));
    expect(await vmNames()).toEqual([]);
  });
});

test("Terraform is found above a wrapper around node", SLOW, async () => {
  const { destroy, refuses, path, vmNames } = await deployed("terraform");
  mkdirSync(path("shims"));
  writeFileSync(path("shims/node"), `#!/bin/sh\n"${process.execPath}" "$@"\nexit $?\n`, { mode: 0o755 });
  const env = { PATH: [path("shims"), process.env.PATH].join(delimiter) };
  await refuses(destroy([`-target=${DNS}`], env), /has -target/);
  await succeeds(destroy([], env));
  expect(await vmNames()).toEqual([]);
});

test("a parent that is not Terraform needs consent", SLOW, async () => {
  const { run, refuses, vmNames } = await deployed("terraform");
  const destroy = (env = {}) =>
    run("node", ["slotwise/bridge.mjs", "destroy", "slotwise/lab-pve.json"], env, FOLDER);
  await refuses(destroy(), /cannot read from Terraform's command line/);
  await succeeds(destroy(DATA_LOSS));
  expect(await vmNames()).toEqual([]);
});
