import { reject } from "../../errors";
import { each, omit } from "../../records";
import {
  defaultKey,
  flag,
  integer,
  listOf,
  matching,
  oneOf,
  required,
  words,
  type Shape,
} from "../../schema/field";
import { configId } from "../../schema/formats";
import { propertyString } from "../../schema/property-string";
import type { Route } from "../route";
import { typedOptions } from "../sections";
import { assertUnchanged, digest, firewallRoute, withDigest, type FirewallCall, type Owner } from "./owner";
import { logLevel } from "./rules";

const POLICIES: Shape = each(["policy_in", "policy_out"], oneOf("ACCEPT REJECT DROP"));

const OF_GUESTS: Shape = {
  ...POLICIES,
  ...each(words("enable dhcp ipfilter macfilter ndp radv"), flag),
  ...each(["log_level_in", "log_level_out"], logLevel),
};

const OF_CLUSTER: Shape = {
  ...POLICIES,
  enable: integer(0),
  ebtables: flag,
  policy_forward: oneOf("ACCEPT DROP"),
  log_ratelimit: propertyString({
    enable: required(defaultKey(flag)),
    burst: integer(0),
    rate: matching(/^[1-9]\d*\/(second|minute|hour|day)$/),
  }),
};

function setOptions(call: FirewallCall, shape: Shape): void {
  const { cluster, file, params } = call;
  assertUnchanged(call, [typedOptions(shape, file.options)]);
  const deleted = params.list("delete");
  const unknown = deleted.find((key) => !Object.hasOwn(shape, key));
  if (unknown) reject("delete", `no such option '${unknown}'`);
  file.options = { ...omit(file.options, (key) => deleted.includes(key)), ...params.pick(shape) };
  // More than 1 turns the cluster's firewall on for a minute.
  if (Number(params.get("enable")) > 1)
    file.options.enable = String(Math.floor(cluster.settings.clock.now() / 1000));
}

export function firewallOptionRoutes(owner: Owner): Route[] {
  const shape = owner === "cluster" ? OF_CLUSTER : OF_GUESTS;
  return [
    firewallRoute(
      owner,
      "GET /options",
      {},
      ({ file }) => withDigest([typedOptions(shape, file.options)])[0],
    ),
    firewallRoute(owner, "PUT /options", { ...shape, digest, delete: listOf(configId) }, (call) =>
      setOptions(call, shape),
    ),
  ];
}
