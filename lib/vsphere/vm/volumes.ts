import { z } from "zod";
import { parseJson } from "../../spec/json";
import { replacedDisks, type Values, type VmRecord } from "../../kinds/guest/record";
import { encodeRecord } from "../../kinds/guest/record-format";
import { mayBeAliasOf } from "../datastore-path";
import { OWN_KEYS, RECORD_KEY, UUIDS_KEY } from "./keys";
import type { Machine } from "./read/machine";

/*
 * Storage vMotion, which Storage DRS may start at any time, renames a disk's file and keeps its UUID.
 * So the UUID of each recorded volume is stored too, and a record is read with the names that its volumes have now.
 */

export function recordedVolumes(record: VmRecord): string[] {
  return [...record.disks, ...record.inherited, ...replacedDisks(record)].flatMap(
    ({ volume }) => volume ?? [],
  );
}

const names = z.record(z.string(), z.string());

/** One of our advanced settings that holds names. If it is damaged, only renames go unnoticed until its next write. */
export function storedNames({ extraConfig }: Machine, key: string): Values {
  return names.safeParse(parseJson(extraConfig[key] ?? "{}")).data ?? {};
}

/** The attached disk that is this recorded file, also where vSphere reports its folder by a UUID. */
export const attachedAs = ({ disks }: Machine, volume: string): string | undefined =>
  (disks.find((disk) => disk.volume === volume) ?? disks.find((disk) => mayBeAliasOf(volume, disk.volume)))
    ?.volume;

/** An empty value deletes its key. */
export const NO_RECORD: Values = Object.fromEntries(OWN_KEYS.map((key) => [key, ""]));

/** The advanced settings that hold this record. */
export function recordSettings(record: VmRecord, machine?: Machine): Values {
  const earlier = machine ? storedNames(machine, UUIDS_KEY) : {};
  const uuids = recordedVolumes(record).map((volume) => [
    volume,
    machine?.disks.find((disk) => disk.volume === volume)?.uuid ?? earlier[volume],
  ]);
  return { [RECORD_KEY]: encodeRecord(record), [UUIDS_KEY]: JSON.stringify(Object.fromEntries(uuids)) };
}

/** `existing`: the recorded volumes that are off the VM and still there. A disk with their UUID is only a copy. */
export function followRenames(record: VmRecord, machine: Machine, existing: readonly string[]): VmRecord {
  const uuids = storedNames(machine, UUIDS_KEY);
  const follow = <Entry extends { readonly volume?: string }>(entry: Entry): Entry => {
    const { volume = "" } = entry;
    // Only a name that we drew at random is recorded under an alias, so it is no other file's.
    const attached = attachedAs(machine, volume);
    if (attached !== undefined && attached !== volume) return { ...entry, volume: attached };
    const uuid = uuids[volume];
    if (uuid === undefined || existing.includes(volume)) return entry;
    const matches = machine.disks.filter((disk) => disk.uuid === uuid);
    const isInPlace = matches.some((disk) => disk.volume === volume);
    // Clones share their template's UUIDs, so a disk that the record knows under its own name is another one.
    const isKnown = (name: string): boolean =>
      name in uuids ? uuids[name] === uuid : recordedVolumes(record).includes(name);
    const [moved, another] = matches.filter((disk) => !isKnown(disk.volume));
    return moved && !another && !isInPlace ? { ...entry, volume: moved.volume } : entry;
  };
  return { ...record, disks: record.disks.map(follow), inherited: record.inherited.map(follow) };
}
