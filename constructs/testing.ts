import { App } from "cdktf";
import { checkKeys, selectStacks } from "../lib/cli/choices";
import { lacksConsentToErase } from "../lib/cli/consent";
import { throwIfErrors } from "../lib/cli/errors";
import { planLines } from "../lib/cli/render/plan";
import { isSettings } from "../lib/cli/render/settings";
import { print } from "../lib/cli/render/text";
import { connectSimulated, mattersInSimulation, withConnections } from "../lib/cli/target";
import { findVmidClashes } from "../lib/cli/vmid-clashes";
import { describeChanges } from "../lib/engine/approval";
import type { Neighbour } from "../lib/engine/neighbours";
import { type ClusterPlan, hasChanges, type PlanOptions, type ResourceAction } from "../lib/engine/plan";
import type { ClusterRun } from "../lib/engine/run";
import { type VmOutput, vmOutputs } from "../lib/kinds/guest/output";
import { guestsOf } from "../lib/kinds/guest/spec";
import { kindsOf } from "../lib/platforms";
import { startSimulator } from "../lib/simulator";
import type { LockStore } from "../lib/slots/lock";
import { memoryLock } from "../lib/slots/lock-file";
import { capture } from "../lib/spec/capture";
import type { ClusterSpec } from "../lib/spec/cluster";
import { type Diagnostic, isError, SlotwiseError } from "../lib/spec/diagnostic";
import { memoryFiles } from "../lib/spec/secret-files";
import { suggest } from "../lib/spec/wording";
import { collect, useLock } from "./collect";
import { Container } from "./container";
import { type ContainerSpec, publicContainerSpec, publicSpec, type VmSpec } from "./public-spec";
import type { Vm } from "./vm";

export type { ContainerSpec, VmOutput, VmSpec };

/** What a guest declares, in canonical units and with the cluster's defaults. Throws if its App has mistakes. */
export function specOf(container: Container): ContainerSpec;
export function specOf(vm: Vm): VmSpec;
export function specOf(guest: Vm | Container): VmSpec | ContainerSpec {
  const { clusters, diagnostics } = collect(guest);
  throwIfErrors(diagnostics.filter(isError));
  const spec = clusters.flatMap(guestsOf).find(({ path }) => path === guest.node.path);
  if (spec) return spec.isContainer ? publicContainerSpec(spec) : publicSpec(spec);
  throw new SlotwiseError({ code: "no-match", path: guest.node.path, summary: "This VM is in no cluster." });
}

/** An App, or a function that fills a fresh one. Only a function sees the simulation's lock as it builds. */
export type Declaration = App | ((app: App) => unknown);

/** As `--allow`, `--only`, `--rebuild` and `--rebuild-outdated`. */
export type RunOptions = Partial<Omit<PlanOptions, "mode" | "rollback">>;

export interface SimulatedPlan {
  readonly hasChanges: boolean;
  /** By key. */
  readonly vms: Readonly<Record<string, SimulatedVmPlan>>;
  /** By key: the settings, such as roles, security groups and backup jobs. */
  readonly resources: Readonly<Record<string, SimulatedVmPlan>>;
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

/** A setting, such as a role, a security group or a backup job. */
export interface ResourceOutput {
  readonly kind: string;
  /** As Proxmox knows it. */
  readonly id: string;
  readonly fields: Readonly<Record<string, string>>;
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
  /** As `slotwise release KEY`. */
  release(key: string, declaration: Declaration): Promise<SimulatedPlan>;
  /** A VM or container as the last apply left it, as `slotwise output` gives it. */
  vm(key: string): VmOutput;
  /** The same for a setting. */
  resource(key: string): ResourceOutput;
  /** What an `ApiToken` has written to this `secretFile`. It is kept in memory, and no real file is touched. */
  secretFile(path: string): string | undefined;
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
  const simulator = await startSimulator({ ...options, logRequests: false });
  const { controls } = simulator;
  const secretFiles = memoryFiles();
  const target = {
    connect: (spec: ClusterSpec, neighbours?: Set<Neighbour>) =>
      connectSimulated(spec, simulator, neighbours, secretFiles),
  };
  const lock = memoryLock();
  let outputs = new Map<string, VmOutput>();
  let settings = new Map<string, ResourceOutput>();

