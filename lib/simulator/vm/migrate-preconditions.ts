import { blockersOn, partnersOf } from "../ha/placement";
import type { Cluster } from "../model/cluster";
import { isHaManaged, sidOf } from "../model/ha";
import type { Vm } from "../model/state";
import { isOnNode } from "../model/storages";
import { each } from "../records";
import { parseSize } from "../schema/size";
import { assertUnlocked, isRunning } from "./config";
import { drivesOf, isCdrom, isCloudInit, isUnusedSlot } from "./drive";
import { localVolumesOf, type LocalVolume } from "./local-volumes";
import { isMappedOn, localDevicesOf, mappedDevicesOf } from "./mapped-devices";

function localDiskRow({ slot, drive, isAttached, isPending, snapshots }: LocalVolume): object {
  return {
    volid: drive.file,
    drivename: isUnusedSlot(slot) ? undefined : slot,
    size: parseSize(drive.size),
    cdrom: Number(isCdrom(drive)),
    is_attached: Number(isAttached),
    is_cloudinit: Number(isCloudInit(drive)),
    is_tpmstate: Number(slot === "tpmstate0"),
    is_unused: Number(isUnusedSlot(slot)),
    is_vmstate: 0,
    replicate: Number(drive.replicate !== "0"),
    shared: 0,
    referenced_in_pending: isPending ? 1 : undefined,
    referenced_in_snapshot: snapshots.length > 0 ? each(snapshots, 1) : undefined,
  };
}

function obstaclesOn(cluster: Cluster, vm: Vm, node: string): object {
  const storages = drivesOf(vm.config)
    .flatMap(([, drive]) => cluster.storages.locate(vm.node, drive.file)?.store.storage ?? [])
    .filter((storage) => !isOnNode(storage, node))
    .map(({ id }) => id);
  const devices = mappedDevicesOf(vm.config)
    .filter((device) => !isMappedOn(cluster, node, device))
    .map(({ key }) => key);
  const blockers = isHaManaged(vm) ? blockersOn(cluster, vm.vmid, node) : [];
  return {
    ...(blockers.length > 0 && { "blocking-ha-resources": blockers }),
    ...(storages.length > 0 && { unavailable_storages: [...new Set(storages)].toSorted() }),
    ...(devices.length > 0 && { "unavailable-resources": devices }),
  };
}

/** The answer to `GET migrate`. It lists local disks and judges none, and does not see that a node is down. */
export function migrationPreconditions(cluster: Cluster, vm: Vm): object {
  assertUnlocked(vm);
  const mapped = mappedDevicesOf(vm.config);
  const others = [...cluster.nodes.keys()]
    .filter((node) => node !== vm.node)
    .map((node) => [node, obstaclesOn(cluster, vm, node)] as const);
  return {
    running: Number(isRunning(vm)),
    allowed_nodes: others.filter(([, found]) => Object.keys(found).length === 0).map(([node]) => node),
    not_allowed_nodes: Object.fromEntries(others),
    local_disks: localVolumesOf(cluster, vm)
      .filter(({ drive }) => drive.shared !== "1")
      .map(localDiskRow),
    local_resources: localDevicesOf(vm.config),
    "mapped-resources": mapped.map(({ key }) => key),
    "mapped-resource-info": Object.fromEntries(mapped.map(({ key, id }) => [key, { name: id }])),
    ...(cluster.release === 9 && {
      "has-dbus-vmstate": 1,
      "dependent-ha-resources": isHaManaged(vm)
        ? partnersOf(cluster, vm.vmid).map(({ vmid }) => sidOf(cluster, vmid))
        : undefined,
    }),
  };
}
