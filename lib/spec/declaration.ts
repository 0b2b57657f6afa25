import type { KindName } from "./codes";

/*
 * A stack as the user wrote it: plain JSON, and not yet checked. The bridge stores it in this form, since
 * only Terraform can fill in its tokens. Among props, what JSON cannot hold is an object with one of the
 * keys of `Marker`.
 */

export type Marker =
  /** The key of a `Vm`. */
  | { readonly $vm: string }
  /** The key of a `CloudImage`. */
  | { readonly $image: string }
  | { readonly $resource: Reference }
  | { readonly $secret: unknown }
  /** A token for a boolean, list or map, as a string token. */
  | { readonly $token: string }
  /** Words for a value that no prop takes, such as "a Buffer". */
  | { readonly $other: string };

/** A construct of another kind, in the same cluster. */
export interface Reference {
  readonly kind: KindName;
  readonly key: string;
  /** Its `name` prop, for a prop that needs its name at synth. */
  readonly name?: string;
}

export interface Declared {
  /** The construct's path below its cluster. */
  readonly key: string;
  /** The whole construct path. */
  readonly path: string;
  readonly props: unknown;
}

export interface ReadSlot {
  readonly kind: "disk" | "nic";
  readonly name: string;
  readonly slot: string;
}

export interface VmDeclaration extends Declared {
  /** It is a `VmWithDisks`, and takes that construct's props too. */
  readonly withDisks?: boolean;
  /** From `addDisk` and `addNic`, in the shape of props. */
  readonly added?: { readonly disks: readonly unknown[]; readonly nics: readonly unknown[] };
  /** The key of its fleet. */
  readonly fleet?: string;
  /** The keys of its `dependsOn`. */
  readonly after: readonly string[];
  readonly readSlots: readonly ReadSlot[];
}

export interface ResourceDeclaration extends Declared, Partial<Omit<VmDeclaration, keyof Declared>> {
  readonly kind: KindName;
}

export interface ClusterDeclaration {
  readonly platform: string;
  readonly stack: string;
  readonly path: string;
  readonly defaultOwner: string;
  readonly props: unknown;
  readonly images: readonly Declared[];
  readonly fleets: readonly Declared[];
  readonly vms: readonly VmDeclaration[];
  /** Those of every other kind. */
  readonly resources?: readonly ResourceDeclaration[];
}

export function isObject(value: unknown): value is Readonly<Record<string, unknown>> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

export type PropPath = readonly PropertyKey[];

export function valueAt(props: unknown, path: PropPath): unknown {
  return path.reduce((value: unknown, step) => {
    const holdsStep = typeof value === "object" && value !== null && Object.hasOwn(value, step);
    return holdsStep ? Reflect.get(value, step) : undefined;
  }, props);
}

/** `disks[data].size`: an entry of a list goes by its name, or by its index if it has none. */
export function propName(props: unknown, path: PropPath): string {
  const steps = path.map((step, depth) => {
    if (typeof step !== "number") return depth === 0 ? String(step) : `.${String(step)}`;
    const name = valueAt(props, [...path.slice(0, depth + 1), "name"]);
    return `[${typeof name === "string" && /^[\w.-]{1,40}$/.test(name) ? name : step}]`;
  });
  return steps.join("");
}
