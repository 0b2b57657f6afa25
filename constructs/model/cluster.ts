import { type ITerraformDependable, TerraformStack } from "cdktf";
import type { Construct, IConstruct } from "constructs";
import type { Platform } from "../../lib/engine/platform";
import { type VmKind, vmKindOf } from "../../lib/kinds/guest/kind";
import type { Defaults } from "../../lib/kinds/guest/parse/vm-schema";
import { platformOf } from "../../lib/platforms";
import type { LockedCluster } from "../../lib/slots/lock";
import { type ClusterDeclaration, type Declared, isObject } from "../../lib/spec/declaration";
import { SlotwiseError } from "../../lib/spec/diagnostic";
import { type ClusterHead, parseClusterHead, type Parsed } from "../../lib/spec/parse-cluster";
import { analyse } from "./analysis";
import { AppModel } from "./app";
import { Attachment } from "./attach";
import { takeDependencies } from "./dependencies";
import type { Analysis, Audience, DeclaredCluster, DeclaredResource, DeclaredVm, Route } from "./parts";
import { toPlain } from "./plain";

export const CLUSTER = new Attachment<ClusterModel>("cluster");

/** Gathers what is declared below one cluster construct. */
export class ClusterModel implements DeclaredCluster {
  /** The nearest cluster above a construct. */
  static above({ node: { scopes, path } }: IConstruct): ClusterModel {
    const nearest = scopes.flatMap((scope) => CLUSTER.of(scope) ?? []).at(-1);
    if (nearest) return nearest;
    const summary = "There is no cluster above this construct.";
    const fix = "Pass a ProxmoxCluster or a VsphereCluster as its scope, or a construct below one.";
    throw new SlotwiseError({ code: "no-cluster", path, summary, fix });
  }

  readonly app: AppModel;
  readonly stack: TerraformStack;
  readonly path: string;
  readonly platform: Platform;
  readonly vmKind: VmKind;
  readonly head: ClusterHead;
  readonly defaults: Parsed<Defaults>;
  readonly vms: DeclaredVm[] = [];
  /** Those of every other kind. */
  readonly resources: DeclaredResource[] = [];
  readonly fleets: Declared[] = [];
  readonly images: Declared[] = [];
  /** What every one of its VMs depends on. */
  readonly defaultDependencies: readonly ITerraformDependable[];
  /** Unset while the command line reads the stack. */
  route?: Route;

  private readonly ownDeclaration: Omit<ClusterDeclaration, "images" | "fleets" | "vms">;
  private lockedAtFirstRead?: { readonly cluster?: LockedCluster };

  constructor(
    readonly construct: Construct,
    platform: string,
    props: unknown,
  ) {
    this.app = AppModel.of(construct);
    this.stack = TerraformStack.of(construct);
    this.path = construct.node.path;
    this.platform = platformOf(platform);
    this.vmKind = vmKindOf(this.platform);

    const { rest: defaults, dependencies } = takeDependencies(isObject(props) ? props.defaults : undefined);
    const stack = this.stack.node.id;
    this.defaultDependencies = dependencies;
    this.ownDeclaration = {
      platform,
      stack,
      path: this.path,
      defaultOwner: [stack, ...segmentsBetween(this.stack, construct)].join("-"),
      props: toPlain(isObject(props) ? { ...props, defaults } : props, this),
    };
    this.head = parseClusterHead(this.ownDeclaration, this.platform);
    this.defaults = this.vmKind.parser.parseDefaults(this.ownDeclaration);
    this.app.add(this);
  }

  get owner(): string {
    return this.head.spec.owner;
  }

  /** Read once, so that every slot which the stack reads rests on the same lock. */
  get locked(): LockedCluster | undefined {
    this.lockedAtFirstRead ??= { cluster: this.app.lock.read(this.owner) };
    return this.lockedAtFirstRead.cluster;
  }

  get outsideDependencies(): ITerraformDependable[] {
    const own = [...this.vms, ...this.resources].flatMap((each) => each.outsideDependencies);
    return [...new Set([...this.defaultDependencies, ...own])];
  }

  keyOf(construct: IConstruct): string {
    return segmentsBetween(this.construct, construct).join("/");
  }

  declare(construct: IConstruct, props: unknown): Declared {
    this.app.declared();
    return { key: this.keyOf(construct), path: construct.node.path, props: toPlain(props, this) };
  }

  declaration(): ClusterDeclaration {
    const { images, fleets } = this;
    const resources =
      this.resources.length > 0 ? this.resources.map((each) => each.declaration()) : undefined;
    return { ...this.ownDeclaration, images, fleets, vms: this.vms.map((vm) => vm.declaration()), resources };
  }

  analyse(audience: Audience): Analysis {
    const found = analyse(this.declaration(), this.app.lock, audience);
    const diagnostics = [
      ...found.diagnostics,
      ...[...this.vms, ...this.resources].flatMap((each) => each.mistakes),
    ];
    const analysis = { ...found, diagnostics };
    return audience === "terraform" && this.route ? this.route.review(analysis) : analysis;
  }
}

/** As in cdktf, a construct called `Default` adds nothing to the path. */
function segmentsBetween(ancestor: IConstruct, construct: IConstruct): string[] {
  const { scopes } = construct.node;
  return scopes
    .slice(scopes.indexOf(ancestor) + 1)
    .map((scope) => scope.node.id)
    .filter((id) => id !== "Default");
}
