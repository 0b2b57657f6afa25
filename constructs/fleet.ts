import { Construct } from "constructs";
import { indexesOf } from "../lib/kinds/guest/parse/devices";
import { isObject } from "../lib/spec/declaration";
import { SlotwiseError } from "../lib/spec/diagnostic";
import { parseFleet } from "../lib/spec/parse-cluster";
import { Guest } from "./guest";
import { ClusterModel } from "./model/cluster";
import { FLEET } from "./model/parts";

export interface FleetProps {
  /** The members are `<id>-0` to `<id>-(count-1)`. Lowering it destroys the last ones. */
  readonly count: number;
  /** Indexes to leave out. The other members keep their names. */
  readonly omit?: readonly number[];
  /** Its earlier key, if that has changed. Each member then keeps its guest. */
  readonly formerly?: string;
  /** New members are spread across these nodes. A member on any of them is left there. */
  readonly nodes?: readonly string[];
  /**
   * On Proxmox: moves members so that `nodes` share them evenly, each on its own while there are enough. An HA rule
   * keeps those with `proxmox.ha` apart in a failover too. Unstated: only new members are spread.
   */
  readonly spread?: boolean;
}

/** What a fleet of VMs and one of containers share. */
export abstract class Fleet<Member extends Guest, Props extends object> extends Construct {
  readonly #members = new Map<number, Member>();
  readonly #declared: ReturnType<typeof parseFleet>;

  protected constructor(
    scope: Construct,
    id: string,
    props: FleetProps & { readonly vm?: Props | ((index: number) => Props) },
    Member: new (scope: Construct, id: string, props: Props) => Member,
  ) {
    super(scope, id);
    const cluster = ClusterModel.above(this);
    // Missing props are the parser's to report.
    const { vm = {} as Props } = props ?? {};
    // Each member declares `vm` as its own props.
    const fleet = cluster.declare(this, { ...props, vm: typeof vm === "function" || isObject(vm) ? {} : vm });
    cluster.fleets.push(fleet);
    FLEET.set(this, { key: fleet.key, members: [] });

    this.#declared = parseFleet(fleet);
    const indexes = indexesOf(this.#declared.count, this.#declared.omit);
    cluster.app.reserveVms(cluster.stack, indexes.length, this.node.path);
    for (const index of indexes) {
      const memberProps = typeof vm === "function" ? vm(index) : vm;
      const { formerly } = this.#declared;
      const renamed =
        formerly !== undefined && isObject(memberProps)
          ? { formerly: `${formerly}-${index}`, ...memberProps }
          : memberProps;
      this.#members.set(index, new Member(this, `${this.node.id}-${index}`, renamed));
    }
  }

  /** In order, without the omitted ones. */
  get members(): Member[] {
    return [...this.#members.values()];
  }

  /** The member with this index, which omitting others does not change. */
  member(index: number): Member {
    const member = this.#members.get(index);
    if (member) return member;
    const { count, diagnostics } = this.#declared;
    if (diagnostics.length > 0) throw new SlotwiseError(diagnostics);
    const summary = `This fleet has no member ${index}: ${index >= 0 && index < count ? "it is omitted" : `its count is ${count}`}.`;
    const fix = "Use `members` to go through those that exist.";
    throw new SlotwiseError({ code: "member-unknown", path: this.node.path, summary, fix });
  }
}
