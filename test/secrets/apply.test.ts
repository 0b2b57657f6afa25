import { type App, TerraformStack } from "cdktf";
import { CloudImage, ProxmoxCluster, Secret, Vm } from "slotwise";
import { simulate } from "slotwise/testing";
import { expect, onTestFinished, test } from "vitest";
import { resolveSecret } from "../../lib/spec/secret";
import { ct } from "../containers/support";
import { applyVm, debian, injectFault, seedOf } from "../day-two/support";
import { textOf } from "../support/lab";
import { simulatorLab } from "../support/proxmox-bed";
import { vault } from "./support";

const joining = (token, props = {}, verb = "join") =>
  debian({
    cloudInit: { userData: Secret.template`#cloud-config\nruncmd: [[${verb}, ${token}]]` },
    ...props,
  });

test("a command runs once for an apply, and never for a plan or when nothing needs it", async () => {
  const lab = await simulatorLab();
  const { secret, runs } = vault("first: value");
  const stack = { a: joining(secret()), b: debian({ cloudInit: { password: secret() } }) };
  expect(textOf(await lab.plan(stack), "warning")).toBe("");
  expect(runs()).toBe(0);
  await lab.apply(stack);
  expect(runs()).toBe(1);
  expect(seedOf(lab.bed, Number((await lab.vm(stack, "a")).id))).toContain('[[join, "first: value"]]');
  expect(lab.bed.writes().flatMap(({ params }) => params.cipassword ?? [])).toEqual(["first: value"]);
  await lab.apply({ ...stack, a: joining(secret(), { tags: ["x"] }) });
  expect(runs()).toBe(1);
});

test("the fixed text and the version are changes, and the value and its source are none", async () => {
  const lab = await simulatorLab();
  const { secret, store } = vault("first");
  const { id, config } = await applyVm(lab, joining(secret()));
  store("second");
  expect(await lab.changes({ db: joining(secret()) })).toEqual([]);
  expect(await lab.changes({ db: joining(Secret.fromEnv("OTHER")) })).toEqual([]);
  expect((await lab.changes({ db: joining(secret(), {}, "enrol") })).join()).toMatch(/cloud-?init/i);
  expect((await applyVm(lab, joining(secret({ version: 2 })))).config.ide2).not.toBe(config.ide2);
  expect(seedOf(lab.bed, id)).toContain('"second"');
  expect((await applyVm(lab, joining(secret()))).config.ide2).toBe(config.ide2);
});

test.each([
  ["a migration", { node: "pve2" }, {}],
  ["joining HA", { proxmox: { ha: true } }, {}],
  ["a rebuild", {}, { rebuild: ["db"], allow: ["data-loss", "restart"] }],
])(
  "%s needs the value before its first write, and the seed keeps its name",
  async (_what, props, options) => {
    const lab = await simulatorLab();
    const token = Secret.fromEnv("TOKEN");
    const base = { bootDisk: { storage: "ceph" } };
    lab.env.TOKEN = "first";
    const { id, config } = await applyVm(lab, joining(token, base));
    const next = joining(token, { ...base, ...props });
    const writes = lab.bed.writeCount();
    lab.env.TOKEN = undefined;
    await expect(lab.tryApply({ db: next }, options)).rejects.toThrow("TOKEN is missing");
    expect(lab.bed.writeCount()).toBe(writes);

    lab.env.TOKEN = "second";
    expect((await applyVm(lab, next, options)).config.ide2).toBe(config.ide2);
    if ("proxmox" in props)
      expect(lab.bed.controls.fileBytes("pve3", config.ide2.split(",")[0]).toString()).toContain('"second"');
    else expect(seedOf(lab.bed, id)).toContain('"second"');
  },
);

test("a migration that stops with the seed ejected is finished by the next run", async () => {
  const lab = await simulatorLab();
  const { secret } = vault("first");
  const { id } = await applyVm(lab, joining(secret()));
  const moved = joining(secret(), { node: "pve2" });
  let checksum;
  injectFault(lab.bed, /upload$/, ({ params }) => {
    checksum = params.checksum;
    return { type: "refuse", status: 400, message: `expected ${checksum}` };
  });
  const { problems } = await lab.tryApply({ db: moved });
  expect(checksum).toHaveLength(64);
  expect(problems).toContain("expected (secret)");
  await applyVm(lab, moved);
  expect(seedOf(lab.bed, id)).toContain('"first"');
});

test.each([
  [
    ["sh", "-c", "echo hunter$((1+1)); echo hunter$((1+1)) >&2; exit 3"],
    /`sh -c .*` of a Secret exited with 3/,
  ],
  [["slotwise-no-such-program"], /`slotwise-no-such-program` of a Secret could not be started/],
  [["true"], /output of `true` is missing or empty/],
  [["printf", "hunter%s\\nmore", "2"], /more than one line/],
])("a command that fails stops the apply before any write: %j", async (command, words) => {
  const lab = await simulatorLab();
  const password = Secret.fromCommand(command);
  for (const stack of [{ db: debian({ cloudInit: { password } }) }, ct({ password })]) {
    const failure = await lab.tryApply(stack).catch((cause) => cause);
    expect(failure.message).toMatch(words);
    expect(JSON.stringify(failure) + failure.message).not.toContain("hunter2");
  }
  expect(lab.bed.writeCount()).toBe(0);
});

test("a command has a deadline, and no shell", () => {
  const run = (command, timeoutSeconds) =>
    resolveSecret({ from: "command", name: command[0], command, timeoutSeconds }, {});
  expect(() => run(["sleep", "600"], 0.05)).toThrow("did not end within 0.05s");
  expect(run(["echo", "$HOME; *"], 60)).toBe("$HOME; *");
});

test("a simulation needs no value", async () => {
  const simulation = await simulate();
  onTestFinished(() => simulation.close());
  const { secret, runs } = vault("first");
  await simulation.apply((app: App) => {
    const defaults = { node: "pve1", storage: "local-lvm", network: "vmbr0" };
    const pve = new ProxmoxCluster(new TerraformStack(app, "lab"), "pve", { defaults });
    new Vm(pve, "a", joining(secret()));
    const image = new CloudImage(pve, "image", { url: secret() });
    new Vm(pve, "b", { image, cloudInit: { password: Secret.fromEnv("NOT_SET_ANYWHERE") } });
  });
  expect(runs()).toBe(0);
});
