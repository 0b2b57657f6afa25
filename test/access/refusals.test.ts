import { App, TerraformStack, Testing } from "cdktf";
import { ProxmoxCluster, Secret, VsphereCluster } from "slotwise";
import { afterAll, beforeAll, expect, test } from "vitest";
import { useLock } from "../../constructs/collect";
import { memoryLock } from "../../lib/slots/lock-file";
import { Lab, textOf } from "../support/lab";
import { startSimulatorBed } from "../support/proxmox-bed";
import { csi, CSI_FILE, declare } from "./support";

let bed;
beforeAll(async () => {
  bed = await startSimulatorBed();
});
afterAll(() => bed.close());

const nowhere = { path: undefined };

test.each([
  [{ role: { name: "PVEMine" } }, /CSI name: "PVEMine" is not a name for a role of your own/],
  [{ role: { name: "100" } }, /a number alone will not do/],
  [{ role: { name: "../users" } }, /is not the name of a role/],
  [{ role: { privileges: ["VM.Audit VM.Console"] } }, /privileges\[0\].* is not one privilege/],
  [{ role: { privileges: undefined } }, /privileges: This is required/],
  [{ user: { name: "ann" } }, /is not a user's name with its realm/],
  [{ user: { name: "ann@pve,root@pam" } }, /is not a user's name/],
  [{ user: { name: "root@pam" } }, /Proxmox keeps it for itself/],
  [{ user: { comment: "two\nlines" } }, /comment: .* is not one line/],
  [{ user: { comment: 'slotwise:{"v":1}' } }, /is not a text that can be stored here/],
  [{ user: { email: "ann" } }, /is not an email address/],
  [{ user: { expires: "2030-02-30" } }, /is not a date/],
  [{ user: { expires: "2030-01-31T18:00" } }, /with a zone/],
  [{ user: { password: "hunter2!" } }, /^(?!.*hunter2).*This must be a Secret/s],
  [{ user: { name: "ann@pam", password: Secret.fromEnv("ANN") } }, /is kept by the realm "pam"/],
  [{ token: { name: "1" } }, /is not a token's name/],
  [{ token: { secretFile: "~/csi" } }, /"~" is not expanded/],
  [{ token: { secretFile: "secrets/" } }, /is not the path of a file/],
  [{ token: { secretFile: "./slotwise.lock.json" } }, /is not a place for a secret/],
  [{ token: { secretFile: "cdktf.out/csi" } }, /is not a place for a secret/],
  [{ grant: { path: "/vm/100" } }, /is not a path of Proxmox's access list/],
  [{ grant: { pool: "team" } }, /this states path and pool/],
  [{ grant: nowhere }, /takes one of path, pool, storage, guest, and this states none/],
  [{ grant: { user: "root@pam" } }, /It may do everything already/],
  [{ grant: { ...nowhere, guest: 100 } }, /100 is not a guest of this cluster/],
])("the stack refuses %j", (parts, words) => {
  expect(() => new Lab(bed).specOf(csi(parts))).toThrow(words);
});

test.each([
  [{ role: { privileges: ["VM.Audi"] } }, 'no privilege "VM.Audi". Did you mean "VM.Audit"?'],
  [{ role: { privileges: ["VM.Monitor"] } }, 'no privilege "VM.Monitor"'],
  [{ role: false, grant: { role: "PVEAudtor" } }, 'Did you mean "PVEAuditor"?'],
  [{ user: false, grant: false }, 'csi user: There is no user "kubernetes-csi@pve"'],
  [{ user: { groups: ["ops"] } }, 'There is no group "ops"'],
  [{ grant: { user: undefined, token: "ann@pve!ci" } }, 'There is no token "ann@pve!ci"'],
  [{ grant: { ...nowhere, storage: "tank" } }, 'no storage "tank"'],
  [{ grant: { ...nowhere, pool: "team" } }, 'no pool "team"'],
  [{ token: { secretFile: undefined } }, "does not say where it goes"],
])("the plan refuses %j", async (parts, words) => {
  expect(await new Lab(bed).refusal(csi(parts))).toContain(words);
});

test("a pool that a guest of the plan makes will do, and a grant that changes nothing is warned of", async () => {
  const plan = await new Lab(bed).plan((pve) => {
    declare({ "vm-db": { proxmox: { pool: "team" } } })(pve);
    csi({ grant: { ...nowhere, pool: "team", user: undefined, token: "kubernetes-csi@pve!csi" } })(pve);
  });
  expect(textOf(plan)).toBe("");
  expect(textOf(plan, "warning")).toContain("this grant changes nothing");
});

test("two grants cannot be one entry", () => {
  const again = declare({ "grant-b": { role: "CSI", user: "kubernetes-csi@pve", path: "/" } });
  expect(() => new Lab(bed).specOf((pve) => [csi()(pve), again(pve)])).toThrow("is also used by");
});

function synth(...clusters: ((stack: TerraformStack) => unknown)[]) {
  const app = new App({ outdir: Testing.app().outdir });
  useLock(app, memoryLock());
  for (const [index, cluster] of clusters.entries()) csi()(cluster(new TerraformStack(app, `s${index}`)));
  return () => app.synth();
}

test("two tokens cannot share a file, even in two clusters", () => {
  const cluster = (stack) => new ProxmoxCluster(stack, "pve");
  expect(synth(cluster, cluster)).toThrow(`The secretFile "${CSI_FILE}" is also used by s0/pve/csi`);
});

test("vSphere and a native route say why they have none of this", () => {
  expect(synth((stack) => new VsphereCluster(stack, "vc"))).toThrow('only Proxmox has the kind "role"');
  expect(synth((stack) => new ProxmoxCluster(stack, "pve", { terraform: "telmate" }))).toThrow(
    "writes only VMs",
  );
});
