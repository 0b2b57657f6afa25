import { Construct } from "constructs";
import { isObject } from "../lib/spec/declaration";
import { SlotwiseError } from "../lib/spec/diagnostic";
import { parseFleet } from "../lib/spec/parse-cluster";
import { indexesOf } from "../lib/kinds/guest/parse/devices";
import { attach } from "./model/attach";
import { ClusterModel } from "./model/cluster";
import type { VmProps } from "./props/vm";
import { Vm } from "./vm";

export interface VmFleetProps {
  /** The members are `<id>-0` to `<id>-(count-1)`. Lowering it destroys the last ones. */
  readonly count: number;
  /** Indexes to leave out. The other members keep their names. */
  readonly omit?: readonly number[];
  /** The props of each member, or a function from its index to them. Unstated: only the cluster's defaults. */
  readonly vm?: VmProps | ((index: number) => VmProps);
  /** New members are spread across these nodes. A member on any of them is left there. */
  readonly nodes?: readonly string[];
}

/** Numbered VMs that are spread across nodes, and that restart one at a time. */
export class VmFleet extends Construct {
  readonly #members = new Map<number, Vm>();
  readonly #declared: ReturnType<typeof parseFleet>;

  constructor(scope: Construct, id: string, props: VmFleetProps) {
    super(scope, id);
    const cluster = ClusterModel.above(scope, this.node.path);
    const { vm = {} } = props ?? {};
    // Each member declares `vm` as its own props.
    const fleet = cluster.declare(this, { ...props, vm: typeof vm === "function" || isObject(vm) ? {} : vm });
    cluster.fleets.push(fleet);
    attach(this, "fleet", { key: fleet.key, members: [] });

    this.#declared = parseFleet(fleet);
    const indexes = indexesOf(this.#declared.count, this.#declared.omit);
    cluster.app.reserveVms(cluster.stack, indexes.length, this.node.path);
    for (const index of indexes) {
      const memberProps = typeof vm === "function" ? vm(index) : vm;
      this.#members.set(index, new Vm(this, `${this.node.id}-${index}`, memberProps));
    }
  }

  /** In order, without the omitted ones. */
  get members(): Vm[] {
    return [...this.#members.values()];
  }

  /** The member with this index, which omitting others does not change. */
  member(index: number): Vm {
    const member = this.#members.get(index);
    if (member) return member;
    const { count, diagnostics } = this.#declared;
    if (diagnostics.length > 0) throw new SlotwiseError(diagnostics);
    throw new SlotwiseError({
      code: "member-unknown",
      path: this.node.path,
      summary: `This fleet has no member ${index}: ${index >= 0 && index < count ? "it is omitted" : `its count is ${count}`}.`,
      fix: "Use `members` to go through those that exist.",
    });
  }
}
