import { type ITerraformDependable, TerraformStack } from "cdktf";
import type { Construct, IConstruct } from "constructs";
import type { Platform } from "../../lib/kinds/guest/rules";
import { platformOf } from "../../lib/platforms";
import type { LockedCluster } from "../../lib/slots/lock";
import type { PlatformName } from "../../lib/spec/cluster";
import { type ClusterDeclaration, type Declared, isObject } from "../../lib/spec/declaration";
import { SlotwiseError } from "../../lib/spec/diagnostic";
import { type ClusterHead, parseClusterHead } from "../../lib/spec/parse-cluster";
import type { Route } from "../route";
import { AppModel } from "./app";
import { attached } from "./attach";
import { takeDependencies } from "./dependencies";
import { toPlain } from "./plain";
import type { VmModel } from "./vm";

/** Gathers what is declared below one cluster construct. */
export class ClusterModel {
  /** The nearest cluster at or above `scope`. `path` is that of the construct which needs one. */
  static above(scope: IConstruct, path: string): ClusterModel {
    for (let each: IConstruct | undefined = scope; each; each = each.node.scope) {
      const cluster = attached(each, "cluster");
      if (cluster) return cluster;
    }
    throw new SlotwiseError({
      code: "no-cluster",
      path,
      summary: "There is no cluster above this construct.",
      fix: "Pass a ProxmoxCluster or a VsphereCluster as its scope, or a construct below one.",
    });
  }

  readonly app: AppModel;
  readonly stack: TerraformStack;
  readonly path: string;
  readonly platform: Platform;
  readonly head: ClusterHead;
  readonly vms: VmModel[] = [];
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
    platform: PlatformName,
    props: unknown,
  ) {
    this.app = AppModel.of(construct);
    this.stack = TerraformStack.of(construct);
    this.path = construct.node.path;
    this.platform = platformOf(platform);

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
    this.head = parseClusterHead(this.ownDeclaration);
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

  /** What its VMs depend on, other than each other. */
  get outsideDependencies(): ITerraformDependable[] {
    return [...new Set([...this.defaultDependencies, ...this.vms.flatMap((vm) => vm.outsideDependencies)])];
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
    return { ...this.ownDeclaration, images, fleets, vms: this.vms.map((vm) => vm.declaration()) };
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
