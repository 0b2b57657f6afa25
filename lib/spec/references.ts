import type { ResourceSpec } from "./cluster";
import type { KindName } from "./codes";
import { isObject, type Reference, type ResourceDeclaration } from "./declaration";
import { fixed, notA, type Reader, type Schema } from "./props/schema";

/* Props that name other constructs. */

function referenceOf(value: unknown): Reference | undefined {
  if (!isObject(value)) return undefined;
  if (typeof value.$vm === "string") return { kind: "vm", key: value.$vm };
  // Only our own constructs write this marker.
  return isObject(value.$resource) ? (value.$resource as unknown as Reference) : undefined;
}

/** Reads a construct of one of these kinds. `expected` is such as "a Volume of this cluster". */
export function referenceTo(expected: string, ...kinds: KindName[]): Reader<Reference> {
  return (value) => {
    const reference = referenceOf(value);
    return reference && kinds.includes(reference.kind) ? reference : notA(expected, value);
  };
}

/** The same, or the name of something that exists. */
export function referenceOr<Other>(
  read: Reader<Other>,
  expected: string,
  ...kinds: KindName[]
): Schema<Reference | Other> {
  return fixed<Reference | Other>((value) =>
    referenceOf(value) ? referenceTo(expected, ...kinds)(value) : read(value),
  );
}

export const isReference = (value: unknown): value is Reference =>
  isObject(value) && typeof value.kind === "string" && typeof value.key === "string";

/** The keys of all the references in these parsed props. */
export function referencesIn(value: unknown): string[] {
  if (isReference(value)) return [value.key];
  if (typeof value !== "object" || value === null) return [];
  return [...new Set(Object.values(value).flatMap(referencesIn))];
}

/** What a resource comes after, by its `dependsOn` and its parsed props. */
export function orderOf(
  { after = [] }: Pick<ResourceDeclaration, "after">,
  props: unknown,
): Pick<ResourceSpec, "after" | "references"> {
  const references = referencesIn(props);
  return references.length > 0 ? { references, after: [...new Set([...after, ...references])] } : { after };
}
