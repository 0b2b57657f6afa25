import { isObject } from "../../spec/declaration";
import type { VmOutput } from "./output";

/** Something about a VM that a stack can read, but that only the cluster may know. */
export type VmAttribute =
  | { readonly field: "name" | "vmid" | "node" }
  | { readonly field: "slot" | "devicePath"; readonly disk: string }
  | { readonly field: "slot" | "mac" | "address" | "address6"; readonly nic: string };

export interface VmReference {
  readonly owner: string;
  readonly key: string;
  readonly attribute: VmAttribute;
}

export function readAttribute(vm: VmOutput, attribute: VmAttribute): string | undefined {
  if ("disk" in attribute) return vm.disks[attribute.disk]?.[attribute.field];
  if ("nic" in attribute) return vm.nics[attribute.nic]?.[attribute.field];
  return String(vm[attribute.field]);
}

const REFERENCE_IN_TEXT = /\$\{slotwise:([\w-]+)\}/g;

export function encodeReference(reference: VmReference): string {
  return `\${slotwise:${Buffer.from(JSON.stringify(reference)).toString("base64url")}}`;
}

/** Fills in the references. A string with one that is not known, such as of a VM yet to be made, is `null`. */
export function resolveOutput(
  value: unknown,
  lookup: (owner: string, key: string) => VmOutput | undefined,
): unknown {
  if (Array.isArray(value)) return value.map((item) => resolveOutput(item, lookup));
  if (isObject(value)) {
    return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, resolveOutput(item, lookup)]));
  }
  if (typeof value !== "string") return value;

  // Splitting on a pattern with one group puts the references at the odd places.
  const parts = value.split(REFERENCE_IN_TEXT).map((part, index) => {
    if (index % 2 === 0) return part;
    const { owner, key, attribute } = JSON.parse(Buffer.from(part, "base64url").toString()) as VmReference;
    const vm = lookup(owner, key);
    return vm && readAttribute(vm, attribute);
  });
  return parts.includes(undefined) ? null : parts.join("");
}
