import { storedText } from "../access/accounts";
import type { Group } from "../access/state";
import { fail } from "../errors";
import type { Call } from "../model/call";
import { groupId } from "../schema/account-formats";
import { required, text } from "../schema/field";
import { route, type Route } from "./route";

const groupid = required(groupId);

function groupOf({ cluster, caller, params }: Call, errorPrefix: string, ...privileges: string[]): Group {
  const id = params.text("groupid");
  caller.needs("/access/groups", ...privileges);
  return cluster.accounts.groups.get(id) ?? fail(`${errorPrefix}group '${id}' does not exist`);
}

function listGroups({ cluster: { accounts }, caller }: Call): object[] {
  return [...accounts.groups.values()]
    .filter(({ id }) => caller.may(`/access/groups/${id}`, "User.Modify", "Sys.Audit", "Group.Allocate"))
    .map(({ id, comment }) => ({ groupid: id, comment, users: accounts.membersOf(id).join(",") }));
}

function createGroup({ cluster, caller, params }: Call): void {
  const id = params.text("groupid");
  caller.needs("/access/groups", "Group.Allocate");
  if (cluster.accounts.groups.has(id)) fail(`create group failed: group '${id}' already exists`);
  cluster.accounts.groups.set(id, { id, comment: storedText(params.get("comment")) });
}

export const userGroupRoutes: readonly Route[] = [
  route("GET /access/groups", {}, listGroups),
  route("POST /access/groups", { groupid, comment: text }, createGroup),
  route("GET /access/groups/{groupid}", { groupid }, (call) => {
    const { id, comment } = groupOf(call, "", "Sys.Audit", "Group.Allocate");
    return { comment, members: call.cluster.accounts.membersOf(id) };
  }),
  route("PUT /access/groups/{groupid}", { groupid, comment: text }, (call) => {
    const group = groupOf(call, "update group failed: ", "Group.Allocate");
    group.comment = storedText(call.params.get("comment") ?? group.comment);
  }),
  route("DELETE /access/groups/{groupid}", { groupid }, (call) =>
    call.cluster.accounts.removeGroup(groupOf(call, "delete group failed: ", "Group.Allocate").id),
  ),
];
