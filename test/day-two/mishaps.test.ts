import { VmFleet } from "slotwise";
import { expect, test } from "vitest";
import { decodeVm } from "../../lib/proxmox/vm/codec/vm";
import { pendingReply, resourcesReply } from "../../lib/proxmox/cluster/replies";
import { textOf } from "../support/lab";
import { simulatorLab } from "../support/proxmox-bed";
import { applyVm, debian, idsOf, injectFault } from "./support";

const refusal = (status, message) => ({ type: "refuse", status, message });
const fleet =
  (count, props = {}) =>
  (pve) =>
    new VmFleet(pve, "web", { count, vm: debian(props) });
const agentCalls = ({ bed }) => bed.controls.requests.filter(({ path }) => path.includes("/agent")).length;

test.each([
  ["create", {}, /^POST .*\/qemu$/],
  ["clone", debian(), /\/clone$/],
])("a killed %s task fails the run, and later runs step around its stub", async (lock, props, call) => {
  const lab = await simulatorLab();
  injectFault(lab.bed, call, { type: "kill-task" });
  expect((await lab.tryApply({ db: props })).problems).toMatch(
    /unexpected status.*root can clear.*qm unlock/,
  );
  expect(lab.bed.controls.config(100).lock).toBe(lock);

  const { plan, id } = await applyVm(lab, props);
  expect(textOf(plan, "warning")).toContain('"qm unlock 100" and "qm destroy 100"');
  expect(id).toBe(101);
});

test("a vmid that is taken at the last moment is replaced by another", async () => {
  const lab = await simulatorLab();
  const { controls } = lab.bed;
  injectFault(
    lab.bed,
    /\/clone$/,
    ({ params }) => controls.addVm("pve2", Number(params.newid), { name: "theirs" }),
    2,
  );
  const ids = Object.values(idsOf((await lab.apply(fleet(4))).next));
  expect(new Set(ids).size).toBe(4);
  expect(
    controls
      .vmids()
      .filter((id) => !ids.includes(id))
      .map((id) => controls.config(id).name),
  ).toEqual(["theirs", "theirs", "debian-12"]);
});

test("clones of one template run a few at a time, and a lock that times out is tried again", async () => {
  const lab = await simulatorLab({ taskMs: 20 });
  let mostAtOnce = 0;
  lab.bed.controls.intercept(() => {
    const { controls } = lab.bed;
    const cloning = controls.vmids().filter((id) => controls.config(id).lock === "clone");
    mostAtOnce = Math.max(mostAtOnce, cloning.length);
  });
  const message = "clone failed: can't lock file '/var/lock/pve-manager/pve-storage-local-lvm' - got timeout";
  const timeouts = injectFault(lab.bed, /\/clone$/, { type: "fail-task", message }, 3);
  await lab.apply(fleet(8, { power: "stopped" }));
  expect([timeouts.count, lab.bed.controls.vmids().length]).toEqual([3, 9]);
  expect([1, 2]).toContain(mostAtOnce);
});

test("a clone that ends with warnings is a success, and shows them", async () => {
  const lab = await simulatorLab();
  injectFault(lab.bed, /\/clone$/, { type: "warn-task" });
  const { result } = await applyVm(lab, debian());
  expect(result.resources[0].warnings).toHaveLength(1);
  expect(lab.bed.controls.vmids()).toEqual([100, 9000]);
});

test.each([6, 60])("%i polls of a create task that end in HTTP 599 still give one VM", async (times) => {
  const lab = await simulatorLab();
  const polls = injectFault(
    lab.bed,
    /tasks\/.*qmcreate.*\/status$/,
    refusal(599, "Too many redirections"),
    times,
  );
  await applyVm(lab, {});
  expect(polls.count).toBeGreaterThanOrEqual(6);
  expect(lab.bed.controls.vmids()).toEqual([100, 9000]);
});

test("no plan asks a guest agent, and its requests grow by one for each VM", async () => {
  const lab = await simulatorLab();
  lab.bed.controls.setGuest("default", { agent: false });
  const requestsToPlan = async (count) => {
    await lab.apply(fleet(count));
    const earlier = lab.bed.controls.requests.length;
    await lab.plan(fleet(count, { waitFor: "addresses" }));
    return lab.bed.controls.requests.length - earlier;
  };
  const forTwo = await requestsToPlan(2);
  expect(await requestsToPlan(5)).toBe(forTwo + 3);
  expect(agentCalls(lab)).toBe(0);
});

test("a wait for an agent that is not installed ends, names the NIC, and keeps the VM", async () => {
  const lab = await simulatorLab();
  const props = debian({ nics: [{ name: "lan", ipv4: "dhcp" }], waitFor: { timeout: "30s" } });
  lab.bed.controls.setGuest("default", { agent: false });
  expect((await lab.tryApply({ db: props })).problems).toMatch(
    /After 30 s .* NIC "lan" .*agent is not running/,
  );
  lab.bed.controls.setGuest("default", { agent: true });
  expect((await applyVm(lab, props)).changes).toEqual([]);
});

test("a refusal to ask the agent is shown at once, and never polled", async () => {
  const lab = await simulatorLab();
  injectFault(
    lab.bed,
    /\/agent\//,
    refusal(403, "Permission check failed (/vms/100, VM.GuestAgent.Audit)"),
    Infinity,
  );
  const { problems } = await lab.tryApply({ db: debian({ waitFor: "addresses" }) });
  expect(problems).toContain("Grant VM.GuestAgent.Audit on /vms/100");
  expect(agentCalls(lab)).toBe(1);
});

test("replies mean the same with their numbers as strings", async () => {
  const lab = await simulatorLab();
  await applyVm(lab, debian({ cores: 4, balloon: false }));
  const asStrings = (reply) =>
    JSON.parse(JSON.stringify(reply, (_, value) => (typeof value === "number" ? String(value) : value)));
  const facts = { id: "100", node: "pve1", running: true, owner: "lab-pve", membership: {} };
  const [pending, resources] = [
    await lab.bed.get("/nodes/pve1/qemu/100/pending"),
    await lab.bed.get("/cluster/resources"),
  ];
  expect(asStrings(pending)).not.toEqual(pending);
  expect(decodeVm(pendingReply.parse(asStrings(pending)), facts)).toEqual(
    decodeVm(pendingReply.parse(pending), facts),
  );
  expect(resourcesReply.parse(asStrings(resources))).toEqual(resourcesReply.parse(resources));
});

test("an HTTP 400 shows the field and Proxmox's reason, and the corrected stack finishes the VM", async () => {
  const lab = await simulatorLab();
  const stack = { db: debian({ proxmox: { extra: { cpulimit: 999 } } }) };
  const { problems } = await lab.tryApply(stack, { allow: ["unchecked-config"] });
  expect(problems).toMatch(/HTTP 400.*cpulimit: .*maximum/);
  // It broke Proxmox's schema on purpose, which the bed would hold against the driver.
  lab.bed.controls.requests.length = 0;
  expect((await applyVm(lab, debian({ proxmox: { extra: { cpulimit: 2 } } }))).id).toBe(100);
});
