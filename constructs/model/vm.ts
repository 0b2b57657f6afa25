import { type ITerraformDependable, Lazy, Token } from "cdktf";
import type { Construct } from "constructs";
import { type Layout, layOut } from "../../lib/kinds/guest/layout";
import type { VmSpec } from "../../lib/kinds/guest/spec";
import { sameDevice } from "../../lib/slots/bus";
import { lockedEntry } from "../../lib/slots/lock";
import type { ReadSlot, VmDeclaration } from "../../lib/spec/declaration";
import { type Diagnostic, SlotwiseError } from "../../lib/spec/diagnostic";
import { type Parsed, parseFleet } from "../../lib/spec/parse-cluster";
import type { VmAttribute } from "../../lib/kinds/guest/reference";
import { ClusterModel } from "./cluster";
import { takeDependencies } from "./dependencies";
import { type DeclaredVm, FLEET, REFERENCE, type Route, VM } from "./parts";
import { toPlain } from "./plain";

/** A VM as far as it is declared yet, with the slots that the lock gives it. */
interface Preview extends Parsed<VmSpec> {
  readonly layout: Layout;
}

/** Gathers what is declared about one VM, and what the stack reads from it. */
export class VmModel implements DeclaredVm {
  readonly cluster: ClusterModel;
  readonly key: string;
  readonly path: string;
  readonly outsideDependencies: readonly ITerraformDependable[];
  readonly mistakes: Diagnostic[] = [];
  withDisks?: boolean;

  private readonly props: unknown;
  private readonly fleet?: string;
  private readonly after: readonly string[];
  private readonly readSlots: ReadSlot[] = [];
  private added?: { disks: unknown[]; nics: unknown[] };
  private cachedPreview?: Preview;
  private readonly tokens = new Map<string, string>();

  constructor(
    readonly construct: Construct & ITerraformDependable,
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

    const siblingOf = (dependency: unknown): DeclaredVm | undefined => {
      const vm = VM.of(dependency);
      return vm?.cluster === this.cluster ? vm : undefined;
    };
    this.after = [...new Set(dependencies.flatMap((dependency) => siblingOf(dependency)?.key ?? []))];
    this.outsideDependencies = dependencies.filter((dependency) => !siblingOf(dependency));

    this.cluster.app.reserveVms(this.cluster.stack, 1, this.path);
    this.cluster.vms.push(this);
    fleet?.members.push(construct);
  }

  declaration(): VmDeclaration {
    const { key, path, props, withDisks, added, fleet, after, readSlots } = this;
    return { key, path, props, withDisks, added, fleet, after, readSlots };
  }

  add(list: "disks" | "nics", props: unknown): void {
    this.added ??= { disks: [], nics: [] };
    this.added[list].push(toPlain(props, this.cluster));
    this.cachedPreview = undefined;
    this.cluster.app.declared();
  }

  get preview(): Preview {
    if (this.cachedPreview) return this.cachedPreview;
    const { owner, vmKind, defaults, fleets, locked } = this.cluster;
    const fleet = fleets.find(({ key }) => key === this.fleet);
    const nodes = fleet && parseFleet(fleet).nodes;
    const declaration = { ...this.declaration(), readSlots: [] };
    const { spec, diagnostics } = vmKind.parser.parse(declaration, defaults.spec, nodes);
    const entry = lockedEntry(locked?.resources, spec);
    const layout = layOut({ owner, platform: vmKind.platform, spec, locked: entry });
    this.cachedPreview = { spec, diagnostics, layout };
    return this.cachedPreview;
  }

  /** The stack may build on a slot that it has read, so the device must end up there. */
  noteRead(read: ReadSlot): void {
    if (this.readSlots.some((each) => sameDevice(each, read))) return;
    this.readSlots.push(read);
    this.cluster.app.changed();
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
    const summary = "The stack resolves a token of this VM by itself, which only works through Terraform.";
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
