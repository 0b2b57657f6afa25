import * as z from "zod";
import { type ClusterDeclaration, isObject, propName, valueAt } from "../../../spec/declaration";
import { clusterSchema, fleetSchema, imageSchema } from "../../../spec/props/cluster";
import type { Schema } from "../../../spec/props/schema";
import { findTokens } from "../../../spec/token";
import type { VmSchemas } from "./vm-schema";

export interface TokenProp {
  /** The construct's. */
  readonly path: string;
  readonly prop: string;
  readonly value: unknown;
  /** Parsing leaves it out of the spec, as it does a size. Plain string and number tokens pass through. */
  readonly isWithheld: boolean;
}

/** Every prop of a cluster and its constructs that is a token, or holds one in its text. */
export function findTokenProps(
  cluster: ClusterDeclaration,
  { defaults, vmWithDisks }: VmSchemas,
): TokenProp[] {
  const { props, path } = cluster;
  return [
    ...tokenPropsOf(path, isObject(props) ? { ...props, defaults: undefined } : props, clusterSchema),
    ...tokenPropsOf(path, { defaults: valueAt(props, ["defaults"]) }, defaults),
    ...cluster.images.flatMap((image) => tokenPropsOf(image.path, image.props, imageSchema)),
    ...cluster.fleets.flatMap((fleet) => tokenPropsOf(fleet.path, fleet.props, fleetSchema)),
    ...cluster.vms.flatMap((vm) =>
      [vm.props, vm.added].flatMap((each) => tokenPropsOf(vm.path, each, vmWithDisks)),
    ),
    ...(cluster.resources ?? []).flatMap((each) => tokenPropsOf(each.path, each.props, z.unknown())),
  ];
}

function tokenPropsOf(path: string, props: unknown, schema: Schema<unknown>): TokenProp[] {
  const tokens = findTokens(props);
  if (tokens.length === 0) return [];
  const parsed = schema.safeParse(props);
  return tokens.map(({ value, path: steps }) => ({
    path,
    prop: propName(props, steps),
    value,
    isWithheld: isObject(value) || (parsed.success && valueAt(parsed.data, steps) === undefined),
  }));
}
