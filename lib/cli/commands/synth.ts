import { writeFileSync } from "node:fs";
import { fileLock } from "../../slots/lock-file";
import { captureFromNow, captureRequest } from "../../spec/capture";
import { error, messageOf, SlotwiseError, warning } from "../../spec/diagnostic";
import { ENDING_SIGNALS } from "../../spec/failures";
import { type AppProgress, noteSynth } from "../../spec/progress";
import { writingTo } from "../files";
import type { Report } from "../report";
import { type Ending, runEntry } from "../stack/entry";
import { PendingOutput } from "../stack/pending-output";
import type { Cdktf } from "../stack/preload";
import { findUnreached, judgeEntry, markUnfinished, NO_SYNTH } from "../stack/unfinished";

export function synth(entry: string, report: Report): Promise<void> {
  const request = captureRequest();
  return request ? handOver(entry, request.file, request.lockPath) : synthesize(entry, report);
}

/** As the `app` of cdktf.json, when another slotwise command runs that. */
async function handOver(entry: string, file: string, lockPath: string): Promise<void> {
  const collect = captureFromNow(fileLock(lockPath));
  const conclude = (ending: Ending): void => {
    const captured = markUnfinished(collect(), judgeEntry(ending, "direct"));
    writingTo(file, () => writeFileSync(file, JSON.stringify(captured)));
  };
  conclude(await runEntry(entry, { onExit: conclude }));
}

/** Terraform would remove whatever the output lacks, so only a whole program leaves any. */
async function synthesize(entry: string, report: Report): Promise<void> {
  const output = new PendingOutput();
  // The constructs know only of Apps that have a cluster, and a program may stop before its first.
  const anyApp: AppProgress = { owners: [], stage: "declaring", synths: 0 };

  const onCdktf = ({ App: { prototype } }: Cdktf): void => {
    const plainSynth = prototype.synth;
    prototype.synth = function (): void {
      writingTo(this.outdir, () => output.remember(this.outdir));
      outliveSignals();
      plainSynth.call(this);
      noteSynth(anyApp);
    };
  };
  const conclude = (ending: Ending): void => {
    const apps = ending.apps.length > 0 ? ending.apps : [anyApp];
    const { unfinished, lacksSynth } = judgeEntry({ ...ending, apps }, "terraform");
    const findings = unfinished.map(({ finding }) => finding);
    // It may have stopped before a later App had a cluster, or even existed.
    const synths = apps.reduce((sum, app) => sum + app.synths, 0);
    const reached = Math.max(anyApp.synths, synths);
    const unreached = findings.length === 0 ? findUnreached(ending.search, reached) : undefined;
    const refusals = (unreached ? [unreached] : findings).map((finding) =>
      error({ ...finding, summary: `${finding.summary} Nothing was written.` }),
    );
    if (refusals.length > 0) throw new SlotwiseError(refusals);
    if (lacksSynth) report.warn([NO_SYNTH]);
    output.keep();
    report.warn(apps.flatMap(({ settled = [] }) => settled));
  };

  try {
    conclude(await runEntry(entry, { holdLock: (lock) => output.holdLock(lock), onCdktf, onExit: conclude }));
  } catch (problem) {
    // As late as can be, since what is left of a failed program may still synthesize.
    process.prependOnceListener("exit", () => discard(output, report));
    throw problem;
  }
}

/** The process is ending, so nothing else would catch this. */
function discard(output: PendingOutput, report: Report): void {
  try {
    output.discard();
  } catch (cause) {
    const summary = `The output folder could not be put back as it was: ${messageOf(cause)}.`;
    const fix = "Check its permissions, and synthesize again before you deploy.";
    report.warn([warning({ code: "write-failed", summary, fix })]);
  }
}

const ignore = (): void => undefined;

/** A signal that has a listener fails the run in place of killing it, so the output can be put back. */
function outliveSignals(): void {
  for (const signal of ENDING_SIGNALS) process.off(signal, ignore).on(signal, ignore);
}
