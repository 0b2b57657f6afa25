import { reject } from "../../errors";
import { checkCidr, versionOf } from "../../firewall/addresses";
import { aliasIn } from "../../firewall/references";
import type { Alias } from "../../firewall/state";
import { formatted, required, text, type Shape } from "../../schema/field";
import type { Route } from "../route";
import {
  assertUnchanged,
  digest,
  firewallRoute,
  nameUpTo,
  withDigest,
  type FirewallCall,
  type Owner,
} from "./owner";

const name = required(nameUpTo(64));
const ALIAS: Shape = { name, cidr: required(formatted(checkCidr)), comment: text };

const rowOf = (alias: Alias): object => ({ ...alias, ipversion: versionOf(alias.cidr) });

const aliasOf = ({ file, params }: FirewallCall): Alias =>
  aliasIn(file, params.text("name")) ?? reject("name", "no such alias");

function aliasSent({ params }: FirewallCall): Alias {
  return { name: params.text("name"), cidr: params.text("cidr"), comment: params.get("comment") };
}

function assertFree({ file }: FirewallCall, wanted: string): void {
  if (aliasIn(file, wanted)) reject("name", `alias '${wanted}' already exists`);
}

function createAlias(call: FirewallCall): void {
  assertFree(call, call.params.text("name"));
  call.file.aliases.push(aliasSent(call));
}

/** It replaces the whole alias, with the name spelled as in the path. Rules do not follow a new name. */
function updateAlias(call: FirewallCall): void {
  assertUnchanged(call, call.file.aliases.map(rowOf));
  const alias = Object.assign(aliasOf(call), aliasSent(call));
  const wanted = call.params.get("rename") ?? alias.name;
  if (wanted.toLowerCase() === alias.name.toLowerCase()) return;
  assertFree(call, wanted);
  alias.name = wanted;
}

function deleteAlias(call: FirewallCall): void {
  const { file, params } = call;
  assertUnchanged(call, file.aliases.map(rowOf));
  const doomed = aliasIn(file, params.text("name"));
  file.aliases = file.aliases.filter((alias) => alias !== doomed);
}

export const aliasRoutes = (owner: Owner): Route[] => [
  firewallRoute(owner, "GET /aliases", {}, ({ file }) => withDigest(file.aliases.map(rowOf))),
  firewallRoute(owner, "POST /aliases", ALIAS, createAlias),
  firewallRoute(owner, "GET /aliases/{name}", { name }, (call) => rowOf(aliasOf(call))),
  firewallRoute(owner, "PUT /aliases/{name}", { ...ALIAS, rename: nameUpTo(64), digest }, updateAlias),
  firewallRoute(owner, "DELETE /aliases/{name}", { name, digest }, deleteAlias),
];
