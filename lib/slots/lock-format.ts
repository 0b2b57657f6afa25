import * as z from "zod";
import type { Code } from "../spec/codes";
import { messageOf, SlotwiseError } from "../spec/diagnostic";
import { compareNaturally, deviceLabel, sameDevice } from "./bus";
import { mergeIncarnations } from "./incarnation";
import type { LockedCluster, LockedDevice, LockedResource } from "./lock";

/*
 * The lock is a flat list with one line for each cluster, VM and device. Every line says what it belongs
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
const vmLine = z.strictObject({
  owner,
  vm: z.string().min(1),
  type: z.string().min(1).optional(),
  id: z.string().optional(),
  unmade: z.boolean().optional(),
  incarnation: incarnationList,
  fleet: z.string().min(1).optional(),
  protected: z.boolean().optional(),
  removed: z.boolean().optional(),
  settled: z.record(z.string(), z.string()).optional(),
});
const deviceLine = z.strictObject({
  owner,
  vm: z.string().min(1),
  kind: z.enum(["disk", "nic", "cdrom", "pci", "usb"]),
  name: z.string().min(1),
  slot: z.string().regex(/^[a-z]+\d+(?::\d+)?$/, "expected a slot, such as scsi1"),
  id: z
    .string()
    .regex(/^[0-9a-f]{14}$/, "expected 14 hex digits")
    .optional(),
  incarnation: incarnationList,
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

function needsVersion2(vm: LockedResource): boolean {
  const marks = [vm.kind, vm.unmade, vm.incarnations, vm.fleet, vm.protected, vm.removed];
  return marks.some(Boolean) || vm.devices.some(({ incarnations }) => incarnations);
}

export function clusterLines(name: string, { project, route, resources }: LockedCluster): string[] {
  return [
    JSON.stringify({ owner: name, project, route }),
    ...sortedByKey(resources).flatMap(([vm, locked]) => [
      JSON.stringify({ owner: name, vm, ...vmFields(locked) }),
      ...locked.devices
        .toSorted((a, b) => compareNaturally(a.kind, b.kind) || compareTotally(a.name, b.name))
        .map((device) => JSON.stringify({ owner: name, vm, ...deviceFields(device) })),
    ]),
  ];
}

function vmFields({ id, unmade, incarnations, fleet, removed, settled, ...vm }: LockedResource): object {
  return {
    type: vm.kind,
    id,
    unmade: unmade || undefined,
    incarnation: incarnations?.join(" "),
    fleet,
    protected: vm.protected || undefined,
    removed: removed || undefined,
    settled,
  };
}

function deviceFields({ incarnations, removed, ...device }: LockedDevice): object {
  const { kind, name, slot, id, sizeBytes, grownFrom, mac, place, format } = device;
  const incarnation = incarnations?.join(" ");
  const native = { sizeBytes, grownFrom, mac, place, format };
  return { kind, name, slot, id, incarnation, ...native, removed: removed || undefined };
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
    refuse(
      "lock-conflict",
      `The lock has a merge conflict marker on line ${text.slice(0, marker.index).split("\n").length}.`,
      "Keep the lines of both sides, and delete the markers.",
    );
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

type GrowingVm = { -readonly [Key in Exclude<keyof LockedResource, "devices">]?: LockedResource[Key] } & {
  readonly devices: LockedDevice[];
};

function gather(entries: readonly unknown[], refuse: Refuse): LockContents {
  const headers = new Map<string, Omit<LockedCluster, "resources">>();
  const vmsByOwner = new Map<string, Map<string, GrowingVm>>();
  const vmAt = (name: string, key: string): GrowingVm => {
    const resources = vmsByOwner.get(name) ?? new Map<string, GrowingVm>();
    const vm = resources.get(key) ?? { devices: [] };
    vmsByOwner.set(name, resources.set(key, vm));
    return vm;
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
      const { owner: name, vm: key, incarnation: listed, ...device } = line;
      const { devices } = vmAt(name, key);
      const index = devices.findIndex((each) => sameDevice(each, device));
      // Two branches that add one name each mint an incarnation, and their merge knows both.
      const { incarnations: known, ...earlier }: LockedDevice = devices[index] ?? device;
      refuseDisagreement(`${deviceLabel(device)} of "${key}"`, earlier, device);
      const incarnations = mergeIncarnations(known, listed?.split(" "));
      devices[index < 0 ? devices.length : index] = incarnations ? { ...device, incarnations } : device;
    } else {
      const vm = vmAt(line.owner, line.vm);
      if (line.id !== undefined) {
        refuseDisagreement(`the id of "${line.vm}"`, vm.id, line.id);
        vm.unmade = vm.id === undefined ? line.unmade : vm.unmade && line.unmade;
        vm.id = line.id;
      }
      vm.incarnations = mergeIncarnations(vm.incarnations, line.incarnation?.split(" "));
      vm.kind ??= line.type;
      vm.fleet ??= line.fleet;
      vm.protected ||= line.protected;
      vm.removed ||= line.removed;
      if (line.settled) {
        refuseDisagreement(`"${line.vm}"`, vm.settled, line.settled);
        vm.settled = line.settled;
      }
    }
  }

  const orphan = [...vmsByOwner.keys()].find((name) => !headers.has(name));
  if (orphan) refuse("lock-damaged", `The lock has VMs of "${orphan}", but no line with its project id.`);
  return new Map(
    [...headers].map(([name, header]) => [name, { ...header, resources: vmsByOwner.get(name) ?? new Map() }]),
  );
}

type Line = z.output<typeof clusterLine | typeof vmLine | typeof deviceLine>;

function parseLine(entry: unknown, index: number, refuse: Refuse): Line {
  const has = (key: string): boolean => typeof entry === "object" && entry !== null && key in entry;
  const schema = has("kind") || has("slot") ? deviceLine : has("vm") ? vmLine : clusterLine;
  const line = schema.safeParse(entry);
  if (line.success) return line.data;
  const reasons = line.error.issues.map(({ path, message }) => [...path, message].join(": ")).join("; ");
  return refuse("lock-damaged", `Entry ${index + 1} of the lock is damaged (${reasons}).`);
}
