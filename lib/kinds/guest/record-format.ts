import * as z from "zod";
import type { Finding } from "../../spec/diagnostic";
import { parseJson } from "../../spec/json";
import type { Props } from "../../spec/props/schema";
import { formatSize, parseSize } from "../../spec/size";
import type { Extensible, RecordedDevice, RecordedDisk, VmRecord } from "./record";

/*
 * The record as stored. A platform may give it less than 8,192 characters, so devices are tuples, and the lists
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

type Loose<Known> = { readonly [Key in keyof Known]?: unknown };

/** An object of the record. Its fields are written in this order, and then those that we do not know. */
class Fields<Known extends z.ZodRawShape> {
  readonly schema: z.ZodObject<Known, z.core.$loose>;

  constructor(private readonly shape: Known) {
    this.schema = z.looseObject(shape);
  }

  read(stored: z.output<typeof this.schema>): Props<Known> & Extensible {
    const fields: Record<string, unknown> & { others?: object } = {};
    for (const [key, value] of Object.entries(stored)) {
      if (Object.hasOwn(this.shape, key)) fields[key] = value;
      else fields.others = { ...fields.others, [key]: value };
    }
    return fields as Props<Known>;
  }

  /** `converted` has the fields that are stored in another form than `source` has them. */
  write(source: Loose<Known> & Extensible, converted: Loose<Known> = {}): object {
    const known: Record<string, unknown> = {};
    for (const key in this.shape) {
      const value = key in converted ? converted[key] : source[key];
      if (!isEmpty(value)) known[key] = value;
    }
    return source.others ? { ...known, ...source.others } : known;
  }
}

const text = z.string().optional();
const flag = z.boolean().optional();
const sizeBytes = z.number().optional();

const INHERITED = new Fields({ sizeBytes, serial: text });
const REPLACED = new Fields({
  volume: name,
  sizeBytes,
  id: diskId.optional(),
  serial: text,
  unstamped: flag,
  origin: text,
  answered: flag,
  kept: flag,
  awaited: flag,
  failed: flag,
  held: values.optional(),
});
const REBUILD = new Fields({ run: name, open: flag });
const DEVICE = new Fields({ held: values.optional(), off: flag });
const DISK = new Fields({
  held: values.optional(),
  unstamped: flag,
  hostDisk: flag,
  isNew: flag,
  preventDestroy: flag,
  incarnation: incarnation.optional(),
  serial: text,
  path: text,
  off: flag,
});
const diskTuple = z.tuple([name, diskId, name, z.string(), size, listIndex, DISK.schema.optional()]);
const deviceKind = z.enum(["nic", "cdrom", "pci", "usb", "device"]);
const deviceTuple = z.tuple([deviceKind, name, name, z.string(), listIndex, DEVICE.schema.optional()]);
const RECORD = new Fields({
  v: z.literal(RECORD_VERSION),
  project: name,
  owner: name,
  key: name,
  id: name,
  incarnation: incarnation.min(1).optional(),
  disks: z.array(diskTuple).default([]),
  devices: z.array(deviceTuple).default([]),
  options: z.array(z.array(z.string())).default([]),
  inherited: z.array(z.tuple([name, text, INHERITED.schema.optional()])).default([]),
  managed: z.array(z.string()).default([]),
  marks: values.default({}),
  origin: text,
  adopted: flag,
  preventDestroy: flag,
  seen: text,
  whenRemoved: z.enum(["stop", "release"]).optional(),
  revision: text,
  creatingOn: text,
  resume: flag,
  hooksDue: flag,
  drainDue: flag,
  answerDue: flag,
  parked: z.enum(["stopping", "stopped"]).optional(),
  parkedWith: values.optional(),
  rollingBack: flag,
  moving: z.array(z.string()).optional(),
  replaced: REPLACED.schema.optional(),
  replacedEarlier: z.array(REPLACED.schema).optional(),
  rebuild: REBUILD.schema.optional(),
  oldFiles: z.array(name).optional(),
  erasingFiles: flag,
  clonedSlots: text,
  unbootable: text,
} satisfies Record<Exclude<keyof VmRecord, "others"> | "v" | "options", z.ZodType>);
const storedRecord = z.compile(RECORD.schema);

const withDetails = (tuple: readonly unknown[], details: object): readonly unknown[] =>
  isEmpty(details) ? tuple : [...tuple, details];

