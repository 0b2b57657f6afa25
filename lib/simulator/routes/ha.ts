import { fail, withContext } from "../errors";
import { blockersOn, partnersOf } from "../ha/placement";
import { errorStateComplaint } from "../ha/requests";
import type { Call } from "../model/call";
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
const sid = required(matching(/^(vm:)?\d+$/));
const type = oneOf("ct vm");

const vmidOf = ({ params }: Call): number => Number(params.text("sid").replace("vm:", ""));

function resourceOf(call: Call, refusal = `no such resource '${sidOf(vmidOf(call))}'`): Vm {
  const vm = call.cluster.vms.get(vmidOf(call));
  return vm?.ha ? vm : fail(refusal);
}

function describe({ cluster }: Call, { vmid, ha = {} }: Vm): object {
  const options = mapValues(ha, (value, key) =>
    fieldOf(OPTIONS, key)?.type === "string" ? value : Number(value),
  );
  return { sid: sidOf(vmid), type: "vm", digest: cluster.ha.resourcesDigest.toString(), ...options };
}

function listResources(call: Call): object[] {
  const { ha, vms } = call.cluster;
  if (call.params.get("type") === "ct") return [];
  return [...ha.resources]
    .flatMap((vmid) => vms.get(vmid) ?? [])
    .map((vm) => {
      const group = vm.ha?.group;
      const isLost = group !== undefined && !ha.groups.has(group);
      return {
        ...describe(call, vm),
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
  const id = sidOf(vmidOf(call));
  const vm = call.cluster.vms.get(vmidOf(call)) ?? fail(`resource '${id}' does not exist in cluster`);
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
  const vm = resourceOf(call, `cannot delete service '${sidOf(vmidOf(call))}', not HA managed!`);
  call.cluster.ha.removeResource(vm, call.params.get("purge") !== "0");
}

/** It queues the request even when it answers that something blocks it. */
function migrateResource(call: Call): object | undefined {
  const { cluster, params } = call;
  const vmid = vmidOf(call);
  const target = params.text("node");
  if (!isHaManaged(cluster.vms.get(vmid))) fail(`resource '${sidOf(vmid)}' is not HA managed`);
  assertNotInError(call);
  cluster.ha.queue({ vmid, target });
  if (cluster.release === 8) return undefined;
  const partners = partnersOf(cluster, vmid).map((partner) => sidOf(partner.vmid));
  const blockers = blockersOn(cluster, vmid, target);
  return {
    sid: sidOf(vmid),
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
