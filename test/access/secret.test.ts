import {
  chmodSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { TerraformStack } from "cdktf";
import { ProxmoxCluster } from "slotwise";
import { simulate } from "slotwise/testing";
import { expect, onTestFinished, test } from "vitest";
import { projectFiles, standInFiles } from "../../lib/spec/secret-files";
import { textOf } from "../support/lab";
import { injectFault } from "../day-two/support";
import { accessLab, csi, CSI_FILE, CSI_USER, declare } from "./support";

function scratch() {
  const folder = mkdtempSync(join(tmpdir(), "slotwise-test-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  return folder;
}

async function onDisk(options?) {
  const folder = scratch();
  const lab = Object.assign(await accessLab(options), { secretFiles: projectFiles(folder) });
  return { lab, folder, file: join(folder, CSI_FILE) };
}

test("the secret goes once into its file, and a file that is missing is only a note", async () => {
  const { lab, folder, file } = await onDisk();
  const events = [];
  const applied = await lab.apply(csi(), { onEvent: (event) => events.push(event) });
  const token = lab.secret();
  expect(statSync(file).mode & 0o777).toBe(0o600);
  expect(readdirSync(join(folder, "secrets"))).toEqual(["csi.token"]);
  const outputs = await lab.withRun(csi(), async (run) => [...(await run.outputs()).get("api-token")]);
  const elsewhere = [
    applied,
    events,
    outputs,
    [...lab.lock.read("lab-pve").resources],
    await lab.world(),
    lab.bed.writes(),
  ];
  expect(JSON.stringify(elsewhere)).not.toContain(token.trim().split("=")[1]);
  expect(applied.next.diagnostics).toEqual([]);

  rmSync(file);
  const { plan, changes } = await lab.apply(csi());
  expect(textOf(plan, "note")).toContain(`Its secret is not in ${CSI_FILE} here`);
  expect([changes, existsSync(file)]).toEqual([[], false]);
  expect(await lab.rightsOf(token)).toBeDefined();
});

test.each([9, 8] as const)(
  "on Proxmox VE %i, a new version replaces the secret and keeps the grants",
  async (version) => {
    const { lab, file } = await onDisk({ version });
    const stack = (secretVersion?) => (pve) => {
      csi({ token: { privilegeSeparation: true, secretVersion } })(pve);
      declare({ "grant-token": { role: "PVEAuditor", token: `${CSI_USER}!csi`, path: "/" } })(pve);
    };
    await lab.apply(stack());
    const first = lab.secret();
    expect(await lab.changes(stack(1))).toEqual([]);
    chmodSync(file, 0o644);
    expect((await lab.apply(stack(2))).changes).toEqual([
      `replace its secret (version 2, into ${CSI_FILE}): the old one stops working`,
    ]);
    expect([await lab.rightsOf(first), await lab.rightsOf(lab.secret())]).toEqual([
      undefined,
      ["Datastore.Audit", "VM.Audit"],
    ]);
    expect(statSync(file).mode & 0o777).toBe(0o600);
    expect(await lab.changes(stack())).toEqual([]);

    await lab.grant("/vms", "PVEVMUser", `${CSI_USER}!csi`);
    expect(await lab.refusal(stack(3))).toMatch(version === 8 ? /could lose the grant "PVEVMUser on/ : /^$/);
  },
);

test("an adopted token keeps its secret", async () => {
  const lab = await accessLab();
  const token = lab.bed.controls.addToken(`${CSI_USER}!csi`);
  await lab.apply(csi({ user: false, token: { adopt: true } }));
  expect([lab.secret(), await lab.rightsOf(token)]).toEqual([undefined, expect.any(Array)]);
});

test.each([
  ["another text", (file) => writeFileSync(file, "private notes"), "it holds something else"],
  ["another token", (file) => writeFileSync(file, "ann@pve!ci=private\n"), "it holds something else"],
  [
    "more than the token",
    (file) => writeFileSync(file, `${CSI_USER}!csi=1\nprivate\n`),
    "it holds something else",
  ],
  ["a folder", (file) => mkdirSync(file), "it is a folder, a link or a device"],
  ["a link", (file) => symlinkSync("private", file), "it is a folder, a link or a device"],
])("%s is not replaced, even if it turns up after the plan", async (_, put, words) => {
  const { lab, folder, file } = await onDisk();
  mkdirSync(join(folder, "secrets"));
  expect((await lab.tryApply(csi(), { between: () => put(file) })).problems).toContain(words);
  expect(await lab.bed.get(`/access/users/${CSI_USER}/token`)).toEqual([]);
  const refusal = await lab.refusal(csi());
  expect(refusal).toContain(`csi secretFile: The secret cannot go into ${CSI_FILE}: ${words}`);
  expect(refusal).not.toContain("private");
});

test("a file that cannot be made is refused at plan, and one that fails later leaves the token to be finished", async () => {
  const { lab, folder } = await onDisk();
  writeFileSync(join(folder, "secrets"), "");
  expect(await lab.refusal(csi())).toContain("The secret cannot go into");
  rmSync(join(folder, "secrets"));

  const files = lab.secretFiles;
  lab.secretFiles = { ...files, write: () => expect.fail("no space left") };
  expect((await lab.tryApply(csi())).problems).toContain("no space left");
  lab.secretFiles = files;
  expect((await lab.apply(csi())).changes).toEqual([
    expect.stringContaining("an earlier run did not finish"),
  ]);
  expect(await lab.rightsOf(lab.secret())).toBeDefined();
});

test("a stand-in for a file stays in its folder, wherever the path leads", () => {
  const folder = scratch();
  const files = standInFiles(join(folder, "a/b"));
  for (const path of ["../up", join(folder, "whole")]) files.write(path, path);
  expect([readdirSync(folder), readdirSync(join(folder, "a")), files.read("../up")]).toEqual([
    ["a"],
    ["b"],
    "../up",
  ]);
});

test("slotwise/testing shows settings apart from VMs, and touches no file", async () => {
  const secretFile = join(scratch(), "csi.token");
  const simulation = await simulate();
  onTestFinished(() => simulation.close());
  const stack = (app) =>
    csi({ token: { secretFile } })(new ProxmoxCluster(new TerraformStack(app, "lab"), "pve"));
  expect(await simulation.apply(stack)).toMatchObject({ vms: {}, resources: { CSI: { action: "create" } } });
  expect(simulation.resource("csi-user")).toEqual({
    kind: "user",
    id: CSI_USER,
    fields: { enabled: "true" },
  });
  expect(simulation.secretFile(secretFile)).toMatch(/^kubernetes-csi@pve!csi=\S+\n$/);
  expect(existsSync(secretFile)).toBe(false);
  await expect(simulation.plan(stack, { rebuild: ["csi"] })).rejects.toThrow("a new `secretVersion`");
});

test.each([/POST .*\/token\//, /PUT \/access\/acl/])(
  "a token that has to be made again gets its grants back, although the reply to %s is lost",
  async (write) => {
    const lab = await accessLab({ version: 8 });
    const to = (path) => ({ role: "PVEAuditor", token: `${CSI_USER}!csi`, path });
    const stack = (secretVersion) => (pve) => {
      csi({ token: { privilegeSeparation: true, secretVersion } })(pve);
      declare({ "grant-a": to("/vms"), "grant-b": to("/storage") })(pve);
    };
    await lab.apply(stack(1));
    injectFault(lab.bed, write, { type: "drop-reply" });
    await lab.apply(stack(2));
    expect(await lab.acl(/!csi/)).toHaveLength(2);
  },
);
