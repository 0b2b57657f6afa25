import { resource } from "@cdktf/provider-null";
import { Fn, type IResolveContext, ref, TerraformElement, TerraformResource, Token } from "cdktf";
import { isObject } from "../../lib/spec/declaration";
import { SlotwiseError } from "../../lib/spec/diagnostic";
import type { VmAttribute } from "../../lib/kinds/guest/reference";
import { BridgeBlocks, outputName } from "../../lib/terraform/bridge";
import { type BridgeFile, type Input, Inputs } from "../../lib/terraform/bridge-file";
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
  readonly #apply: TerraformResource;
  readonly #outputs = new Map<string, BridgeFile["outputs"][number]>();

  constructor(cluster: ClusterModel) {
    // No VM's id can reasonably be this one.
    super(cluster.construct, "@terraform");
    this.#cluster = cluster;
    this.#blocks = new BridgeBlocks(cluster.owner);

    new NullRequirement(this, "null");
    const lifetime = this.#makeLifetime();
    this.#apply = new resource.Resource(this, "apply", { dependsOn: [lifetime] });
    define(this.#apply, this.#blocks.names.apply, this.#blocks.apply());

    const { stack } = cluster;
    stack.node.addValidation({ validate: () => this.#validate() });
    const { synthesizer } = stack;
    stack.synthesizer = {
      synthesize: (session): void => {
        synthesizer.synthesize(session);
        const { declaration } = this.#extractInputs();
        const outputs = [...this.#outputs.values()];
        writeBridgeFiles(cluster, session, this.#blocks.file, { declaration, outputs });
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

  override toTerraform(): object {
    return this.#blocks.fragment(
      queryOf(this.#extractInputs().inputs),
      dependablesIn(this.cdktfStack, this.#cluster.outsideDependencies),
      [...this.#outputs.keys()],
    );
  }

  override toHclTerraform(): never {
    const summary = "cdktf cannot write the bridge's `check` block as HCL.";
    const fix = "Synthesize JSON, without --hcl.";
    throw new SlotwiseError({ code: "hcl-unsupported", path: this.#cluster.path, summary, fix });
  }

  #makeLifetime(): TerraformResource {
    // The connection comes first among all inputs, so its own have the same names here as there.
    const inputs = new Inputs();
    inputs.extract(connectionProps(this.#cluster));
    const connection = inputs.all.length > 0 ? queryOf(inputs.all) : undefined;
    const lifetime = connection
      ? new TerraformResource(this, "lifetime", { terraformResourceType: "terraform_data" })
      : new resource.Resource(this, "lifetime");
    define(lifetime, this.#blocks.names.lifetime, this.#blocks.lifetime(connection));
    return lifetime;
  }

  #extractInputs(): { declaration: BridgeFile["declaration"]; inputs: Input[] } {
    const inputs = new Inputs();
    inputs.extract(connectionProps(this.#cluster));
    const declaration = inputs.extract(this.#cluster.app.checked(this.#cluster).declaration);
    return { declaration, inputs: inputs.all };
  }

  #validate(): string[] {
    const isLeaf =
      this.#cluster.outsideDependencies.length === 0 && this.#extractInputs().inputs.length === 0;
    return isLeaf ? [] : findLoopMistakes(this.#cluster, this.#blocks);
  }
}

function define(block: TerraformResource, name: string, body: Readonly<Record<string, unknown>>): void {
  block.overrideLogicalId(name);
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
