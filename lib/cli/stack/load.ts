import { spawn } from "node:child_process";
import { once } from "node:events";
import { delimiter, join } from "node:path";
import type { LockStore } from "../../slots/lock";
import { capture, type Captured, captureEnvironment, readCaptured } from "../../spec/capture";
import { SlotwiseError } from "../../spec/diagnostic";
import { scratchFolder } from "../files";
import { runEntry } from "./entry";
import type { Project } from "./project";

const APP_DEADLINE_MINUTES = 10;

/** Runs the stack and returns what it declared. What it prints goes to stderr. */
export function loadStack(project: Project, lock: LockStore): Promise<Captured> {
  // As cdktf-cli would.
  process.env.CDKTF_CONTEXT_JSON ??= JSON.stringify(project.context ?? {});
  return "entry" in project
    ? capture(lock, () => contained(() => runEntry(project.entry)))
    : runApp(project.command, project.folder, lock.location);
}

/** Keeps the stack from writing into our results, and from ending the process as if all were done. */
async function contained(work: () => Promise<void>): Promise<void> {
  const write = process.stdout.write.bind(process.stdout);
  const exit = process.exit.bind(process);
  process.stdout.write = process.stderr.write.bind(process.stderr);
  process.exit = (code): never => {
    throw new Error(`It called process.exit(${code ?? ""}).`);
  };
  try {
    await work();
  } finally {
    process.stdout.write = write;
    process.exit = exit;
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
  if (child.exitCode === 0) return readCaptured(capturePath);

  const failure = child.killed ? `did not finish in ${APP_DEADLINE_MINUTES} minutes` : "failed";
  throw new SlotwiseError({
    code: "stack-failed",
    path: "cdktf.json",
    summary: `Its app, \`${command}\`, ${failure}.`,
    fix: "Its own messages are above.",
  });
}