/** Canonical: equal records give equal text. */
export function encodeRecord(record: VmRecord): string {
  const { rebuild } = record;
  const lists = new Map<string, { readonly index: number; readonly keys: readonly string[] }>();
  const listOf = ({ managed }: RecordedDevice): number => {
    const keys = managed.toSorted();
    const list = lists.get(keys.join("\n")) ?? { index: lists.size, keys };
    lists.set(keys.join("\n"), list);
    return list.index;
  };
  const disks = byName(record.disks).map((disk) => {
    const sizeText = disk.sizeBytes ? formatSize(disk.sizeBytes) : "";
    const tuple = [disk.name, disk.id, disk.slot, disk.volume ?? "", sizeText, listOf(disk)];
    // Most disks are as old as their VM.
    const own = disk.incarnation === record.incarnation ? undefined : (disk.incarnation ?? "");
    const details = DISK.write(disk, { held: sorted(disk.held), incarnation: own });
    return withDetails(tuple, details);
  });
  const devices = byName(record.devices).map((device) => {
    const details = DEVICE.write(device, { held: sorted(device.held) });
    return withDetails([device.kind, device.name, device.slot, device.mac ?? "", listOf(device)], details);
  });
  const converted = {
    v: RECORD_VERSION,
    disks,
    devices,
    options: [...lists.values()].map(({ keys }) => keys),
    inherited: record.inherited.map((each) =>
      each.volume ? withDetails([each.slot, each.volume], INHERITED.write(each)) : [each.slot],
    ),
    managed: record.managed.toSorted(),
    marks: sorted(record.marks),
    replaced: record.replaced && REPLACED.write(record.replaced),
    replacedEarlier: record.replacedEarlier?.map((disk) => REPLACED.write(disk)),
    rebuild: rebuild && REBUILD.write(rebuild),
  };
  return JSON.stringify(RECORD.write(record, converted));
}

export const isSameRecord = (a: VmRecord, b: VmRecord): boolean => encodeRecord(a) === encodeRecord(b);

export function decodeRecord(source: string): RecordReading {
  const json = parseJson(source);
  if (json === undefined) return damaged("it is not valid JSON");
  const parsed = storedRecord.safeParse(json);
  if (!parsed.success) {
    const version = z.object({ v: z.number() }).safeParse(json).data?.v ?? RECORD_VERSION;
    if (version > RECORD_VERSION) return tooNew(version);
    return damaged(`"${parsed.error.issues[0]?.path.join(".")}" is missing or wrong`);
  }

  const { v: _version, options, rebuild, ...stored } = RECORD.read(parsed.data);
  const disks = stored.disks.map(([given, id, slot, volume, sizeText, list, details]): RecordedDisk => {
    const bytes = sizeText.endsWith("B") ? Number.parseInt(sizeText, 10) : parseSize(sizeText);
    const disk = {
      kind: "disk",
      name: given,
      id,
      slot,
      volume: volume || undefined,
      sizeBytes: bytes,
      managed: options[list] ?? [],
    } as const;
    return {
      ...disk,
      ...(details && DISK.read(details)),
      incarnation: (details?.incarnation ?? stored.incarnation) || undefined,
    };
  });
  const devices = stored.devices.map(([kind, given, slot, mac, list, details]): RecordedDevice => {
    const device = { kind, name: given, slot, mac: mac || undefined, managed: options[list] ?? [] };
    return details ? { ...device, ...DEVICE.read(details) } : device;
  });
  if (hasRepeats([...disks, ...devices].map((each) => `${each.kind} ${each.name}`)))
    return damaged("it names a device twice");
  if (hasRepeats(disks.map((disk) => disk.id))) return damaged("two of its disks share an id");
  const record = {
    ...stored,
    disks,
    devices,
    inherited: stored.inherited.map(([slot, volume, details]) => ({
      slot,
      volume,
      ...(details && INHERITED.read(details)),
    })),
    replaced: stored.replaced && REPLACED.read(stored.replaced),
    replacedEarlier: stored.replacedEarlier?.map((disk) => REPLACED.read(disk)),
    rebuild: rebuild && REBUILD.read(rebuild),
  };
  return { record };
}

function damaged(reason: string): RecordReading {
  const fix =
    "Restore the record from a backup, or delete it and take the guest over again with `adopt: true`.";
  return { damage: { code: "record-damaged", summary: `Its slotwise record is damaged: ${reason}.`, fix } };
}

function tooNew(version: number): RecordReading {
  const summary = `Its record is of version ${version}, written by a newer slotwise; this one reads up to ${RECORD_VERSION}.`;
  return { damage: { code: "record-too-new", summary, fix: "Upgrade slotwise." } };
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
  if (typeof value === "object") return Object.keys(value ?? {}).length === 0;
  return value === undefined || value === false;
}
