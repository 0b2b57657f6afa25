import { MACRO_NAMES } from "../../firewall/macros";
import type { FirewallFile } from "../../firewall/state";
import { oneOf } from "../../schema/field";
import { route, type Route } from "../route";
import { aliasRoutes } from "./aliases";
import { securityGroupRoutes } from "./groups";
import { ipSetRoutes } from "./ip-sets";
import { firewallOptionRoutes } from "./options";
import { firewallRoute, type FirewallCall } from "./owner";
import { ruleRoutes } from "./rules";

function referencesIn({ ipSets, aliases }: FirewallFile, scope: string): { type: string }[] {
  return [
    ...ipSets.map(({ name, comment }) => ({ type: "ipset", name, ref: `+${name}`, scope, comment })),
    ...aliases
      .map(({ name, comment }) => ({ name: name.toLowerCase(), comment }))
      .map(({ name, comment }) => ({ type: "alias", name, ref: name, scope, comment })),
  ];
}

/** The sets and aliases that the owner's rules can name. */
function listReferences({ scope: { cluster, guest }, params }: FirewallCall): object[] {
  return [...referencesIn(cluster, "dc"), ...(guest ? referencesIn(guest, "guest") : [])].filter(({ type }) =>
    params.selects("type", type),
  );
}

export const firewallRoutes: readonly Route[] = [
  ...(["cluster", "vm", "ct"] as const).flatMap((owner) => [
    ...ruleRoutes(owner),
    ...firewallOptionRoutes(owner),
    ...aliasRoutes(owner),
    ...ipSetRoutes(owner),
    firewallRoute(owner, "GET /refs", { type: oneOf("alias ipset") }, listReferences),
  ]),
  ...securityGroupRoutes,
  route("GET /cluster/firewall/macros", {}, () => MACRO_NAMES.map((macro) => ({ macro, descr: macro }))),
];
