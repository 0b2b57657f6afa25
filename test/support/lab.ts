import { App, TerraformStack } from "cdktf";
import type { Construct } from "constructs";
import { tmpdir } from "node:os";
import { Vm, type VmProps } from "slotwise";
import { expect } from "vitest";
import { collect, useLock } from "../../constructs/collect";
import { connect } from "../../lib/connect";
import type { ApplyOptions } from "../../lib/engine/execute";
import { type ClusterPlan, type PlanOptions } from "../../lib/engine/plan";
import { ClusterRun } from "../../lib/engine/run";
import { describeChanges } from "../../lib/engine/approval";
import { kindsOf } from "../../lib/platforms";
import type { LockStore } from "../../lib/slots/lock";
import { memoryLock } from "../../lib/slots/lock-file";
import { formatDiagnostic, isError, SlotwiseError } from "../../lib/spec/diagnostic";
import type { RunProgram } from "../../lib/engine/program";
import { memoryFiles, type SecretFiles } from "../../lib/spec/secret-files";

/** A cluster to run scenarios on: our simulator, vcsim, or a real one. */
export interface TestBed {
  readonly env: Record<string, string | undefined>;
  /** Below 1 where nothing needs real time. */
  readonly pace: number;
  readonly template: string;
  readonly storages: readonly [string, string];
  readonly networks: readonly [string, string];
  /** Its guests obey a shutdown and release devices. Otherwise scenarios keep their VMs stopped. */
  readonly hasGuests: boolean;
  /** With the first storage and network as its defaults. */
  cluster(stack: TerraformStack, props?: object): Construct;
  /** As a CSI driver does: at the lowest free slot after the first. */
  attachForeignDisk(id: string): Promise<{ slot: string; volume: string }>;
  volumeExists(volume: string): Promise<boolean>;
  /** How many writes it has seen, where it can tell. */
  writeCount?(): number;
}

/** VM props by key, or a function that declares anything. */
export type Stack = Record<string, VmProps> | ((cluster: Construct) => unknown);

type Options = Partial<PlanOptions>;

export const changesOf = (plan: ClusterPlan) =>
  plan.resources.flatMap(({ kind, steps }) => describeChanges(kindsOf(plan.platform)(kind), steps));

export const textOf = ({ diagnostics }: Pick<ClusterPlan, "diagnostics">, severity = "error") =>
  diagnostics
    .filter((each) => each.severity === severity)
    .map(formatDiagnostic)
    .join("\n");

/** One project on a test bed. Each call is a run of its own, which shares only the lock with the others. */
export class Lab<Bed extends TestBed = TestBed> {
  secretFiles: SecretFiles = memoryFiles();
  runProgram?: RunProgram;

  constructor(
    readonly bed: Bed,
    public lock: LockStore = memoryLock(),
    public clusterProps: object = {},
    public env: Record<string, string | undefined> = {},
  ) {}

  specOf(stack: Stack) {
    const app = new App({ outdir: tmpdir(), stackTraces: false });
    useLock(app, this.lock);
    const cluster = this.bed.cluster(new TerraformStack(app, "lab"), this.clusterProps);
    if (typeof stack === "function") stack(cluster);
    else for (const [key, props] of Object.entries(stack)) new Vm(cluster, key, props);
    const { clusters, diagnostics } = collect(app);
    if (diagnostics.some(isError)) throw new SlotwiseError(diagnostics.filter(isError));
    return clusters[0];
  }

  async withRun<Result>(stack: Stack, work: (run: ClusterRun, driver) => Promise<Result>) {
    const spec = this.specOf(stack);
    const driver = await connect(spec, {
      env: { ...this.bed.env, ...this.env },
      pace: this.bed.pace,
      offline: true,
      secretFiles: this.secretFiles,
      runProgram: this.runProgram,
    });
    try {
      return await work(new ClusterRun(spec, driver, this.lock), driver);
    } finally {
      await driver.close();
    }
  }

  /** Planning must write nothing. */
  async plan(stack: Stack, options?: Options) {
    const writes = this.bed.writeCount?.();
    const plan = await this.withRun(stack, (run) => run.plan(options));
    expect(this.bed.writeCount?.()).toBe(writes);
    return plan;
  }

  async changes(stack: Stack, options?: Options) {
    const plan = await this.plan(stack, options);
    expect(textOf(plan)).toBe("");
    return changesOf(plan);
  }

  /** The plan's errors, in words. */
  async refusal(stack: Stack, options?: Options) {
    return textOf(await this.plan(stack, options));
  }

  /** `between` runs after the plan and before its apply. `problems` is what went wrong, in words. */
  tryApply(stack: Stack, options: Options & ApplyOptions & { between?: () => unknown } = {}) {
    const { between, onEvent, signal, revision, ...planOptions } = options;
    return this.withRun(stack, async (run) => {
      const plan = await run.plan(planOptions);
      await between?.();
      const result = await run.apply(plan, { onEvent, signal, revision, isConfirmed: true });
      const problems = result.resources.flatMap((vm) => vm.problems.map(formatDiagnostic)).join("\n");
      return { plan, result, problems, changes: changesOf(plan) };
    });
  }

  /** It must succeed, and the plan after it must be empty. */
  async apply(stack: Stack, options: Parameters<Lab["tryApply"]>[1] = {}) {
    const applied = await this.tryApply(stack, options);
    expect(applied.problems).toBe("");
    expect(applied.result.ok).toBe(true);
    const next = await this.plan(stack, { mode: options.mode ?? "apply", only: options.only ?? [] });
    expect(textOf(next)).toBe("");
    expect(next.resources.flatMap(({ steps, blocked }) => (blocked ? [blocked] : steps))).toEqual([]);
    return { ...applied, next };
  }

  /** A VM as the driver reads it, with its named devices. */
  vm(stack: Stack, key: string) {
    return this.withRun(stack, async (run, driver) => {
      const output = (await run.outputs()).get("vm").get(key);
      if (!output) throw new Error(`There is no VM "${key}"`);
      return {
        ...output,
        id: String(output.vmid),
        live: await driver.kinds[0].driver.read(String(output.vmid)),
      };
    });
  }
}
