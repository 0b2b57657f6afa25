import { fail, reject } from "../errors";
import { startTask, type VmCall } from "../model/call";
import { DRIVE_SLOTS, UNUSED_SLOTS } from "../schema/drive-options";
import {
  flag,
  integer,
  matching,
  oneOf,
  onlyIn,
  required,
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
import { destroyVm } from "../vm/destroy";
import { volumesOf } from "../vm/drive";
import { isHaManaged, requestHaMigration } from "../vm/ha";
import { mapStorage, migrationJob, migrationObstacles } from "../vm/migrate";
import { moveDisk } from "../vm/move-disk";
import { resizeDisk } from "../vm/resize";
import { deleteSnapshotJob, listSnapshots, rollbackJob, snapshotJob } from "../vm/snapshot";
import { convertToTemplate } from "../vm/template";
import { route, vmRoute, type Route } from "./route";

const bwlimit = integer(0);
const digest = textUpTo(40);
const format = oneOf("raw qcow2 vmdk");
const snapname: Field = { ...formats.configId, maxLength: 40 };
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

const CLONE: Shape = {
  newid: required(formats.vmid),
  name: formats.dnsName,
  description: text,
  pool: formats.poolId,
  full: flag,
  storage: formats.storageId,
  target: formats.nodeName,
  format,
  snapname,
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

function clone(call: VmCall): string {
  const { params } = call;
  const job = new Clone(call, {
    ...params.pick(CLONE),
    newid: Number(params.text("newid")),
    full: params.get("full") === undefined ? undefined : params.flag("full"),
    bwlimit: params.number("bwlimit"),
  });
  return startTask(call, job);
}

function migrate(call: VmCall): string {
  const { cluster, caller, node, vmid, params } = call;
  const target = params.text("target");
  const targetStorage = params.get("targetstorage");
  if (target === node) reject("target", "target is local node.");
  const isOnline = cluster.node(target).online;
  const force = rootOnlyFlag(call, "force");
  const vm = cluster.vm(node, vmid);
  assertUnlocked(vm);
  if (isRunning(vm) && !params.flag("online")) fail("can't migrate running VM without --online");
  for (const [, drive] of volumesOf(vm.config)) {
    const storage = cluster.storages.locate(node, drive.file)?.store.storage;
    if (!storage) continue;
    const id = storage.shared ? storage.id : mapStorage(targetStorage, storage.id);
    cluster.storages.on(target, id);
    if (id !== storage.id) caller.needs(`/storage/${id}`, "Datastore.AllocateSpace");
  }
  if (!isOnline) fail(`target node '${target}' is not online`);

  if (isHaManaged(vm))
    return startTask(call, {
      type: "hamigrate",
      id: vmid,
      finish: () => requestHaMigration(cluster, vmid, target),
    });
  return startTask(
    call,
    migrationJob(call, { target, targetStorage, force, withLocalDisks: params.flag("with-local-disks") }),
  );
}

export const vmLifecycleRoutes: readonly Route[] = [
  route("POST /nodes/{node}/qemu", CREATE, (call) =>
    createVm({ ...call, vmid: Number(call.params.text("vmid")) }),
  ),
  vmRoute(
    "DELETE /",
    ["VM.Allocate"],
    { purge: flag, skiplock: flag, "destroy-unreferenced-disks": flag },
    destroyVm,
  ),
  vmRoute("POST /clone", ["VM.Clone"], CLONE, clone),
  vmRoute("POST /template", ["VM.Allocate"], { disk: driveSlot }, convertToTemplate),
  vmRoute("PUT /resize", ["VM.Config.Disk"], RESIZE, resizeDisk),
  vmRoute("POST /move_disk", ["VM.Config.Disk"], MOVE_DISK, moveDisk),
  vmRoute("POST /migrate", ["VM.Migrate"], MIGRATE, migrate),
  vmRoute("GET /migrate", ["VM.Migrate"], { target: formats.nodeName }, ({ cluster, node, vmid }) =>
    migrationObstacles(cluster, cluster.vm(node, vmid)),
  ),
  vmRoute("GET /snapshot", ["VM.Audit"], {}, ({ cluster, node, vmid }) =>
    listSnapshots(cluster.vm(node, vmid)),
  ),
  vmRoute("POST /snapshot", ["VM.Snapshot"], { snapname: required(snapname), description: text }, (call) =>
    startTask(call, snapshotJob(call, call.params.text("snapname"), call.params.get("description"))),
  ),
  vmRoute("DELETE /snapshot/{snapname}", ["VM.Snapshot"], { force: flag }, (call) =>
    startTask(call, deleteSnapshotJob(call, call.params.text("snapname"))),
  ),
  vmRoute("POST /snapshot/{snapname}/rollback", ["VM.Snapshot", "VM.Snapshot.Rollback"], {}, (call) =>
    startTask(call, rollbackJob(call, call.params.text("snapname"))),
  ),
];
