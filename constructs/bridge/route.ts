import { resource } from "@cdktf/provider-null";
import {
  DefaultTokenResolver,
  Fn,
  type IResolveContext,
  ref,
  StringConcat,
  TerraformElement,
  TerraformResource,
  Token,
  Tokenization,
} from "cdktf";
import { isObject } from "../../lib/spec/declaration";
import { SlotwiseError } from "../../lib/spec/diagnostic";
import type { VmAttribute } from "../../lib/kinds/guest/reference";
import { outputName } from "../../lib/terraform/bridge";
import { BridgeBlocks, hasLatePlan, type Wiring } from "../../lib/terraform/bridge-blocks";
import { type BridgeFile, type Input, Inputs } from "../../lib/terraform/bridge-file";
import { groupInputs, sourcesOf } from "../../lib/terraform/bridge-inputs";
import type { ClusterModel } from "../model/cluster";
import { acrossStacks, dependablesIn } from "../model/dependencies";
import type { Analysis, Route } from "../model/parts";
import { NullRequirement } from "../null-provider";
import { findLoopMistakes, findOwnTokens, warnOfUnawaitedAddresses } from "./checks";
import { writeBridgeFiles } from "./files";

/** Has Terraform drive slotwise's own engine: a fixed few blocks for each cluster, however many VMs it has. */
export class Bridge extends TerraformElement implements Route {
  readonly #cluster: ClusterModel;
  readonly #blocks: BridgeBlocks;
  readonly #lifetime: TerraformResource;
  readonly #apply: TerraformResource;
  readonly #outputs = new Map<string, BridgeFile["outputs"][number]>();

  constructor(cluster: ClusterModel) {
    // No VM's id can reasonably be this one.
    super(cluster.construct, "@terraform");
    this.#cluster = cluster;
    // The connection comes first among all inputs, so its own have the same names here as there.
    const inputs = new Inputs();
    inputs.extract(connectionProps(cluster));
    this.#blocks = new BridgeBlocks(cluster.owner, inputs.all.length > 0 ? queryOf(inputs.all) : undefined);
    const { names, lifetimeType } = this.#blocks;

    new NullRequirement(this, "null");
    this.#lifetime = new TerraformResource(this, "lifetime", { terraformResourceType: lifetimeType });
    this.#lifetime.overrideLogicalId(names.of("lifetime"));
    this.#apply = new resource.Resource(this, "apply");
    this.#apply.overrideLogicalId(names.of("apply"));

    const { stack } = cluster;
    stack.node.addValidation({ validate: () => this.#validate() });
    const { synthesizer } = stack;
    stack.synthesizer = {
      synthesize: (session): void => {
        synthesizer.synthesize(session);
        writeBridgeFiles(cluster, session, names.file, this.#contents());
      },
    };
  }

  review(analysis: Analysis): Analysis {
    const diagnostics = [
      ...analysis.diagnostics,
      ...findOwnTokens(analysis),
      ...warnOfUnawaitedAddresses(analysis, [...this.#outputs.values()]),
    ];
    return { ...analysis, diagnostics };
  }

  read(key: string, attribute: VmAttribute): () => string {
    const name = outputName(key, attribute);
    this.#outputs.set(name, { name, key, attribute });
    this.#cluster.app.changed();
    const token = Token.asString(ref(this.#blocks.valueAddress(name), this.cdktfStack));
    return () => token;
  }

  dependable(_key: string, context: IResolveContext): string {
    return acrossStacks(this.cdktfStack, context) ?? this.#apply.fqn;
  }

  /** The two resources are its children, so cdktf renders them after it. */
  override toTerraform(): object {
    const { wiring } = this.#wire();
    define(this.#lifetime, this.#blocks.lifetime(hasLatePlan(wiring)));
    define(this.#apply, this.#blocks.apply(hasLatePlan(wiring)));
    return this.#blocks.fragment(wiring);
  }

  override toHclTerraform(): never {
    const summary = "cdktf cannot write the bridge's `check` block as HCL.";
    const fix = "Synthesize JSON, without --hcl.";
    throw new SlotwiseError({ code: "hcl-unsupported", path: this.#cluster.path, summary, fix });
  }

  #wire(): { declaration: BridgeFile["declaration"]; wiring: Wiring } {
    const cluster = this.#cluster;
    const { declaration: withTokens, spec } = cluster.app.checked(cluster);
    const extracted = new Inputs();
    extracted.extract(connectionProps(cluster));
    const declaration = extracted.extract(withTokens);
    const inputs = queryOf(extracted.all);
    const options = { scope: this.cdktfStack, resolver: new DefaultTokenResolver(new StringConcat()) };
    const sources = Object.entries(inputs)
      .map(([name, token]) => [name, sourcesOf(String(Tokenization.resolve(token, options)))] as const)
      .filter(([, all]) => all.length > 0);
    const wiring = {
      inputs,
      groups: groupInputs(declaration, new Map(sources)),
      dependencies: dependablesIn(this.cdktfStack, cluster.outsideDependencies),
      values: [...this.#outputs.keys()],
      renames: spec.resources.flatMap(({ key, formerly }) =>
        formerly === undefined ? [] : { key, formerly },
      ),
    };
    return { declaration, wiring };
  }

  #contents(): Pick<BridgeFile, "declaration" | "outputs" | "late"> {
    const { vms, resources, defaultDependencies } = this.#cluster;
    const { declaration, wiring } = this.#wire();
    const dependents = [...vms, ...resources]
      .filter(({ outsideDependencies }) => outsideDependencies.length + defaultDependencies.length > 0)
      .map(({ key }) => key);
    const late = hasLatePlan(wiring) ? { groups: wiring.groups, dependents } : undefined;
    return { declaration, outputs: [...this.#outputs.values()], late };
  }

  /** Only `late` refers to all that the cluster rests on. */
  #validate(): string[] {
    return hasLatePlan(this.#wire().wiring) ? findLoopMistakes(this.#cluster, this.#blocks.lateAddress) : [];
  }
}

function define(block: TerraformResource, body: Readonly<Record<string, unknown>>): void {
  for (const [key, value] of Object.entries(body)) block.addOverride(key, value);
}

function connectionProps(cluster: ClusterModel): unknown[] {
  const { props } = cluster.declaration();
  return isObject(props) ? [props.endpoint, props.credentials, props.tls, props.datacenter] : [];
}

function queryOf(inputs: readonly Input[]): Record<string, unknown> {
  return Object.fromEntries(
    inputs.map(({ name, type, token }) => [name, type === "json" ? Fn.jsonencode(token) : token]),
  );
}
