import { writeSync } from "node:fs";
import type { ApplyEvent, ApplyResult } from "../engine/events";
import { isChanged } from "../engine/plan";
import { interruptible } from "./interrupt";
import { plainProgress } from "./progress/plain";
import type { Report } from "./report";
import type { ClusterWithPlan } from "./clusters";

interface ClusterResult extends ApplyResult {
  readonly path: string;
}

/** A terminal that nobody has sized reports 0 columns. */
const canRedraw = ({ stdout, stderr, env }: NodeJS.Process): boolean =>
  stdout.isTTY && stderr.isTTY && stderr.columns > 0 && env.TERM !== "dumb";

/** For plans that have consent. One cluster after another, since two of them may share a Proxmox cluster and its vmids. */
export async function execute(planned: readonly ClusterWithPlan[], report: Report): Promise<ClusterResult[]> {
  const changes = planned.flatMap(({ plan }) => plan.resources).filter(isChanged).length;
  const isLive = changes > 0 && canRedraw(process);
  const progress = isLive
    ? (await import("./progress/live")).liveProgress(changes)
    : plainProgress((text) => report.tell(text));

  const applyAll = async (signal: AbortSignal): Promise<ClusterResult[]> => {
    signal.addEventListener("abort", () =>
      progress.announce("Stopping: waiting for the steps in progress. Press Ctrl-C again to leave at once."),
    );
    const results: ClusterResult[] = [];
    for (const { run, plan } of planned) {
      const prefix = planned.length > 1 ? `${plan.path}/` : "";
      const onEvent = (event: ApplyEvent): void => progress.onEvent({ ...event, key: prefix + event.key });
      const result = await run.apply(plan, { signal, onEvent, isConfirmed: true, isPartOfRun: true });
      results.push({ ...result, path: plan.path });
    }
    if (results.every(({ ok }) => ok)) for (const { run } of planned) await run.conclude();
    return results;
  };
  const onForced = (): void => {
    const message = "Left at once. Tasks may still be running on the cluster; the next apply picks them up.";
    // The process ends before a stream could be flushed.
    try {
      writeSync(process.stderr.fd, `\n${message}\n`);
    } catch {
      // There is nowhere left to say it.
    }
  };
  try {
    return await interruptible(applyAll, onForced);
  } finally {
    progress.close();
  }
}
