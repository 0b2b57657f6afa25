import type { Captured } from "../../spec/capture";
import { type Diagnostic, type Finding, warning } from "../../spec/diagnostic";
import type { AppProgress } from "../../spec/progress";
import type { Ending } from "./entry";
import type { SynthCall, SynthSearch } from "./synth-calls";

/* Whether a program that ended without an error had also declared all that it meant to. */

interface Verdict {
  /** The Apps that may lack something, each with the reason. */
  readonly unfinished: readonly { readonly owners: readonly string[]; readonly finding: Finding }[];
  /** The program has no `app.synth()`, so nothing can be said of it. */
  readonly lacksSynth: boolean;
}

const LOOK_FOR = "Look for a caught error, an early return or exit, or a promise that never settles.";

export const NO_SYNTH: Diagnostic = warning({
  code: "synth-missing",
  summary:
    "The program has no app.synth(), so one that stopped halfway would look as if the rest were removed.",
  fix: "End it with app.synth().",
});

function unfinishedAt(call: SynthCall | undefined, summary: string, fix: string): Finding {
  return { code: "stack-unfinished", path: call?.place, summary, fix };
}

/** For a program that ran in this process, where each synth and each caught error was watched. */
export function judgeEntry({ search, apps, lateError }: Ending, audience: "direct" | "terraform"): Verdict {
  const calls = search?.calls ?? [];
  // As in `main().catch(console.error); app.synth();`.
  const didNotWait =
    lateError === "of-earlier-work" && calls.length > 0 && calls.every(({ isTopLevel }) => isTopLevel);
  const failedWork = unfinishedAt(
    calls.at(-1),
    "Work that this app.synth() did not wait for has failed.",
    "Correct that error, or await that work before app.synth().",
  );
  // The direct route reads the App when the program has ended, so it has what came after the synth.
  const lateCounts = audience === "direct" && !lateError;
  return judge(apps, search?.calls.length === 0, (app) => {
    const shortfall = app.stage === "outgrown" && lateCounts ? undefined : findShortfall(app, search);
    return shortfall ?? (didNotWait ? failedWork : findRepeatMissed(apps, search));
  });
}

/** For a child process, of which less is known. cdktf demands a synth there, so in doubt it has one. */
export function judgeApp(apps: readonly AppProgress[], search: SynthSearch | undefined): Verdict {
  const doubtful = search?.calls.find(({ mayFollowError }) => mayFollowError);
  const summary = "This app.synth() is in a `catch` or `finally`, so the program may have failed before it.";
  const doubt = doubtful && unfinishedAt(doubtful, summary, "Call it only after all has gone well.");
  const hasNone = search?.calls.length === 0 && !search.hasHiddenImports;
  return judge(apps, hasNone, (app) => findShortfall(app, search) ?? findRepeatMissed(apps, search) ?? doubt);
}

function judge(
  apps: readonly AppProgress[],
  showsNoSynth: boolean,
  findingOf: (app: AppProgress) => Finding | undefined,
): Verdict {
  // A synth that ran outweighs the sources: it may be a package's.
  const lacksSynth = showsNoSynth && apps.every(({ stage }) => stage === "declaring");
  const unfinished = (lacksSynth ? [] : apps).flatMap((app) => {
    const finding = findingOf(app);
    return finding ? [{ owners: app.owners, finding }] : [];
  });
  return { unfinished, lacksSynth };
}

function findShortfall({ owners, stage }: AppProgress, search: SynthSearch | undefined): Finding | undefined {
  const app = owners.length > 0 ? `the App of ${owners.map((owner) => `"${owner}"`).join(", ")}` : "its App";
  const [only, another] = search?.calls ?? [];
  const shortfall = (summary: string, fix: string): Finding =>
    unfinishedAt(another ? undefined : only, summary, fix);
  switch (stage) {
    case "synthesized":
      return undefined;
    case "declaring":
      return shortfall(
        `The program ended without finishing an app.synth() for ${app}.`,
        `${LOOK_FOR} Each App needs its own app.synth().`,
      );
    case "outgrown":
      return shortfall(
        `The program declared more in ${app} after its app.synth().`,
        "Call app.synth() last, and await whatever declares VMs before it.",
      );
    case "after-error":
      return shortfall(
        `The app.synth() for ${app} ran in a \`catch\` or \`finally\`, after an error.`,
        "Correct that error, or call app.synth() after the code that handles it.",
      );
  }
}

/** A program that synthesizes one App twice in a row is not done after the first time. */
function findRepeatMissed(
  apps: readonly AppProgress[],
  search: SynthSearch | undefined,
): Finding | undefined {
  const most = Math.max(...apps.map(({ synths }) => synths));
  return findUnreached(search, most, (a, b) => a.callee === b.callee);
}

/** The first call that `reached` synths cannot account for, among related ones that follow each other. */
export function findUnreached(
  search: SynthSearch | undefined,
  reached: number,
  areRelated: (a: SynthCall, b: SynthCall) => boolean = () => true,
): Finding | undefined {
  const unreached = search?.calls.find(
    (call, index, calls) =>
      calls.slice(0, index).filter((each) => each.block === call.block && areRelated(each, call)).length >=
      reached,
  );
  return unreached && unfinishedAt(unreached, "The program ended before this app.synth().", LOOK_FOR);
}

/** For the direct route, whose planner removes nothing from an unfinished cluster. */
export function markUnfinished(captured: Captured, { unfinished, lacksSynth }: Verdict): Captured {
  const owners = new Set(unfinished.flatMap((app) => app.owners));
  const warnings = unfinished.map(({ finding }) =>
    warning({ ...finding, summary: `${finding.summary} So this run may remove nothing there.` }),
  );
  const clusters = captured.clusters.map((spec) =>
    owners.has(spec.owner) ? { ...spec, unfinished: true } : spec,
  );
  const diagnostics = [...captured.diagnostics, ...warnings, ...(lacksSynth ? [NO_SYNTH] : [])];
  return { ...captured, clusters, diagnostics };
}
