import { spawn } from "node:child_process";
import { basename, delimiter, resolve as resolvePath } from "node:path";
import which from "which";
import { createInterface } from "node:readline";
import { stripVTControlCharacters } from "node:util";
import type { ProgramEnd, RunProgram } from "../engine/program";
import { messageOf } from "../spec/diagnostic";

/** Between asking a program to end, and killing it. */
const GRACE_MS = 5000;
/** What it has left running in the background may hold its streams open for good. */
const DRAIN_MS = 200;
const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** Runs programs in this folder. */
export function programsIn(cwd: string): RunProgram {
  const path = (process.env.PATH ?? "").split(delimiter).map((folder) => resolvePath(cwd, folder));
  const finds = (program: string): boolean =>
    which.sync(basename(program) === program ? program : resolvePath(cwd, program), {
      path: path.join(delimiter),
      nothrow: true,
    }) !== null;
  return Object.assign(runIn(cwd), { finds });
}

/** Each gets a process group of its own, so that ending it ends what it has started. */
const runIn =
  (cwd: string): RunProgram =>
  ({ command: [program = "", ...args], env, timeoutSeconds, signal, print }) =>
    new Promise((resolve) => {
      const child = spawn(program, args, {
        cwd,
        env: { ...process.env, ...env },
        stdio: ["ignore", "pipe", "pipe"],
        detached: true,
      });
      const streams = [child.stdout, child.stderr];
      for (const input of streams)
        createInterface({ input }).on("line", (line) =>
          print(stripVTControlCharacters(line).replace(/(?!\t)\p{Cc}/gu, "")),
        );

      const timers: NodeJS.Timeout[] = [];
      let cutShort: ProgramEnd | undefined;
      const kill = (name: NodeJS.Signals): void => {
        try {
          if (child.pid !== undefined) process.kill(-child.pid, name);
        } catch {
          // It has ended already.
        }
      };
      const killNow = (): void => kill("SIGKILL");
      const end = (how: "timed-out" | "interrupted"): void => {
        cutShort ??= { how };
        kill("SIGTERM");
        timers.push(setTimeout(killNow, GRACE_MS));
      };
      const interrupt = (): void => end("interrupted");
      const finish = (outcome: ProgramEnd): void => {
        if (cutShort) killNow();
        timers.forEach(clearTimeout);
        signal?.removeEventListener("abort", interrupt);
        running.delete(killNow);
        for (const stream of streams) stream.destroy();
        resolve(cutShort ?? outcome);
      };

      timers.push(setTimeout(() => end("timed-out"), Math.min(timeoutSeconds * 1000, LONGEST_TIMER_MS)));
      signal?.addEventListener("abort", interrupt);
      if (!process.listeners("exit").includes(killAll)) process.on("exit", killAll);
      running.add(killNow);
      child.on("error", (cause) => finish({ how: "unstarted", why: messageOf(cause) }));
      child.on("exit", (code, killer) => {
        const why = code === null ? `was ended by ${killer}` : `exited with ${code}`;
        const done = (): void => finish(code === 0 ? { how: "succeeded" } : { how: "failed", why });
        timers.push(setTimeout(done, DRAIN_MS));
        child.on("close", done);
      });
    });

/** For a second Ctrl-C, which leaves at once. */
const running = new Set<() => void>();
const killAll = (): void => running.forEach((kill) => kill());
