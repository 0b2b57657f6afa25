import * as z from "zod";
import type { ResourcePlan } from "../../engine/plan";
import { applyChanges } from "../../kinds/guest/diff";
import type { Values } from "../../kinds/guest/record";
import { guestsOf } from "../../kinds/guest/spec";
import { finalNode, type VmPlan } from "../../kinds/guest/vm-plan";
import { isGuestKind } from "../../kinds/guest/words";
import type { ObservedSettings, SettingsStep } from "../../kinds/settings/model";
import { compareNaturally } from "../../slots/bus";
import { type Diagnostic, warning } from "../../spec/diagnostic";
import { ProxmoxError } from "../client";
import { poolsReply } from "../cluster/replies";
import { toList } from "../codec/property-string";
import type { ProxmoxConnection } from "../connection";
import { checkEach, missingNode } from "../sections/checks";
import { fieldChange } from "../sections/file";
import { type Problem, useOneOf } from "../vm/check/checked-vm";
import { grant } from "../vm/check/privileges";
import { mayPrune, storageOfJob } from "./archives";
import type { JobProps } from "./props";

type JobPlan = ResourcePlan<SettingsStep>;

export function checkJobs(
  link: ProxmoxConnection,
  plans: readonly JobPlan[],
  all: readonly ResourcePlan[],
  observed: readonly ObservedSettings[],
): Promise<Diagnostic[]> {
  const guests = all.filter((plan): plan is VmPlan => isGuestKind(plan.kind));
  return checkEach<JobProps>(link, plans, (plan, spec) => {
    const modify = grant("/", "Sys.Modify");
    if (!spec) return { grants: [modify] };
    const before = observed.find(({ id }) => id === plan.id)?.fields;
    const after = applyChanges(
      before ?? {},
      plan.steps.filter((step) => step.type === "set"),
    );
    const { props } = spec;
    const pool = fieldChange(plan, "pool")?.after;
    const fleecing = fieldChange(plan, "fleecing") && props.fleecingStorage;
    const storages = new Set([before ?? after, after].map(storageOfJob));
    return {
      grants: [
        modify,
        ...[...storages].map((storage) => grant(`/storage/${storage}`, "Datastore.Allocate")),
        ...(fleecing ? [grant(`/storage/${fleecing}`, "Datastore.AllocateSpace")] : []),
        ...(pool ? [grant(`/pool/${pool}`, "VM.Backup")] : []),
      ],
      problems: async () => [
        fieldChange(plan, "schedule") && (await scheduleProblem(link, props.schedule)),
        storageProblem(link, storageOfJob(after), "backup", "storage"),
        fleecing ? storageProblem(link, fleecing, "images", "fleecingStorage") : undefined,
        props.node === undefined ? undefined : missingNode(link, props.node, "node"),
        pool === undefined ? undefined : await poolProblem(link, pool),
        ...(fieldChange(plan, "vmid") ? await strangerProblems(link, props, guests) : []),
        ...(await memberWarnings(link, before, after, guests)),
      ],
    };
  });
}

/** Proxmox itself is asked, so that no grammar of ours can differ from its own. */
async function scheduleProblem({ client }: ProxmoxConnection, schedule = ""): Promise<Problem> {
  const finding = { code: "schedule-invalid", prop: "schedule" } as const;
  const fix = 'Write one such as "02:30", "mon..fri 21:00", "*/4:00" or "monthly".';
  try {
    const runs = await client.get("/cluster/jobs/schedule-analyze", z.array(z.unknown()), {
      schedule,
      iterations: 1,
    });
    return runs.length > 0
      ? undefined
      : { ...finding, summary: `The schedule "${schedule}" never comes round.`, fix };
  } catch (cause) {
    if (!(cause instanceof ProxmoxError) || cause.status !== 400) throw cause;
    return { ...finding, summary: `Proxmox does not take "${schedule}" for a schedule.`, fix };
  }
}

/** Proxmox would save the job all the same, and fail at its first run. */
function storageProblem(
  { catalog }: ProxmoxConnection,
  storage: string,
  content: string,
  prop: string,
): Problem {
  const { storages } = catalog.listing;
  const fitting = new Set(
    storages.filter((row) => toList(row.content).includes(content)).map(({ name }) => name),
  );
  if (fitting.has(storage)) return undefined;
  const what = content === "backup" ? "backups" : "disk images";
  const fix = useOneOf([...fitting].toSorted()) ?? `Add a storage for ${what} under Datacenter > Storage.`;
  return storages.some(({ name }) => name === storage)
    ? { code: "storage-content", prop, summary: `The storage "${storage}" holds no ${what}.`, fix }
    : {
        code: "storage-missing",
        prop,
        summary: `There is no storage "${storage}", or this login may not see it.`,
        fix,
      };
}

