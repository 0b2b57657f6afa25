import { isChanged, type ResourcePlan } from "../../engine/plan";
import { isGuestKind } from "../../kinds/guest/words";
import type { ObservedSettings } from "../../kinds/settings/model";
import { type Diagnostic, type Finding, warning } from "../../spec/diagnostic";
import { haReply } from "../cluster/replies";
import { parseBoolean, toList } from "../codec/property-string";
import type { ProxmoxConnection } from "../connection";
import { fieldChange } from "../sections/file";
import { mayPrune, storageOfJob } from "./archives";
import { type Candidate, selectsGuest } from "./coverage";
import { isJobSpec } from "./props";

/* What making and destroying a guest does to backup jobs and to their backups. */

/** For a guest that is about to be made. A free id is chosen so that this finds nothing. */
export async function inheritedBackups(
  { archives, spec, run }: ProxmoxConnection,
  guest: Candidate & { readonly id: string },
): Promise<Finding[]> {
  const declared = spec.resources.filter(isJobSpec);
  const isItsJob = ({ fields: { vmid, pool, all, exclude } }: ObservedSettings): boolean =>
    toList(vmid).includes(guest.id) ||
    (pool !== undefined && pool === guest.pool) ||
    (parseBoolean(all) === true && !toList(exclude).includes(guest.id));
  const isChanging = ({ id }: ObservedSettings): boolean =>
    run.plans.some((plan) => plan.kind === "backup-job" && plan.id === id && isChanged(plan));
  const jobs = [
    ...declared
      .filter(({ props }) => selectsGuest(props, guest) && mayPrune({ "prune-backups": props.keep }))
      .map(({ defaultName, props }) => ({ name: defaultName, storage: props.storage ?? "" })),
    ...(await archives.jobs())
      .filter((job) => !isChanging(job) && isItsJob(job) && mayPrune(job.fields))
      .map(({ id, fields }) => ({ name: id, storage: storageOfJob(fields) })),
  ];
  const found = jobs.map(async ({ name, storage }): Promise<Finding[]> => {
    const count = (await archives.countsOn(storage)).get(guest.id);
    const summary = `"${storage}" holds ${count} backup${count === 1 ? "" : "s"} of an earlier guest ${guest.id}, which the job "${name}" would prune as it backs up this one.`;
    const fix = "State another `vmid` or none, or first restore or delete them.";
    return count === undefined ? [] : [{ code: "backups-pruned", prop: "vmid", summary, fix }];
  });
  return (await Promise.all(found)).flat();
}

/** A Volume's id is that of its holder. */
const hasGuest = ({ kind }: ResourcePlan): boolean => isGuestKind(kind) || kind === "volume";

/** The jobs that a destroy with `purge` would delete, since they name no guest that outlives this run. */
function jobsOnlyOf(
  jobs: readonly ObservedSettings[],
  id: string,
  run: readonly ResourcePlan[],
): ObservedSettings[] {
  const naming = jobs.filter(({ fields }) => toList(fields.vmid).includes(id));
  const isDoomed = (other: string): boolean =>
    other === id || run.some((plan) => plan.id === other && plan.action === "destroy" && hasGuest(plan));
  return naming.filter(({ fields }) => toList(fields.vmid).every(isDoomed));
}

/** Whether a guest may be destroyed with `purge`, which cannot spare one job. */
export async function mayPurge({ archives, run }: ProxmoxConnection, id: string): Promise<boolean> {
  return jobsOnlyOf(await archives.freshJobs(), id, run.plans).length === 0;
}

/** Proxmox destroys no HA resource without `purge`. `sid` is such as `vm:100`. */
export async function leaveHaUnpurged({ client }: ProxmoxConnection, sid: string): Promise<void> {
  const resources = await client.get("/cluster/ha/resources", haReply);
  if (resources.some((each) => each.sid === sid)) await client.leaveHa(sid);
}

/** For a guest that is about to be destroyed. `isReplicated` is asked only where it matters. */
export async function orphanedJobs(
  { archives, run }: ProxmoxConnection,
  id: string,
  isReplicated: () => Promise<boolean>,
): Promise<(Finding | Diagnostic)[]> {
  const letsGo = (job: ObservedSettings): boolean =>
    run.plans.some(
      (plan) =>
        plan.kind === "backup-job" &&
        plan.id === job.id &&
        (plan.action === "destroy" || fieldChange(plan, "vmid")),
    );
  const jobs = (await archives.jobs()).filter((job) => !letsGo(job));
  const [orphan] = jobsOnlyOf(jobs, id, run.plans);
  if (!orphan) return [];
  const code = "backup-job-orphaned";
  const what = `The backup job "${orphan.id}" is left with no guest`;
  if (await isReplicated()) {
    const summary = `${what}, and Proxmox would delete it together with this guest's replication.`;
    return [
      { code, summary, fix: "First delete the replication or the job, or give the job another guest." },
    ];
  }
  const naming = jobs.filter(({ fields }) => toList(fields.vmid).includes(id)).map((job) => `"${job.id}"`);
  const summary = `${what}. So that Proxmox does not delete it, the id ${id} stays in ${naming.join(" and ")}.`;
  return [
    warning({
      code,
      summary,
      fix: "Take it out under Datacenter > Backup, or each run reports it as missing.",
    }),
  ];
}
