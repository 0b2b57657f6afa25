import { othersOf } from "../../kinds/guest/diff";
import { isDisk } from "../../kinds/guest/match";
import type {
  ObservedDevice,
  ObservedDisk,
  ObservedVm,
  ObservedVolume,
  SpareVolume,
  StagedChange,
} from "../../kinds/guest/observed";
import { replacedDisks, type Values, type VmRecord } from "../../kinds/guest/record";
import { compareNaturally } from "../../slots/bus";
import { formatSize, GiB } from "../../spec/size";
import { parseNotes } from "../codec/notes";
import { parseBoolean, parseProperties, printProperties } from "../codec/property-string";
import { isHostPath, ownership, storageOf } from "../codec/volume";
import { type Config, isNicKey, isUnusedKey, linkOf, parseDrive } from "../vm/codec/devices";
import { ownFieldsOf } from "../vm/codec/own-fields";
import { flattenSetting, indexTag, tagKey } from "../vm/codec/settings";
import {
  configOf,
  definedOnly,
  markedSettings,
  type PendingRow,
  sharedVolume,
  stagedSettings,
  type VmFacts,
  withCurrentSize,
} from "../vm/codec/vm";

/*
 * A container's config in the model that VMs have. So its `hostname` is the setting `name`, a NIC's `hwaddr` is
 * its `macaddr`, and a mount's `mp` is its `path`.
 */

export const ROOT_SLOT = "rootfs";

/** Where a rebuild keeps the next root disk, since only a mount gets a file system. */
export const NEXT_ROOT = { slot: "mp255", path: "/.slotwise-next-root" } as const;

/** A leftover: a root disk that a rebuild has not put in place, or only the record's note of it. */
export const UNFINISHED_ROOT = "an unfinished root disk";

export const isMountKey = (key: string): boolean => /^(?:rootfs|mp\d+)$/.test(key);
export const isDeviceKey = (key: string): boolean => /^dev\d+$/.test(key);
const isSlotKey = (key: string): boolean => isMountKey(key) || isNicKey(key) || isDeviceKey(key);

const NOT_SETTINGS = new Set(["digest", "description", "lock", "parent"]);
const settingKeyOf = (key: string): string => (key === "hostname" ? "name" : key);

export function decodeContainer(
  rows: readonly PendingRow[],
  { id, node, running, owner, membership, owners }: VmFacts,
): ObservedVm {
  const volumeAt = (text = ""): ObservedVolume => {
    const { volume, sizeBytes } = parseDrive(text);
    return { volume, sizeBytes, storage: storageOf(volume), ...ownership(volume, id, owners) };
  };
  const stagedRows = rows.filter((row) => row.delete || row.pending !== undefined);
  const current = configOf(rows, (row) => row.value);
  const next = configOf(rows, (row) =>
    row.delete ? undefined : displaces(row) ? row.value : (row.pending ?? row.value),
  );
  const { record: stored, damage, text } = parseNotes(next.description ?? "", id);
  const record = stored && { ...stored, disks: stored.disks.map((disk) => ({ ...disk, unstamped: true })) };
  const settings = { ...decodeSettings(next), ...markedSettings(next, text, record), ...membership };

  // A device whose removal is staged still holds its slot.
  const occupied = { ...current, ...next };
  const all = Object.keys(occupied)
    .filter(isSlotKey)
    .toSorted(compareNaturally)
    .map((slot): ObservedDevice => {
      const device = decodeSlot(slot, occupied[slot] ?? "", volumeAt);
      return slot in current && slot in next
        ? device
        : { ...device, staged: slot in next ? "add" : "remove" };
    });
  const mounts = all.filter(isDisk).map((disk) => withCurrentSize(disk, current));
  const unused = Object.keys(current)
    .filter(isUnusedKey)
    .map((reference) => ({ ...volumeAt(current[reference]), reference }))
    .filter(({ volume, storage }) => storage !== undefined && !mounts.some((disk) => disk.volume === volume));
  const nextRoot = findNextRoot(record, mounts, unused);
  const disks = mounts.filter((disk) => disk !== nextRoot);
  const { courier: temporaryVm, nextRoot: note } = ownFieldsOf(record);
  // Nothing can be done about one that is leaving, until the container stops.
  const hasUnfinishedRoot =
    note !== undefined && !(running && mounts.some((disk) => disk === nextRoot && disk.staged));

  return {
    isContainer: true,
    id,
    node,
    running,
    record,
    settings,
    disks,
    name: settings.name ?? `CT${id}`,
    isTemplate: parseBoolean(current.template) ?? false,
    hasSnapshots: current.parent !== undefined,
    indexed: tagKey(indexTag(owner)) in settings,
    damage: damage ?? sharedVolume(mounts),
    devices: all.filter((device) => !isDisk(device)),
    spareVolumes: unused.filter((spare) => spare !== nextRoot),
    systemVolumes: nextRoot ? [volumeAt(nextRoot.volume)] : [],
    bootSlot: ROOT_SLOT,
    staged: stagedRows.flatMap(stagedChanges).filter(({ key }) => !nextRoot || key !== NEXT_ROOT.slot),
    files: [],
    temporaryVm,
    leftovers: [
      ...(temporaryVm === undefined ? [] : [`container ${temporaryVm}`]),
      ...(hasUnfinishedRoot ? [UNFINISHED_ROOT] : []),
    ],
    version: current.digest ?? "",
    traits: definedOnly({
      notes: text,
      lock: current.lock,
      snapshot: current.parent,
      nextRootKey: nextRoot && ("slot" in nextRoot ? nextRoot.slot : nextRoot.reference),
      unusedVolumes: unused.map(({ volume }) => volume).join(),
      unusedKeys: Object.keys(current).filter(isUnusedKey).join(),
    }),
  };
}

