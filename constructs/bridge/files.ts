import { mkdirSync, realpathSync, writeFileSync } from "node:fs";
import { dirname, join, relative, sep } from "node:path";
import type { ISynthesisSession } from "cdktf";
import { findUp } from "../../lib/find-up";
import { BRIDGE_FOLDER, LAUNCHER } from "../../lib/terraform/bridge";
import { BRIDGE_FILE_VERSION, type BridgeFile } from "../../lib/terraform/bridge-file";
import type { ClusterModel } from "../model/cluster";

const PROGRAM = "dist/cli/bridge.mjs";

/** Every path in them is relative, so a synthesized folder works in another checkout. */
export function writeBridgeFiles(
  { stack, app }: ClusterModel,
  { outdir, manifest }: ISynthesisSession,
  name: string,
  contents: Pick<BridgeFile, "declaration" | "outputs" | "late">,
): void {
  const stackDir = realpathSync(join(outdir, manifest.forStack(stack).workingDirectory));
  const folder = join(stackDir, BRIDGE_FOLDER);
  const file: BridgeFile = {
    version: BRIDGE_FILE_VERSION,
    workingDir: portablePath(stackDir, process.cwd()),
    lockPath: portablePath(process.cwd(), app.lock.location),
    ...contents,
  };
  const program = portablePath(folder, findProgram()).split("/").map(encodeURIComponent).join("/");
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(stackDir, name), `${JSON.stringify(file, undefined, 1)}\n`);
  writeFileSync(join(stackDir, LAUNCHER), launcher(`./${program}`));
}

const NEEDS_PROJECT =
  "This folder is applied by slotwise, which it finds in the node_modules of the project that synthesized it. " +
  "Keep the folder at its place in that project, with slotwise.lock.json, and run `npm install` there. " +
  "Or run `cdktf synth` again.";

const launcher = (program: string): string => `try {
  await import(${JSON.stringify(program)});
} catch (problem) {
  if (!["ERR_MODULE_NOT_FOUND", "MODULE_NOT_FOUND"].includes(problem?.code)) throw problem;
  console.error(${JSON.stringify(`slotwise cannot be loaded from ${program}. ${NEEDS_PROJECT}`)});
  process.exitCode = 1;
}
`;

const portablePath = (from: string, to: string): string => relative(from, to).split(sep).join("/") || ".";

/** By way of the project's node_modules where possible, since a link there may lead anywhere. */
function findProgram(): string {
  const installed = findUp(process.cwd(), join("node_modules", "slotwise", PROGRAM));
  return installed ?? join(dirname(findUp(__dirname, "package.json") ?? __dirname), PROGRAM);
}