/** One that a guest of the stack states is made by whichever needs it first. */
export const isStatedPool = ({ spec }: ProxmoxConnection, pool: string): boolean =>
  guestsOf(spec).some(({ proxmox }) => proxmox?.pool === pool);

async function poolProblem(link: ProxmoxConnection, pool: string): Promise<Problem> {
  if (isStatedPool(link, pool)) return undefined;
  const pools = (await link.client.get("/pools", poolsReply)).map(({ poolid }) => poolid);
  if (pools.includes(pool)) return undefined;
  const fix = useOneOf(pools) ?? "State it as a guest's `proxmox.pool`, which makes it.";
  return {
    code: "pool-invalid",
    prop: "pool",
    summary: `There is no pool "${pool}", or this login may not see it.`,
    fix,
  };
}

/** For the guests that are given by vmid. */
async function strangerProblems(
  { catalog }: ProxmoxConnection,
  { guests = [] }: JobProps,
  plans: readonly VmPlan[],
): Promise<Problem[]> {
  const ids = guests.filter((each) => typeof each === "number").map(String);
  const problems = ids.map(async (id): Promise<Problem> => {
    const action = plans.find((plan) => plan.id === id)?.action;
    const exists = action
      ? action !== "destroy"
      : catalog.listing.guests.has(id) || (await catalog.isTaken(id));
    const summary = `There is no guest ${id}${action ? " after this run" : ""}.`;
    return exists
      ? undefined
      : { code: "vm-missing", prop: "guests", summary, fix: "Take it out, or correct it." };
  });
  return Promise.all(problems);
}

/** About the guests that the job is about to back up, to back up to another storage, or to prune the backups of. */
async function memberWarnings(
  { catalog, archives }: ProxmoxConnection,
  before: Values | undefined,
  after: Values,
  guests: readonly VmPlan[],
): Promise<Problem[]> {
  const { storages, onlineNodes, guests: listed } = catalog.listing;
  const storage = storageOfJob(after);
  const isIn = ({ vmid, pool, all, exclude }: Values, id: string): boolean =>
    toList(vmid).includes(id) ||
    (all === "1" ? !toList(exclude).includes(id) : pool !== undefined && listed.get(id)?.pool === pool);
  const wasIn = (id: string): boolean =>
    before !== undefined &&
    storageOfJob(before) === storage &&
    (mayPrune(before) || !mayPrune(after)) &&
    isIn(before, id);
  const prunes = (what: string, why: string): Diagnostic => {
    const summary = `"${storage}" already holds ${what}. This job prunes them too, ${why}.`;
    const fix = "Mark those that must stay as protected.";
    return warning({ code: "backups-pruned", prop: "keep", summary, fix });
  };
  const nodes = storages.filter(({ name }) => name === storage).map(({ node }) => node);
  const joining = guests.filter(
    ({ id = "", action }) => action !== "destroy" && isIn(after, id) && !wasIn(id),
  );
  const warnings = joining.map(async (plan): Promise<Problem> => {
    const { key, id = "", action } = plan;
    const node = finalNode(plan);
    if (nodes.length > 0 && onlineNodes.includes(node) && !nodes.includes(node)) {
      const summary = `"${key}" is on ${node}, which does not have the storage "${storage}", so its backups fail.`;
      return warning({
        code: "backup-skips",
        prop: "storage",
        summary,
        fix: "Enable the storage on that node.",
      });
    }
    // For a guest that is being made they are known to be another's, and its own plan is refused.
    const count = action !== "create" && mayPrune(after) && (await archives.countsOn(storage)).get(id);
    const what = `${count} backup${count === 1 ? "" : "s"} under the id ${id} of "${key}"`;
    return count ? prunes(what, "whichever guest they are of") : undefined;
  });
  const planned = new Set(guests.map(({ id }) => id));
  const others = [...listed.keys()].filter((id) => !planned.has(id) && isIn(after, id) && !wasIn(id));
  const counts = others.length > 0 && mayPrune(after) ? await archives.countsOn(storage) : undefined;
  const backedUp = others.filter((id) => counts?.has(id)).toSorted(compareNaturally);
  return [
    ...(await Promise.all(warnings)),
    backedUp.length > 0 ? prunes(`backups of ${backedUp.join(", ")}`, "whoever made them") : undefined,
  ];
}
