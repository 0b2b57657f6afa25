import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { delimiter, join } from "node:path";
import type { LockStore } from "../../slots/lock";
import { capture, type Captured, captureEnvironment, readCaptured, readFailure } from "../../spec/capture";
import { isSlotwiseError, SlotwiseError } from "../../spec/diagnostic";
import { scratchFolder, shortPath } from "../files";
import { bundleEntry } from "./bundle";
import { type Ending, runEntry } from "./entry";
import type { Project } from "./project";
import { findSynthCalls, isInPackage, type SynthSearch } from "./synth-calls";
import { judgeApp, judgeEntry, markUnfinished } from "./unfinished";

const APP_DEADLINE_MINUTES = 10;

/** Runs the stack and returns what it declared. What it prints goes to stderr. */
export function loadStack(project: Project, lock: LockStore): Promise<Captured> {
  // As cdktf-cli would.
  process.env.CDKTF_CONTEXT_JSON ??= JSON.stringify(project.context ?? {});
  return "entry" in project
    ? loadEntry(project.entry, lock)
    : runApp(project.command, project.folder, lock.location);
}

async function loadEntry(entry: string, lock: LockStore): Promise<Captured> {
  let ending: Ending | undefined;
  const captured = await capture(lock, async () => {
    ending = await printingToStderr(() => runEntry(entry));
  });
  return ending ? markUnfinished(captured, judgeEntry(ending, "direct")) : captured;
}

/** Keeps the stack from writing into our results. */
async function printingToStderr<Value>(work: () => Promise<Value>): Promise<Value> {
  const write = process.stdout.write.bind(process.stdout);
  process.stdout.write = process.stderr.write.bind(process.stderr);
  try {
    return await work();
  } finally {
    process.stdout.write = write;
  }
}

async function runApp(command: string, folder: string, lockPath: string): Promise<Captured> {
  const capturePath = join(scratchFolder(), "captured.json");
  const path = [join(folder, "node_modules", ".bin"), process.env.PATH].join(delimiter);
  const child = spawn(command, {
    cwd: folder,
    shell: true,
    stdio: ["ignore", process.stderr, process.stderr],
    env: { ...process.env, PATH: path, ...captureEnvironment(capturePath, lockPath) },
    timeout: APP_DEADLINE_MINUTES * 60_000,
  });
  await once(child, "exit");
  const failure = failureOf(child, capturePath);
  if (failure !== undefined) {
    const summary = `Its app, \`${command}\`, ${failure}.`;
    const fix = "Its own messages are above. Correct the stack, then run the command again.";
    throw new SlotwiseError({ code: "stack-failed", path: "cdktf.json", summary, fix });
  }
  const { program, ...captured } = readCaptured(capturePath);
  if (!program) return captured;
  return markUnfinished(captured, judgeApp(program.apps, await searchScript(program.script)));
}

function failureOf(child: ChildProcess, capturePath: string): string | undefined {
  if (child.killed) return `did not finish in ${APP_DEADLINE_MINUTES} minutes`;
  if (child.signalCode) return `was stopped by ${child.signalCode}`;
  return child.exitCode === 0 ? readFailure(capturePath) : "failed";
}

/** Reads the script that the app ran, and its local imports. Nothing if they cannot be read. */
async function searchScript(script: string | undefined): Promise<SynthSearch | undefined> {
  if (script === undefined || isInPackage(shortPath(script))) return undefined;
  try {
    return findSynthCalls(await bundleEntry(script));
  } catch (problem) {
    if (isSlotwiseError(problem)) return undefined;
    throw problem;
  }
}
