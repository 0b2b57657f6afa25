import { complaintOf, fail } from "../errors";
import type { VmContext } from "../model/call";
import type { Cluster } from "../model/cluster";
import type { Vm, Volume } from "../model/state";
import { isOnNode, type Found, type Location } from "../model/storages";
import type { Store } from "../model/store";
import type { Job } from "../model/tasks";
import { splitList } from "../schema/field";
import { carryDisk, printMoved } from "./allocate";
import { isRunning, sectionsOf } from "./config";
import { isSnapshotted } from "./detach";
import { isCdrom, isCloudInit, isHostPath, isRemovable, isUnusedSlot, volumesOf, type Drive } from "./drive";
import { lockedJob } from "./locked-job";
import { isMappedOn, mappedDevicesOf } from "./mapped-devices";
import { checkHardware } from "./power";

export interface MigrationRequest {
  readonly target: string;
  readonly withLocalDisks?: boolean;
  /** One storage for all disks, `from:to` pairs, or `1` for the same ones. */
  readonly targetStorage?: string;
  /** Migrate in spite of local devices. */
  readonly force?: boolean;
}

/** A drive that another node cannot reach. */
interface LocalDrive {
  readonly slot: string;
  readonly drive: Drive;
  /** Absent for a host path. */
  readonly location?: Location;
}

export function localDrivesOf(cluster: Cluster, vm: Vm): LocalDrive[] {
  const byVolume = new Map<string, LocalDrive>();
  for (const [slot, drive] of sectionsOf(vm).flatMap(volumesOf)) {
    const location = cluster.storages.locate(vm.node, drive.file);
    const isLocal = location ? !location.store.storage.shared : isHostPath(drive);
    if (isLocal && drive.shared !== "1" && !byVolume.has(drive.file))
      byVolume.set(drive.file, { slot, drive, location });
  }
  return [...byVolume.values()];
}

function localDevicesOf({ config }: Vm): string[] {
  const mapped = new Set(mappedDevicesOf(config).map(({ key }) => key));
  return Object.entries(config)
    .filter(([key]) => /^(hostpci|usb|serial|parallel)\d+$/.test(key) && !mapped.has(key))
    .filter(([, value]) => !/^(socket|(host=)?spice)/i.test(value))
    .map(([key]) => key);
}

export function mapStorage(targetStorage: string | undefined, storage: string): string {
  const entries = splitList(targetStorage ?? "").filter((entry) => entry !== "1");
  const pair = entries.find((entry) => entry.startsWith(`${storage}:`));
  return pair?.slice(storage.length + 1) ?? entries.find((entry) => !entry.includes(":")) ?? storage;
}

function obstacleOf(vm: Vm, { drive, location }: LocalDrive, request: MigrationRequest): string | undefined {
  if (!location) return "local file/device";
  if (isRemovable(drive)) return "local cdrom image";
  if (location.owner !== vm.vmid) return `owned by other VM (owner = VM ${location.owner})`;
  if (location.base) return `it's a clone of '${location.base}'`;
  if (isCloudInit(drive)) return undefined;

  if (isSnapshotted(vm, drive.file)) {
    if (isRunning(vm)) return "online storage migration not possible if non-replicated snapshot exists";
    const keepsSnapshots = location.store.plugin.migratesSnapshots || location.format === "qcow2";
    if (!keepsSnapshots) return "non-migratable snapshot exists";
  }
  if (isRunning(vm) && !request.withLocalDisks)
    return "can't live migrate attached local disks without with-local-disks option";
  return undefined;
}

function checkDevices(cluster: Cluster, vm: Vm, { target, force }: MigrationRequest): void {
  const local = localDevicesOf(vm);
  if (local.length > 0 && (isRunning(vm) || !force))
    fail(`can't migrate VM which uses local devices: ${local.join(", ")}`);
  for (const device of mappedDevicesOf(vm.config)) {
    if (!isMappedOn(cluster, target, device))
      fail(`can't migrate to '${target}': missing mapped devices ${device.key}`);
    if (isRunning(vm)) fail(`can't migrate running VM which uses mapped devices: ${device.key}`);
  }
  if (isRunning(vm)) checkHardware(cluster, vm, target);
}

