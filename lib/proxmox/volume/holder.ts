import { PlatformError } from "../../engine/faults";
import { HOLDER_PREFIX } from "../../kinds/volume/kind";
import type { HeldVolume, ObservedHolder, VolumeRecord } from "../../kinds/volume/model";
import type { Finding } from "../../spec/diagnostic";
import { apiPath, type Params } from "../client";
import type { Guest, Sizes } from "../cluster/catalog";
import { isNotHere, says } from "../cluster/failures";
import { configReply } from "../cluster/replies";
import { parseBoolean, parseProperties } from "../codec/property-string";
import { referencesIn } from "../codec/references";
import { ownerOf, storageOf } from "../codec/volume";
import type { ProxmoxConnection } from "../connection";
import { parseHolderNotes, printHolderNotes, RESTORE_NOTES } from "./notes";

export const holderPath = ({ node, id }: Pick<Guest, "node" | "id">): string =>
  apiPath`/nodes/${node}/qemu/${id}`;

/** Any VM, as far as its config tells. One that is no holder has neither a record nor damage. */
export async function readConfig({ client }: ProxmoxConnection, guest: Guest): Promise<ObservedHolder> {
  const { id, node } = guest;
  const config = await client.get(`${holderPath(guest)}/config`, configReply);
  const text = (key: string): string => {
    const value = config[key];
    return typeof value === "string" || typeof value === "number" ? String(value) : "";
  };
  const { notes, record, damage } = parseHolderNotes(text("description"));
  // `qm rescan` lists the volume as unused, which does no harm.
  const strangeDisks = Object.entries(config).flatMap(([key, value]) =>
    referencesIn(key, value).flatMap(({ volume }) =>
      key.startsWith("unused") && volume === record?.volume ? [] : `${volume} (${key})`,
    ),
  );
  return {
    id,
    node,
    uuid: parseProperties(text("smbios1")).uuid,
    name: text("name"),
    version: text("digest"),
    isGuarded: parseBoolean(text("protection")) === true,
    notes,
    record,
    strangeDisks,
    damage: damage ?? damageOf(id, text("name"), record),
  };
}

function damageOf(id: string, name: string, record: VolumeRecord | undefined): Finding | undefined {
  if (!record) {
    const summary = "Its holder has lost the record in its Notes.";
    return name.startsWith(`${HOLDER_PREFIX}-`)
      ? { code: "record-missing", summary, fix: RESTORE_NOTES }
      : undefined;
  }
  // A record can be edited or copied, so it is never trusted to name another guest's volume.
  const summary = `Its record names ${record.volume}, which is not filed under VM ${id}.`;
  const isOwn = record.volume === undefined || ownerOf(record.volume) === id;
  return isOwn ? undefined : { code: "record-damaged", summary, fix: RESTORE_NOTES };
}

/** A holder has no disks, so it may have been migrated away from its volume. */
export function placeOf(
  { catalog }: ProxmoxConnection,
  holder: ObservedHolder,
): Omit<HeldVolume, "sizeBytes"> | undefined {
  const { volume, node: madeOn = holder.node } = holder.record ?? {};
  const storage = storageOf(volume ?? "");
  if (volume === undefined || storage === undefined || holder.damage) return undefined;
  const { storages, onlineNodes } = catalog.listing;
  const isShared = catalog.isShared(storage);
  const sees = (node: string): boolean =>
    onlineNodes.includes(node) && storages.some((row) => row.node === node && row.name === storage);
  const node = (isShared ? [holder.node, ...onlineNodes].find(sees) : undefined) ?? madeOn;
  return { volume, storage, isShared, node };
}

type Lister = (node: string, storage: string, vmid: string) => Promise<Sizes>;

/** Asks the storage whether the recorded volume exists. A listing that fails is never taken for its absence. */
export async function withVolume(
  connection: ProxmoxConnection,
  holder: ObservedHolder,
  list: Lister = (node, storage, vmid) =>
    connection.catalog.content(node, storage, { content: "images", vmid }),
): Promise<ObservedHolder> {
  const place = placeOf(connection, holder);
  if (!place) return holder;
  const sizes = await list(place.node, place.storage, holder.id).catch((cause: unknown) => {
    if (!says(cause, /storage '.*' does not exist/)) throw cause;
  });
  return sizes?.has(place.volume)
    ? { ...holder, held: { ...place, sizeBytes: sizes.get(place.volume) } }
    : holder;
}

/** As it is now, wherever it is. Undefined only if no VM has its vmid. */
export async function readHolder(
  connection: ProxmoxConnection,
  id: string,
): Promise<ObservedHolder | undefined> {
  const { catalog } = connection;
  const guest = (await catalog.refresh()).guests.get(id);
  if (guest?.isContainer || (!guest && !(await catalog.isTaken(id)))) return undefined;
  if (!guest) {
    const summary = `VM ${id} exists, but this login cannot see it.`;
    throw new PlatformError("busy", { code: "vm-hidden", summary, fix: `Grant VM.Audit on /vms/${id}.` });
  }
  const holder = await readConfig(connection, guest).catch((cause: unknown) => {
    throw asConflict(cause, id);
  });
  return withVolume(connection, holder);
}

export function volumeConflict(summary: string, cause?: unknown): PlatformError {
  return new PlatformError("conflict", { code: "volume-changed", summary }, { cause });
}

const asConflict = (cause: unknown, id: string): unknown =>
  isNotHere(cause) ? volumeConflict(`The holder, VM ${id}, has moved or gone.`, cause) : cause;

/** It carries the digest of the read, so of two runs only one gets its way. */
export async function editHolder(
  { client }: ProxmoxConnection,
  holder: ObservedHolder,
  edit: Params,
): Promise<void> {
  await client
    .write("PUT", `${holderPath(holder)}/config`, { ...edit, digest: holder.version })
    .catch((cause: unknown) => {
      throw asConflict(cause, holder.id);
    });
}

export function writeRecord(
  connection: ProxmoxConnection,
  holder: ObservedHolder,
  record: VolumeRecord,
): Promise<void> {
  const description = printHolderNotes(record, holder.notes);
  return editHolder(connection, holder, { description, protection: holder.isGuarded ? undefined : true });
}
