import type { Call } from "../model/call";
import { mapValues, omit } from "../records";
import { flag, integer, listOf, matching, oneOf, splitList, text, type Shape } from "../schema/field";
import * as formats from "../schema/formats";
import { propertyString, readProperties } from "../schema/property-string";
import { DEFAULT_MAC_PREFIX } from "../vm/nic";
import { allowedTags } from "../vm/tags";
import { route, type Route } from "./route";

const PROPERTY_OPTIONS: Shape = {
  "next-id": propertyString({ lower: integer(100), upper: integer(100) }),
  "tag-style": propertyString({
    "case-sensitive": flag,
    ordering: oneOf("config alphabetical"),
    shape: text,
    "color-map": text,
  }),
  "user-tag-access": propertyString({
    "user-allow": oneOf("none list existing free"),
    "user-allow-list": formats.tagList,
  }),
};
const OPTIONS: Shape = {
  ...PROPERTY_OPTIONS,
  "registered-tags": formats.tagList,
  mac_prefix: matching(/^[0-9a-f][02468ace](:[0-9a-f]{2}){0,2}:?$/i),
  description: text,
};

function display(value: string, key: string): unknown {
  if (key === "registered-tags" || key === "user-allow-list") return splitList(value);
  return key in PROPERTY_OPTIONS ? mapValues(readProperties({}, value), display) : value;
}

/** Without Sys.Audit, the caller learns which tags are allowed, and not the policy behind them. */
function readOptions(call: Call): object {
  const all = { description: "", mac_prefix: DEFAULT_MAC_PREFIX, ...call.cluster.options };
  const visible = call.caller.may("/", "Sys.Audit") ? all : omit(all, (key) => key !== "tag-style");
  return { ...mapValues(visible, display), "allowed-tags": allowedTags(call) };
}

function setOptions({ cluster, caller, params }: Call): void {
  caller.needs("/", "Sys.Modify");
  Object.assign(cluster.options, params.pick(OPTIONS));
  for (const key of params.list("delete")) delete cluster.options[key];
}

export const optionRoutes: readonly Route[] = [
  route("GET /cluster/options", {}, readOptions),
  route("PUT /cluster/options", { ...OPTIONS, delete: listOf(formats.configId) }, setOptions),
];
