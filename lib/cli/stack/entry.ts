import { realpathSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { isSlotwiseError, messageOf, SlotwiseError } from "../../spec/diagnostic";
import { type AppProgress, type ProgressHook, watchProgress } from "../../spec/progress";
import { writingTemporary } from "../../spec/temporary";
import { systemAdvice } from "../errors";
import { scratchFolder, shortPath } from "../files";
import { type Bundle, bundleEntry, placeFinder } from "./bundle";
import { ErrorWatch, type LateError } from "./error-watch";
import { type Cdktf, preloadCdktf } from "./preload";
import { runToEnd } from "./run-to-end";
import { findSynthCalls, type SynthSearch } from "./synth-calls";

/** A program that ended without an error. */
export interface Ending {
  readonly search: SynthSearch | undefined;
  readonly apps: readonly AppProgress[];
  readonly lateError?: LateError;
}

interface EntryOptions extends Pick<ProgressHook, "holdLock"> {
  /** Called before the program starts. */
  readonly onCdktf?: (cdktf: Cdktf) => void;
  /** Lets the program end the process with `process.exit(0)`, unless this throws. */
  readonly onExit?: (ending: Ending) => void;
}

/** The entry's real path. */
export function findEntry(entry: string): string {
  const stats = statSync(entry, { throwIfNoEntry: false });
  if (stats?.isFile()) return realpathSync(entry);
  const summary = stats ? "This is not a file." : "There is no such file.";
  const fix = "Give the TypeScript file that declares the stack. `slotwise init` makes one.";
  throw new SlotwiseError({ code: "entry-missing", path: entry, summary, fix });
}

/** Runs a TypeScript or JavaScript file in this process, to its end. Throws if it fails in any way. */
export async function runEntry(entry: string, options: EntryOptions = {}): Promise<Ending> {
  const { holdLock, onCdktf, onExit } = options;
  const path = findEntry(entry);
  const bundle = await bundleEntry(path);
  const url = pathToFileURL(join(scratchFolder(), "stack.mjs"));
  const search = findSynthCalls(bundle);
  const errors = new ErrorWatch();
  const { apps } = watchProgress({ apps: [], onSynth: () => errors.onSynth(), holdLock });
  // A copy, since reading the stack runs aspects, which may declare more.
  const ending = (): Ending => ({ search, apps: structuredClone(apps), lateError: errors.lateError });
  // As under Node, for a program that asks whether it is the one being run.
  const { argv } = process;
  process.argv = argv.with(1, path);
  try {
    const code = errors.start(bundle.code);
    writingTemporary(() => writeFileSync(url, code));
    const cdktf = preloadCdktf(path);
    if (cdktf) onCdktf?.(cdktf);
    await runToEnd(url, onExit && (() => onExit(ending())));
    return ending();
  } catch (problem) {
    if (isSlotwiseError(problem)) throw problem;
    throw stackFailure(problem, placeOf(problem, url, bundle) ?? shortPath(entry));
  } finally {
    errors.stop();
    process.argv = argv;
  }
}

function stackFailure(cause: unknown, path: string): SlotwiseError {
  const type = cause instanceof Error && cause.name !== "Error" ? `${cause.name}: ` : "";
  // The bundler's names for imports mean nothing to the user.
  const summary = `The stack failed. ${type}${messageOf(cause).replace(/\bimport_\w+\./g, "")}`;
  const fix = systemAdvice(cause) ?? "Correct the stack, then run the command again.";
  return new SlotwiseError({ code: "stack-failed", path, summary, fix }, { cause });
}

/** `file:line` of the innermost call in the user's own files. */
function placeOf(problem: unknown, url: URL, bundle: Bundle): string | undefined {
  const trace = (problem instanceof Error && problem.stack) || "";
  const placeAt = placeFinder(bundle);
  for (const frame of trace.split(`${url.href}:`).slice(1)) {
    const [line = 0, column = 0] = frame.split(":").map((part) => Number.parseInt(part, 10));
    const place = placeAt(line - 1, column - 1);
    if (place) return place;
  }
  return undefined;
}
