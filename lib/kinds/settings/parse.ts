import type * as z from "zod";
import type { ResourceSpec } from "../../spec/cluster";
import type { KindName } from "../../spec/codes";
import type { ClusterDeclaration, ResourceDeclaration } from "../../spec/declaration";
import type { Parsed } from "../../spec/parse-cluster";
import { parseProps } from "../../spec/props/parse";
import { fixed, notA, optional, props, type Schema, trueOrFalse } from "../../spec/props/schema";
import { flag, oneLine } from "../../spec/props/values";
import { orderOf } from "../../spec/references";

/** The props that every kind has. */
export const COMMON_PROPS = optional({
  formerly: fixed(oneLine),
  adopt: fixed(trueOrFalse),
  preventDestroy: flag,
  // The constructs take a list of dependencies out of the props, so only a mistake arrives here.
  dependsOn: fixed((value) => notA("a list of constructs, fleets or Terraform resources", value)),
});

type Common = z.output<z.ZodObject<typeof COMMON_PROPS>>;

export type Head<Props> = Omit<ResourceSpec, "defaultName"> & {
  readonly preventDestroy?: boolean;
  readonly props: Props;
};

/** Reads the resources of one kind. One whose required props are wrong is only reported. */
export function parseKind<Shape extends z.ZodRawShape, Spec>(
  { resources = [] }: ClusterDeclaration,
  kind: KindName,
  shape: () => Shape,
  finish: (head: Head<z.output<z.ZodObject<Shape>>>) => Spec,
): Parsed<Parsed<Spec>[]> {
  const declared = resources.filter((each) => each.kind === kind);
  if (declared.length === 0) return { spec: [], diagnostics: [] };
  type Props = z.output<z.ZodObject<Shape>>;
  // The compiler cannot join a known shape with a generic one.
  const schema = props({ ...shape(), ...COMMON_PROPS }) as Schema<Props & Common>;
  const parse = (declaration: ResourceDeclaration): Parsed<Spec | undefined> => {
    const { key, path } = declaration;
    const { value, diagnostics } = parseProps(schema, declaration.props ?? {}, path);
    if (!value) return { spec: undefined, diagnostics };
    const { formerly, adopt, preventDestroy } = value;
    const head = { kind, key, path, formerly, adopt, preventDestroy, props: value };
    return { spec: finish({ ...head, ...orderOf(declaration, value) }), diagnostics };
  };
  const all = declared.map(parse);
  return {
    spec: all.flatMap(({ spec, diagnostics }) => (spec === undefined ? [] : { spec, diagnostics })),
    diagnostics: all.flatMap(({ spec, diagnostics }) => (spec === undefined ? diagnostics : [])),
  };
}
