import { isDisk } from "../../../kinds/guest/match";
import type {
  ObservedDevice,
  ObservedDisk,
  ObservedVm,
  ObservedVolume,
  SpareVolume,
  StagedChange,
} from "../../../kinds/guest/observed";
import type { Values, VmRecord } from "../../../kinds/guest/record";
import type { Finding } from "../../../spec/diagnostic";
import { parseNotes, splitMarked } from "../../codec/notes";
import { parseBoolean, parseProperties } from "../../codec/property-string";
import { type Owners, ownership, storageOf } from "../../codec/volume";
import { type Config, decodeDevice, isDriveKey, isNicKey, isUnusedKey, parseDrive } from "./devices";
import { holderFinding } from "../../volume/notes";
import { ownFieldsOf } from "./own-fields";
import { flattenSetting, indexTag, isStateVolumeKey, tagKey } from "./settings";

/** A row of `GET pending`, the only read that shows both what a VM has and what it will have. */
export interface PendingRow {
  readonly key: string;
  readonly value?: string | number;
  readonly pending?: string | number;
  /** 2 means forced: the volume is erased. */
  readonly delete?: number;
}

export interface VmFacts {
  readonly id: string;
  readonly node: string;
  readonly running: boolean;
  readonly owner: string;
  /** Its pool and HA membership, which are not in its config. */
  readonly membership: Values;
  readonly owners?: Owners;
}

const FORCED = 2;
const NOT_SETTINGS = new Set(["digest", "description", "lock", "meta", "parent", "cipassword"]);

export function decodeVm(
  rows: readonly PendingRow[],
  { id, node, running, owner, membership, owners }: VmFacts,
): ObservedVm {
  const volumeAt: VolumeReader = (drive) => {
    const { volume, sizeBytes } = parseDrive(drive);
    return { volume, sizeBytes, storage: storageOf(volume), ...ownership(volume, id, owners) };
  };
  const changingRows = rows.filter((row) => row.delete || row.pending !== undefined);
  const stagedRows = changingRows.filter((row) => row.key !== "description");
  const current = configOf(rows, (row) => row.value);
  const next =
    changingRows.length > 0
      ? configOf(rows, (row) => (row.delete ? undefined : (row.pending ?? row.value)))
      : current;
  const { record, damage, text } = parseNotes(next.description ?? "", id);
  const settings = Object.assign(decodeSettings(next), markedSettings(next, text, record), membership);

  // A device whose removal is staged still holds its slot.
  const occupied = stagedRows.length > 0 ? { ...current, ...next } : next;
  const keys = Object.keys(occupied);
  const all = keys.flatMap((slot): ObservedDevice | [] => {
    const device = decodeDevice(slot, occupied, id, owners);
    if (!device) return [];
    return slot in current && slot in next ? device : { ...device, staged: slot in next ? "add" : "remove" };
  });
  all.sort((a, b) => a.slot.length - b.slot.length || (a.slot < b.slot ? -1 : 1));
  const disks = all
    .filter(isDisk)
    .map((disk) => (current[disk.slot] === occupied[disk.slot] ? disk : withCurrentSize(disk, current)));
  const temporaryVm = ownFieldsOf(record).courier;

  return {
    id,
    uuid: parseProperties(next.smbios1 ?? "").uuid,
    node,
    running,
    record,
    settings,
    disks,
    name: next.name ?? `VM ${id}`,
    isTemplate: parseBoolean(current.template) ?? false,
    hasSnapshots: current.parent !== undefined,
    isMute: !parseBoolean(settings.agent),
    indexed: tagKey(indexTag(owner)) in settings,
    damage: damage ?? (record ? undefined : holderFinding(text)) ?? sharedVolume(disks),
    devices: all.filter((device) => device.kind !== "disk"),
    spareVolumes: spareVolumes(current, disks, volumeAt),
    systemVolumes: keys.filter(isStateVolumeKey).map((key) => volumeAt(occupied[key] ?? "")),
    bootSlot: bootSlot(next, disks),
    staged: stagedRows.flatMap((row) => stagedChanges(row, volumeAt)),
    files: [],
    temporaryVm,
    leftovers: temporaryVm === undefined ? [] : [`VM ${temporaryVm}`],
    version: current.digest ?? "",
    traits: definedOnly({
      notes: text,
      lock: current.lock,
      snapshot: current.parent,
      hotplug: current.hotplug,
      tpmVolume: current.tpmstate0 && parseDrive(current.tpmstate0).volume,
      bootOrder: parseProperties(current.boot ?? "", "legacy").order ?? current.bootdisk,
    }),
  };
}

