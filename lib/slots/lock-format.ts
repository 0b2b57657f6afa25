import * as z from "zod";
import type { Code } from "../spec/codes";
import { messageOf, SlotwiseError } from "../spec/diagnostic";
import { compareNaturally, deviceLabel, sameDevice } from "./bus";
import { mergeIncarnations } from "./incarnation";
import type { LockedCluster, LockedDevice, LockedResource } from "./lock";

/*
 * The lock is a flat list with one line for each cluster, resource and device. Every line says what it belongs
 * to, so keeping both sides of a merge conflict gives a lock that can be read.
 */

const VERSION = 2;

/** By owner. */
export type LockContents = ReadonlyMap<string, LockedCluster>;

const owner = z.string().min(1);
const incarnationList = z
  .string()
  .regex(/^[0-9a-z]+(?: [0-9a-z]+)*$/, "expected digits and lower-case letters")
  .optional();
const clusterLine = z.strictObject({
  owner,
  project: z.string().min(1),
  route: z.string().regex(/^[a-z]+$/, "expected a route, such as bridge"),
});
/** The key is called `vm` whatever the kind, and the kind `type`, since `kind` marks the line of a device. */
const resourceLine = z.strictObject({
  owner,
  vm: z.string().min(1),
  type: z.string().min(1).optional(),
  id: z.string().optional(),
  unmade: z.boolean().optional(),
  incarnation: incarnationList,
  fleet: z.string().min(1).optional(),
  protected: z.boolean().optional(),
  ownName: z.boolean().optional(),
  inherited: z.array(z.string()).optional(),
  whenRemoved: z.enum(["stop", "release"]).optional(),
  hooks: z
    .strictObject({ beforeStop: z.array(z.string()).min(1), timeoutSeconds: z.number().positive() })
    .optional(),
  claim: z.string().optional(),
  revision: z.string().optional(),
  removed: z.boolean().optional(),
  settled: z.record(z.string(), z.string()).optional(),
});
const deviceLine = z.strictObject({
  owner,
  vm: z.string().min(1),
  kind: z.enum(["disk", "nic", "cdrom", "pci", "usb", "device"]),
  name: z.string().min(1),
  slot: z.string().regex(/^(?:[a-z]+\d+(?::\d+)?|rootfs)$/, "expected a slot, such as scsi1"),
  id: z
    .string()
    .regex(/^[0-9a-f]{14}$/, "expected 14 hex digits")
    .optional(),
  incarnation: incarnationList,
  unstamped: z.boolean().optional(),
  sizeBytes: z.number().positive().optional(),
  grownFrom: z.array(z.number().positive()).optional(),
  mac: z.string().optional(),
  place: z.string().optional(),
  format: z.string().optional(),
  removed: z.boolean().optional(),
});
const versioned = z.object({ version: z.int().positive(), entries: z.unknown().optional() });

export function formatLock(contents: LockContents): string {
  const lines = sortedByKey(contents).flatMap(([name, cluster]) => clusterLines(name, cluster));
  const entries = lines.map((line) => `\n    ${line}`).join(",");
  return `{\n  "version": ${versionOf(contents)},\n  "entries": [${entries}\n  ]\n}\n`;
}

/** A lock that needs nothing more stays at version 1, which every release reads. */
export const versionOf = (contents: LockContents): number =>
  [...contents.values()].some(({ resources }) => [...resources.values()].some(needsVersion2)) ? VERSION : 1;

function needsVersion2(entry: LockedResource): boolean {
  const marks = [entry.kind, entry.unmade, entry.incarnations, entry.fleet, entry.protected, entry.removed];
  const ofDevices = entry.devices.map(({ incarnations, unstamped }) => incarnations ?? unstamped);
  return [...marks, entry.ownName, entry.inherited, entry.whenRemoved, entry.hooks, ...ofDevices].some(
    Boolean,
  );
}

export function clusterLines(name: string, { project, route, resources }: LockedCluster): string[] {
  return [
    JSON.stringify({ owner: name, project, route }),
    ...sortedByKey(resources).flatMap(([vm, locked]) => [
      JSON.stringify({ owner: name, vm, ...resourceFields(locked) }),
      ...locked.devices
        .toSorted((a, b) => compareNaturally(a.kind, b.kind) || compareTotally(a.name, b.name))
        .map((device) => JSON.stringify({ owner: name, vm, ...deviceFields(device) })),
    ]),
  ];
}

