import { realpathSync, statSync, writeFileSync } from "node:fs";
import { SourceMap, type SourceMapPayload } from "node:module";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { isSlotwiseError, messageOf, SlotwiseError } from "../../spec/diagnostic";
import { scratchFolder, shortPath } from "../files";
import { type Bundle, bundleEntry } from "./bundle";
import { preloadCdktf } from "./preload";

const DEADLINE_SECONDS = 300;

/** The entry's real path. */
export function findEntry(entry: string): string {
  const stats = statSync(entry, { throwIfNoEntry: false });
  if (stats?.isFile()) return realpathSync(entry);
  throw new SlotwiseError({
    code: "entry-missing",
    path: entry,
    summary: stats ? "This is not a file." : "There is no such file.",
    fix: "Give the TypeScript file that declares the stack. `slotwise init` makes one.",
  });
}

/** Runs a TypeScript or JavaScript file in this process, to its end. */
export async function runEntry(entry: string): Promise<void> {
  const path = findEntry(entry);
  const bundle = await bundleEntry(path);
  const url = pathToFileURL(join(scratchFolder(), "stack.mjs"));
  writeFileSync(url, bundle.code);
  try {
    preloadCdktf(path);
    await runUntilIdle(url);
  } catch (problem) {
    if (isSlotwiseError(problem)) throw problem;
    // The bundler's names for imports mean nothing to the user.
    const message = messageOf(problem).replace(/\bimport_\w+\./g, "");
    const summary =
      problem instanceof Error && problem.name !== "Error" ? `${problem.name}: ${message}` : message;
    throw new SlotwiseError(
      {
        code: "stack-failed",
        path: placeOf(problem, url, bundle) ?? shortPath(entry),
        summary: `The stack failed. ${summary}`,
        fix: "Correct the stack, then run the command again.",
      },
      { cause: problem },
    );
  }
}

/**
 * Ends when Node would: once nothing is left to do. A stack may declare VMs in an async function that it never
 * awaits, and stopping any sooner would plan to destroy them. So nothing else may be running meanwhile.
 */
async function runUntilIdle(url: URL): Promise<void> {
  let stopWatching: (() => void) | undefined;
  await new Promise<void>((resolve, reject) => {
    let isLoaded = false;
    const onIdle = (): void =>
      isLoaded ? resolve() : reject(new Error("It awaits something that never ends."));
    const overdue = new Error(
      `It is still running after ${DEADLINE_SECONDS} s. Close its timers and connections.`,
    );
    const deadline = setTimeout(reject, DEADLINE_SECONDS * 1000, overdue).unref();
    process.on("beforeExit", onIdle).on("uncaughtException", reject).on("unhandledRejection", reject);
    stopWatching = (): void => {
      clearTimeout(deadline);
      process.off("beforeExit", onIdle).off("uncaughtException", reject).off("unhandledRejection", reject);
    };
    import(url.href).then(() => (isLoaded = true), reject);
  }).finally(() => stopWatching?.());
}

/** `file:line` of the innermost call in the user's own files. */
function placeOf(problem: unknown, url: URL, { sourceMap }: Bundle): string | undefined {
  const trace = (problem instanceof Error && problem.stack) || "";
  const map = new SourceMap(JSON.parse(sourceMap) as SourceMapPayload);
  for (const frame of trace.split(`${url.href}:`).slice(1)) {
    const [line = 0, column = 0] = frame.split(":").map((part) => Number.parseInt(part, 10));
    const found = map.findEntry(line - 1, column - 1);
    // Sources that the bundler made up are named `namespace:path`.
    if ("originalSource" in found && !/^[\w-]{2,}:/.test(found.originalSource)) {
      return `${found.originalSource}:${found.originalLine + 1}`;
    }
  }
  return undefined;
}
