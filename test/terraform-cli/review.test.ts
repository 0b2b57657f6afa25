import { spawnSync } from "node:child_process";
import { cpSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { earlierBuild } from "../../bench/earlier-build";
import {
  addressOf,
  BINARIES,
  cluster,
  createProject,
  DATA_LOSS,
  deployed,
  fails,
  SLOW,
  succeeds,
} from "./project";

/* What a reviewer, or a policy tool, finds in Terraform's own plan. */

const vm = (key: string, props = {}) => `new Vm(pve, "${key}", ${JSON.stringify(props)});`;
const DISKS = [{ name: "data", size: "2G" }];
const BYSTANDER = `output("id", new Vm(pve, "bystander").vmid);`;
/** A shallow clone lacks it. */
const hasFirstRelease = spawnSync("git", ["cat-file", "-e", "61c5f1e"]).status === 0;
const REFUSAL = { type: "refuse", status: 403, message: "Permission check failed" };

describe.for(BINARIES)("%s", SLOW, (binary) => {
  test("names each guest that is created, changed, repaired or destroyed, and no other", async () => {
    const project = await createProject(binary);
    const db = { memory: "1G", restart: "auto", disks: DISKS };
    const web = { startOnBoot: true };
    await project.synth(cluster(vm("db", db) + vm("web", web) + vm("old") + vm("cache") + BYSTANDER));
    const first = await project.review();
    expect(Object.values(first.actions)).toEqual(Array(5).fill("create"));
    expect(first.shown.db).toMatchObject({ kind: "vm", action: "create", hazards: "" });
    expect(JSON.parse(first.shown.db.props)).toEqual(db);
    await succeeds(project.apply(["plan"]));
    await project.expectNoChanges();

    await project.bed.edit(await project.idOf("web"), { onboot: 0 });
    const edited =
      vm("db", { ...db, memory: "2G", disks: [] }) + vm("store", { formerly: "cache", tags: ["a"] });
    await project.synth(cluster(edited + vm("web", web) + BYSTANDER));
    const { actions, shown, removals, json } = await project.review();
    expect(actions).toEqual({ db: "update", web: "update", store: "update", old: "delete" });
    expect(json).not.toContain("bystander");
    expect(shown.db.hazards).toBe("downtime,restart,detach");
    expect(shown.db.changes).toMatch(/memory: 1G → 2G[^]*detach disk "data"/);
    expect(shown.web).toMatchObject({
      hazards: "",
      changes: "startOnBoot: false → true  [changed outside slotwise]",
    });
    expect(shown.store.changes).toMatch(/rename from "cache"[^]*tag "a" added/);
    expect(shown.old.when_removed).toBe("destroy (data-loss)");
    expect(removals).toMatchObject({
      old: { hazards: "data-loss", changes: expect.stringContaining("erases") },
    });
    expect(await succeeds(project.terraform(["show", "-no-color", "plan"]))).toContain('detach disk "data"');
    await succeeds(project.apply(["plan"], DATA_LOSS));
    await project.expectNoChanges();
  });

  test("shows again what a failed apply has left, and nothing that it has finished", async () => {
    const project = await deployed(binary, cluster(vm("db") + vm("web") + vm("old")));
    const db = await project.idOf("db");
    await project.synth(cluster(vm("db", { tags: ["a"] }) + vm("web", { tags: ["a"] })));
    const mend = project.bed.controls.intercept(({ method, path }) =>
      method === "DELETE" || (method !== "GET" && path.includes(`/${db}/`)) ? REFUSAL : undefined,
    );
    await fails(project.apply([], DATA_LOSS));
    mend();
    const { actions, shown } = await project.review();
    expect(actions).toEqual({ db: "update", old: "delete" });
    expect(shown.db.changes).toBe('tag "a" added');

    // With a dependency, Terraform forgets a removed guest before the apply has ended.
    const web = 'new Vm(pve, "web", { tags: ["a"], dependsOn: [new resource.Resource(stack, "dns")] });';
    await project.synth(cluster(vm("db", { tags: ["a"] }) + web));
    expect(await fails(project.apply())).toContain("SLOTWISE_ALLOW=data-loss");
    expect((await project.review()).removals).toMatchObject({ old: { hazards: "data-loss" } });
    await succeeds(project.apply(["plan"], DATA_LOSS));
    expect(await project.vmNames()).toEqual(["db", "web"]);
    await project.expectNoChanges();
  });

  test("a targeted run does what it names, and no more", async () => {
    const stack = (tags: string[]) =>
      `${vm("db", { tags })} new resource.Resource(stack, "dns", { dependsOn: [new Vm(pve, "web", { tags: ${JSON.stringify(tags)} })] });`;
    const project = await deployed(binary, cluster(stack([]) + vm("old") + vm("older")));
    const tagged = async () => {
      const ids = await Promise.all(["db", "web"].map(project.idOf));
      return ids.map((id) => project.bed.controls.config(Number(id)).tags.split(";").includes("a"));
    };
    await project.synth(cluster(stack(["a"])));
    const all = { db: "update", web: "update", old: "delete", older: "delete" };
    expect((await project.review(["-target=null_resource.dns"])).actions).toEqual(all);

    const targets = ["web", "older"].map((key) => `-target=${addressOf(key)}`);
    const mixed = project.apply([...targets, "-target=null_resource.dns"], DATA_LOSS);
    expect(await fails(mixed)).toMatch(/Target\s+them\s+in\s+two\s+runs/);
    expect((await project.review(targets)).actions).toEqual({ web: "update", older: "delete" });
    await succeeds(project.apply(["plan"], DATA_LOSS));
    expect([await project.vmNames(), await tagged()]).toEqual([
      ["db", "old", "web"],
      [false, true],
    ]);

    const onlyDb = binary === "tofu" ? `-exclude=${addressOf("old")}` : `-target=${addressOf("db")}`;
    await succeeds(project.apply([onlyDb], DATA_LOSS));
    expect([await project.vmNames(), await tagged()]).toEqual([
      ["db", "old", "web"],
      [true, true],
    ]);
    const destroy = ["-destroy", `-target=${addressOf("db")}`];
    expect(await fails(project.apply(destroy, DATA_LOSS))).toMatch(/cannot\s+remove\s+single/);

    expect((await project.review()).actions).toEqual({ old: "delete" });
    await succeeds(project.apply(["plan"], DATA_LOSS));
    await project.expectNoChanges();
  });

  test.runIf(hasFirstRelease)(
    "a state and records of the first release are taken over with no write",
    async () => {
      const project = await createProject(binary);
      const stack = (props = {}) =>
        cluster(
          vm("db", { disks: DISKS, ...props }) +
            'new Vm(pve, "web", { dependsOn: [new resource.Resource(stack, "dns")] });' +
            BYSTANDER,
        );
      project.install(earlierBuild("61c5f1e"));
      await project.synth(stack());
      await succeeds(project.apply());
      const writes = project.bed.writeCount();

      project.install(".");
      await project.synth(stack());
      const unnamed = project.apply(["-destroy", "-target=null_resource.dns"], DATA_LOSS);
      expect(await fails(unnamed)).toMatch(/does\s+not\s+name/);
      const { actions, shown } = await project.review();
      expect(actions).toEqual({ db: "create", web: "create", bystander: "create" });
      expect(shown.db).toMatchObject({ action: "none", hazards: "", changes: "" });
      await succeeds(project.apply(["plan"]));
      await project.expectNoChanges();
      expect(project.bed.writeCount()).toBe(writes);

      await project.synth(stack({ tags: ["a"] }));
      expect((await project.review()).actions).toEqual({ db: "update" });
    },
  );
});

test(
  "what is stopped, released, left waiting or made by the direct route is shown as that",
  SLOW,
  async () => {
    const leaving = vm("parked", { whenRemoved: "stop" }) + vm("freed", { whenRemoved: "release" });
    const project = await deployed("terraform", cluster(vm("db", { cores: 1 }) + leaving));
    const stack = vm("db", { cores: 2 });
    await project.synth(cluster(stack));
    const { actions, shown, removals } = await project.review();
    expect(actions).toEqual({ db: "update", parked: "delete", freed: "delete" });
    expect([shown.parked.when_removed, shown.freed.when_removed]).toEqual([
      "stop, and keep until prune; a destroy erases it (data-loss)",
      "release",
    ]);
    expect(removals).toMatchObject({
      parked: { action: "stop", hazards: "downtime" },
      freed: { action: "release", hazards: "" },
    });
    expect(shown.db).toMatchObject({ hazards: "waiting", changes: "cores: 1 → 2  [at the next restart]" });
    await succeeds(project.apply(["plan"]));
    await project.expectNoChanges();

    project.write(cluster(stack + vm("direct")));
    await succeeds(project.slotwise(["apply", "--yes"]));
    await project.synth(cluster(stack));
    expect(Object.keys((await project.review()).removals)).toEqual(["direct"]);
    await succeeds(project.apply(["plan"], DATA_LOSS));
    expect(await project.vmNames()).toEqual(["db", "freed", "parked"]);
    await project.expectNoChanges();
  },
);

test("a target does not take along the guests below its key", SLOW, async () => {
  const stack = (tags: string[]) =>
    cluster(
      `new Vm(new Vm(pve, "db", { tags: ${JSON.stringify(tags)} }), "replica", { tags: ${JSON.stringify(tags)} });`,
    );
  const project = await deployed("terraform", stack([]));
  const writes = project.bed.writeCount();
  await project.synth(stack(["a"]));
  const refusal = await fails(project.apply([`-target=${addressOf("db")}`]));
  expect(refusal).toMatch(/would\s+change\s+"db\/replica"/);
  expect(project.bed.writeCount()).toBe(writes);
});

test("the synthesized folder says what it needs once it has left its project", SLOW, async () => {
  const project = await createProject("terraform");
  await project.synth(cluster(vm("db")));
  cpSync(project.path("cdktf.out/stacks/lab"), project.path("../alone"), { recursive: true });
  const output = await fails(project.run("terraform", ["plan", "-no-color"], {}, "../alone"));
  expect(output.replace(/\s+/g, " ")).toContain("Keep the folder at its place in that project");
  expect(output).not.toContain("ERR_MODULE_NOT_FOUND");
});