  async function planThen(
    work: ((plans: Plans) => Promise<void>) | undefined,
    declaration: Declaration,
    given: Partial<PlanOptions>,
  ): Promise<SimulatedPlan> {
    const specs = await readClusters(declaration, lock);
    checkKeys(specs, lock, { ...given, only: given.only ?? [], rebuild: given.rebuild ?? [] });
    return withConnections(target, specs, lock, async (clusters) => {
      const plans = new Map<ClusterRun, ClusterPlan>();
      for (const { run } of clusters) plans.set(run, await run.plan(given));
      throwIfErrors([...plans.values()].flatMap((plan) => plan.diagnostics).filter(isError));
      throwIfErrors(await findVmidClashes([...plans].map(([run, plan]) => ({ run, plan }))));
      await work?.(plans);
      return summarize([...plans.values()]);
    });
  }

  async function execute(plans: Plans): Promise<void> {
    if ([...plans.values()].some(lacksConsentToErase)) {
      const fix = 'To go ahead, pass { allow: ["data-loss"] }.';
      throw new SlotwiseError({ code: "consent-missing", summary: "This plan erases data.", fix });
    }
    const problems: Diagnostic[] = [];
    const found: [string, VmOutput][] = [];
    settings = new Map();
    for (const [run, plan] of plans) {
      problems.push(...(await run.apply(plan)).resources.flatMap((each) => each.problems));
      const byKind = await run.outputs();
      found.push(...vmOutputs(byKind));
      for (const [kind, named] of byKind)
        for (const [key, output] of isSettings(plan, { kind }) ? named : [])
          settings.set(key, { kind, ...(output as Omit<ResourceOutput, "kind">) });
    }
    outputs = new Map(found);
    if (problems.length > 0) throw new SlotwiseError(problems);
  }

  const vm = (key: string): VmOutput => outputIn(outputs, "VM", key);

  return {
    plan: (declaration, given) => planThen(undefined, declaration, { ...given, mode: "apply" }),
    apply: (declaration, given) => planThen(execute, declaration, { ...given, mode: "apply" }),
    prune: (declaration, given) => planThen(execute, declaration, { ...given, mode: "prune" }),
    destroy: (declaration, given) => planThen(execute, declaration, { ...given, mode: "destroy" }),
    release: (key, declaration) => planThen(execute, declaration, { mode: "release", only: [key] }),
    vm,
    resource: (key) => outputIn(settings, "resource", key),
    secretFile: (path) => secretFiles.read(path),
    config: (key) => controls.config(Number(vm(key).vmid)),
    attachForeignDisk: (key) => {
      const { slot, volid } = controls.attachCsiVolume(Number(vm(key).vmid));
      return { slot, volume: volid };
    },
    volumes: () => controls.volumes().map(({ volid }) => volid),
    close: () => simulator.close(),
  };
}

function outputIn<Output>(outputs: ReadonlyMap<string, Output>, noun: string, key: string): Output {
  const output = outputs.get(key);
  if (output) return output;
  const fix = suggest(key, [...outputs.keys()]);
  throw new SlotwiseError({ code: "no-match", summary: `The last apply left no ${noun} "${key}".`, fix });
}

type Plans = ReadonlyMap<ClusterRun, ClusterPlan>;

async function readClusters(declaration: Declaration, lock: LockStore): Promise<ClusterSpec[]> {
  if (typeof declaration !== "function") useLock(declaration, lock);
  const { clusters, diagnostics } =
    typeof declaration === "function"
      ? await capture(lock, async () => {
          await declaration(new App());
        })
      : collect(declaration);
  throwIfErrors(diagnostics.filter(mattersInSimulation).filter(isError));
  return selectStacks(clusters, []);
}

function summarize(plans: readonly ClusterPlan[]): SimulatedPlan {
  const entries = (ofSettings: boolean): [string, SimulatedVmPlan][] =>
    plans.flatMap(({ platform, resources }) =>
      resources
        .filter((each) => isSettings({ platform }, each) === ofSettings)
        .map(({ kind, key, action, steps, waiting }): [string, SimulatedVmPlan] => [
          key,
          { action, steps: describeChanges(kindsOf(platform)(kind), steps), waiting },
        ]),
    );
  return {
    hasChanges: plans.some(hasChanges),
    vms: Object.fromEntries(entries(false)),
    resources: Object.fromEntries(entries(true)),
    text: print(planLines(plans)),
  };
}
