import { Annotations, App, type TerraformStack } from "cdktf";
import type { IConstruct } from "constructs";
import type { LockStore } from "../../lib/slots/lock";
import { fileLock, findLockPath, isFrozenBy } from "../../lib/slots/lock-file";
import { activeCapture, reportFailuresIfCaptured } from "../../lib/spec/capture";
import { type Diagnostic, formatDiagnostic, isError, SlotwiseError } from "../../lib/spec/diagnostic";
import { MAX_VMS_IN_STACK } from "../../lib/spec/limits";
import { type AppProgress, noteSynth, progressHook } from "../../lib/spec/progress";
import { Attachment } from "./attach";
import { directView } from "./direct-view";
import { findSharedOwners } from "./owners";
import type { Analysis, DeclaredCluster } from "./parts";

reportFailuresIfCaptured();

const APP = new Attachment<AppModel>("app");

/** All of slotwise in one construct tree. */
export class AppModel {
  static of(scope: IConstruct): AppModel {
    const { root } = scope.node;
    return APP.of(root) ?? APP.set(root, new AppModel(root));
  }

  readonly clusters: DeclaredCluster[] = [];
  /** The command line is reading the stack, so Terraform has no part in it. */
  readonly isCaptured: boolean;
  lock: LockStore;
  private readonly analyses = new Map<DeclaredCluster, Analysis>();
  private readonly progress: AppProgress = { owners: [], stage: "declaring", synths: 0 };

  private constructor(readonly root: IConstruct) {
    const capture = activeCapture(fileLock);
    const frozen = isFrozenBy(process.env);
    this.isCaptured = capture !== undefined;
    const lock = capture?.lock ?? fileLock(findLockPath(process.cwd()), { frozen });
    this.lock = progressHook()?.holdLock?.(lock) ?? lock;
    progressHook()?.apps.push(this.progress);
    capture?.collectors.push(() => directView(root, this.clusters));

    // cdktf has no hook around a whole synth, and only a real one may write the lock.
    if (!App.isApp(root)) return;
    const synth = root.synth.bind(root);
    root.synth = (): void => {
      // One that throws must not pass for the one before it.
      this.progress.stage = "declaring";
      if (!this.isCaptured) this.synth(synth);
      noteSynth(this.progress);
    };
  }

  add(cluster: DeclaredCluster): void {
    this.clusters.push(cluster);
    this.progress.owners.push(cluster.owner);
    this.declared();
    if (!this.isCaptured) cluster.stack.node.addValidation({ validate: () => this.validate(cluster) });
  }

  /** A change that an earlier synth lacks. */
  declared(): void {
    if (this.progress.stage === "synthesized") this.progress.stage = "outgrown";
    this.changed();
  }

  changed(): void {
    this.analyses.clear();
  }

  /** Refuses before `count` more VMs are made, and not after. */
  reserveVms(stack: TerraformStack, count: number, path: string): void {
    const inStack = this.clusters.filter((cluster) => cluster.stack === stack);
    const total = inStack.reduce((sum, cluster) => sum + cluster.vms.length, count);
    if (total <= MAX_VMS_IN_STACK) return;
    const summary = `This would make ${total} VMs in one stack, and the limit is ${MAX_VMS_IN_STACK}.`;
    const fix = "Check the count, or split the stack.";
    throw new SlotwiseError({ code: "too-many-vms", path, summary, fix });
  }

  /** For the Terraform route. Throws every mistake in the cluster's stack together. */
  checked(cluster: DeclaredCluster): Analysis {
    this.refuseMistakes(this.clusters.filter(({ stack }) => stack === cluster.stack));
    return this.analysisOf(cluster);
  }

  private analysisOf(cluster: DeclaredCluster): Analysis {
    const analysis = this.analyses.get(cluster) ?? cluster.analyse("terraform");
    this.analyses.set(cluster, analysis);
    return analysis;
  }

  private diagnosticsOf(cluster: DeclaredCluster): Diagnostic[] {
    const sharedOwners = findSharedOwners(this.clusters).filter(({ path }) => path === cluster.path);
    return [...sharedOwners, ...this.analysisOf(cluster).diagnostics];
  }

  private refuseMistakes(clusters: readonly DeclaredCluster[]): void {
    const mistakes = clusters.flatMap((cluster) => this.diagnosticsOf(cluster)).filter(isError);
    if (mistakes.length === 0) return;
    const failure = new SlotwiseError(mistakes);
    // Node prints this for an uncaught error, and the mistakes are not in our code.
    failure.stack = `${failure.name}:\n${failure.message}`;
    throw failure;
  }

  private validate(cluster: DeclaredCluster): string[] {
    const diagnostics = this.diagnosticsOf(cluster);
    const told = new Set(cluster.construct.node.metadata.map((entry): unknown => entry.data));
    for (const message of diagnostics.filter((each) => !isError(each)).map(formatDiagnostic)) {
      if (!told.has(message)) Annotations.of(cluster.construct).addWarning(message);
    }
    return diagnostics.filter(isError).map(formatDiagnostic);
  }

  private synth(synthesize: () => void): void {
    this.changed();
    this.refuseMistakes(this.clusters);
    synthesize();
    this.progress.settled = this.clusters
      .flatMap((cluster) => this.diagnosticsOf(cluster))
      .filter(({ code }) => code === "slot-locked-twice");
    for (const cluster of this.clusters) this.lock.write(cluster.owner, this.checked(cluster).locked);
  }
}
