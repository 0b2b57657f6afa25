import { fail } from "../errors";
import type { Call } from "../model/call";
import type { Config, Vm } from "../model/state";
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
import { isRunning } from "../vm/config";
import { enforceHaState, requestHaMigration } from "../vm/ha";
import { digestOfJson, route, type Route } from "./route";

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

function managedVm(call: Call, privilege: string): Vm {
  call.caller.needs("/", privilege);
  const vm = call.cluster.vms.get(vmidOf(call));
  return vm?.ha ? vm : fail(`no such resource 'vm:${vmidOf(call)}'`);
}

function managedVms({ cluster, caller }: Call): Vm[] {
  caller.needs("/", "Sys.Audit");
  return [...cluster.vms.values()].filter((vm) => vm.ha);
}

function describe({ vmid, ha = {} }: Vm): object {
  const options = mapValues(ha, (value, key) =>
    fieldOf(OPTIONS, key)?.type === "string" ? value : Number(value),
  );
  return { sid: `vm:${vmid}`, type: "vm", digest: digestOfJson(ha), ...options };
}

function configure({ cluster, params }: Call, vm: Vm, kept: Config): void {
  if (params.get("group") && cluster.release === 9)
    fail("invalid parameter 'group': ha groups have been migrated to rules");
  const ha = { ...kept, ...params.pick(OPTIONS) };
  vm.ha = { ...ha, state: (ha.state ?? "enabled").replace("enabled", "started") };
  enforceHaState(cluster, vm.vmid);
}

function addResource(call: Call): void {
  call.caller.needs("/", "Sys.Console");
  const vmid = vmidOf(call);
  const vm = call.cluster.vms.get(vmid) ?? fail(`no such VM ('${vmid}')`);
  if (vm.ha) fail(`create resource failed: resource ID 'vm:${vmid}' already defined`);
  configure(call, vm, {});
}

function updateResource(call: Call): void {
  const vm = managedVm(call, "Sys.Console");
  const deleted = call.params.list("delete");
  const kept = omit(vm.ha ?? {}, (key) => deleted.includes(key));
  configure(call, vm, kept);
}

function migrateResource(call: Call): object {
  const { vmid } = managedVm(call, "Sys.Console");
  const { name } = call.cluster.node(call.params.text("node"));
  requestHaMigration(call.cluster, vmid, name);
  return { sid: `vm:${vmid}`, "requested-node": name };
}

function currentStatus(call: Call): object[] {
  const { quorate, contactNode } = call.cluster;
  const services = managedVms(call).map((vm) => {
    const state = isRunning(vm) ? "started" : "stopped";
    const id = `vm:${vm.vmid}`;
    return {
      id: `service:${id}`,
      type: "service",
      sid: id,
      node: vm.node,
      state,
      crm_state: state,
      request_state: vm.ha?.state,
      status: `${id} (${vm.node}, ${state})`,
    };
  });
  const status = quorate ? "OK" : "No quorum";
  return [{ id: "quorum", type: "quorum", node: contactNode, quorate: Number(quorate), status }, ...services];
}

export const haRoutes: readonly Route[] = [
  route("GET /cluster/ha/resources", { type }, (call) =>
    call.params.get("type") === "ct" ? [] : managedVms(call).map(describe),
  ),
  route("POST /cluster/ha/resources", { ...OPTIONS, sid, type }, addResource),
  route("GET /cluster/ha/resources/{sid}", { sid }, (call) => describe(managedVm(call, "Sys.Audit"))),
  route(
    "PUT /cluster/ha/resources/{sid}",
    { ...OPTIONS, sid, delete: listOf(formats.configId), digest: textUpTo(64) },
    updateResource,
  ),
  route("DELETE /cluster/ha/resources/{sid}", { sid, purge: onlyIn(9, flag) }, (call) => {
    managedVm(call, "Sys.Console").ha = undefined;
  }),
  route(
    "POST /cluster/ha/resources/{sid}/migrate",
    { sid, node: required(formats.nodeName) },
    migrateResource,
  ),
  route("GET /cluster/ha/status/current", {}, currentStatus),
];
