import { dirname, resolve } from "node:path";
import * as z from "zod";
import { connect } from "../../connect";
import type { ClusterPlan, PlanMode } from "../../engine/plan";
import { ClusterRun } from "../../engine/run";
import { platformOf } from "../../platforms";
import type { LockStore } from "../../slots/lock";
import { fileLock, isFrozenBy } from "../../slots/lock-file";
import type { ClusterSpec } from "../../spec/cluster";
import { isError, messageOf, SlotwiseError } from "../../spec/diagnostic";
import { parseCluster, type Parsed } from "../../spec/parse-cluster";
import { projectFiles } from "../../spec/secret-files";
import {
  BRIDGE_FILE_VERSION,
  type BridgeFile,
  fillInputs,
  type InputValues,
} from "../../terraform/bridge-file";
import { readAllowances } from "../choices";
import { throwIfErrors } from "../errors";
import { readJsonFile } from "../files";
import { programsIn } from "../run-program";

/** Props are checked as they are parsed. The rest is as this version of slotwise wrote it. */
const OUTLINE = z.looseObject({
  version: z.literal(BRIDGE_FILE_VERSION),
  workingDir: z.string(),
  lockPath: z.string(),
  declaration: z.looseObject({ platform: z.string(), vms: z.array(z.unknown()) }),
  outputs: z.array(z.unknown()),
});

/** Also moves to where synth ran, so that relative paths in props mean what they do on the direct route. */
export function readBridgeFile(path: string): BridgeFile {
  const schema = z.custom<BridgeFile>((value) => OUTLINE.safeParse(value).success);
  const file = readJsonFile(path, schema, { code: "bridge-file-invalid", fix: "Run `cdktf synth` again." });
  try {
    process.chdir(file.workingDir);
  } catch (cause) {
    const summary = `The folder where the stack was synthesized cannot be entered: ${messageOf(cause)}.`;
    const fix = "Keep the synthesized folder within its project, or run `cdktf synth` again.";
    throw new SlotwiseError({ code: "bridge-file-invalid", path, summary, fix }, { cause });
  }
  return file;
}

export function parseWithInputs({ declaration }: BridgeFile, inputs: InputValues): Parsed<ClusterSpec> {
  return parseCluster(fillInputs(declaration, inputs), platformOf(declaration.platform));
}

/** Only now can the values of tokens be checked. */
export function checkedSpec(file: BridgeFile, inputs: InputValues): ClusterSpec {
  const { spec, diagnostics } = parseWithInputs(file, inputs);
  throwIfErrors(diagnostics.filter(isError));
  return spec;
}

/** For work that only has to find the VMs, which a mistake in their props must not hinder. */
export function lenientSpec(file: BridgeFile, inputs: InputValues): ClusterSpec {
  const { spec, diagnostics } = parseWithInputs(file, inputs);
  const isOfConnection = /^(?:endpoint|credentials|tls|datacenter)\b/;
  throwIfErrors(diagnostics.filter(({ path, prop = "" }) => path === spec.path && isOfConnection.test(prop)));
  return spec;
}

export const lockOf = ({ lockPath }: BridgeFile): LockStore =>
  fileLock(resolve(lockPath), { frozen: isFrozenBy(process.env) });

/** Connects for as long as `work` takes. */
export async function withRun<Result>(
  file: BridgeFile,
  spec: ClusterSpec,
  work: (run: ClusterRun) => Promise<Result>,
): Promise<Result> {
  const lock = lockOf(file);
  const folder = dirname(lock.location);
  const driver = await connect(spec, {
    env: process.env,
    secretFiles: projectFiles(folder),
    runProgram: programsIn(folder),
  });
  try {
    return await work(new ClusterRun(spec, driver, lock));
  } finally {
    await driver.close();
  }
}

/** With the consents of SLOTWISE_ALLOW. */
export const planOf = (run: ClusterRun, mode: PlanMode, only: readonly string[] = []): Promise<ClusterPlan> =>
  run.plan({ mode, only, allow: readAllowances([], process.env) });

/** Throws its errors. */
export async function checkedPlan(...args: Parameters<typeof planOf>): Promise<ClusterPlan> {
  const plan = await planOf(...args);
  throwIfErrors(plan.diagnostics);
  return plan;
}
