import type * as z from "zod";
import type { Intent } from "../../engine/gate/erasure";
import type { Task } from "../../engine/kind";
import type { Inventory, Observed, Stamp } from "../../engine/observed";
import type { PlanStep, ResourcePlan } from "../../engine/plan";
import type { ClusterSpec, ResourceSpec } from "../../spec/cluster";
import type { KindName } from "../../spec/codes";
import type { Diagnostic } from "../../spec/diagnostic";
import type { ShownProp } from "../guest/platform";
import type { Values } from "../guest/record";
import type { Change } from "../guest/step";

/* A settings object has a name, flat fields and a stamp, and holds no data. Its name is its id. */

export interface SettingsSpec<Props = unknown> extends ResourceSpec {
  readonly preventDestroy?: boolean;
  /** The kind's own, as its schema has read them. */
  readonly props: Props;
}

export interface SettingsRecord extends Stamp {
  /** The fields that the stack has stated, and that go when it stops stating them. */
  readonly managed: readonly string[];
  readonly preventDestroy?: boolean;
  /** Digests of the fields that the stack stated at the last apply. */
  readonly seen?: string;
  /** The last Terraform run that changed it. */
  readonly revision?: string;
}

export interface ObservedSettings extends Observed {
  readonly record?: SettingsRecord;
  readonly fields: Values;
}

export type SettingsStep = PlanStep &
  /** The steps after it set its fields, and a driver may fold any of them into this call. */
  (
    | { readonly type: "create"; readonly id: string; readonly record: SettingsRecord }
    | { readonly type: "record"; readonly record: SettingsRecord; readonly reasons: readonly string[] }
    /** `words` stand for a value that may differ without harm, such as the ids of guests that are yet to be made. */
    | ({ readonly type: "set"; readonly words?: string } & Change)
    | { readonly type: "destroy" | "release"; readonly id: string }
  );

export interface SettingsTypes<Props = unknown> {
  readonly spec: SettingsSpec<Props>;
  readonly live: ObservedSettings;
  readonly inventory: Inventory<ObservedSettings>;
  readonly plan: ResourcePlan<SettingsStep>;
  /** It has a `revision` while a Terraform run changes it. */
  readonly task: Task<SettingsSpec<Props>> & { readonly revision?: string };
}

/** One field that the stack asks for. */
export interface WantedField {
  /** Undefined: it must be unset. */
  readonly value: string | undefined;
  readonly prop: string;
  readonly words?: string;
}

export type DeclaredIntent<Props> = Intent<SettingsSpec<Props>> & { readonly spec: SettingsSpec<Props> };

/** All that tells one kind of settings object from another. Pure. */
export interface SettingsRules<Shape extends z.ZodRawShape, Props = z.output<z.ZodObject<Shape>>> {
  readonly name: KindName;
  readonly noun: string;
  readonly usedBy?: readonly KindName[];
  readonly watches?: readonly KindName[];
  /** Its fields take several calls, which may fail between them. */
  readonly isWrittenInParts?: boolean;
  /** How its own props are read. Called only for a stack that has one. */
  shape(): Shape;
  /** As the platform will spell it. `key` is for one that states no name. */
  idOf(props: Props, key: string): string;
  /** By field. `live` is unset for one that has yet to be made. */
  wanted(intent: DeclaredIntent<Props>, live: ObservedSettings | undefined): ReadonlyMap<string, WantedField>;
  /** Whether two spellings of a field mean the same, an unset one included. */
  isSame?(field: string, wanted: string | undefined, actual: string | undefined): boolean;
  /** How plans name and show a field. Undefined: as it is. */
  inProps?(field: string): ShownProp | undefined;
  /** Mistakes that need no cluster to show. */
  validate?(spec: SettingsSpec<Props>): Diagnostic[];
  checkTogether?(specs: readonly SettingsSpec<Props>[], cluster: ClusterSpec): Diagnostic[];
  /** Refusals and notes that its own state and its referents show, with or without a change. */
  review?(
    intent: DeclaredIntent<Props>,
    live: ObservedSettings | undefined,
    steps: readonly SettingsStep[],
  ): Diagnostic[];
}
