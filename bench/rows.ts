import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { CONCURRENCY } from "../lib/proxmox/client/limits";
import type { Project } from "./fleet";
import { type Command, measure, type Measurement, sideBySide, withPeakMemory } from "./measure";
import { FLOOR, SLOTWISE } from "./paths";
import { withSite } from "./site";
import { clonesStack, STACK_FILE } from "./stacks";

/** One piece of work, what it is compared with, and its targets. */
export interface Row {
  readonly name: string;
  readonly baseline: string;
  readonly maxRatio: number;
  readonly maxMegabytes?: number;
  readonly rounds: number;
  readonly usesCluster: boolean;
  /** Ours, then the baseline's. */
  run(rounds: number, latencyMs: number): Promise<[Measurement, Measurement]>;
}

const CLONES = 50;
const TASK_SECONDS = 2;

/** A change, or a VM that could not be read, fails the run. */
const emptyPlan = (project: Project): Command =>
  withPeakMemory({
    ...project,
    args: [SLOTWISE, "plan", STACK_FILE, "--detailed-exitcode"],
    prints: /^No changes\.\n$/,
  });

const floor = (project: Project, count: number): Command =>
  withPeakMemory({ ...project, args: [FLOOR], prints: new RegExp(`^${count}\n`) });

const planBesideFloor =
  (fleetSize: number): Row["run"] =>
  (rounds, latencyMs) =>
    withSite({ fleetSize, latencyMs }, (project) =>
      sideBySide(emptyPlan(project), floor(project, fleetSize), rounds),
    );

const planBesideSmallerPlan =
  (largeSize: number, smallSize: number): Row["run"] =>
  (rounds, latencyMs) =>
    withSite({ fleetSize: largeSize, latencyMs }, (large) =>
      withSite({ fleetSize: smallSize, latencyMs }, (small) =>
        sideBySide(emptyPlan(large), emptyPlan(small), rounds),
      ),
    );

/** Clones queue for their storage, and the last one still has to start. All tasks queue for their node. */
function fastestCloning(): Measurement {
  const byStorage = Math.ceil(CLONES / CONCURRENCY.allocationsPerStorage) + 1;
  const byNode = Math.ceil((2 * CLONES) / CONCURRENCY.writesPerNode);
  return { seconds: Math.max(byStorage, byNode) * TASK_SECONDS, peakBytes: 0 };
}

/** Waiting for tasks dominates it, so one round is enough. */
const createClones: Row["run"] = (_rounds, latencyMs) =>
  withSite({ latencyMs, taskMs: TASK_SECONDS * 1000 }, async (project) => {
    writeFileSync(join(project.cwd, STACK_FILE), clonesStack(CLONES));
    const apply = await measure(
      withPeakMemory({ ...project, args: [SLOTWISE, "apply", STACK_FILE, "--yes"] }),
    );
    await measure(emptyPlan(project));
    return [apply, fastestCloning()];
  });

export const ROWS: readonly Row[] = [
  {
    name: "help",
    baseline: "node -e 0",
    maxRatio: 3,
    rounds: 31,
    usesCluster: false,
    run: (rounds) =>
      sideBySide({ args: [SLOTWISE, "--help"], prints: /^Usage/ }, { args: ["-e", "0"] }, rounds),
  },
  {
    name: "plan-200",
    baseline: "floor",
    maxRatio: 1.3,
    rounds: 9,
    usesCluster: true,
    run: planBesideFloor(200),
  },
  {
    name: "plan-1000",
    baseline: "floor",
    maxRatio: 1.5,
    maxMegabytes: 300,
    rounds: 5,
    usesCluster: true,
    run: planBesideFloor(1000),
  },
  {
    name: "plan-10000",
    baseline: "plan-1000",
    maxRatio: 12,
    maxMegabytes: 1000,
    rounds: 2,
    usesCluster: true,
    run: planBesideSmallerPlan(10_000, 1000),
  },
  { name: "clone-50", baseline: "limits", maxRatio: 1.3, rounds: 1, usesCluster: true, run: createClones },
];
