import { BackupJob, Vm, VmFleet } from "slotwise";
import { textOf } from "../support/lab";

export const NODES = ["pve1", "pve2", "pve3"];
export const NIGHTLY = { schedule: "02:30", storage: "local" };
export const SHARED_DISK = { name: "data", size: "1G", storage: "ceph" };

/** Stopped blank VMs by key, and a job for the keys in its `guests` and `exclude`. */
export const withJob = (vms, job?) => (pve) => {
  const made = Object.fromEntries(
    Object.entries(vms).map(([key, props]) => [key, new Vm(pve, key, { power: "stopped", ...props })]),
  );
  const named = (list) => list?.map((each) => made[each] ?? each);
  if (job)
    new BackupJob(pve, "nightly", {
      ...NIGHTLY,
      ...job,
      guests: named(job.guests),
      exclude: named(job.exclude),
    });
};

export const spreadFleet =
  (count, nodes, vm = {}, more = {}) =>
  (pve) =>
    new VmFleet(pve, "cp", { count, nodes, spread: true, vm: { disks: [SHARED_DISK], ...vm }, ...more });

export const jobsOf = (lab) => lab.bed.get("/cluster/backup");
export const rulesOf = (lab) => lab.bed.get("/cluster/ha/rules");

/** The node of each guest but the default template, by id. */
export const nodesOf = ({ bed: { controls } }) =>
  controls.vmids().flatMap((id) => (id === 9000 ? [] : controls.nodeOf(id)));

export const movesIn = ({ resources }) =>
  resources.flatMap(({ steps }) => steps).filter(({ type }) => type === "migrate").length;

export const warningsOf = async (lab, stack, options?) => textOf(await lab.plan(stack, options), "warning");

/** The refusal at synth or at plan, in words. */
export const refusalOf = (lab, stack, options?) =>
  lab.refusal(stack, options).catch((cause) => cause.diagnostics && cause.message);

export async function requestsOfPlan(lab, stack) {
  const { requests } = lab.bed.controls;
  const earlier = requests.length;
  await lab.plan(stack);
  return requests.length - earlier;
}

/** Leaves a backup of a guest that is gone. */
export async function backUpAndDelete({ bed }, vmid) {
  bed.controls.addVm("pve1", vmid, { name: "old", scsi0: "local-lvm:1" });
  await bed.api.write("POST", "/nodes/pve1/vzdump", { vmid, storage: "local" });
  bed.controls.deleteVm(vmid);
}
