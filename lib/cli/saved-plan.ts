import { dirname, relative, resolve } from "node:path";
import writeFileAtomic from "write-file-atomic";
import * as z from "zod";
import { clusterDifference, differences } from "../engine/approval";
import { ALLOWANCES, type ClusterPlan, type ResourcePlan } from "../engine/plan";
import { withPlannedImages } from "../kinds/guest/image";
import type { Step } from "../kinds/guest/step";
import { isVmPlan } from "../kinds/guest/vm-plan";
import { kindsOf } from "../platforms";
import { FIRST_KIND } from "../slots/lock";
import { SlotwiseError } from "../spec/diagnostic";
import type { ClusterWithPlan, Request } from "./clusters";
import { readJsonFile, writingTo } from "./files";
import { toJson } from "./report";

/*
 * A saved plan holds what was asked and what was planned, but no spec: user-data may be secret.
 * `apply` runs the stack again and executes only the fresh plan, so the file can approve but never command.
 */

const FORMAT = "slotwise-plan";
const VERSION = 2;

const PLAN_OUTLINE = z.looseObject({
  path: z.string(),
  owner: z.string(),
  project: z.string().min(1).optional(),
  options: z.looseObject({}),
  vms: z.array(z.looseObject({ key: z.string(), steps: z.array(z.looseObject({ type: z.string() })) })),
});

/** Its list has the name of the first kind, whose plans need not say what they are. */
type StoredPlan = Omit<ClusterPlan, "resources"> & { readonly vms: readonly Omit<ResourcePlan, "kind">[] };

const toStored = ({ resources, ...plan }: ClusterPlan): StoredPlan => ({ ...plan, vms: resources });

function fromStored({ vms, ...plan }: StoredPlan): ClusterPlan {
  return withPlannedImages({ ...plan, resources: vms.map((each) => ({ kind: FIRST_KIND, ...each })) });
}

const SAVED_PLAN = z.object({
  format: z.literal(FORMAT),
  version: z.literal([1, VERSION]),
  /** Relative to the saved plan. Unset: the app of cdktf.json. */
  entry: z.string().optional(),
  stacks: z.array(z.string()),
  simulate: z.boolean(),
  options: z.object({
    allow: z.array(z.enum(ALLOWANCES)),
    only: z.array(z.string()),
    rebuild: z.array(z.string()),
    rebuildOutdated: z.boolean().optional(),
  }),
  clusters: z.array(
    z.object({
      endpoint: z.string().optional(),
      marks: z.array(z.string()).default([]),
      // It is only ever compared, so its outline is all that needs checking.
      plan: z.custom<StoredPlan>((value) => PLAN_OUTLINE.safeParse(value).success).transform(fromStored),
    }),
  ),
});

export type SavedPlan = z.infer<typeof SAVED_PLAN> & { readonly path: string };

const PLAN_AGAIN = "Make a new one with `slotwise plan --out`.";

export async function savePlan(
  path: string,
  request: Request,
  planned: readonly ClusterWithPlan[],
): Promise<void> {
  const { entry, stacks, simulate, options } = request;
  const clusters = await Promise.all(
    // The simulator has a new port in each run.
    planned.map(async ({ run, plan }) => ({
      ...(!simulate && (await run.identify())),
      plan: toStored(plan),
    })),
  );
  const asked = { entry: entry && relative(dirname(path), entry), stacks, simulate, options };
  const document = { format: FORMAT, version: VERSION, ...asked, clusters };
  writingTo(path, () => writeFileAtomic.sync(path, toJson(document)));
}

export function readSavedPlan(path: string): SavedPlan {
  const fix = `It must be a plan that this version of slotwise saved. ${PLAN_AGAIN}`;
  return { ...readJsonFile(path, SAVED_PLAN, { code: "plan-invalid", fix }), path };
}

/** The saved request, with what the command line adds to it. */
export function requestOf(saved: SavedPlan, given: Request): Request {
  if (saved.simulate !== given.simulate) {
    const summary = `This plan was made against ${saved.simulate ? "the simulator" : "a real cluster"}.`;
    const fix = `Apply it ${saved.simulate ? "with" : "without"} --simulate.`;
    throw new SlotwiseError({ code: "plan-invalid", path: saved.path, summary, fix });
  }
  const allow = [...new Set([...saved.options.allow, ...given.options.allow])];
  return {
    ...given,
    entry: given.entry ?? (saved.entry && resolve(dirname(saved.path), saved.entry)),
    stacks: saved.stacks,
    options: { ...saved.options, mode: "apply", allow },
  };
}

export async function refuseIfStale(saved: SavedPlan, planned: readonly ClusterWithPlan[]): Promise<void> {
  const gone = saved.clusters.filter((before) => !planned.some(({ plan }) => plan.path === before.plan.path));
  const reasons = [
    ...gone.map(({ plan }) => `The cluster ${plan.path} is no longer declared.`),
    ...(await Promise.all(planned.map((cluster) => differencesOf(cluster, saved)))).flat(),
  ];
  if (reasons.length === 0) return;
  const summary = ["The saved plan no longer stands, so nothing was changed.", ...reasons].join("\n");
  throw new SlotwiseError({ code: "plan-stale", path: saved.path, summary, fix: PLAN_AGAIN });
}

async function differencesOf({ run, plan }: ClusterWithPlan, saved: SavedPlan): Promise<string[]> {
  const before = saved.clusters.find((each) => each.plan.path === plan.path);
  if (!before) return [`The cluster ${plan.path} is not in it.`];
  const { endpoint = "", marks } = before;
  const elsewhere = saved.simulate ? undefined : clusterDifference({ endpoint, marks }, await run.identify());
  if (elsewhere) return [elsewhere];
  const comparable = (each: ClusterPlan): ClusterPlan => (saved.version === 1 ? asVersion1(each) : each);
  try {
    return differences(kindsOf(plan.platform), comparable(before.plan), comparable(plan));
  } catch (cause) {
    // Only the outline of the saved steps was checked.
    if (!(cause instanceof TypeError)) throw cause;
    return ["Its steps are damaged."];
  }
}

/** Version 1 listed neither the files that a run erases nor the VMs' UUIDs. */
function asVersion1(plan: ClusterPlan): ClusterPlan {
  const withoutFiles = (step: Step): Step[] => {
    if (step.type === "erase-file") return [];
    return [step.type === "destroy" ? { ...step, files: [] } : step];
  };
  const resources = plan.resources.map((each) =>
    isVmPlan(each) ? { ...each, uuid: undefined, steps: each.steps.flatMap(withoutFiles) } : each,
  );
  return { ...plan, resources };
}
