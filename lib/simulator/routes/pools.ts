import { storedText } from "../access/accounts";
import { fail } from "../errors";
import type { Call } from "../model/call";
import type { Pool, Vm } from "../model/state";
import { isOnNode } from "../model/storages";
import { flag, listOf, oneOf, required, text, type Shape } from "../schema/field";
import * as formats from "../schema/formats";
import { resourceOf } from "../vm/status";
import { storageResource } from "./cluster";
import { route, type Route } from "./route";

const poolid = required(formats.poolId);
const type = oneOf("qemu lxc storage");
const UPDATE: Shape = {
  poolid,
  comment: text,
  vms: listOf(formats.vmid),
  storage: listOf(formats.storageId),
  delete: flag,
  "allow-move": flag,
};

function poolOf({ cluster, caller, params }: Call, privilege: string, errorPrefix = ""): Pool {
  const id = params.text("poolid");
  caller.needs(`/pool/${id}`, privilege);
  return cluster.pools.get(id) ?? fail(`${errorPrefix}pool '${id}' does not exist`);
}

const guestsIn = ({ cluster }: Call, { id }: Pool): Vm[] =>
  cluster.allGuests().filter((guest) => guest.pool === id);

/** A storage is shown as the node contacted sees it, or else the first that has it. */
function storageMember({ cluster, node: contacted }: Call, id: string): object[] {
  const storage = cluster.storages.definitions.get(id);
  const node =
    storage &&
    [cluster.node(contacted), ...cluster.nodes.values()].find(({ name }) => isOnNode(storage, name));
  return node ? [storageResource(node, cluster.storages.on(node.name, id))] : [];
}

function readPool(call: Call): object {
  const { cluster, params } = call;
  const pool = poolOf(call, "Pool.Audit");
  const isMember = (guest: Vm): boolean => guest.pool === pool.id;
  const members = {
    qemu: [...cluster.vms.values()].filter(isMember).map((vm) => resourceOf(cluster, vm)),
    lxc: [...cluster.containers.values()].filter(isMember).map((guest) => resourceOf(cluster, guest)),
    storage: pool.storages.flatMap((id) => storageMember(call, id)),
  };
  return {
    poolid: pool.id,
    comment: pool.comment,
    members: Object.entries(members).flatMap(([kind, rows]) => (params.selects("type", kind) ? rows : [])),
  };
}

function listPools(call: Call): object[] {
  if (call.params.get("poolid")) return [readPool(call)];
  return [...call.cluster.pools.values()]
    .filter(({ id }) => call.caller.may(`/pool/${id}`, "Pool.Audit"))
    .map(({ id, comment }) => ({ poolid: id, comment }));
}

function createPool({ cluster, caller, params }: Call): void {
  const id = params.text("poolid");
  caller.needs(`/pool/${id}`, "Pool.Allocate");
  if (cluster.pools.has(id)) fail(`create pool failed: pool '${id}' already exists`);
  const [, parent, leaf = id] = /^(.*)\/([^/]+)$/.exec(id) ?? [];
  if (parent && !cluster.pools.has(parent))
    fail(`create pool failed: parent '${parent}' of pool '${id}' does not exist`);
  if (!/^[a-z]/i.test(leaf)) fail("create pool failed: pool name must start with a letter");
  cluster.pools.set(id, { id, comment: storedText(params.get("comment")), storages: [] });
}

function checkMembership({ caller, params }: Call, pool: Pool, vm: Vm): void {
  const refuse = (reason: string): never => fail(`update pools failed: VM ${vm.vmid} ${reason}`);
  caller.needs(`/vms/${vm.vmid}`, "Permissions.Modify", "VM.Allocate");
  if (params.flag("delete")) {
    if (vm.pool !== pool.id) refuse("is not a pool member");
  } else if (vm.pool === pool.id) {
    refuse("is already a pool member");
  } else if (vm.pool) {
    if (!params.flag("allow-move"))
      refuse(`belongs already to pool '${vm.pool}' and 'allow-move' is not set`);
    caller.needs(`/pool/${vm.pool}`, "Pool.Allocate");
  }
}

function checkStorageMembership({ caller, params }: Call, pool: Pool, id: string): void {
  caller.needs(`/storage/${id}`, "Permissions.Modify", "Datastore.Allocate");
  const isMember = pool.storages.includes(id);
  if (isMember !== params.flag("delete"))
    fail(`update pools failed: Storage '${id}' is ${isMember ? "already" : "not"} a pool member`);
}

function updatePool(call: Call): void {
  const { cluster, params } = call;
  const pool = poolOf(call, "Pool.Allocate", "update pools failed: ");
  const vms = params.list("vms").flatMap((vmid) => cluster.guest(Number(vmid)) ?? []);
  for (const vm of vms) checkMembership(call, pool, vm);
  for (const id of params.list("storage")) checkStorageMembership(call, pool, id);

  for (const vm of vms) vm.pool = params.flag("delete") ? undefined : pool.id;
  const others = pool.storages.filter((id) => !params.list("storage").includes(id));
  pool.storages = params.flag("delete") ? others : [...others, ...params.list("storage")];
  pool.comment = storedText(params.get("comment") ?? pool.comment);
}

function deletePool(call: Call): void {
  const pool = poolOf(call, "Pool.Allocate", "delete pool failed: ");
  const refuse = (member: string): never =>
    fail(`delete pool failed: pool '${pool.id}' is not empty (contains ${member})`);
  const nested = [...call.cluster.pools.keys()].find((id) => id.startsWith(`${pool.id}/`));
  const [vm] = guestsIn(call, pool);
  if (nested) refuse(`pool '${nested}'`);
  if (vm) refuse(`VM ${vm.vmid}`);
  if (pool.storages[0]) refuse(`storage '${pool.storages[0]}'`);
  call.cluster.pools.delete(pool.id);
  // Proxmox misses the entries of a nested pool.
  if (!pool.id.includes("/")) call.cluster.accounts.forgetPath(`/pool/${pool.id}`);
}

export const poolRoutes: readonly Route[] = [
  route("GET /pools", { poolid: formats.poolId, type }, listPools),
  route("GET /pools/{poolid}", { type }, readPool),
  route("POST /pools", { poolid, comment: text }, createPool),
  ...["/pools", "/pools/{poolid}"].flatMap((path) => [
    route(`PUT ${path}`, UPDATE, updatePool),
    route(`DELETE ${path}`, { poolid }, deletePool),
  ]),
];
