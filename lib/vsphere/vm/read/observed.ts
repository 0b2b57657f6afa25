import type { ObservedDevice, ObservedDisk, ObservedVm } from "../../../kinds/guest/observed";
import type { Values, VmRecord } from "../../../kinds/guest/record";
import { compareNaturally } from "../../../slots/bus";
import { unescapeName } from "../../data";
import { baseName, datastoreOf, folderOf, isInside, mayBeAliasOf } from "../../datastore-path";
import { bareUuid, devicePathOf, idInUuid } from "../disk-uuid";
import {
  ANY_HOST,
  FIRST_BOOT_KEYS,
  ISOS_KEY,
  guestinfoKeysOf,
  NIC_MODELS,
  OWN_KEYS,
  POD_PREFIX,
  ROOT_POOL,
  TAG_PREFIX,
  TOP_FOLDER,
  isTagKey,
} from "../keys";
import { awaitedCustomization } from "../first-boot/outcome";
import { DISK_BUSES } from "../slots";
import { spellingOf, type Tag } from "../tags";
import { followRenames, recordedVolumes, storedNames } from "../volumes";
import type { StoredFile } from "./files";
import type { Disk, Nic } from "./hardware";
import type { Machine } from "./machine";
import type { Site } from "./site";

/** `spares`: the recorded volumes that are off the VM, and exist. */
export function toObserved(
  machine: Machine,
  site: Site,
  spares: readonly StoredFile[],
  tags: readonly Tag[] = [],
): ObservedVm {
  const spareFiles = spares.map(({ file }) => file);
  const record = machine.record && followRenames(machine.record, machine, spareFiles);
  const linked = machine.disks.filter(({ files, volume }) => files.at(-1) !== volume);
  const isos = storedNames(machine, ISOS_KEY);
  const cdroms = machine.cdroms.map(({ slot, iso }): ObservedDevice => {
    const named = isos[slot] ?? "";
    return { kind: "cdrom", slot, options: iso ? { iso: mayBeAliasOf(named, iso) ? named : iso } : {} };
  });
  const isBeingSetUp = awaitedCustomization(machine) !== undefined;
  // Customization takes the links down until it is done.
  const nics = machine.nics.map((nic) => toObservedNic(nic, site, isBeingSetUp ? {} : linkOf(nic, machine)));
  return {
    id: machine.id,
    name: machine.name,
    node: site.get(machine.host)?.name ?? ANY_HOST,
    running: machine.power === "poweredOn",
    isTemplate: machine.isTemplate,
    isBeingSetUp,
    record,
    // Instance UUIDs are never given out again, so a VM at an id that the lock knows was ours.
    indexed: true,
    damage: machine.damage,
    settings: {
      ...advancedSettings(machine),
      ...machine.config,
      ...placeOf(machine, site),
      ...Object.fromEntries(tags.map(spellingOf).map((text) => [TAG_PREFIX + text, text])),
    },
    disks: bySlot(
      machine.disks.map((disk) => ({
        ...toObservedDisk(disk, machine, record),
        ...storageOf(disk.volume, site),
      })),
    ),
    devices: bySlot([...nics, ...cdroms]),
    spareVolumes: spares.map(({ file, sizeBytes }) => ({
      volume: file,
      ...storageOf(file, site),
      sizeBytes,
      owned: true,
    })),
    systemVolumes: [],
    bootSlot: bootSlotOf(machine),
    staged: [],
    files: [],
    leftovers: [],
    version: machine.version,
    traits: {
      hasSnapshots: String(machine.hasSnapshots),
      isSuspended: String(machine.power === "suspended"),
      hotAddLimitMb: String(machine.hotAdd.limit ?? ""),
      hotAddStepMb: String(machine.hotAdd.step ?? ""),
      tags: tags.map(spellingOf).toSorted().join("\n"),
      eagerSlots: machine.disks.flatMap(({ slot, isEagerZeroed }) => (isEagerZeroed ? slot : [])).join(),
      linkedSlots: linked.map(({ slot }) => slot).join(),
    },
  };
}