function resourceFields(entry: LockedResource): object {
  const { id, unmade, incarnations, fleet, removed, madeWith } = entry;
  return {
    type: entry.kind,
    id,
    unmade: unmade || undefined,
    incarnation: incarnations?.join(" "),
    fleet,
    protected: entry.protected || undefined,
    ownName: entry.ownName || undefined,
    inherited: entry.inherited,
    whenRemoved: entry.whenRemoved,
    hooks: entry.hooks,
    claim: entry.claim,
    revision: entry.revision,
    removed: removed || undefined,
    settled: madeWith,
  };
}

function deviceFields({ incarnations, removed, ...device }: LockedDevice): object {
  const { kind, name, slot, id, sizeBytes, grownFrom, mac, place, format } = device;
  const incarnation = incarnations?.join(" ");
  const native = { sizeBytes, grownFrom, mac, place, format };
  const unstamped = device.unstamped || undefined;
  return { kind, name, slot, id, incarnation, unstamped, ...native, removed: removed || undefined };
}

/** The collator takes `a1` and `a01` for equal, which would leave their order to chance. */
const compareTotally = (a: string, b: string): number => compareNaturally(a, b) || (a < b ? -1 : 1);

function sortedByKey<Value>(map: ReadonlyMap<string, Value>): [string, Value][] {
  return [...map].toSorted(([a], [b]) => compareTotally(a, b));
}

type Refuse = (code: Code, summary: string, fix?: string) => never;

const RESTORE =
  "Restore it from version control, or delete it and rebuild it from the cluster with " +
  "`slotwise apply --allow takeover`.";

/** `location` is for messages. */
export function parseLock(text: string, location: string): LockContents {
  const refuse: Refuse = (code, summary, fix = RESTORE) => {
    throw new SlotwiseError({ code, path: location, summary, fix });
  };
  const file = versioned.safeParse(parseJson(text.replace(/^\uFEFF/, ""), refuse));
  if (!file.success) refuse("lock-damaged", "This is not a slotwise lock: it has no version number.");
  const { version, entries } = file.data;
  if (version > VERSION) {
    const summary = `The lock is of version ${version}, and this slotwise reads up to version ${VERSION}.`;
    refuse("lock-too-new", summary, "Upgrade slotwise.");
  }
  if (!Array.isArray(entries)) refuse("lock-damaged", 'The lock is damaged: it has no list of "entries".');
  return gather(entries, refuse);
}

function parseJson(text: string, refuse: Refuse): unknown {
  const marker = /^(?:<{7}|={7}|>{7}|\|{7})/m.exec(text);
  if (marker) {
    const line = text.slice(0, marker.index).split("\n").length;
    const summary = `The lock has a merge conflict marker on line ${line}.`;
    refuse("lock-conflict", summary, "Keep the lines of both sides, and delete the markers.");
  }
  // Keeping or deleting whole lines leaves a comma too few or too many at the end of the list.
  const mended = text.replace(/\}(?=[ \t\r]*\n\s*\{)/g, "},").replace(/,(?=[ \t\r]*\n\s*\])/g, "");
  let json: unknown;
  try {
    json = JSON.parse(mended);
  } catch (cause) {
    const reason = text.trim() === "" ? "it is empty" : messageOf(cause).replace(/\p{Cc}/gu, " ");
    refuse("lock-damaged", `The lock is not JSON in UTF-8: ${reason}.`);
  }
  const repeated = findRepeatedKey(mended);
  if (repeated) refuse("lock-duplicate", `The lock is damaged: one object has the key ${repeated} twice.`);
  return json;
}

/** `JSON.parse` would let the last one win in silence. */
function findRepeatedKey(json: string): string | undefined {
  const open: string[][] = [];
  for (const [token, key] of json.matchAll(/("(?:[^"\\]|\\.)*")\s*:\s*(?:"(?:[^"\\]|\\.)*")?|[{}]/g)) {
    if (key === undefined) {
      if (token === "{") open.push([]);
      else open.pop();
    } else if (open.at(-1)?.includes(key)) return key;
    else open.at(-1)?.push(key);
  }
  return undefined;
}

