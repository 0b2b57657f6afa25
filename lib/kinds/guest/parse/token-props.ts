import {
  type ClusterDeclaration,
  isObject,
  propName,
  valueAt,
  type VmDeclaration,
} from "../../../spec/declaration";
import { clusterSchema, fleetSchema, imageSchema } from "../../../spec/props/cluster";
import type { Schema } from "../../../spec/props/schema";
import { vmWithDisksSchema } from "./vm-schema";
import { findTokens } from "../../../spec/token";

export interface TokenProp {
  /** The construct's. */
  readonly path: string;
  readonly prop: string;
  readonly value: unknown;
  /** Parsing leaves it out of the spec, as it does a size. Plain string and number tokens pass through. */
  readonly isWithheld: boolean;
}

/** Every prop of a cluster and its constructs that is a token, or holds one in its text. */
export function findTokenProps(cluster: ClusterDeclaration): TokenProp[] {
  return [
    ...tokenPropsOf(cluster.path, cluster.props, clusterSchema),
    ...cluster.images.flatMap(({ path, props }) => tokenPropsOf(path, props, imageSchema)),
    ...cluster.fleets.flatMap(({ path, props }) => tokenPropsOf(path, props, fleetSchema)),
    ...cluster.vms.flatMap(tokenPropsOfVm),
  ];
}

const tokenPropsOfVm = ({ path, props, added }: VmDeclaration): TokenProp[] =>
  [props, added].flatMap((each) => tokenPropsOf(path, each, vmWithDisksSchema));

function tokenPropsOf(path: string, props: unknown, schema: () => Schema<unknown>): TokenProp[] {
  const tokens = findTokens(props);
  if (tokens.length === 0) return [];
  const parsed = schema().safeParse(props);
  return tokens.map(({ value, path: steps }) => ({
    path,
    prop: propName(props, steps),
    value,
    isWithheld: isObject(value) || (parsed.success && valueAt(parsed.data, steps) === undefined),
  }));
}
