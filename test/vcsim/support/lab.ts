import { App, TerraformStack } from "cdktf";
import { tmpdir } from "node:os";
import { Vm, type VmProps, VsphereCluster, type VsphereClusterProps } from "slotwise";
import { expect } from "vitest";
import { collect, useLock } from "../../../constructs/collect";
import { ClusterRun } from "../../../lib/apply/run";
import { describeStep } from "../../../lib/plan/describe";
import type { ClusterPlan, PlanOptions } from "../../../lib/plan/plan";
import { isBookkeeping } from "../../../lib/plan/step";
import { memoryLock } from "../../../lib/slots/lock-file";
import { formatDiagnostic } from "../../../lib/spec/diagnostic";
import { connectVsphere } from "../../../lib/vsphere/driver";
import { startWorld } from "./world";

/** VM props, by key. */
export type Stack = Record<string, VmProps>;

export const TEMPLATE = "debian-12";

export const changesOf = (plan: ClusterPlan) =>
  plan.vms.flatMap((vm) => vm.steps.filter((step) => !isBookkeeping(step)).map(describeStep));

/** A vCenter with one template, and a project that plans and applies stacks on it. */
export async function startLab({
  esxi = false,
  clusters = 1,
  cluster = {} as VsphereClusterProps,
  env = {},
} = {}) {
  const world = await startWorld({ esxi, clusters });
  await world.admin.addTemplate(TEMPLATE, {}, { hasSnapshot: true });
  const lock = memoryLock();

  async function withRun<Result>(stack: Stack, work: (run: ClusterRun) => Promise<Result>) {
    const app = new App({ outdir: tmpdir(), stackTraces: false });
    useLock(app, lock);
    const defaults = { storage: "LocalDS_0", network: "VM Network" };
    const vsphere = new VsphereCluster(new TerraformStack(app, "lab"), "vc", { defaults, ...cluster });
    for (const [key, props] of Object.entries(stack)) new Vm(vsphere, key, props);
    const {
      clusters: [spec],
      diagnostics,
    } = collect(app);
    expect(diagnostics.map(formatDiagnostic)).toEqual([]);
    const driver = connectVsphere(spec, { env: { ...world.proxy.env, ...env }, pace: 0.005 });
    try {
      return await work(new ClusterRun(spec, driver, lock));
    } finally {
      await driver.close();
    }
  }

  const plan = (stack: Stack, options?: Partial<PlanOptions>) => withRun(stack, (run) => run.plan(options));

  /** What went wrong, in words. */
  const tryApply = (stack: Stack, options?: Partial<PlanOptions>) =>
    withRun(stack, async (run) => {
      const { vms } = await run.apply(await run.plan(options));
      return vms.flatMap(({ problems }) => problems.map(formatDiagnostic)).join("\n");
    });

  /** It must succeed, and leave nothing to do. */
  async function apply(stack: Stack, options?: Partial<PlanOptions>) {
    expect(await tryApply(stack, options)).toBe("");
    const again = await plan(stack, { ...options, rebuild: [] });
    expect(again.vms.flatMap(({ steps, blocked }) => (blocked ? [blocked] : steps))).toEqual([]);
    return again;
  }

  /** The plan's diagnostics of one severity, in words. Planning must write nothing. */
  async function findings(stack: Stack, options?: Partial<PlanOptions>, severity = "error") {
    const writes = world.proxy.writes.length;
    const { diagnostics } = await plan(stack, options);
    expect(world.proxy.writes).toHaveLength(writes);
    return diagnostics
      .filter((each) => each.severity === severity)
      .map(formatDiagnostic)
      .join("\n");
  }

  const outputs = (stack: Stack) => withRun(stack, (run) => run.outputs());
  return { ...world, lock, plan, apply, tryApply, findings, outputs };
}
