import { fail, reject } from "../errors";
import type { Call } from "../model/call";
import { each } from "../records";
import { privilegeList, roleId } from "../schema/account-formats";
import { flag, required } from "../schema/field";
import { route, type Route } from "./route";

const roleid = required(roleId);

function privilegesOf({ cluster, params }: Call, errorPrefix = ""): readonly string[] {
  const id = params.text("roleid");
  return cluster.accounts.roles.get(id) ?? fail(`${errorPrefix}role '${id}' does not exist`);
}

function listRoles({ cluster: { accounts } }: Call): object[] {
  return [...accounts.roles].map(([id, privileges]) => ({
    roleid: id,
    privs: privileges.toSorted().join(","),
    special: Number(accounts.isBuiltIn(id)),
  }));
}

function createRole({ cluster, caller, params }: Call): void {
  const id = params.text("roleid");
  caller.needs("/access", "Sys.Modify");
  if (/^pve/i.test(id))
    reject("roleid", "cannot use role ID starting with the (case-insensitive) 'PVE' namespace");
  if (cluster.accounts.roles.has(id)) fail(`create role failed: role '${id}' already exists`);
  cluster.accounts.roles.set(id, [...new Set(params.list("privs"))]);
}

function customRole({ cluster, caller, params }: Call, change: string): string {
  const id = params.text("roleid");
  caller.needs("/access", "Sys.Modify");
  return cluster.accounts.isBuiltIn(id) ? fail(`auto-generated role '${id}' cannot be ${change}`) : id;
}

/** Without `privs` it empties the role. */
function updateRole(call: Call): void {
  const { cluster, params } = call;
  const id = customRole(call, "modified");
  const old = privilegesOf(call, "update role failed: ");
  cluster.accounts.roles.set(id, [
    ...new Set([...(params.flag("append") ? old : []), ...params.list("privs")]),
  ]);
}

function deleteRole(call: Call): void {
  const id = customRole(call, "deleted");
  privilegesOf(call, "delete role failed: ");
  call.cluster.accounts.removeRole(id);
}

export const roleRoutes: readonly Route[] = [
  route("GET /access/roles", {}, listRoles),
  route("POST /access/roles", { roleid, privs: privilegeList }, createRole),
  route("GET /access/roles/{roleid}", { roleid }, (call) => each(privilegesOf(call), 1)),
  route(
    "PUT /access/roles/{roleid}",
    { roleid, privs: privilegeList, append: { ...flag, requires: "privs" } },
    updateRole,
  ),
  route("DELETE /access/roles/{roleid}", { roleid }, deleteRole),
];