/** A live copy takes the lowest free number on the target. An offline one keeps its name, if that is free. */
function copyTo(store: Store, vm: Vm, { slot, drive }: LocalDrive, from: Found): Volume {
  const renamed = { owner: vm.vmid, format: store.formatFor(from.format) };
  const sameName = { ...renamed, stem: from.name.replace(/^\d+\/(.*)\.\w+$/, "$1") };
  const isMirrored = isRunning(vm) && !isUnusedSlot(slot) && slot !== "tpmstate0";
  return carryDisk(
    drive,
    from,
    store,
    isMirrored || store.find(store.diskName(sameName)) ? renamed : sameName,
  );
}

function moveVolumes(
  cluster: Cluster,
  vm: Vm,
  drives: readonly LocalDrive[],
  request: MigrationRequest,
): void {
  const copies = new Map<string, [Store, Volume]>();
  try {
    for (const local of drives) {
      if (isCloudInit(local.drive) && !local.location?.volume) continue;
      const from = cluster.storages.existing(vm.node, local.drive.file);
      const store = cluster.storages.forDisks(
        request.target,
        mapStorage(request.targetStorage, from.store.storage.id),
      );
      copies.set(local.drive.file, [store, copyTo(store, vm, local, from)]);
    }
  } catch (error) {
    for (const [store, volume] of copies.values()) store.remove(volume);
    throw error;
  }

  for (const section of sectionsOf(vm)) {
    for (const [slot, drive] of volumesOf(section)) {
      const [, volume] = copies.get(drive.file) ?? [];
      if (volume) section[slot] = printMoved(slot, drive, volume);
    }
  }
  for (const { location } of drives) {
    if (location?.volume) location.store.remove(location.volume);
  }
}

/** Like Proxmox's, it ends with a bare "migration aborted" over a disk, and gives its reasons in the log. */
export function migrationJob(context: VmContext, request: MigrationRequest): Job {
  const { cluster } = context;
  return lockedJob(context, "qmigrate", "migrate", (vm, log) => {
    checkDevices(cluster, vm, request);
    const drives = localDrivesOf(cluster, vm);
    const obstacles = drives.flatMap((local) => {
      const obstacle = obstacleOf(vm, local, request);
      return obstacle ? [`can't migrate local disk '${local.drive.file}': ${obstacle}`] : [];
    });
    for (const obstacle of obstacles) log(obstacle);

    const complaint =
      obstacles.length > 0
        ? "can't migrate VM - check log"
        : complaintOf(() => moveVolumes(cluster, vm, drives, request));
    if (complaint) {
      log(`ERROR: Problem found while scanning volumes - ${complaint}`);
      fail("migration aborted");
    }
    vm.node = request.target;
  });
}

/** The answer to `GET migrate`. */
export function migrationObstacles(cluster: Cluster, vm: Vm): object {
  const mapped = mappedDevicesOf(vm.config);
  const storages = volumesOf(vm.config).flatMap(
    ([, drive]) => cluster.storages.locate(vm.node, drive.file)?.store.storage ?? [],
  );
  const allowed: string[] = [];
  const notAllowed: Record<string, object> = {};
  for (const node of [...cluster.nodes.keys()].filter((name) => name !== vm.node)) {
    const missingStorages = [
      ...new Set(storages.filter((storage) => !isOnNode(storage, node)).map(({ id }) => id)),
    ];
    const missingDevices = mapped
      .filter((device) => !isMappedOn(cluster, node, device))
      .map(({ key }) => key);
    if (missingStorages.length + missingDevices.length === 0) allowed.push(node);
    notAllowed[node] = {
      ...(missingStorages.length > 0 && { unavailable_storages: missingStorages }),
      ...(missingDevices.length > 0 && { "unavailable-resources": missingDevices }),
    };
  }
  return {
    running: Number(isRunning(vm)),
    allowed_nodes: allowed,
    not_allowed_nodes: notAllowed,
    local_disks: localDrivesOf(cluster, vm)
      .filter(({ drive }) => !isCloudInit(drive))
      .map(({ slot, drive, location }) => ({
        volid: drive.file,
        drivename: slot,
        size: location?.volume?.size,
        cdrom: Number(isCdrom(drive)),
        is_unused: Number(isUnusedSlot(slot)),
      })),
    local_resources: localDevicesOf(vm),
    "mapped-resources": mapped.map(({ key }) => key),
    "mapped-resource-info": Object.fromEntries(mapped.map(({ key, id }) => [key, { name: id }])),
  };
}
