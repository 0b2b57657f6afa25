import { type IResolveContext, ref, TerraformElement, TerraformProvider, Token } from "cdktf";
import { isVmSpec, vmsOf } from "../../lib/kinds/guest/spec";
import { lockedEntry } from "../../lib/slots/lock";
import type { ClusterSpec } from "../../lib/spec/cluster";
import { type Diagnostic, error, formatDiagnostic, isError, SlotwiseError } from "../../lib/spec/diagnostic";
import { onceForEachFleet } from "../../lib/spec/parse-cluster";
import type { VmAttribute } from "../../lib/kinds/guest/reference";
import { type Emission, emitCluster, vmAddress, type VmInput } from "../../lib/terraform/native/cluster";
import { Expression } from "../../lib/terraform/native/json";
import type { NativeProvider } from "../../lib/terraform/native/provider";
import type { ClusterModel } from "../model/cluster";
import { acrossStacks, dependablesIn } from "../model/dependencies";
import type { Analysis, Route } from "../model/parts";
import { NullRequirement } from "../null-provider";
import { isolateTokens } from "./tokens";

function spreadRefusals(cluster: ClusterSpec): Diagnostic[] {
  const summary =
    "Spreading a fleet takes a look at where its members are, which a native route has no part in.";
  const fix = 'Use terraform: "bridge", or remove it.';
  return vmsOf(cluster)
    .filter(({ spread }) => spread)
    .map(({ path }) => error({ code: "native-unsupported", path, prop: "spread", summary, fix }));
}

function haRefusals(cluster: ClusterSpec): Diagnostic[] {
  const summary = "This takes an HA rule, and a native route writes only VMs.";
  const fix = 'Use terraform: "bridge", or remove it.';
  return vmsOf(cluster)
    .filter(({ proxmox }) => proxmox?.ha && proxmox.ha.nodes)
    .map(({ path }) => error({ code: "native-unsupported", path, prop: "proxmox.ha.nodes", summary, fix }));
}

/** Gives each VM a resource of the platform's own Terraform provider, so that an apply needs no Node. */
export class NativeRoute extends TerraformElement implements Route {
  readonly #cluster: ClusterModel;
  readonly #provider: NativeProvider;
  readonly #reads = new Map<string, VmAttribute[]>();
  readonly #emissions = new WeakMap<Analysis, Emission>();

  constructor(cluster: ClusterModel, provider: NativeProvider) {
    // No VM's id can reasonably be this one.
    super(cluster.construct, "@terraform");
    this.#cluster = cluster;
    this.#provider = provider;
    new NullRequirement(this, "null");
    cluster.stack.node.addValidation({ validate: () => this.#findRivalProviders() });
  }

  review(analysis: Analysis): Analysis {
    // A spec with mistakes lacks the props that are wrong, which would only bring false complaints.
    if (analysis.diagnostics.some(isError)) return analysis;
    const refusals = analysis.spec.resources
      // No construct declares an HA rule, so it is the props behind one that are refused.
      .filter((spec) => !isVmSpec(spec) && spec.kind !== "ha-rule")
      .map(({ kind, path }) => {
        const summary = `The ${this.#provider.title} route writes only VMs, since that provider could not keep slotwise's promises for the kind "${kind}".`;
        return error({
          code: "native-unsupported",
          path,
          summary,
          fix: 'Use terraform: "bridge", or move it to a cluster that does.',
        });
      });
    refusals.push(
      ...onceForEachFleet([...spreadRefusals(analysis.spec), ...haRefusals(analysis.spec)], analysis.spec),
    );
    if (refusals.length > 0) return { ...analysis, diagnostics: [...analysis.diagnostics, ...refusals] };
    const { app, owner, vmKind, defaultDependencies } = this.#cluster;
    const { platform } = vmKind;
    const locked = app.lock.read(owner);
    const models = new Map(this.#cluster.vms.map((vm) => [vm.key, vm]));
    const vms = vmsOf(analysis.spec).flatMap((spec): VmInput[] => {
      const [layout, model] = [analysis.layouts.get(spec.key), models.get(spec.key)];
      if (!layout || !model) return [];
      const reads = this.#reads.get(spec.key) ?? [];
      const dependsOn = dependablesIn(this.cdktfStack, [
        ...defaultDependencies,
        ...model.outsideDependencies,
      ]);
      return [{ spec, layout, before: lockedEntry(locked?.resources, spec), reads, dependsOn }];
    });

    const emission = emitCluster({
      provider: this.#provider,
      platform,
      cluster: analysis.spec,
      vms,
      locked,
      isLockFrozen: app.lock.frozen,
    });
    const reviewed = {
      ...analysis,
      locked: { ...analysis.locked, resources: new Map([...analysis.locked.resources, ...emission.locked]) },
      diagnostics: [...analysis.diagnostics, ...onceForEachFleet(emission.diagnostics, analysis.spec)],
    };
    this.#emissions.set(reviewed, emission);
    return reviewed;
  }

  read(key: string, attribute: VmAttribute): () => string {
    const earlier = this.#reads.get(key) ?? [];
    this.#reads.set(key, [...earlier, attribute]);
    this.#cluster.app.changed();

    // One reference for good: it remembers which other stacks it was exported to.
    let token: string | undefined;
    return () => {
      const answer = this.#emission()?.answers.get(key)?.[earlier.length] ?? "";
      if (!(answer instanceof Expression)) return answer;
      token ??= Token.asString(ref(answer.source, this.cdktfStack));
      return token;
    };
  }

  dependable(key: string, context: IResolveContext): string {
    const address = vmAddress(this.#provider, this.#cluster.owner, key);
    return acrossStacks(this.cdktfStack, context) ?? Token.asString(ref(address, this.cdktfStack));
  }

  override toTerraform(): unknown {
    return isolateTokens(this.#emission()?.json ?? {});
  }

  override toHclTerraform(): never {
    const summary = `The resources of the ${this.#provider.title} provider are written only as JSON.`;
    const fix = "Synthesize JSON, without --hcl.";
    throw new SlotwiseError({ code: "hcl-unsupported", path: this.#cluster.path, summary, fix });
  }

  #emission(): Emission | undefined {
    return this.#emissions.get(this.#cluster.app.checked(this.#cluster));
  }

  /** Such as bpg's, which is also called "proxmox". A stack can hold only one provider of a name. */
  #findRivalProviders(): string[] {
    const { localName, source } = this.#provider;
    const rival = this.cdktfStack.node
      .findAll()
      .filter((construct) => TerraformProvider.isTerraformProvider(construct))
      .find(
        ({ terraformResourceType, terraformProviderSource = source }) =>
          terraformResourceType === localName &&
          !terraformProviderSource.toLowerCase().endsWith(source.toLowerCase()),
      );
    if (!rival) return [];
    const mistake = error({
      code: "provider-clash",
      path: this.#cluster.path,
      prop: "terraform",
      summary: `This needs ${source}, but ${rival.node.path} is another provider that is also called "${localName}".`,
      fix: 'Put them in separate stacks, or use terraform: "bridge".',
    });
    return [formatDiagnostic(mistake)];
  }
}
