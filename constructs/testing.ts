import { App } from "cdktf";
import { lacksConsentToErase } from "../lib/cli/consent";
import { renderPlan } from "../lib/cli/render/plan";
import { checkKeys, selectStacks } from "../lib/cli/selection";
import { connectSimulated, mattersInSimulation, simulatedSpec } from "../lib/cli/simulation";
import { describeChanges } from "../lib/engine/approval";
import {
  type ClusterPlan,
  hasChanges,
  type PlanMode,
  type PlanOptions,
  type ResourceAction,
} from "../lib/engine/plan";
import type { Driver } from "../lib/engine/platform";
import { ClusterRun } from "../lib/engine/run";
import { type VmOutput, vmOutputs } from "../lib/kinds/guest/output";
import { vmsOf } from "../lib/kinds/guest/spec";
import { kindsOf } from "../lib/platforms";
import { type Simulator, startSimulator } from "../lib/simulator";
import { memoryLock } from "../lib/slots/lock-file";
import { capture } from "../lib/spec/capture";
import type { ClusterSpec } from "../lib/spec/cluster";
import { type Diagnostic, isError, SlotwiseError } from "../lib/spec/diagnostic";
import { suggest } from "../lib/spec/wording";
import { collect, useLock } from "./collect";
import { publicSpec, type VmSpec } from "./public-spec";
import type { Vm } from "./vm";

export type { VmOutput, VmSpec };

/** What a VM declares, in canonical units and with the cluster's defaults. Throws if its App has mistakes. */
export function specOf(vm: Vm): VmSpec {
  const { clusters, diagnostics } = collect(vm);
  refuseErrors(diagnostics);
  const spec = clusters.flatMap(vmsOf).find(({ path }) => path === vm.node.path);
  if (spec) return publicSpec(spec);
  throw new SlotwiseError({ code: "no-match", path: vm.node.path, summary: "This is no VM of a cluster." });
}

/** An App, or a function that fills a fresh one. Only a function sees the simulation's lock as it builds. */
export type Declaration = App | ((app: App) => unknown);

/** As `--allow`, `--only` and `--rebuild`. */
export type RunOptions = Partial<Omit<PlanOptions, "mode">>;

export interface SimulatedPlan {
  readonly hasChanges: boolean;
  /** By key. */
  readonly vms: Readonly<Record<string, SimulatedVmPlan>>;
  /** As `slotwise plan` prints it. */
  readonly text: string;
}

export interface SimulatedVmPlan {
  readonly action: ResourceAction;
  /** In words, such as `grow disk "data" 10G → 20G`. */
  readonly steps: readonly string[];
  /** What needs a restart, and is no longer a change. */
  readonly waiting: readonly string[];
}

/** What is left out is as in the default world. */
export interface SimulatedWorld {
  readonly nodes?: readonly string[];
  /** Stating these leaves out the default template, which is on `local-lvm`. */
  readonly storages?: readonly {
    readonly id: string;
    readonly type: "dir" | "lvmthin" | "rbd" | "zfspool";
    readonly content?: readonly string[];
    readonly shared?: boolean;
  }[];
  readonly bridges?: readonly string[];
  readonly pools?: readonly string[];
  readonly pciMappings?: readonly string[];
  readonly usbMappings?: readonly string[];
}

export interface SimulationOptions {
  readonly world?: SimulatedWorld;
  /** A folder of `<vmid>.conf` files to add, such as your own templates. */
  readonly loadDir?: string;
}

/** A simulated Proxmox VE cluster, with a lock in memory. Whatever the command line would refuse is thrown. */
export interface Simulation {
  plan(declaration: Declaration, options?: RunOptions): Promise<SimulatedPlan>;
  /** Returns the plan that it applied. Erasing needs `allow: ["data-loss"]`. */
  apply(declaration: Declaration, options?: RunOptions): Promise<SimulatedPlan>;
  prune(declaration: Declaration, options?: RunOptions): Promise<SimulatedPlan>;
  destroy(declaration: Declaration, options?: RunOptions): Promise<SimulatedPlan>;
  /** A VM as the last apply left it, as `slotwise output` gives it. */
  vm(key: string): VmOutput;
  /** Its Proxmox config now, such as `scsi1` and `balloon`, less what waits for a restart. */
  config(key: string): Readonly<Record<string, string>>;
  /** Attaches a volume as proxmox-csi-plugin would. */
  attachForeignDisk(key: string): { readonly slot: string; readonly volume: string };
  /** Every volume on the cluster. */
  volumes(): string[];
  close(): Promise<void>;
}

/** Starts a simulator on loopback. Close it when the test ends. */
export async function simulate(options: SimulationOptions = {}): Promise<Simulation> {
  return new SimulatedCluster(await startSimulator({ ...options, logRequests: false }));
}

