import { fail, withContext } from "../errors";
import type { Call } from "../model/call";
import { sidOf } from "../model/ha";
import type { Config } from "../model/state";
import { omit } from "../records";
import { flag, listOf, oneOf, required, splitList, textUpTo, type Shape } from "../schema/field";
import * as formats from "../schema/formats";
import { assertFileUnchanged, digestOfJson, route, type Route } from "./route";
import { asWritten, checkDeletions, typedOptions } from "./sections";

export const NO_GROUPS = "ha groups have been migrated to rules";

export const haNodeList = listOf(
  formats.pattern(/^[a-z0-9-]+(:\d+)?$/i, (node) => `unable to parse HA node entry '${node}'`),
);

/** A list of nodes and priorities, as it is read back. */
export const sortedNodes = (list: string): string =>
  splitList(list)
    .map((entry) => entry.replace(/:0$/, ""))
    .toSorted()
    .join(",");

const OPTIONAL: Shape = { comment: textUpTo(4096), nofailback: flag, restricted: flag };
const OPTIONS: Shape = { ...OPTIONAL, nodes: haNodeList };
const group = required(formats.configId);

const digestOf = ({ cluster }: Call): string => digestOfJson([...cluster.ha.groups]);

function optionsOf({ cluster }: Call, id: string): Config {
  return cluster.ha.groups.get(id) ?? fail(`no such ha group '${id}'`);
}

function describe(call: Call, id: string): object {
  return { ...typedOptions(OPTIONS, optionsOf(call, id)), group: id, type: "group", digest: digestOf(call) };
}

/** Unlike a rule, a group may name nodes that do not exist. */
function save({ cluster, params }: Call, id: string, old: Config): void {
  const options = omit({ ...old, ...params.pick(OPTIONS) }, (key) => params.list("delete").includes(key));
  cluster.ha.groups.set(id, asWritten({ ...options, nodes: sortedNodes(options.nodes ?? "") }));
  cluster.ha.noticeAll();
}

function createGroup(call: Call, id: string): void {
  if (call.cluster.ha.groups.has(id)) fail(`create ha group failed: ha group ID '${id}' already defined`);
  save(call, id, {});
}

function updateGroup(call: Call, id: string): void {
  withContext("update ha group failed: ", () => {
    assertFileUnchanged(call, digestOf(call));
    const old = optionsOf(call, id);
    checkDeletions(call.params.list("delete"), {
      needed: ["nodes"],
      optional: Object.keys(OPTIONAL),
      sent: [],
    });
    save(call, id, old);
  });
}

function deleteGroup({ cluster }: Call, id: string): void {
  const member = [...cluster.ha.resources].find((vmid) => cluster.guest(vmid)?.ha?.group === id);
  if (member) fail(`delete ha group failed: ha group is used by service '${sidOf(cluster, member)}'`);
  cluster.ha.groups.delete(id);
}

/** Version 9 refuses each of them, naming the `action`. */
function groupRoute(
  signature: string,
  action: string,
  params: Shape,
  handle: (call: Call, id: string) => unknown,
): Route {
  return route(signature, params, (call) => {
    call.caller.needs("/", signature.startsWith("GET") ? "Sys.Audit" : "Sys.Console");
    if (call.cluster.release === 9) fail(`cannot ${action}: ${NO_GROUPS}`);
    return handle(call, call.params.text("group"));
  });
}

export const haGroupRoutes: readonly Route[] = [
  groupRoute("GET /cluster/ha/groups", "index groups", {}, (call) =>
    [...call.cluster.ha.groups.keys()].map((id) => describe(call, id)),
  ),
  groupRoute(
    "POST /cluster/ha/groups",
    "create group",
    { ...OPTIONS, group, nodes: required(haNodeList), type: oneOf("group") },
    createGroup,
  ),
  groupRoute("GET /cluster/ha/groups/{group}", "read group", { group }, describe),
  groupRoute(
    "PUT /cluster/ha/groups/{group}",
    "update group",
    { ...OPTIONS, group, delete: listOf(formats.configId), digest: textUpTo(64) },
    updateGroup,
  ),
  groupRoute("DELETE /cluster/ha/groups/{group}", "delete group", { group }, deleteGroup),
];