export function configOf(
  rows: readonly PendingRow[],
  valueOf: (row: PendingRow) => PendingRow["value"],
): Config {
  const config: Record<string, string> = {};
  for (const row of rows) {
    const value = valueOf(row);
    if (value !== undefined) config[row.key] = String(value);
  }
  return config;
}

function decodeSettings(config: Config): Record<string, string> {
  const settings: Record<string, string> = {};
  for (const key of Object.keys(config)) {
    if (NOT_SETTINGS.has(key) || isDriveKey(key) || isNicKey(key) || isUnusedKey(key)) continue;
    for (const [flatKey, value] of flattenSetting(key, config[key] ?? "")) settings[flatKey] = value;
  }
  if (parseBoolean(settings.template) === false) delete settings.template;
  return settings;
}

/** The two settings that the config alone cannot tell: which part of the Notes is ours, and which password is set. */
export function markedSettings(config: Config, notes: string, record: VmRecord | undefined): Values {
  const { description: mark, cipassword } = record?.marks ?? {};
  const isManaged = mark !== undefined || record?.managed.includes("description");
  return definedOnly({
    description: isManaged ? splitMarked(notes, mark).marked : notes || undefined,
    cipassword: config.cipassword && (cipassword ?? "(set by someone else)"),
  });
}

/** A resize leaves the old size in a staged drive, so the size that counts is the current one. */
export function withCurrentSize(disk: ObservedDisk, current: Config): ObservedDisk {
  const { volume, sizeBytes } = parseDrive(current[disk.slot] ?? "");
  return volume === disk.volume ? { ...disk, sizeBytes } : disk;
}

type VolumeReader = (text: string) => ObservedVolume;

/** The `unusedN` volumes, and any that a staged drive is about to push there. */
function spareVolumes(
  current: Config,
  disks: readonly ObservedDisk[],
  volumeAt: VolumeReader,
): SpareVolume[] {
  const unused = Object.keys(current).filter(isUnusedKey);
  const displaced = disks
    .filter(({ slot, volume }) => !(current[slot] ?? volume).includes(volume))
    .map(({ slot }) => slot);
  return [...unused, ...displaced]
    .map((reference) => ({ ...volumeAt(current[reference] ?? ""), reference }))
    .filter((spare) => spare.storage !== undefined && !disks.some((disk) => disk.volume === spare.volume));
}

function bootSlot(config: Config, disks: readonly ObservedDisk[]): string | undefined {
  const order = parseProperties(config.boot ?? "", "legacy").order?.split(";") ?? [];
  const slots = disks.filter((disk) => disk.owned).map((disk) => disk.slot);
  const byBus = ["ide", "scsi", "virtio", "sata"].map((bus) => slots.find((slot) => slot.startsWith(bus)));
  return [...order, config.bootdisk, ...byBus].find((slot) => slot !== undefined && slots.includes(slot));
}

function stagedChanges(
  { key, value, pending, delete: deletion }: PendingRow,
  volumeAt: VolumeReader,
): StagedChange[] {
  const [before, after] = [value, deletion ? undefined : pending].map((each) => each?.toString());
  if (isDriveKey(key) || isNicKey(key) || isStateVolumeKey(key) || /^(?:hostpci|usb)\d+$/.test(key)) {
    const { owned, ownerUnknown } = volumeAt(before ?? "");
    return [{ key, before, after, erases: deletion === FORCED && (owned || ownerUnknown !== undefined) }];
  }
  return stagedSettings({ key, before, after });
}

/** One config key's change, by flat key. */
export function stagedSettings({ key, before, after }: StagedChange): StagedChange[] {
  const [was, will] = [new Map(flattenSetting(key, before ?? "")), new Map(flattenSetting(key, after ?? ""))];
  return [...new Set([...was.keys(), ...will.keys()])]
    .filter((each) => was.get(each) !== will.get(each))
    .map((each) => ({ key: each, before: was.get(each), after: will.get(each) }));
}

export function sharedVolume(disks: readonly ObservedDisk[]): Finding | undefined {
  const attached = disks.filter((disk) => disk.owned && disk.staged !== "remove");
  const shared = attached.find(
    (disk, index) => attached.findIndex((other) => other.volume === disk.volume) < index,
  );
  if (!shared) return undefined;
  const slots = attached.filter((disk) => disk.volume === shared.volume).map((disk) => disk.slot);
  const summary = `Its volume ${shared.volume} is attached at ${slots.join(", ")} at once, so removing one of them could erase it.`;
  const fix = "Detach all but one of them in Proxmox, without deleting the volume.";
  return { code: "volume-attached-twice", summary, fix };
}

export function definedOnly(values: Readonly<Record<string, string | undefined>>): Values {
  const defined: Record<string, string> = {};
  for (const key in values) if (values[key] !== undefined) defined[key] = values[key];
  return defined;
}