function storageOf(file: string, site: Site): Pick<ObservedDisk, "storage" | "storageGroups"> {
  const storage = datastoreOf(file);
  const pod = site.podOf(storage);
  return { storage, ...(pod && { storageGroups: [POD_PREFIX + pod.name, pod.name] }) };
}

const bySlot = <Device extends ObservedDevice>(devices: Device[]): Device[] =>
  devices.toSorted((a, b) => compareNaturally(a.slot, b.slot));

/** First-boot data may hold a password's hash, so only its mark shows. */
function advancedSettings({ extraConfig, record }: Machine): Values {
  const written = FIRST_BOOT_KEYS.filter((key) => record?.marks[key] !== undefined);
  const hidden = [...OWN_KEYS, ...written.flatMap(guestinfoKeysOf)];
  return Object.fromEntries([
    ...Object.entries(extraConfig).filter(([key]) => !hidden.includes(key) && !isTagKey(key)),
    ...written.map((key) => [key, record?.marks[key] ?? ""] as const),
  ]);
}

function placeOf({ folder, pool, host }: Machine, site: Site): Values {
  return {
    folder: site.pathOf(folder) || TOP_FOLDER,
    cluster: (site.get(site.get(host)?.parent) ?? site.clusterOf(pool))?.name ?? "",
    resourcePool: site.pathOf(pool) || ROOT_POOL,
  };
}

function toObservedDisk(disk: Disk, machine: Machine, record: VmRecord | undefined): ObservedDisk {
  const { slot, volume, sizeBytes, uuid, options } = disk;
  return {
    kind: "disk",
    slot,
    options: uuid ? { ...options, uuid } : options,
    volume,
    sizeBytes,
    owned: belongsTo(machine, disk, record),
    serial: uuid && (idInUuid(uuid) ?? bareUuid(uuid)),
    devicePath: uuid && machine.config.diskUuidEnabled ? devicePathOf(uuid, slot) : undefined,
  };
}

/** vSphere keeps a VM's disks in its own folder, and in folders of the same name on other datastores. */
function belongsTo({ home }: Machine, { volume, isFirstClass }: Disk, record: VmRecord | undefined): boolean {
  if (record && recordedVolumes(record).includes(volume)) return true;
  if (isInside(volume, home)) return true;
  const cameWithClone = record?.creatingOn !== undefined && record.origin === undefined;
  return !isFirstClass && (cameWithClone || baseName(folderOf(volume)) === baseName(home));
}

type Link = Partial<Pick<ObservedDevice, "isDisconnected" | "options">>;

function linkOf({ startsConnected, isConnected }: Nic, { power }: Machine): Link {
  if (startsConnected) return {};
  return { isDisconnected: power !== "poweredOn" || !isConnected, options: { connected: "false" } };
}

function toObservedNic(nic: Nic, site: Site, { isDisconnected, options }: Link): ObservedDevice {
  const { slot, type, mac, networkName, portgroupKey } = nic;
  const model = Object.entries(NIC_MODELS).find(([, each]) => each === type)?.[0] ?? type;
  const network = portgroupKey
    ? (site.portgroup(portgroupKey)?.name ?? portgroupKey)
    : unescapeName(networkName ?? "");
  return {
    kind: "nic",
    slot,
    mac,
    isDisconnected,
    options: { network, model, ...(mac && { mac }), ...options },
  };
}

/** The first disk in the boot order, or else the one that the firmware would find first. */
function bootSlotOf({ config, disks }: Machine): string | undefined {
  const slots = [...(config.bootOrder?.split(",") ?? []), ...DISK_BUSES.flatMap((bus) => bus.slots)];
  return slots.find((slot) => disks.some((disk) => disk.slot === slot && !disk.isFirstClass));
}
