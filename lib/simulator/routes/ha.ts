import { fail, withContext } from "../errors";
import { blockersOn, partnersOf } from "../ha/placement";
import { errorStateComplaint } from "../ha/requests";
import type { Call } from "../model/call";
import { wordFor } from "../model/cluster";
import { isHaManaged, sidOf } from "../model/ha";
import type { Vm } from "../model/state";
import { mapValues, omit } from "../records";
import {
  fieldOf,
  flag,
  integer,
  listOf,
  matching,
  oneOf,
  onlyIn,
  required,
  textUpTo,
  type Shape,
} from "../schema/field";
import * as formats from "../schema/formats";
import { NO_GROUPS } from "./ha-groups";
import { assertFileUnchanged, route, type Route } from "./route";

const OPTIONS: Shape = {
  state: oneOf("started stopped enabled disabled ignored"),
  comment: textUpTo(4096),
  group: formats.configId,
  max_restart: integer(0),
  max_relocate: integer(0),
  failback: onlyIn(9, flag),
};
const sid = required(matching(/^((vm|ct):)?\d+$/));
const type = oneOf("ct vm");

const vmidOf = ({ params }: Call): number => Number(params.text("sid").replace(/.*:/, ""));

/** A bare id stands for whichever guest has it. */
function sidIn(call: Call): string {
  const sent = call.params.text("sid");
  return sent.includes(":") ? sent : sidOf(call.cluster, vmidOf(call));
}

/** Nothing if the guest is of the other type. */
const guestIn = (call: Call): Vm | undefined =>
  sidIn(call) === sidOf(call.cluster, vmidOf(call)) ? call.cluster.guest(vmidOf(call)) : undefined;

function resourceOf(call: Call, refusal = `no such resource '${sidIn(call)}'`): Vm {
  const vm = guestIn(call);
  return vm?.ha ? vm : fail(refusal);
}

const typeOf = (guest: Vm): string => wordFor(guest).toLowerCase();

function describe({ cluster }: Call, guest: Vm): object {
  const { vmid, ha = {} } = guest;
  const options = mapValues(ha, (value, key) =>
    fieldOf(OPTIONS, key)?.type === "string" ? value : Number(value),
  );
  return {
    sid: sidOf(cluster, vmid),
    type: typeOf(guest),
    digest: cluster.ha.resourcesDigest.toString(),
    ...options,
  };
}

function listResources(call: Call): object[] {
  const { cluster, params } = call;
  return [...cluster.ha.resources]
    .flatMap((vmid) => cluster.guest(vmid) ?? [])
    .filter((guest) => params.selects("type", typeOf(guest)))
    .map((guest) => {
      const group = guest.ha?.group;
      const isLost = group !== undefined && !cluster.ha.groups.has(group);
      return {
        ...describe(call, guest),
        ...(isLost && { errors: { group: `group '${group}' does not exist` } }),
      };
    });
}

function refuseGroup({ cluster, params }: Call): void {
  if (params.get("group") && cluster.release === 9) fail(`invalid parameter 'group': ${NO_GROUPS}`);
}

function assertNotInError(call: Call): void {
  const complaint = errorStateComplaint(call.cluster, vmidOf(call));
  if (complaint && call.params.get("state") !== "disabled") fail(complaint);
}

function configure({ cluster, params }: Call, vm: Vm): void {
  const deleted = params.list("delete");
  const ha = { ...omit(vm.ha ?? {}, (key) => deleted.includes(key)), ...params.pick(OPTIONS) };
  cluster.ha.setResource(vm, { ...ha, state: (ha.state ?? "enabled").replace("enabled", "started") });
}

function addResource(call: Call): void {
  const id = sidIn(call);
  const vm = guestIn(call) ?? fail(`resource '${id}' does not exist in cluster`);
  if (!call.params.selects("type", typeOf(vm))) fail("types does not match");
  refuseGroup(call);
  if (vm.ha) fail(`create resource failed: resource ID '${id}' already defined`);
  configure(call, vm);
}

function updateResource(call: Call): void {
  refuseGroup(call);
  // Only an update looks the group up.
  const group = call.params.get("group");
  if (group && !call.cluster.ha.groups.has(group)) fail(`HA group '${group}' does not exist`);
  assertNotInError(call);
  withContext("update resources config failed: ", () => {
    assertFileUnchanged(call, call.cluster.ha.resourcesDigest.toString());
    configure(call, resourceOf(call));
  });
}

function deleteResource(call: Call): void {
  const vm = resourceOf(call, `cannot delete service '${sidIn(call)}', not HA managed!`);
  call.cluster.ha.removeResource(vm, call.params.get("purge") !== "0");
}

/** It queues the request even when it answers that something blocks it. */
function migrateResource(call: Call): object | undefined {
  const { cluster, params } = call;
  const vmid = vmidOf(call);
  const target = params.text("node");
  if (!isHaManaged(guestIn(call))) fail(`resource '${sidIn(call)}' is not HA managed`);
  assertNotInError(call);
  cluster.ha.queue({ vmid, target });
  if (cluster.release === 8) return undefined;
  const partners = partnersOf(cluster, vmid).map((partner) => sidOf(cluster, partner.vmid));
  const blockers = blockersOn(cluster, vmid, target);
  return {
    sid: sidOf(cluster, vmid),
    "requested-node": target,
    ...(partners.length > 0 && { "comigrated-resources": partners }),
    ...(blockers.length > 0 && { "blocking-resources": blockers }),
  };
}

function haRoute(signature: string, params: Shape, handle: Route["handle"]): Route {
  return route(signature, params, (call) => {
    call.caller.needs("/", signature.startsWith("GET") ? "Sys.Audit" : "Sys.Console");
    return handle(call);
  });
}

export const haRoutes: readonly Route[] = [
  haRoute("GET /cluster/ha/resources", { type }, listResources),
  haRoute("POST /cluster/ha/resources", { ...OPTIONS, sid, type }, addResource),
  haRoute("GET /cluster/ha/resources/{sid}", { sid }, (call) => describe(call, resourceOf(call))),
  haRoute(
    "PUT /cluster/ha/resources/{sid}",
    { ...OPTIONS, sid, delete: listOf(formats.configId), digest: textUpTo(64) },
    updateResource,
  ),
  haRoute("DELETE /cluster/ha/resources/{sid}", { sid, purge: onlyIn(9, flag) }, deleteResource),
  haRoute(
    "POST /cluster/ha/resources/{sid}/migrate",
    { sid, node: required(formats.nodeName) },
    migrateResource,
  ),
];
