import { fail, reject } from "../errors";
import { haMigrateJob } from "../ha/requests";
import { vmOf, type VmCall } from "../model/call";
import { isHaManaged } from "../model/ha";
import type { Vm } from "../model/state";
import type { Job } from "../model/tasks";
import { DRIVE_SLOTS, UNUSED_SLOTS } from "../schema/drive-options";
import {
  flag,
  integer,
  matching,
  oneOf,
  onlyIn,
  required,
  splitList,
  text,
  textUpTo,
  type Field,
  type Shape,
} from "../schema/field";
import * as formats from "../schema/formats";
import { VM_OPTIONS } from "../schema/vm-options";
import { Clone } from "../vm/clone";
import { assertUnlocked, isRunning, rootOnlyFlag } from "../vm/config";
import { createVm } from "../vm/create";
import { destroyJob } from "../vm/destroy";
import { drivesOf } from "../vm/drive";
import { checkReplicationTarget, migrationJob, type MigrationRequest } from "../vm/migrate";
import { migrationPreconditions } from "../vm/migrate-preconditions";
import { moveDiskJob } from "../vm/move-disk";
import { resizeJob } from "../vm/resize";
import { templateJob } from "../vm/template";
import { route, vmRoute, vmTaskRoute, type Route } from "./route";

const bwlimit = integer(0);
const digest = textUpTo(40);
const format = oneOf("raw qcow2 vmdk");
const driveSlot: Field = { type: "string", values: DRIVE_SLOTS };
const anySlot: Field = { type: "string", values: [...DRIVE_SLOTS, ...UNUSED_SLOTS] };

const CREATE: Shape = {
  ...VM_OPTIONS,
  vmid: required(formats.vmid),
  pool: formats.poolId,
  start: flag,
  storage: formats.storageId,
  bwlimit,
  force: { ...flag, requires: "archive" },
  "ha-managed": onlyIn(9, flag),
};

const DESTROY: Shape = { purge: flag, skiplock: flag, "destroy-unreferenced-disks": flag };
const CLONE: Shape = {
  newid: required(formats.vmid),
  name: formats.dnsName,
  description: text,
  pool: formats.poolId,
  full: flag,
  storage: formats.storageId,
  target: formats.nodeName,
  format,
  snapname: formats.snapshotName,
  bwlimit,
};

const RESIZE: Shape = {
  disk: required(driveSlot),
  size: required(matching(/^\+?\d+(\.\d+)?[KMGT]?$/)),
  digest,
  skiplock: flag,
};

const MOVE_DISK: Shape = {
  disk: required(anySlot),
  storage: formats.storageId,
  delete: flag,
  "target-vmid": formats.vmid,
  "target-disk": anySlot,
  "target-digest": digest,
  format,
  digest,
  bwlimit,
};

const MIGRATE: Shape = {
  target: required(formats.nodeName),
  online: flag,
  force: flag,
  targetstorage: text,
  "with-local-disks": flag,
  "with-conntrack-state": onlyIn(9, flag),
  bwlimit,
};

function cloneJob(call: VmCall): Job {
  const { params } = call;
  return new Clone(call, {
    ...params.pick(CLONE),
    newid: Number(params.text("newid")),
    full: params.get("full") === undefined ? undefined : params.flag("full"),
    bwlimit: params.number("bwlimit"),
  });
}

/** With a map of storages, only the ones that it names are checked before the task. */
function checkTargetStorages({ cluster, caller, node }: VmCall, vm: Vm, request: MigrationRequest): void {
  const { target, targetStorage = "1" } = request;
  if (targetStorage !== "1") {
    caller.needs(`/vms/${vm.vmid}`, "VM.Config.Disk");
    for (const id of splitList(targetStorage).map((entry) => entry.replace(/.*:/, ""))) {
      cluster.storages.enabledForDisks(target, id);
      caller.needs(`/storage/${id}`, "Datastore.AllocateSpace");
    }
    return;
  }
  for (const [, { file }] of drivesOf(vm.config)) {
    const location = cluster.storages.locate(node, file);
    if (!location) continue;
    const { id, content } = cluster.storages.on(target, location.store.storage.id).storage;
    if (!content.includes(location.content))
      fail(`${file}: content type '${location.content}' is not available on storage '${id}'`);
  }
}

function migrate(call: VmCall): Job {
  const { cluster, node, vmid, params } = call;
  const target = params.text("target");
  if (target === node) reject("target", "target is local node.");
  const request: MigrationRequest = {
    target: cluster.node(target).name,
    targetStorage: params.get("targetstorage"),
    force: rootOnlyFlag(call, "force"),
    withLocalDisks: params.flag("with-local-disks"),
  };
  const vm = cluster.vm(node, vmid);
  assertUnlocked(vm);
  if (isRunning(vm) && !params.flag("online")) fail("can't migrate running VM without --online");
  checkReplicationTarget(vm, request);
  checkTargetStorages(call, vm, request);

  return isHaManaged(vm) ? haMigrateJob(call, target) : migrationJob(call, request);
}

export const vmLifecycleRoutes: readonly Route[] = [
  route("POST /nodes/{node}/qemu", CREATE, (call) =>
    createVm({ ...call, vmid: Number(call.params.text("vmid")) }),
  ),
  vmTaskRoute("DELETE /", ["VM.Allocate"], DESTROY, destroyJob),
  vmTaskRoute("POST /clone", ["VM.Clone"], CLONE, cloneJob),
  vmTaskRoute("POST /template", ["VM.Allocate"], { disk: driveSlot }, templateJob),
  vmTaskRoute("PUT /resize", ["VM.Config.Disk"], RESIZE, resizeJob),
  vmTaskRoute("POST /move_disk", ["VM.Config.Disk"], MOVE_DISK, moveDiskJob),
  vmTaskRoute("POST /migrate", ["VM.Migrate"], MIGRATE, migrate),
  vmRoute("GET /migrate", ["VM.Migrate"], { target: formats.nodeName }, (call) =>
    migrationPreconditions(call.cluster, vmOf(call)),
  ),
];
