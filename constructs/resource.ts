import type { ITerraformDependable } from "cdktf";
import { Construct } from "constructs";
import type { KindName } from "../lib/spec/codes";
import { RESOURCE } from "./model/parts";
import { ResourceModel } from "./model/resource";

/** What the props of every kind have. */
export interface ResourceProps {
  /** Its earlier key, if its path below the cluster has changed. */
  readonly formerly?: string;
  /** Takes over one that exists, which is otherwise refused. */
  readonly adopt?: boolean;
  /** Refuses to remove it, until `false` has been applied. */
  readonly preventDestroy?: boolean;
  /** What is finished first, besides the constructs that its props name. */
  readonly dependsOn?: readonly (
    | ITerraformDependable
    | { readonly members: readonly ITerraformDependable[] }
  )[];
}

/** Something that the nearest cluster above it manages. Its path below that cluster is its identity. */
export abstract class Resource extends Construct implements ITerraformDependable {
  readonly #model: ResourceModel;

  protected constructor(scope: Construct, id: string, kind: string, props: ResourceProps) {
    super(scope, id);
    this.#model = RESOURCE.set(this, new ResourceModel(this, kind as KindName, props));
    this.#model.cluster.resources.push(this.#model);
  }

  /** Its path below the cluster, as `--only` and `formerly` take it. */
  get key(): string {
    return this.#model.key;
  }

  /** Lets other Terraform resources depend on it. */
  get fqn(): string {
    return this.#model.fqn;
  }
}
