import { complaintOf, fail, withContext } from "../errors";
import { asRoot, startTask, vmOf, type VmContext } from "../model/call";
import type { Cluster } from "../model/cluster";
import type { Vm } from "../model/state";
import type { Job, Log } from "../model/tasks";
import { formatSize } from "../schema/size";
import { assertUnlocked, isRunning } from "./config";
import { isCloudInit, isRemovable, printDrive, volumesOf } from "./drive";
import { localVolumesOf, type LocalVolume } from "./local-volumes";
import { lockedJob } from "./locked-job";
import { isMappedOn, localDevicesOf, mappedDevicesOf } from "./mapped-devices";
import { isMirrored, mapStorage, moveVolumes } from "./migrate-volumes";
import { isReplicatedTo, moveToNode } from "./replication";
import { checkHardware } from "./start";

export interface MigrationRequest {
  readonly target: string;
  readonly withLocalDisks?: boolean;
  readonly targetStorage?: string;
  /** Migrate in spite of local devices, or to a node that has no replica. */
  readonly force?: boolean;
}

export function checkReplicationTarget(vm: Vm, { target, force }: MigrationRequest): void {
  if (!isRunning(vm) || !vm.replicatedTo || isReplicatedTo(vm, target) || force) return;
  fail(
    `Cannot live-migrate replicated VM to node '${target}' - not a replication target. Use 'force' to override.`,
  );
}

function checkDevices(cluster: Cluster, vm: Vm, { target, force }: MigrationRequest): void {
  const local = localDevicesOf(vm.config);
  if (local.length > 0 && (isRunning(vm) || !force))
    fail(`can't migrate VM which uses local devices: ${local.join(", ")}`);
  for (const device of mappedDevicesOf(vm.config)) {
    if (!isMappedOn(cluster, target, device))
      fail(`can't migrate to '${target}': missing mapped devices ${device.key}`);
    if (isRunning(vm))
      fail(`can't live migrate running VM which uses following mapped devices: ${device.key}:${device.id}`);
  }
}

function obstacleOf(vm: Vm, local: LocalVolume, request: MigrationRequest): string | undefined {
  const { drive, location, snapshots } = local;
  if (!location) return drive.file === "cdrom" ? "can't migrate local cdrom drive" : "local file/device";
  if (isRemovable(drive)) return "local cdrom image";
  if (isCloudInit(drive)) return undefined;
  const { store, volume, owner, format } = location;
  if (!volume) return `unable to determine size for volume '${drive.file}'`;
  if (owner !== vm.vmid) return `owned by other VM (owner = VM ${owner})`;

  if (snapshots.length > 0) {
    const isReplicated =
      isReplicatedTo(vm, request.target) && store.plugin.replicates && drive.replicate !== "0";
    if (isRunning(vm) && !isReplicated)
      return "online storage migration not possible if non-replicated snapshot exists";
    if (!store.plugin.migratesSnapshots?.includes(format)) return "non-migratable snapshot exists";
  }
  if (store.hasLinkedClones(volume)) return "referenced by linked clone(s)";
  if (isMirrored(vm, local) && !request.withLocalDisks)
    return "can't live migrate attached local disks without with-local-disks option";
  return undefined;
}

function scanVolumes(vm: Vm, volumes: readonly LocalVolume[], request: MigrationRequest, log: Log): void {
  const obstacles = volumes.flatMap((local) => {
    const obstacle = obstacleOf(vm, local, request);
    return obstacle ? [`can't migrate local disk '${local.drive.file}': ${obstacle}`] : [];
  });
  for (const obstacle of obstacles) log(obstacle);
  if (obstacles.length > 0) fail("can't migrate VM - check log");

  for (const { drive, location } of volumes) {
    if (location && !location.store.plugin.migratesVolumes)
      fail(`can't migrate '${drive.file}' - storage type '${location.store.storage.type}' not supported`);
    if (location?.base) fail(`can't migrate '${drive.file}' as it's a clone of '${location.base}'`);
  }
}

/** The checks before anything is copied. Like Proxmox's, it also corrects the sizes of local disks in the config. */
function prepare(cluster: Cluster, vm: Vm, request: MigrationRequest, log: Log): void {
  assertUnlocked(vm);
  checkReplicationTarget(vm, request);
  checkDevices(cluster, vm, request);
  if (!cluster.isReachable(request.target)) fail("Can't connect to destination address using public key");
  for (const [, { file }] of volumesOf(vm.config)) {
    const storage = cluster.storages.locate(vm.node, file)?.store.storage;
    if (storage)
      cluster.storages.on(
        request.target,
        storage.shared ? storage.id : mapStorage(request.targetStorage, storage.id),
      );
  }
  const volumes = localVolumesOf(cluster, vm);
  withContext("Problem found while scanning volumes - ", () => scanVolumes(vm, volumes, request, log));
  for (const { slot, drive, location, isAttached } of volumes) {
    if (isAttached && location?.volume)
      vm.config[slot] = printDrive({ ...drive, size: formatSize(location.volume.size) });
  }
}

/** Proxmox ends a failed migration with a bare `status`, and gives the reason in the log. */
export function phase(log: Log, status: string, work: () => void): void {
  const complaint = complaintOf(work);
  if (complaint === undefined) return;
  log(`ERROR: ${complaint}`);
  fail(status);
}

export function migrationJob(context: VmContext, request: MigrationRequest): Job {
  const { cluster, vmid } = context;
  const { target } = request;
  const job = lockedJob(context, "qmigrate", "migrate", (vm, log) => {
    if (isRunning(vm))
      phase(log, "migration problems", () =>
        checkHardware(cluster, vm, target, (line) => log(`[${target}] ${line}`)),
      );
    phase(log, "migration aborted", () => moveVolumes(cluster, vm, target, request.targetStorage));
    moveToNode(vm, target);
    // The QEMU that takes the guest over is started by a task of its own.
    if (isRunning(vm)) startTask(asRoot(cluster, vm), { type: "qmstart", id: vmid, finish() {} });
  });
  return {
    ...job,
    begin(log) {
      phase(log, "migration aborted", () => prepare(cluster, vmOf(context), request, log));
      job.begin?.(log);
    },
  };
}
