import { type ITerraformDependable, Lazy, Token } from "cdktf";
import type { Construct } from "constructs";
import type { VmAttribute } from "../../lib/kinds/guest/reference";
import type { KindName } from "../../lib/spec/codes";
import { type ResourceDeclaration, valueAt } from "../../lib/spec/declaration";
import { type Diagnostic, SlotwiseError } from "../../lib/spec/diagnostic";
import { ClusterModel } from "./cluster";
import { takeDependencies } from "./dependencies";
import { type DeclaredResource, FLEET, REFERENCE, resourceOf, type Route } from "./parts";

/** Gathers what is declared about one resource of any kind, and hands out the tokens that the stack reads from it. */
export class ResourceModel implements DeclaredResource {
  readonly cluster: ClusterModel;
  readonly key: string;
  readonly path: string;
  readonly outsideDependencies: readonly ITerraformDependable[];
  readonly mistakes: Diagnostic[] = [];

  protected readonly props: unknown;
  protected readonly fleet?: string;
  protected readonly after: readonly string[];
  private readonly tokens = new Map<string, string>();

  constructor(
    readonly construct: Construct & ITerraformDependable,
    readonly kind: KindName,
    props: unknown,
  ) {
    this.cluster = ClusterModel.above(construct);
    const { rest, dependencies } = takeDependencies(props);
    const declared = this.cluster.declare(construct, rest);
    const { fleet, key = declared.key } = membershipOf(construct);
    this.path = declared.path;
    this.props = declared.props;
    this.fleet = fleet?.key;
    this.key = key;

    const siblingKey = (dependency: unknown): string | undefined => {
      const resource = resourceOf(dependency);
      return resource?.cluster === this.cluster ? resource.key : undefined;
    };
    this.after = [...new Set(dependencies.flatMap((dependency) => siblingKey(dependency) ?? []))];
    this.outsideDependencies = dependencies.filter((dependency) => siblingKey(dependency) === undefined);
    fleet?.members.push(construct);
  }

  get statedName(): string | undefined {
    const name = valueAt(this.props, ["name"]);
    return typeof name === "string" ? name : undefined;
  }

  declaration(): ResourceDeclaration {
    const { kind, key, path, props, fleet, after } = this;
    return { kind, key, path, props, fleet, after };
  }

  /** A string token for what is not known at synth. */
  token(attribute: VmAttribute): string {
    const identity = JSON.stringify(attribute);
    const known = this.tokens.get(identity);
    if (known !== undefined) return known;

    const produce = this.cluster.route?.read(this.key, attribute);
    const resolvable = Lazy.anyValue({ produce: produce ?? ((): never => this.refuseTerraform()) });
    REFERENCE.set(resolvable, { owner: this.cluster.owner, key: this.key, attribute });
    const token = Token.asString(resolvable);
    this.tokens.set(identity, token);
    return token;
  }

  get fqn(): string {
    const route = (): Route => this.cluster.route ?? this.refuseTerraform();
    return Lazy.stringValue({ produce: (context) => route().dependable(this.key, context) });
  }

  private refuseTerraform(): never {
    const summary = "The stack resolves one of its tokens by itself, which only works through Terraform.";
    const fix = "Put the token in a TerraformOutput instead.";
    throw new SlotwiseError({ code: "token-on-direct-route", path: this.path, summary, fix });
  }
}

/** A member's id is its fleet's with an index after it, and so is its key. */
function membershipOf({ node }: Construct): { fleet?: ReturnType<typeof FLEET.of>; key?: string } {
  const fleet = FLEET.of(node.scope);
  const [, fleetId, suffix] = /^(.*)(-\d+)$/.exec(node.id) ?? [];
  return fleet && fleetId === node.scope?.node.id ? { fleet, key: `${fleet.key}${suffix}` } : {};
}
