import { dirname, resolve } from "node:path";
import * as z from "zod";
import { findUp } from "../../find-up";
import { SlotwiseError } from "../../spec/diagnostic";
import { readConfig } from "../files";
import { findEntry } from "./entry";

/** Where the stack comes from. */
export type Project = {
  readonly folder: string;
  /** The `context` of cdktf.json. */
  readonly context?: Readonly<Record<string, unknown>>;
} & ({ readonly entry: string } | { readonly command: string });

const CONFIG = z.object({
  app: z.string().optional(),
  context: z.record(z.string(), z.unknown()).optional(),
});

/** The `app` that `init` writes. It runs as a named entry does, so it works before `npm install`, and --json has its errors. */
const OWN_SYNTH = /^(?:npx (?:--no(?:-install)? )?)?slotwise synth ([\w./-]+)$/;

export function findProject(entry: string | undefined): Project {
  const entryPath = entry === undefined ? undefined : findEntry(entry);
  const configPath = findUp(entryPath ? dirname(entryPath) : process.cwd(), "cdktf.json");
  const { app, context } = configPath ? readConfig(configPath, CONFIG) : {};
  if (entryPath) return { folder: dirname(entryPath), context, entry: entryPath };

  if (!configPath || !app?.trim()) {
    const summary = 'No entry file was given, and no cdktf.json with an "app" is in this folder or above it.';
    const fix =
      "Name the stack's file, as in `slotwise plan main.ts`, or start a project with `slotwise init`.";
    throw new SlotwiseError({ code: "entry-missing", summary, fix });
  }
  const folder = dirname(configPath);
  const ownEntry = OWN_SYNTH.exec(app.trim())?.[1];
  const isInProcess = ownEntry !== undefined && folder === process.cwd();
  return isInProcess
    ? { folder, context, entry: findEntry(resolve(folder, ownEntry)) }
    : { folder, context, command: app };
}
