import { z } from "zod";
import type { Finding } from "../../spec/diagnostic";
import { formatSize, parseSize } from "../../spec/size";
import type { InheritedDevice, RecordedDevice, RecordedDisk, ReplacedDisk, VmRecord } from "./record";

/*
 * The record as stored. Proxmox gives it less than 8,192 characters, so devices are tuples, and the lists
 * of managed options, which most devices share, are stored once and referred to by their position.
 */

export const RECORD_VERSION = 1;

export interface RecordReading {
  readonly record?: VmRecord;
  readonly damage?: Finding;
}

const values = z.record(z.string(), z.string());
const name = z.string().min(1);
const size = z.string().regex(/^(?:\d+[BKMGT])?$/);
const listIndex = z.int().nonnegative();

const incarnation = z.string().regex(/^[0-9a-z]*$/);
const diskId = z.string().regex(/^[0-9a-f]{14}$/);

const evidence = z.object({ sizeBytes: z.number().optional(), serial: z.string().optional() });
const replacedDisk = evidence.extend({
  volume: name,
  id: diskId.optional(),
  unstamped: z.boolean().optional(),
  origin: z.string().optional(),
  answered: z.boolean().optional(),
});
const diskDetails = z.object({
  incarnation: incarnation.optional(),
  serial: z.string().optional(),
  off: z.boolean().optional(),
  held: values.optional(),
  unstamped: z.boolean().optional(),
  hostDisk: z.boolean().optional(),
  isNew: z.boolean().optional(),
  preventDestroy: z.boolean().optional(),
});
const deviceDetails = z.object({ held: values.optional(), off: z.boolean().optional() });
const storedDisk = z.tuple([name, diskId, name, z.string(), size, listIndex, diskDetails.optional()]);
const storedDevice = z.tuple([
  z.enum(["nic", "cdrom", "pci", "usb"]),
  name,
  name,
  z.string(),
  listIndex,
  deviceDetails.optional(),
]);

const storedRecord = z.compile(
  z.object({
    v: z.literal(RECORD_VERSION),
    project: name,
    owner: name,
    key: name,
    id: name,
    incarnation: incarnation.min(1).optional(),
    disks: z.array(storedDisk).default([]),
    devices: z.array(storedDevice).default([]),
    options: z.array(z.array(z.string())).default([]),
    inherited: z.array(z.tuple([name, z.string().optional(), evidence.optional()])).default([]),
    managed: z.array(z.string()).default([]),
    marks: values.default({}),
    origin: z.string().optional(),
    adopted: z.boolean().optional(),
    preventDestroy: z.boolean().optional(),
    revision: z.string().optional(),
    creatingOn: z.string().optional(),
    resume: z.boolean().optional(),
    moving: z.array(z.string()).optional(),
    replaced: replacedDisk.optional(),
    replacedEarlier: z.array(replacedDisk).optional(),
    rebuild: z.object({ run: name, open: z.boolean().optional() }).optional(),
    oldFiles: z.array(name).optional(),
    erasingFiles: z.boolean().optional(),
    clonedSlots: z.string().optional(),
    courier: z.string().regex(/^\d+$/).optional(),
  }),
);

/** Canonical: equal records give equal text. */
export function encodeRecord(record: VmRecord): string {
  const lists: string[] = [];
  const listOf = ({ managed }: RecordedDevice): number => {
    const list = JSON.stringify(managed.toSorted());
    return lists.includes(list) ? lists.indexOf(list) : lists.push(list) - 1;
  };
  const disks = byName(record.disks).map((disk) => {
    const { held, unstamped, hostDisk, isNew, preventDestroy, serial, off } = disk;
    const details = withoutEmpty({
      held: sorted(held),
      unstamped,
      hostDisk,
      isNew,
      preventDestroy,
      // Most disks are as old as their VM.
      incarnation: disk.incarnation === record.incarnation ? undefined : (disk.incarnation ?? ""),
      serial,
      off,
    });
    const stored = [
      disk.name,
      disk.id,
      disk.slot,
      disk.volume ?? "",
      disk.sizeBytes ? formatSize(disk.sizeBytes) : "",
    ];
    return [...stored, listOf(disk), ...(isEmpty(details) ? [] : [details])];
  });
  const devices = byName(record.devices).map((device) => {
    const stored = [device.kind, device.name, device.slot, device.mac ?? "", listOf(device)];
    const details = withoutEmpty({ held: sorted(device.held), off: device.off });
    return isEmpty(details) ? stored : [...stored, details];
  });
  return JSON.stringify(
    withoutEmpty({
      v: RECORD_VERSION,
      project: record.project,
      owner: record.owner,
      key: record.key,
      id: record.id,
      incarnation: record.incarnation,
      disks,
      devices,
      options: lists.map((list): unknown => JSON.parse(list)),
      inherited: record.inherited.map(encodeInherited),
      managed: record.managed.toSorted(),
      marks: sorted(record.marks),
      origin: record.origin,
      adopted: record.adopted,
      preventDestroy: record.preventDestroy,
      revision: record.revision,
      creatingOn: record.creatingOn,
      resume: record.resume,
      moving: record.moving,
      replaced: record.replaced && encodeReplaced(record.replaced),
      replacedEarlier: record.replacedEarlier?.map(encodeReplaced),
      rebuild: record.rebuild && withoutEmpty({ run: record.rebuild.run, open: record.rebuild.open }),
      oldFiles: record.oldFiles,
      erasingFiles: record.erasingFiles,
      clonedSlots: record.clonedSlots,
      courier: record.courier,
    }),
  );
}