type Gathered = { -readonly [Key in Exclude<keyof LockedResource, "devices">]?: LockedResource[Key] } & {
  readonly devices: LockedDevice[];
};

function gather(entries: readonly unknown[], refuse: Refuse): LockContents {
  const headers = new Map<string, Omit<LockedCluster, "resources">>();
  const byOwner = new Map<string, Map<string, Gathered>>();
  const resourceAt = (name: string, key: string): Gathered => {
    const resources = byOwner.get(name) ?? new Map<string, Gathered>();
    const resource = resources.get(key) ?? { devices: [] };
    byOwner.set(name, resources.set(key, resource));
    return resource;
  };
  const refuseDisagreement = (subject: string, earlier: unknown, later: unknown): void => {
    if (earlier === undefined || JSON.stringify(earlier) === JSON.stringify(later)) return;
    const summary = `The lock has two lines for ${subject}: ${JSON.stringify(earlier)} and ${JSON.stringify(later)}.`;
    refuse("lock-duplicate", summary, "Keep the one that was applied, and delete the other.");
  };

  for (const [index, entry] of entries.entries()) {
    const line = parseLine(entry, index, refuse);
    if ("project" in line) {
      const { owner: name, ...header } = line;
      refuseDisagreement(`the cluster "${name}"`, headers.get(name), header);
      headers.set(name, header);
    } else if ("slot" in line) {
      const { owner: name, vm: key, incarnation: listed, unstamped, ...device } = line;
      const { devices } = resourceAt(name, key);
      const index = devices.findIndex((each) => sameDevice(each, device));
      // Two branches that add one name each mint an incarnation, and their merge knows both.
      const {
        incarnations: known,
        unstamped: wasUnstamped,
        ...earlier
      }: LockedDevice = devices[index] ?? device;
      refuseDisagreement(`${deviceLabel(device)} of "${key}"`, earlier, device);
      const incarnations = mergeIncarnations(known, listed?.split(" "));
      const marked = unstamped || wasUnstamped ? { ...device, unstamped: true } : device;
      devices[index < 0 ? devices.length : index] = incarnations ? { ...marked, incarnations } : marked;
    } else {
      const resource = resourceAt(line.owner, line.vm);
      if (line.id !== undefined) {
        refuseDisagreement(`the id of "${line.vm}"`, resource.id, line.id);
        resource.unmade = resource.id === undefined ? line.unmade : resource.unmade && line.unmade;
        resource.id = line.id;
      }
      resource.incarnations = mergeIncarnations(resource.incarnations, line.incarnation?.split(" "));
      resource.kind ??= line.type;
      resource.fleet ??= line.fleet;
      resource.protected ||= line.protected;
      resource.ownName ||= line.ownName;
      resource.inherited ??= line.inherited;
      resource.whenRemoved ??= line.whenRemoved;
      resource.hooks ??= line.hooks;
      resource.claim ??= line.claim;
      resource.revision ??= line.revision;
      resource.removed ||= line.removed;
      if (line.settled) {
        refuseDisagreement(`"${line.vm}"`, resource.madeWith, line.settled);
        resource.madeWith = line.settled;
      }
    }
  }

  const orphan = [...byOwner.keys()].find((name) => !headers.has(name));
  if (orphan) refuse("lock-damaged", `The lock has VMs of "${orphan}", but no line with its project id.`);
  return new Map(
    [...headers].map(([name, header]) => [name, { ...header, resources: byOwner.get(name) ?? new Map() }]),
  );
}

type Line = z.output<typeof clusterLine | typeof resourceLine | typeof deviceLine>;

function parseLine(entry: unknown, index: number, refuse: Refuse): Line {
  const has = (key: string): boolean => typeof entry === "object" && entry !== null && key in entry;
  const schema = has("kind") || has("slot") ? deviceLine : has("vm") ? resourceLine : clusterLine;
  const line = schema.safeParse(entry);
  if (line.success) return line.data;
  const reasons = line.error.issues.map(({ path, message }) => [...path, message].join(": ")).join("; ");
  return refuse("lock-damaged", `Entry ${index + 1} of the lock is damaged (${reasons}).`);
}
