import { fail, reject } from "../../errors";
import type { FirewallFile, SecurityGroup } from "../../firewall/state";
import { required, text } from "../../schema/field";
import { route, type Route } from "../route";
import { assertUnchanged, digest, firewallRoute, nameUpTo, withDigest, type FirewallCall } from "./owner";
import { ruleRoutes } from "./rules";

const name = nameUpTo(18);
const group = required(name);

const rowsOf = ({ groups }: FirewallFile): object[] =>
  groups.map((each) => ({ group: each.name, comment: each.comment }));

const find = ({ groups }: FirewallFile, wanted: string): SecurityGroup | undefined =>
  groups.find((candidate) => candidate.name === wanted);

function groupOf({ file, params }: FirewallCall): SecurityGroup {
  return find(file, params.text("group")) ?? fail(`no such security group '${params.text("group")}'`);
}

function renameIn({ rules }: FirewallFile, from: string, to: string): void {
  for (const rule of rules) if (rule.type === "group" && rule.action === from) rule.action = to;
}

/** The rules of the cluster and of every guest follow. Those left under an id that has no guest do not. */
function renameGroup(call: FirewallCall, from: string, to: string): void {
  const { cluster, file, params } = call;
  assertUnchanged(call, rowsOf(file));
  const renamed = find(file, from) ?? reject("group", `Security group '${from}' does not exist`);
  renamed.comment = params.get("comment") ?? renamed.comment;
  if (from === to) return;
  if (find(file, to)) reject("group", `Security group '${to}' does already exist`);
  renamed.name = to;
  renameIn(file, from, to);
  for (const vmid of [...cluster.vms.keys(), ...cluster.containers.keys()]) {
    const guest = cluster.firewall.hasGuest(vmid) && cluster.firewall.read(vmid).guest;
    if (!guest) continue;
    renameIn(guest, from, to);
    cluster.firewall.write(guest, vmid);
  }
}

function postGroup(call: FirewallCall): void {
  const { file, params } = call;
  const wanted = params.text("group");
  if (params.get("rename")) return renameGroup(call, params.text("rename"), wanted);
  if (find(file, wanted)) reject("group", `Security group '${wanted}' already exists`);
  file.groups.push({ name: wanted, comment: params.get("comment"), rules: [] });
}

/** It may still be in use. */
function deleteGroup(call: FirewallCall): void {
  const doomed = groupOf(call);
  if (doomed.rules.length > 0) fail(`Security group '${doomed.name}' is not empty`);
  call.file.groups = call.file.groups.filter((other) => other !== doomed);
}

export const securityGroupRoutes: readonly Route[] = [
  // Anyone may list them.
  route("GET /cluster/firewall/groups", {}, ({ cluster }) =>
    withDigest(rowsOf(cluster.firewall.read().cluster)),
  ),
  firewallRoute("cluster", "POST /groups", { group, rename: name, comment: text, digest }, postGroup),
  firewallRoute("cluster", "DELETE /groups/{group}", { group }, deleteGroup),
  ...ruleRoutes("group", "/groups/{group}", { group }, (call) => groupOf(call).rules),
];
