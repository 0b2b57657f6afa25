import { spawn } from "node:child_process";
import { once } from "node:events";
import { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { PEAK_MEMORY } from "./paths";
import type { Traffic } from "./traffic";

const DEADLINE_MS = 300_000;

/** One run of a program. */
export interface Command {
  /** Node unless stated. */
  readonly program?: string;
  readonly args: readonly string[];
  readonly cwd?: string;
  readonly env?: Readonly<Record<string, string>>;
  /** What it must print for the run to count. */
  readonly prints?: RegExp;
  /** Asks its simulator. */
  readonly traffic?: () => Promise<Traffic>;
}

export interface Measurement extends Partial<Traffic> {
  readonly seconds: number;
  /** Zero unless the command went through `withPeakMemory`. */
  readonly peakBytes: number;
}

export const withPeakMemory = (command: Command): Command => ({
  ...command,
  args: ["--require", PEAK_MEMORY, ...command.args],
});

/** From spawn to exit. It inherits only PATH: NODE_OPTIONS or extra certificates would pad every figure. */
export async function measure(command: Command): Promise<Measurement> {
  const { program = process.execPath, args, cwd, env, prints, traffic } = command;
  const before = await traffic?.();
  const started = performance.now();
  const child = spawn(program, args, {
    cwd,
    env: { PATH: process.env.PATH, ...env },
    stdio: ["ignore", "pipe", "pipe", "pipe"],
    timeout: DEADLINE_MS,
  });
  const outputs = Promise.all(child.stdio.filter((stream) => stream instanceof Readable).map(text));
  await once(child, "exit");
  const seconds = (performance.now() - started) / 1000;
  const [stdout = "", stderr = "", peakKiB] = await outputs;
  if (child.exitCode !== 0 || prints?.test(stdout) === false) {
    throw new Error(`${program} ${args.join(" ")} did not do its work:\n${(stdout + stderr).slice(-2000)}`);
  }
  const after = await traffic?.();
  return {
    seconds,
    peakBytes: Number(peakKiB) * 1024,
    ...(before && after && { requests: after.requests - before.requests, bytes: after.bytes - before.bytes }),
  };
}

/** The two take turns, so that a change in the machine's load meets both. The first round only warms up. */
export async function sideBySide(
  subject: () => Promise<Measurement>,
  baseline: () => Promise<Measurement>,
  rounds: number,
): Promise<[Measurement, Measurement]> {
  const ofSubject: Measurement[] = [];
  const ofBaseline: Measurement[] = [];
  for (let round = 0; round <= rounds; round++) {
    ofSubject.push(await subject());
    ofBaseline.push(await baseline());
  }
  return [summarise(ofSubject.slice(1)), summarise(ofBaseline.slice(1))];
}

/** The median time and bytes, and the highest peak and number of requests. */
function summarise(runs: readonly Measurement[]): Measurement {
  return {
    seconds: median(runs.map((run) => run.seconds)),
    peakBytes: Math.max(...runs.map((run) => run.peakBytes)),
    requests: Math.max(...runs.map((run) => run.requests ?? 0)),
    bytes: median(runs.map((run) => run.bytes ?? 0)),
  };
}

function median(values: readonly number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return ((sorted[Math.floor(middle)] ?? 0) + (sorted[Math.ceil(middle)] ?? 0)) / 2;
}
