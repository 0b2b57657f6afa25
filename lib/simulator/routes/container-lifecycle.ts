import { ContainerClone } from "../container/clone";
import { createContainer } from "../container/create";
import { destroyJob } from "../container/destroy";
import { migrationJob } from "../container/migrate";
import { moveVolumeJob } from "../container/move-volume";
import { resizeJob } from "../container/resize";
import { templateJob } from "../container/template";
import { ApiError, fail, reject } from "../errors";
import { blockersOn, partnersOf } from "../ha/placement";
import { haMigrateJob } from "../ha/requests";
import { fileLockOf, startTask, vmOf, type VmCall } from "../model/call";
import { isHaManaged, sidOf } from "../model/ha";
import type { Job } from "../model/tasks";
import { CONTAINER_OPTIONS, MOUNT_SLOTS } from "../schema/container-options";
import { UNUSED_SLOTS } from "../schema/drive-options";
import {
  decimal,
  flag,
  integer,
  matching,
  onlyIn,
  required,
  splitList,
  text,
  textUpTo,
  type Field,
  type Shape,
} from "../schema/field";
import * as formats from "../schema/formats";
import { assertUnlocked, isRunning } from "../vm/config";
import { containerRoute, containerTaskRoute, route, type Route } from "./route";

const bwlimit = decimal(0);
const digest = textUpTo(40);
const anySlot: Field = { ...text, values: [...MOUNT_SLOTS, ...UNUSED_SLOTS] };

const CREATE: Shape = {
  ...CONTAINER_OPTIONS,
  vmid: required(formats.vmid),
  ostemplate: required(textUpTo(255)),
  password: { ...text, minLength: 5 },
  "ssh-public-keys": text,
  storage: formats.storageId,
  pool: formats.poolId,
  start: flag,
  restore: flag,
  force: flag,
  unique: { ...flag, requires: "restore" },
  "ignore-unpack-errors": flag,
  "ha-managed": onlyIn(9, flag),
  bwlimit,
};

const DESTROY: Shape = { force: flag, purge: flag, "destroy-unreferenced-disks": flag };

const CLONE: Shape = {
  newid: required(formats.vmid),
  hostname: formats.dnsName,
  description: text,
  pool: formats.poolId,
  full: flag,
  storage: formats.storageId,
  target: formats.nodeName,
  snapname: formats.snapshotName,
  bwlimit,
};

const RESIZE: Shape = {
  disk: required({ ...text, values: MOUNT_SLOTS }),
  size: required(matching(/^\+?\d+(\.\d+)?[KMGT]?$/)),
  digest,
};

const MOVE_VOLUME: Shape = {
  volume: required(anySlot),
  storage: formats.storageId,
  delete: flag,
  "target-vmid": formats.vmid,
  "target-volume": anySlot,
  "target-digest": digest,
  digest,
  bwlimit,
};

const MIGRATE: Shape = {
  target: required(formats.nodeName),
  "target-storage": text,
  online: flag,
  restart: flag,
  timeout: integer(),
  bwlimit,
};

function cloneJob(call: VmCall): Job {
  const { params } = call;
  return new ContainerClone(call, {
    ...params.pick(CLONE),
    newid: Number(params.text("newid")),
    name: params.get("hostname"),
    full: params.get("full") === undefined ? undefined : params.flag("full"),
    bwlimit: undefined,
  });
}

function checkTargetStorages({ cluster, caller, vmid }: VmCall, target: string, targetStorage = "1"): void {
  if (targetStorage === "1") return;
  caller.needs(`/vms/${vmid}`, "VM.Config.Disk");
  for (const id of splitList(targetStorage).map((entry) => entry.replace(/.*:/, ""))) {
    const { content } = cluster.storages.on(target, id).storage;
    caller.needs(`/storage/${id}`, "Datastore.AllocateSpace");
    if (!content.includes("rootdir")) fail(`storage '${id}' does not support CT rootdirs`);
  }
}

function migrate(call: VmCall): Job {
  const { cluster, node, params } = call;
  const target = params.text("target");
  if (target === node) reject("target", "target is local node.");
  const request = {
    target: cluster.node(target).name,
    targetStorage: params.get("target-storage"),
    online: params.flag("online"),
    restart: params.flag("restart"),
    timeout: params.number("timeout"),
  };
  const container = vmOf(call);
  if (isRunning(container) && !request.online && !request.restart)
    fail("can't migrate running container without --online or --restart");
  checkTargetStorages(call, target, request.targetStorage);
  return isHaManaged(container) ? haMigrateJob(call, target) : migrationJob(call, request);
}

/** It came with version 9. Unlike a VM's, it looks only at HA's rules, and not at storages. */
function migrationPreconditions(call: VmCall): object {
  const { cluster, node, vmid } = call;
  if (cluster.release === 8)
    throw new ApiError(501, `Method 'GET /nodes/${node}/lxc/${vmid}/migrate' not implemented`);
  const container = vmOf(call);
  assertUnlocked(container);
  const isManaged = isHaManaged(container);
  const others = [...cluster.nodes.keys()]
    .filter((name) => name !== node)
    .map((name) => ({ name, blockers: isManaged ? blockersOn(cluster, vmid, name) : [] }));
  const blocked = others.filter(({ blockers }) => blockers.length > 0);
  return {
    running: Number(isRunning(container)),
    "allowed-nodes": others.filter((other) => !blocked.includes(other)).map(({ name }) => name),
    "not-allowed-nodes": Object.fromEntries(
      blocked.map(({ name, blockers }) => [name, { "blocking-ha-resources": blockers }]),
    ),
    "dependent-ha-resources": isManaged
      ? partnersOf(cluster, vmid).map((partner) => sidOf(cluster, partner.vmid))
      : undefined,
  };
}

export const containerLifecycleRoutes: readonly Route[] = [
  route("POST /nodes/{node}/lxc", CREATE, (call) =>
    createContainer({ ...call, type: "lxc", vmid: Number(call.params.text("vmid")) }),
  ),
  containerTaskRoute("DELETE /", ["VM.Allocate"], DESTROY, destroyJob),
  containerTaskRoute("POST /clone", ["VM.Clone"], CLONE, cloneJob),
  // It starts a task, and does not answer with its id.
  containerRoute("POST /template", ["VM.Allocate"], {}, (call) =>
    call.cluster.locks.holding(fileLockOf(call), () => startTask(call, templateJob(call))),
  ),
  containerTaskRoute("PUT /resize", ["VM.Config.Disk"], RESIZE, resizeJob),
  containerTaskRoute("POST /move_volume", ["VM.Config.Disk"], MOVE_VOLUME, moveVolumeJob),
  containerTaskRoute("POST /migrate", ["VM.Migrate"], MIGRATE, migrate),
  containerRoute("GET /migrate", ["VM.Migrate"], { target: formats.nodeName }, migrationPreconditions),
];
