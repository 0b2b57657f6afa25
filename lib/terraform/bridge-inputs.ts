import { type ClusterDeclaration, isObject, type VmDeclaration, valueAt } from "../spec/declaration";
import { groupBy } from "../spec/group";
import { inputsIn } from "./bridge-file";

/* Which resources rest on which of Terraform's values, and which of those a plan may not know yet. */

export type AnyDeclared = Pick<VmDeclaration, "key" | "path" | "props" | "fleet" | "added"> & {
  readonly kind: string;
};

export const declaredIn = ({ vms, resources = [] }: ClusterDeclaration): AnyDeclared[] => [
  ...vms.map((vm) => ({ ...vm, kind: "vm" })),
  ...resources,
];

/** The other kinds take nothing from the cluster's `defaults`. */
const TAKES_DEFAULTS = new Set(["vm", "container", "volume", "iso-image", "container-template"]);

/** Those of the connection and the like, without which nothing can be planned. */
export const inputsOfCluster = ({ props }: ClusterDeclaration): string[] =>
  inputsIn(isObject(props) ? { ...props, defaults: undefined } : props);

/** By key: the names of the inputs in its own props, its fleet's, its image's and the defaults that reach it. */
export function inputsByKey(declaration: ClusterDeclaration): Map<string, string[]> {
  const byKey = (all: ClusterDeclaration["fleets"]): Map<unknown, string[]> =>
    new Map(all.map(({ key, props }) => [key, inputsIn(props)]));
  const [fleets, images] = [byKey(declaration.fleets), byKey(declaration.images)];
  const defaults = Object.entries(valueAt(declaration.props, ["defaults"]) ?? {});
  return new Map(
    declaredIn(declaration).map(({ kind, key, props, added, fleet }) => {
      // Only a plain value is sure to take the place of a whole default.
      const reaches = ([name]: [string, unknown]): boolean =>
        TAKES_DEFAULTS.has(kind) && ["undefined", "object"].includes(typeof valueAt(props, [name]));
      const all = [props, added, Object.fromEntries(defaults.filter(reaches))];
      const ofImages = all.flatMap((each) => images.get(valueAt(each, ["image", "$image"])) ?? []);
      return [key, [...new Set([...inputsIn(all), ...ofImages, ...(fleets.get(fleet) ?? [])])]];
    }),
  );
}

const REFERENCE = /(?<![\w.%-])[A-Za-z_][\w-]*(?:\.[\w*-]+|\[(?:\d+|"[^"]*")\])+/g;
const UNTIL_APPLY = /\b(?:timestamp|uuid|bcrypt)\s*\(|::/g;

/** What can make a Terraform expression unknown. Text that only looks like a reference costs a little time, no more. */
export function sourcesOf(expression: string): string[] {
  const references = (expression.match(REFERENCE) ?? []).filter(
    (each) => !/^(?:var|path|terraform)\./.test(each),
  );
  return [...new Set([...references, ...(expression.match(UNTIL_APPLY) ?? [])])].toSorted();
}

/** Each group costs a short process at every plan. */
const MOST_GROUPS = 100;

/** Inputs that the same resources use are needed together. `sources` has those that may be unknown, by name. */
export function groupInputs(
  declaration: ClusterDeclaration,
  sources: ReadonlyMap<string, readonly string[]>,
): string[][] {
  if (sources.size === 0) return [];
  const uses = [["", inputsOfCluster(declaration)] as const, ...inputsByKey(declaration)].flatMap(
    ([key, names]) => names.map((name) => ({ key, name })),
  );
  const users = groupBy(uses, ({ name }) => name);
  const groupsBy = (identity: (name: string) => unknown): string[][] => [
    ...groupBy([...sources.keys()], (name) => JSON.stringify(identity(name))).values(),
  ];
  const exact = groupsBy((name) => users.get(name)?.map(({ key }) => key) ?? []);
  if (exact.length <= MOST_GROUPS) return exact;
  const bySource = groupsBy((name) => sources.get(name));
  return bySource.length < exact.length ? bySource : exact;
}