function encodeInherited({ slot, volume, sizeBytes, serial }: InheritedDevice): unknown[] {
  if (!volume) return [slot];
  const details = withoutEmpty({ sizeBytes, serial });
  return isEmpty(details) ? [slot, volume] : [slot, volume, details];
}

function encodeReplaced({
  volume,
  sizeBytes,
  id,
  serial,
  unstamped,
  origin,
  answered,
}: ReplacedDisk): object {
  return withoutEmpty({ volume, sizeBytes, id, serial, unstamped, origin, answered });
}

/** The text that each record was read from, which spares encoding it again. */
const readFrom = new WeakMap<VmRecord, string>();

export function isSameRecord(stored: VmRecord, next: VmRecord): boolean {
  const text = encodeRecord(next);
  return text === readFrom.get(stored) || text === encodeRecord(stored);
}

export function decodeRecord(text: string): RecordReading {
  let json: unknown;
  try {
    json = JSON.parse(text);
  } catch {
    return damaged("it is not valid JSON");
  }
  const parsed = storedRecord.safeParse(json);
  if (!parsed.success) {
    const version = z.object({ v: z.number() }).safeParse(json).data?.v ?? RECORD_VERSION;
    if (version > RECORD_VERSION) return tooNew(version);
    return damaged(`"${parsed.error.issues[0]?.path.join(".")}" is missing or wrong`);
  }

  const { v: _version, options, ...stored } = parsed.data;
  const disks = stored.disks.map(([diskName, id, slot, volume, sizeText, list, details]): RecordedDisk => {
    const sizeBytes = sizeText.endsWith("B") ? Number.parseInt(sizeText, 10) : parseSize(sizeText);
    return {
      kind: "disk",
      name: diskName,
      id,
      slot,
      volume: volume || undefined,
      sizeBytes,
      managed: options[list] ?? [],
      ...details,
      incarnation: (details?.incarnation ?? stored.incarnation) || undefined,
    };
  });
  const devices = stored.devices.map(([kind, deviceName, slot, mac, list, details]): RecordedDevice => {
    return { kind, name: deviceName, slot, mac: mac || undefined, managed: options[list] ?? [], ...details };
  });
  if (hasRepeats([...disks, ...devices].map((each) => `${each.kind} ${each.name}`)))
    return damaged("it names a device twice");
  if (hasRepeats(disks.map((disk) => disk.id))) return damaged("two of its disks share an id");
  const inherited = stored.inherited.map(([slot, volume, details]) => ({ slot, volume, ...details }));
  const record = { ...stored, disks, devices, inherited };
  readFrom.set(record, text);
  return { record };
}

function damaged(reason: string): RecordReading {
  return {
    damage: {
      code: "record-damaged",
      summary: `Its slotwise record is damaged: ${reason}.`,
      fix: "Restore the record from a backup, or delete it and take the VM over again with `adopt: true`.",
    },
  };
}

function tooNew(version: number): RecordReading {
  return {
    damage: {
      code: "record-too-new",
      summary: `Its record is of version ${version}, written by a newer slotwise; this one reads up to ${RECORD_VERSION}.`,
      fix: "Upgrade slotwise.",
    },
  };
}

const hasRepeats = (items: readonly string[]): boolean => new Set(items).size < items.length;

const byCodeUnit = (a: string, b: string): number => Number(a > b) - Number(a < b);

function byName<Device extends RecordedDevice>(devices: readonly Device[]): Device[] {
  return devices.toSorted((a, b) => byCodeUnit(a.kind, b.kind) || byCodeUnit(a.name, b.name));
}

function sorted(object: object | undefined): object | undefined {
  return object && Object.fromEntries(Object.entries(object).toSorted(([a], [b]) => byCodeUnit(a, b)));
}

function isEmpty(value: unknown): boolean {
  if (Array.isArray(value)) return value.length === 0;
  return (
    value === undefined ||
    value === false ||
    (typeof value === "object" && Object.keys(value ?? {}).length === 0)
  );
}

function withoutEmpty(object: Readonly<Record<string, unknown>>): object {
  const kept: Record<string, unknown> = {};
  for (const key in object) if (!isEmpty(object[key])) kept[key] = object[key];
  return kept;
}