/** Someone has staged another volume over this one, which a root disk does not even survive as unused. */
function displaces({ key, value, pending }: PendingRow): boolean {
  if (!isMountKey(key) || value === undefined || pending === undefined) return false;
  const { volume } = parseDrive(String(value));
  return !isHostPath(volume) && volume !== parseDrive(String(pending)).volume;
}

function decodeSettings(config: Config): Record<string, string> {
  const entries = Object.entries(config).filter(
    ([key]) => !NOT_SETTINGS.has(key) && !isSlotKey(key) && !isUnusedKey(key),
  );
  const settings = Object.fromEntries(
    entries.flatMap(([key, text]) => flattenSetting(settingKeyOf(key), text)),
  );
  for (const key of ["template", "unprivileged"])
    if (parseBoolean(settings[key]) === false) delete settings[key];
  return settings;
}

function decodeSlot(
  slot: string,
  text: string,
  volumeAt: (text: string) => ObservedVolume,
): ObservedDevice | ObservedDisk {
  if (isDeviceKey(slot)) return { kind: "device", slot, options: parseProperties(text, "path") };
  if (isNicKey(slot)) {
    const { hwaddr, type: _type, ...options } = parseProperties(text);
    const mac = hwaddr?.toUpperCase();
    return {
      kind: "nic",
      slot,
      mac,
      network: options.bridge,
      ...linkOf(options),
      options: { ...options, ...(mac && { macaddr: mac }) },
    };
  }
  const { mp: path = "/", ...options } = parseDrive(text).options;
  const found = volumeAt(text);
  return { kind: "disk", slot, ...found, hostDisk: isHostPath(found.volume), options: { ...options, path } };
}

function findNextRoot(
  record: VmRecord | undefined,
  mounts: readonly ObservedDisk[],
  unused: readonly SpareVolume[],
): ObservedDisk | SpareVolume | undefined {
  const { nextRoot } = ownFieldsOf(record);
  if (!record || nextRoot === undefined) return undefined;
  const isNamed = [...record.disks, ...replacedDisks(record)].some(({ volume }) => volume === nextRoot);
  return (
    mounts.find(
      ({ slot, options, owned }) => owned && slot === NEXT_ROOT.slot && options.path === NEXT_ROOT.path,
    ) ?? unused.find(({ volume, owned }) => owned && volume === nextRoot && !isNamed)
  );
}

function stagedChanges(row: PendingRow): StagedChange[] {
  const [before, after] = [row.value, row.delete ? undefined : row.pending].map((each) => each?.toString());
  if (isSlotKey(row.key)) return [{ key: row.key, before, after, erases: !row.delete && displaces(row) }];
  return stagedSettings({ key: settingKeyOf(row.key), before, after });
}

/** Options that choose the volume. They never come from a stack, nor from a record, which can be edited. */
export const MOUNT_VOLUME_OPTIONS: readonly string[] = ["volume", "size", "mp"];

/** Proxmox takes the root disk's size as it is told, so that has to be restated. */
export function encodeMount(
  slot: string,
  { volume, sizeBytes }: Pick<ObservedVolume, "volume" | "sizeBytes">,
  { path = "", ...options }: Values,
): string {
  const placing: Values =
    slot !== ROOT_SLOT ? { mp: path } : sizeBytes ? { size: formatSize(sizeBytes) } : {};
  return printProperties({ volume, ...placing, ...othersOf(options, MOUNT_VOLUME_OPTIONS) }, "volume");
}

/** Asks Proxmox to make a volume, with a file system in it. */
export const newVolume = (storage: string, sizeBytes: number): string => `${storage}:${sizeBytes / GiB}`;

/** Without its MAC, Proxmox makes up a new one. A container's trunks take no ranges. */
export function encodeInterface({ macaddr, trunks, ...options }: Values): string {
  const vlans = trunks?.replace(/(\d+)-(\d+)/g, (_, first: string, last: string) =>
    Array.from({ length: Number(last) - Number(first) + 1 }, (_each, index) => Number(first) + index).join(
      ";",
    ),
  );
  return printProperties({
    ...options,
    ...(macaddr && { hwaddr: macaddr }),
    ...(vlans && { trunks: vlans }),
  });
}
