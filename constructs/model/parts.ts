import type { IResolveContext, ITerraformDependable, TerraformStack } from "cdktf";
import type { Construct } from "constructs";
import type { Layout } from "../../lib/kinds/guest/layout";
import type { TokenProp } from "../../lib/kinds/guest/parse/token-props";
import type { LockedCluster } from "../../lib/slots/lock";
import type { ClusterSpec } from "../../lib/spec/cluster";
import type { KindName } from "../../lib/spec/codes";
import type { ClusterDeclaration, ResourceDeclaration, VmDeclaration } from "../../lib/spec/declaration";
import type { Diagnostic } from "../../lib/spec/diagnostic";
import type { VmAttribute, VmReference } from "../../lib/kinds/guest/reference";
import { Attachment } from "./attach";

/* What the parts of the model know of those below them, and of each other. */

/** All that can be said of a cluster with no network. */
export interface Analysis {
  readonly declaration: ClusterDeclaration;
  /** It holds string and number tokens as they are, and lacks the props that other tokens stand for. */
  readonly spec: ClusterSpec;
  readonly tokens: readonly TokenProp[];
  /** By key. */
  readonly layouts: ReadonlyMap<string, Layout>;
  /** The cluster's next entry in the lock. */
  readonly locked: LockedCluster;
  readonly diagnostics: readonly Diagnostic[];
}

/** Who will act on the stack: slotwise's command line, or Terraform. */
export type Audience = "direct" | "terraform";

/**
 * How one cluster reaches Terraform. A route makes its Terraform elements when the cluster is constructed,
 * and renders them late, from `cluster.app.checked(cluster)`.
 */
export interface Route {
  /** Adds the route's own diagnostics, and what it keeps in the lock. The analysis may hold errors. */
  review(analysis: Analysis): Analysis;
  /** Called when the stack reads what is not known at synth. The function then gives the token its value. */
  read(key: string, attribute: VmAttribute): (context: IResolveContext) => string;
  /** The `fqn` that other resources depend on, to come after this VM. */
  dependable(key: string, context: IResolveContext): string;
}

export interface DeclaredCluster {
  readonly construct: Construct;
  readonly stack: TerraformStack;
  readonly path: string;
  readonly owner: string;
  readonly vms: readonly DeclaredVm[];
  /** What its resources depend on, other than each other. */
  readonly outsideDependencies: readonly ITerraformDependable[];
  readonly route?: Route;
  analyse(audience: Audience): Analysis;
}

export interface DeclaredVm {
  readonly cluster: DeclaredCluster;
  readonly key: string;
  /** What it depends on, other than VMs of its own cluster. */
  readonly outsideDependencies: readonly ITerraformDependable[];
  /** Mistakes in reading from it. */
  readonly mistakes: readonly Diagnostic[];
  /** Set by `VmWithDisks`. */
  withDisks?: boolean;
  declaration(): VmDeclaration;
}

/** Any construct that becomes one resource of its cluster. */
export interface DeclaredResource {
  readonly cluster: DeclaredCluster;
  readonly kind: KindName;
  readonly key: string;
  /** Its `name` prop. */
  readonly statedName?: string;
  /** What it depends on, other than resources of its own cluster. */
  readonly outsideDependencies: readonly ITerraformDependable[];
  /** Mistakes in reading from it. */
  readonly mistakes: readonly Diagnostic[];
  declaration(): ResourceDeclaration;
}

export const RESOURCE = new Attachment<DeclaredResource>("resource");
export const VM = new Attachment<DeclaredVm>("vm");
export const FLEET = new Attachment<{ readonly key: string; readonly members: ITerraformDependable[] }>(
  "fleet",
);
export const IMAGE = new Attachment<{ readonly key: string; readonly cluster: DeclaredCluster }>("image");
export const REFERENCE = new Attachment<VmReference>("reference");

export const resourceOf = (construct: unknown): DeclaredVm | DeclaredResource | undefined =>
  VM.of(construct) ?? RESOURCE.of(construct);
