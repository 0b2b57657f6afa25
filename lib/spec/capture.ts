import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, resolve } from "node:path";
import type { LockStore } from "../slots/lock";
import type { ClusterSpec } from "./cluster";
import { type Diagnostic, isSlotwiseError, SlotwiseError } from "./diagnostic";
import { watchFailures } from "./failures";
import { type AppProgress, watchProgress } from "./progress";
import { makeTemporaryFolder } from "./temporary";

/* How a stack hands what it declares to the command line, with no Terraform synthesis. */

export interface Captured {
  clusters: ClusterSpec[];
  /** Each value is JSON, in which strings may hold references to our own tokens. */
  outputs: { stack: string; name: string; value: unknown; sensitive: boolean }[];
  diagnostics: Diagnostic[];
}

/** What a child process leaves for the command line. */
export interface Handover extends Captured {
  /** Unset if the child has itself marked what is unfinished. */
  program?: { readonly script?: string; readonly apps: readonly AppProgress[] };
}

export interface CaptureHook {
  readonly lock: LockStore;
  /** One for each App, called once the entry has run. */
  readonly collectors: (() => Captured)[];
}

/** On `globalThis`, since the stack loads its own copy of this module. */
const HOOK = Symbol.for("slotwise.capture");
const hooks: typeof globalThis & { [HOOK]?: CaptureHook } = globalThis;

/**
 * Runs `load`, which imports the user's entry file, and returns what its App declared. `app.synth()` then
 * writes nothing, and an entry that never calls it works too. Only one capture can run at a time.
 */
export async function capture(lock: LockStore, load: () => Promise<void>): Promise<Captured> {
  // cdktf makes its output folder as soon as an App exists.
  const outdir = makeTemporaryFolder();
  const earlierOutdir = process.env.CDKTF_OUTDIR;
  process.env.CDKTF_OUTDIR = outdir;
  const hook: CaptureHook = (hooks[HOOK] = { lock, collectors: [] });
  try {
    await load();
    return collectAll(hook);
  } finally {
    delete hooks[HOOK];
    if (earlierOutdir === undefined) delete process.env.CDKTF_OUTDIR;
    else process.env.CDKTF_OUTDIR = earlierOutdir;
    rmSync(outdir, { recursive: true, force: true });
  }
}

/** For a child process: a capture that lasts to its end. Returns what collects the result. */
export function captureFromNow(lock: LockStore): () => Captured {
  const hook: CaptureHook = (hooks[HOOK] = { lock, collectors: [] });
  return () => collectOrExplain(hook);
}

function collectAll({ collectors }: CaptureHook): Captured {
  const apps = collectors.map((collect) => collect());
  return {
    clusters: apps.flatMap((app) => app.clusters),
    outputs: apps.flatMap((app) => app.outputs),
    diagnostics: apps.flatMap((app) => app.diagnostics),
  };
}

/** With this environment, a child process behaves as under `capture`, and writes the result to `file`. */
export function captureEnvironment(file: string, lockPath: string): Record<string, string> {
  return {
    SLOTWISE_CAPTURE_FILE: resolve(file),
    SLOTWISE_CAPTURE_LOCK: resolve(lockPath),
    CDKTF_OUTDIR: resolve(dirname(file), "cdktf.out"),
  };
}

/** In a child process: where `captureEnvironment` asked it to hand over. */
export function captureRequest(): { readonly file: string; readonly lockPath: string } | undefined {
  const { SLOTWISE_CAPTURE_FILE: file, SLOTWISE_CAPTURE_LOCK: lockPath } = process.env;
  return file && lockPath ? { file, lockPath } : undefined;
}

const failureFile = (file: string): string => `${file}.failed`;

/** How a child failed, if it noticed that itself. */
export function readFailure(file: string): string | undefined {
  return existsSync(failureFile(file)) ? readFileSync(failureFile(file), "utf8") : undefined;
}

/** For the constructs, as soon as they load, since a program may fail before its first cluster. */
export function reportFailuresIfCaptured(): void {
  const request = captureRequest();
  if (request && !hooks[HOOK]) watchFailures((what) => writeFileSync(failureFile(request.file), what));
}

/** A child that declared no cluster leaves no file. */
export function readCaptured(file: string): Handover {
  if (!existsSync(file)) return { clusters: [], outputs: [], diagnostics: [] };
  try {
    return JSON.parse(readFileSync(file, "utf8")) as Handover;
  } catch (cause) {
    const summary = "The app of cdktf.json ended before it had handed over its stacks.";
    throw new SlotwiseError(
      { code: "capture-failed", summary, fix: "Run it by itself to see why." },
      { cause },
    );
  }
}

/** For the constructs: the capture that this process is under, if any. */
export function activeCapture(openLock: (path: string) => LockStore): CaptureHook | undefined {
  const request = captureRequest();
  if (hooks[HOOK] || !request) return hooks[HOOK];

  const collect = captureFromNow(openLock(request.lockPath));
  const { apps } = watchProgress({ apps: [] });
  process.once("exit", () => {
    // Copied first, since collecting runs aspects, which may declare more.
    const program = { script: process.argv[1], apps: structuredClone(apps) };
    writeFileSync(request.file, JSON.stringify({ ...collect(), program } satisfies Handover));
  });
  return hooks[HOOK];
}

function collectOrExplain(hook: CaptureHook): Captured {
  try {
    return collectAll(hook);
  } catch (cause) {
    if (!isSlotwiseError(cause)) throw cause;
    return { clusters: [], outputs: [], diagnostics: [...cause.diagnostics] };
  }
}
