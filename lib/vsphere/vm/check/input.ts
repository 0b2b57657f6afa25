import type { Values } from "../../../kinds/guest/record";
import { vmsOf, type VmSpec } from "../../../kinds/guest/spec";
import type { StepOf } from "../../../kinds/guest/step";
import type { VmPlan } from "../../../kinds/guest/vm-plan";
import { isSlotwiseError } from "../../../spec/diagnostic";
import type { VsphereConnection } from "../../connection";
import type { Ref } from "../../data";
import { datastoreOf } from "../../datastore-path";
import { ANY_HOST } from "../keys";
import { type AnyMachine, isReadable, type Machine } from "../read/machine";
import type { Entity, Site } from "../read/site";
import { statedPlace } from "../rules/wanted";
import { computeOn } from "../write/place";

export interface CheckInput extends VsphereConnection {
  readonly site: Site;
  /** As the plans saw them. */
  readonly machines: readonly AnyMachine[];
}

/** One VM's plan, with what it refers to. */
export interface CheckedVm {
  readonly plan: VmPlan;
  readonly path: string;
  /** Unset for one that the stack no longer declares. */
  readonly spec?: VmSpec;
  readonly place: Values;
  /** Unset for one that is yet to be made. */
  readonly machine?: Machine;
  readonly create?: StepOf<"create">;
  /** What it is cloned or rebuilt from. */
  readonly template?: Machine;
  /** Where it will be. */
  readonly host?: Entity;
  readonly pool?: Ref;
  /** The storage of its own files. */
  readonly home?: string;
}

/** For a look-up whose failure another check reports. */
export function ifFound<Found>(lookUp: () => Found): Found | undefined {
  try {
    return lookUp();
  } catch (error) {
    if (!isSlotwiseError(error)) throw error;
    return undefined;
  }
}

export function checkedVms(
  { spec: cluster, site, machines }: CheckInput,
  plans: readonly VmPlan[],
): CheckedVm[] {
  const specs = new Map(vmsOf(cluster).map((spec) => [spec.key, spec]));
  const byId = new Map<string | undefined, Machine>(
    machines.filter(isReadable).map((each) => [each.id, each]),
  );
  return plans.map((plan) => {
    const spec = specs.get(plan.key);
    const place = statedPlace(spec);
    const node = plan.steps.find((step) => step.type === "migrate")?.after ?? plan.node;
    const create = plan.steps.find((step) => step.type === "create");
    const source = create?.template ?? plan.steps.find((step) => step.type === "add-disk")?.source;
    const machine = create ? undefined : byId.get(plan.id);
    const template = source?.kind === "template" ? byId.get(source.id) : undefined;
    return {
      plan,
      path: spec?.path ?? `${cluster.path}/${plan.key}`,
      spec,
      place,
      machine,
      create,
      template,
      host: site.hosts.find(({ name }) => name === node),
      pool: ifFound(() => computeOn(site, node ?? ANY_HOST, place).pool),
      home: create?.storage ?? datastoreOf((machine ?? template)?.home ?? ""),
    };
  });
}
