import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { CONCURRENCY } from "../lib/proxmox/client/limits";
import { deploy } from "./bridge";
import { earlierBuild } from "./earlier-build";
import type { Project } from "./fleet";
import { type Command, measure, type Measurement, sideBySide, withPeakMemory } from "./measure";
import { commandOf, FLOOR, REPOSITORY, SLOTWISE } from "./paths";
import { type SiteOptions, withSite } from "./site";
import { blankStack, clonesStack, STACK_FILE } from "./stacks";

/** One piece of work, what it is compared with, and its targets. */
export interface Row {
  readonly name: string;
  readonly baseline: string;
  readonly maxRatio: number;
  /** `maxRatio` is a target at this latency only. */
  readonly ratioAtMs?: number;
  readonly maxBytesRatio?: number;
  readonly maxRequests?: number;
  readonly maxMegabytes?: number;
  readonly rounds: number;
  readonly usesCluster: boolean;
  /** Ours, then the baseline's. */
  run(rounds: number, latencyMs: number): Promise<[Measurement, Measurement]>;
}

const CLONES = 50;
const TASK_SECONDS = 2;
/** What a plan may ask about the cluster as a whole, beside its one request for each VM. */
const CLUSTER_REQUESTS = 20;
/** It wrote each change to a new VM in a call of its own, and Terraform had no resource for each VM. */
const FIRST_RELEASE = "61c5f1e";

const commandsSideBySide = (subject: Command, baseline: Command, rounds: number): ReturnType<Row["run"]> =>
  sideBySide(
    () => measure(subject),
    () => measure(baseline),
    rounds,
  );

/** A change, or a VM that could not be read, fails the run. */
const emptyPlan = (project: Project, command = SLOTWISE): Command =>
  withPeakMemory({
    ...project,
    args: [command, "plan", STACK_FILE, "--detailed-exitcode"],
    prints: /^No changes\.\n$/,
  });

const floor = (project: Project, count: number): Command =>
  withPeakMemory({ ...project, args: [FLOOR], prints: new RegExp(`^${count}\n`) });

const planBesideFloor =
  (fleetSize: number): Row["run"] =>
  (rounds, latencyMs) =>
    withSite({ fleetSize, latencyMs }, (project) =>
      commandsSideBySide(emptyPlan(project), floor(project, fleetSize), rounds),
    );

const planBesideSmallerPlan =
  (largeSize: number, smallSize: number): Row["run"] =>
  (rounds, latencyMs) =>
    withSite({ fleetSize: largeSize, latencyMs }, (large) =>
      withSite({ fleetSize: smallSize, latencyMs }, (small) =>
        commandsSideBySide(emptyPlan(large), emptyPlan(small), rounds),
      ),
    );

/** Clones queue for their storage, and the last one still has to start. All tasks queue for their node. */
function fastestCloning(): Measurement {
  const byStorage = Math.ceil(CLONES / CONCURRENCY.allocationsPerStorage) + 1;
  const byNode = Math.ceil((2 * CLONES) / CONCURRENCY.writesPerNode);
  return { seconds: Math.max(byStorage, byNode) * TASK_SECONDS, peakBytes: 0 };
}

/** An apply on an empty cluster. It counts only if the plan after it is empty. */
const create = (stack: string, site: SiteOptions): Promise<Measurement> =>
  withSite(site, async (project) => {
    const command = commandOf(site.build ?? REPOSITORY);
    writeFileSync(join(project.cwd, STACK_FILE), stack);
    const apply = await measure(
      withPeakMemory({ ...project, args: [command, "apply", STACK_FILE, "--yes"] }),
    );
    await measure(emptyPlan(project, command));
    return apply;
  });

/** Waiting for tasks dominates it, so one round is enough. */
const createClones: Row["run"] = async (_rounds, latencyMs) => [
  await create(clonesStack(CLONES), { latencyMs, taskMs: TASK_SECONDS * 1000 }),
  fastestCloning(),
];

const createBeside =
  (count: number, baseline: { readonly count: number; readonly commit?: string }): Row["run"] =>
  (rounds, latencyMs) => {
    const build = baseline.commit === undefined ? undefined : earlierBuild(baseline.commit);
    return sideBySide(
      () => create(blankStack(count), { latencyMs }),
      () => create(blankStack(baseline.count), { latencyMs, build }),
      rounds,
    );
  };

const deployBesideFirstRelease =
  (count: number): Row["run"] =>
  (rounds, latencyMs) => {
    const build = earlierBuild(FIRST_RELEASE);
    return sideBySide(
      () => deploy(blankStack(count), { latencyMs }),
      () => deploy(blankStack(count), { latencyMs, build }),
      rounds,
    );
  };

export const ROWS: readonly Row[] = [
  {
    name: "help",
    baseline: "node -e 0",
    maxRatio: 3,
    rounds: 31,
    usesCluster: false,
    run: (rounds) =>
      commandsSideBySide({ args: [SLOTWISE, "--help"], prints: /^Usage/ }, { args: ["-e", "0"] }, rounds),
  },
  {
    name: "plan-200",
    baseline: "floor",
    maxRatio: 1.5,
    maxRequests: 200 + CLUSTER_REQUESTS,
    rounds: 9,
    usesCluster: true,
    run: planBesideFloor(200),
  },
  {
    name: "plan-1000",
    baseline: "floor",
    maxRatio: 2.5,
    maxRequests: 1000 + CLUSTER_REQUESTS,
    maxMegabytes: 300,
    rounds: 5,
    usesCluster: true,
    run: planBesideFloor(1000),
  },
  {
    name: "plan-10000",
    baseline: "plan-1000",
    maxRatio: 12,
    maxRequests: 10_000 + CLUSTER_REQUESTS,
    maxMegabytes: 1000,
    rounds: 2,
    usesCluster: true,
    run: planBesideSmallerPlan(10_000, 1000),
  },
  { name: "clone-50", baseline: "limits", maxRatio: 1.3, rounds: 1, usesCluster: true, run: createClones },
  {
    name: "create-50",
    baseline: FIRST_RELEASE,
    maxRatio: 0.6,
    ratioAtMs: 20,
    maxRequests: 50 * 15,
    rounds: 3,
    usesCluster: true,
    run: createBeside(50, { count: 50, commit: FIRST_RELEASE }),
  },
  {
    name: "create-2000",
    baseline: "create-200",
    maxRatio: 12,
    maxBytesRatio: 12,
    rounds: 1,
    usesCluster: true,
    run: createBeside(2000, { count: 200 }),
  },
  {
    name: "bridge-1000",
    baseline: FIRST_RELEASE,
    maxRatio: 3,
    rounds: 1,
    usesCluster: true,
    run: deployBesideFirstRelease(1000),
  },
];