class SimulatedCluster implements Simulation {
  private readonly lock = memoryLock();
  private outputs = new Map<string, VmOutput>();

  constructor(private readonly simulator: Simulator) {}

  plan(declaration: Declaration, options?: RunOptions): Promise<SimulatedPlan> {
    return this.withPlans(declaration, { ...options, mode: "apply" }, () => Promise.resolve());
  }

  apply(declaration: Declaration, options?: RunOptions): Promise<SimulatedPlan> {
    return this.execute("apply", declaration, options);
  }

  prune(declaration: Declaration, options?: RunOptions): Promise<SimulatedPlan> {
    return this.execute("prune", declaration, options);
  }

  destroy(declaration: Declaration, options?: RunOptions): Promise<SimulatedPlan> {
    return this.execute("destroy", declaration, options);
  }

  vm(key: string): VmOutput {
    const vm = this.outputs.get(key);
    if (vm) return vm;
    const fix = suggest(key, [...this.outputs.keys()]);
    throw new SlotwiseError({ code: "no-match", summary: `The last apply left no VM "${key}".`, fix });
  }

  config(key: string): Readonly<Record<string, string>> {
    return this.simulator.controls.config(Number(this.vm(key).vmid));
  }

  attachForeignDisk(key: string): { slot: string; volume: string } {
    const { slot, volid } = this.simulator.controls.attachCsiVolume(Number(this.vm(key).vmid));
    return { slot, volume: volid };
  }

  volumes(): string[] {
    return this.simulator.controls.volumes().map(({ volid }) => volid);
  }

  close(): Promise<void> {
    return this.simulator.close();
  }

  private execute(mode: PlanMode, declaration: Declaration, options?: RunOptions): Promise<SimulatedPlan> {
    return this.withPlans(declaration, { ...options, mode }, async (runs) => {
      if ([...runs.values()].some(lacksConsentToErase)) {
        const fix = 'To go ahead, pass { allow: ["data-loss"] }.';
        throw new SlotwiseError({ code: "consent-missing", summary: "This plan erases data.", fix });
      }
      const problems: Diagnostic[] = [];
      const outputs: [string, VmOutput][] = [];
      for (const [run, plan] of runs) {
        problems.push(...(await run.apply(plan)).resources.flatMap((each) => each.problems));
        outputs.push(...vmOutputs(await run.outputs()));
      }
      this.outputs = new Map(outputs);
      if (problems.length > 0) throw new SlotwiseError(problems);
    });
  }

  private async withPlans(
    declaration: Declaration,
    options: Partial<PlanOptions>,
    work: (runs: ReadonlyMap<ClusterRun, ClusterPlan>) => Promise<void>,
  ): Promise<SimulatedPlan> {
    const { endpoint } = this.simulator;
    const specs = (await this.read(declaration)).map((spec) => simulatedSpec(spec, endpoint));
    checkKeys(specs, this.lock, { only: options.only ?? [], rebuild: options.rebuild ?? [] });
    const drivers: Driver[] = [];
    try {
      const runs = new Map<ClusterRun, ClusterPlan>();
      for (const spec of specs) {
        const driver = await connectSimulated(spec, this.simulator, process.env);
        drivers.push(driver);
        const run = new ClusterRun(spec, driver, this.lock);
        runs.set(run, await run.plan(options));
      }
      const plans = [...runs.values()];
      refuseErrors(plans.flatMap((plan) => plan.diagnostics));
      await work(runs);
      return {
        hasChanges: plans.some(hasChanges),
        vms: Object.fromEntries(plans.flatMap(summarize)),
        text: renderPlan(plans, { color: false }),
      };
    } finally {
      await Promise.all(drivers.map((driver) => driver.close()));
    }
  }

  private async read(declaration: Declaration): Promise<readonly ClusterSpec[]> {
    if (typeof declaration !== "function") useLock(declaration, this.lock);
    const { clusters, diagnostics } =
      typeof declaration === "function"
        ? await capture(this.lock, async () => {
            await declaration(new App());
          })
        : collect(declaration);
    refuseErrors(diagnostics.filter(mattersInSimulation));
    return selectStacks(clusters, []);
  }
}

function summarize({ platform, resources }: ClusterPlan): [string, SimulatedVmPlan][] {
  return resources.map(({ kind, key, action, steps, waiting }) => [
    key,
    { action, steps: describeChanges(kindsOf(platform)(kind), steps), waiting },
  ]);
}

function refuseErrors(diagnostics: readonly Diagnostic[]): void {
  if (diagnostics.some(isError)) throw new SlotwiseError(diagnostics.filter(isError));
}
