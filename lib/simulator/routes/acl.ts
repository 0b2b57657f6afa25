import { ROOT } from "../access/accounts";
import { isKnownPath, normalizePath } from "../access/acl";
import type { Grant } from "../access/state";
import { fail, ParameterError, reject, withContext } from "../errors";
import type { Call } from "../model/call";
import { privilegesToGrantOn } from "../model/caller";
import { each } from "../records";
import { groupId, roleId, tokenId, userId } from "../schema/account-formats";
import { flag, listOf, required, text, type Shape } from "../schema/field";
import { route, type Route } from "./route";

const SUBJECTS: Shape = { users: listOf(userId), groups: listOf(groupId), tokens: listOf(tokenId) };
const UPDATE: Shape = {
  ...SUBJECTS,
  path: required(text),
  roles: required(listOf(roleId)),
  propagate: flag,
  delete: flag,
};

function listAcl({ cluster, caller }: Call): object[] {
  const seesAll = caller.may("/access", "Sys.Audit");
  return cluster.accounts.acl
    .all()
    .filter(({ path }) => seesAll || caller.may(path, ...privilegesToGrantOn(path)))
    .map((grant) => ({ ...grant, propagate: Number(grant.propagate) }));
}

/** Without Permissions.Modify, a caller can hand on only what it has. */
function checkRole({ cluster, caller, params }: Call, path: string, role: string): void {
  const privileges = cluster.accounts.roles.get(role) ?? fail(`role '${role}' does not exist`);
  const held = caller.privilegesOn(path);
  if (held.has("Permissions.Modify")) return;
  const isRemoval = params.flag("delete");
  const refuse = (why: string): never =>
    fail(
      `400 Parameter verification failed.\nrole: Cannot ${isRemoval ? "remove" : "add"} role '${role}' ${why}`,
    );
  if (role === "NoAccess") refuse("- requires 'Permissions.Modify'");
  if (privileges.some((name) => !held.has(name)))
    refuse("- requires 'Permissions.Modify' or superset of privileges.");
  if (!isRemoval && params.get("propagate") !== "0" && privileges.some((name) => !held.get(name)))
    refuse("with propagation - requires 'Permissions.Modify' or propagated superset of privileges.");
}

function subjectsOf({ cluster: { accounts }, params }: Call): Pick<Grant, "type" | "ugid">[] {
  const existing = (
    type: "user" | "group",
    known: ReadonlyMap<string, unknown>,
  ): Pick<Grant, "type" | "ugid">[] =>
    params
      .list(`${type}s`)
      .map((ugid) => (known.has(ugid) ? { type, ugid } : fail(`${type} '${ugid}' does not exist`)));
  return [
    ...existing("group", accounts.groups),
    // Root has everything, and an entry for it is not written.
    ...existing("user", accounts.users).filter(({ ugid }) => ugid !== ROOT),
    ...params.list("tokens").map((id) => ({ type: "token" as const, ugid: accounts.token(id).id })),
  ];
}

function updateAcl(call: Call): void {
  const { cluster, caller, params } = call;
  const refusePath = (): never => reject("path", `invalid ACL path '${params.text("path")}'`);
  const path = normalizePath(params.text("path")) ?? refusePath();
  caller.needs(path, ...privilegesToGrantOn(path));
  if (!Object.values(params.pick(SUBJECTS)).some(Boolean))
    throw new ParameterError(
      each(Object.keys(SUBJECTS), "either 'users', 'groups' or 'tokens' is required."),
    );
  if (!params.flag("delete") && !isKnownPath(path)) refusePath();

  const propagate = params.get("propagate") !== "0";
  const grants = withContext("ACL update failed: ", () =>
    params.list("roles").flatMap((roleid) => {
      checkRole(call, path, roleid);
      return subjectsOf(call).map((subject) => ({ path, ...subject, roleid, propagate }));
    }),
  );
  for (const grant of grants) {
    if (params.flag("delete")) cluster.accounts.acl.remove(grant);
    else cluster.accounts.acl.add(grant);
  }
}

export const aclRoutes: readonly Route[] = [
  route("GET /access/acl", {}, listAcl),
  route("PUT /access/acl", UPDATE, updateAcl),
];
