import { fail, forbid, reject } from "../errors";
import type { Context, VmContext } from "../model/call";
import type { Config } from "../model/state";
import { backupOwnerOf } from "../model/volume-name";
import { familyOf } from "../schema/drive-options";
import { words } from "../schema/field";
import { readProperties } from "../schema/property-string";
import { HOSTPCI, USB } from "../schema/vm-options";
import { CLOUD_INIT_KEYS } from "./cloud-init";
import { isCdrom, isCloudInit, newCloudInitStorage, newDiskRequest, volumesOf, type Drive } from "./drive";
import { bridgeOn, bridgePath, parseNic, vlansOf } from "./nic";

/** A VM that is being created also has the privileges of the pool that it will join. */
export interface PooledContext extends VmContext {
  readonly pool?: string;
}

const KEYS_BY_PRIVILEGES = {
  "VM.Config.CPU": "cores cpu cpulimit cpuunits numa smp sockets vcpus",
  "VM.Config.Memory": "allow-ksm balloon memory shares",
  "VM.Config.HWType": "acpi audio hotplug kvm machine rng scsihw smbios tablet vga watchdog",
  "VM.Config.Options": `agent autostart bios description keyboard localtime migrate_downtime migrate_speed name
    onboot ostype protection reboot startdate startup tdf template`,
  "VM.Config.Disk": "boot bootdisk virtiofs vmstatestorage",
  "VM.Config.Network": "net",
  "VM.Config.Cloudinit VM.Config.Network": `ipconfig ${CLOUD_INIT_KEYS.join(" ")}`,
};

/** Any one of a key's privileges is enough. A key that has none is root's alone. */
const PRIVILEGES_BY_KEY = new Map(
  Object.entries(KEYS_BY_PRIVILEGES).flatMap(([privileges, keys]) =>
    words(keys).map((key) => [key, words(privileges)] as const),
  ),
);

/** What these need depends on their value. */
const CHECKED_BY_VALUE = new Set(
  words("ide sata scsi virtio efidisk tpmstate unused serial usb hostpci tags"),
);

export function needsOnVm({ caller, vmid, pool }: PooledContext, ...privileges: string[]): void {
  if (pool === undefined || !caller.may(`/pool/${pool}`, ...privileges))
    caller.needs(`/vms/${vmid}`, ...privileges);
}

export function checkKeys(context: PooledContext, keys: readonly string[]): void {
  if (context.caller.isRoot) return;
  for (const key of keys.filter((candidate) => !CHECKED_BY_VALUE.has(familyOf(candidate)))) {
    needsOnVm(
      context,
      ...(PRIVILEGES_BY_KEY.get(familyOf(key)) ?? fail(`only root can set '${key}' config`)),
    );
    if (key === "startup") context.caller.needs("/", "Sys.Modify");
  }
}

export function checkDrive(context: PooledContext, drive: Drive): void {
  if (isCloudInit(drive)) needsOnVm(context, "VM.Config.Cloudinit");
  needsOnVm(context, isCdrom(drive) || isCloudInit(drive) ? "VM.Config.CDROM" : "VM.Config.Disk");
}

/** A NIC with VLANs needs each of them, and not the bridge itself. */
export function checkBridge({ cluster, caller, node }: Context, value: string): void {
  const nic = parseNic(value);
  if (!nic.bridge) return;
  const path = bridgePath(bridgeOn(cluster.node(node), nic.bridge) ?? { name: nic.bridge });
  const vlans = vlansOf(nic);
  if (vlans.length === 0) caller.needs(path, "SDN.Use");
  for (const vlan of vlans) caller.needs(`${path}/${vlan}`, "SDN.Use");
}

/** NICs, serial ports and passed-through devices. Only root may name real hardware. */
export function checkDevice(context: PooledContext, key: string, value: string): void {
  const { caller } = context;
  const family = familyOf(key);
  if (family === "net") return checkBridge(context, value);
  if (caller.isRoot || !["serial", "usb", "hostpci"].includes(family)) return;

  if (family === "serial" && value !== "socket")
    fail(`only root can modify '${key}' config for real devices`);
  if (family === "usb") {
    const { host, mapping } = readProperties(USB, value);
    if (host && host.toLowerCase() !== "spice") fail(`only root can set '${key}' config for real devices`);
    if (mapping) caller.needs(`/mapping/usb/${mapping}`, "Mapping.Use");
  }
  if (family === "hostpci") {
    const { host, mapping, romfile } = readProperties(HOSTPCI, value);
    if (host) fail(`only root can set '${key}' config for non-mapped devices`);
    if (!mapping) fail("either 'host' or 'mapping' must be set.");
    if (romfile) fail(`only root can set 'romfile' in '${key}' config`);
    caller.needs(`/mapping/pci/${mapping}`, "Mapping.Use");
  }
  needsOnVm(context, "VM.Config.HWType");
}

export function checkVolumeAccess({ cluster, caller, node }: Context, volid: string): void {
  const location = cluster.storages.locate(node, volid);
  if (!location) {
    if (caller.isRoot) return;
    fail("Only root can pass arbitrary filesystem paths. at /usr/share/perl5/PVE/Storage.pm line 651.");
  }
  const path = `/storage/${location.store.storage.id}`;
  if (caller.may(path, "Datastore.Allocate")) return;
  const backedUp = backupOwnerOf(location.name);
  if (backedUp !== undefined) {
    caller.needs(path, "Datastore.AllocateSpace");
    return caller.needs(`/vms/${backedUp}`, "VM.Backup");
  }
  if (location.owner === undefined) return caller.needs(path, "Datastore.AllocateSpace", "Datastore.Audit");
  caller.needs(path, "Datastore.Audit");
  caller.needs(`/vms/${location.owner}`, "VM.Config.Disk");
}

function checkImportSource(context: Context, slot: string, source: string): void {
  const location = context.cluster.storages.locate(context.node, source);
  if (location && !["images", "import"].includes(location.content)) {
    reject(slot, `${source} has wrong type '${location.content}' - needs to be 'images' or 'import'`);
  }
  if (location?.owner === undefined) checkVolumeAccess(context, source);
  else context.caller.needs(`/vms/${location.owner}`, "VM.Clone");
}

export function checkStorageAccess(context: Context, options: Config): void {
  const { cluster, caller, node } = context;
  for (const [slot, drive] of volumesOf(options)) {
    const storage = newDiskRequest(drive)?.storage ?? newCloudInitStorage(drive);
    if (storage) {
      caller.needs(`/storage/${storage}`, "Datastore.AllocateSpace");
      if (!cluster.storages.get(storage).content.includes("images")) {
        reject("storage", `storage '${storage}' does not support vm images`);
      }
    } else if (drive.file === "cdrom") {
      caller.needs("/", "Sys.Console");
    } else if (drive.file !== "none") {
      checkVolumeAccess(context, drive.file);
      const content = cluster.storages.locate(node, drive.file)?.content ?? "images";
      if (!["images", "iso"].includes(content)) reject(slot, "content type needs to be 'images' or 'iso'");
    }
    if (drive["import-from"]) checkImportSource(context, slot, drive["import-from"]);
  }
}

/** For create and clone: the right to the new id, or to the pool that it will join. */
export function checkAllocate({ cluster, caller, vmid, pool }: PooledContext): void {
  cluster.assertPoolExists(pool);
  const paths = [`/vms/${vmid}`, ...(pool === undefined ? [] : [`/pool/${pool}`])];
  if (!paths.some((path) => caller.may(path, "VM.Allocate"))) forbid();
}
