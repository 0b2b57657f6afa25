import * as z from "zod";
import { messageOf, SlotwiseError } from "../spec/diagnostic";
import { compareNaturally } from "./bus";
import type { LockedCluster, LockedDevice, LockedResource, Sighting } from "./lock";
import { gather } from "./lock-gather";
import { parseLine, type Refuse } from "./lock-lines";
import { sidesOf } from "./merge";

/*
 * The lock is a flat list with one line for each cluster, resource and device. Every line says what it belongs
 * to, so keeping both sides of a merge conflict gives a lock that can be read.
 */

const VERSION = 2;

/** By owner. */
export type LockContents = ReadonlyMap<string, LockedCluster>;

const versioned = z.object({ version: z.int().positive(), entries: z.unknown().optional() });

export function formatLock(contents: LockContents): string {
  const lines = sortedByKey(contents).flatMap(([name, cluster]) => clusterLines(name, cluster));
  const entries = lines.map((line) => `\n    ${line}`).join(",");
  return `{\n  "version": ${versionOf(contents)},\n  "entries": [${entries}\n  ]\n}\n`;
}

/** A lock that needs nothing more stays at version 1, which every release reads. */
export const versionOf = (contents: LockContents): number =>
  [...contents.values()].some(
    ({ resources, sites, rivals }) =>
      (sites ?? rivals) !== undefined || [...resources.values()].some(needsVersion2),
  )
    ? VERSION
    : 1;

function needsVersion2(entry: LockedResource): boolean {
  const marks = [entry.kind, entry.unmade, entry.incarnations, entry.fleet, entry.protected, entry.removed];
  const ofDevices = entry.devices.map(({ incarnations, unstamped }) => incarnations ?? unstamped);
  return [...marks, entry.ownName, entry.inherited, entry.whenRemoved, entry.hooks, ...ofDevices].some(
    Boolean,
  );
}

export function clusterLines(name: string, cluster: LockedCluster): string[] {
  const { project, rivals = [], route, sites = [], resources } = cluster;
  return [
    ...[project, ...rivals].map((id) => JSON.stringify({ owner: name, project: id, route })),
    ...sites
      .toSorted((a, b) => compareTotally(a.id, b.id))
      .map(({ id, endpoint, marks }) => JSON.stringify({ owner: name, site: id, endpoint, marks })),
    ...sortedByKey(resources).flatMap(([vm, locked]) => [
      JSON.stringify({ owner: name, vm, ...resourceFields(locked) }),
      ...(locked.sightings ? sortedByKey(locked.sightings) : []).map(([site, sighting]) =>
        JSON.stringify({ owner: name, vm, site, ...sightingFields(sighting) }),
      ),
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

function sightingFields({ id, unmade, protected: isProtected, claim, revision, gone }: Sighting): object {
  return {
    id,
    unmade: unmade || undefined,
    protected: isProtected || undefined,
    claim,
    revision,
    gone: gone || undefined,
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

const RESTORE =
  "Restore it from version control, or delete it and rebuild it from the cluster with " +
  "`slotwise apply --allow takeover`.";

/** `location` is for messages. */
export function parseLock(text: string, location: string): LockContents {
  const refuse: Refuse = (code, summary, fix = RESTORE) => {
    throw new SlotwiseError({ code, path: location, summary, fix });
  };
  const sides = sidesOf(text.replace(/^\uFEFF/, ""));
  if ("line" in sides) {
    const summary = `The lock has a merge conflict marker on line ${sides.line}, without the others that belong to it.`;
    refuse("lock-conflict", summary, "Keep the lines of both sides, and delete the markers.");
  }
  const lines = sides.flatMap((side) =>
    entriesIn(side, refuse).map((entry, index) => parseLine(entry, index, refuse)),
  );
  return gather(lines, refuse);
}

function entriesIn(text: string, refuse: Refuse): unknown[] {
  const file = versioned.safeParse(parseJson(text, refuse));
  if (!file.success) refuse("lock-damaged", "This is not a slotwise lock: it has no version number.");
  const { version, entries } = file.data;
  if (version > VERSION) {
    const summary = `The lock is of version ${version}, and this slotwise reads up to version ${VERSION}.`;
    refuse("lock-too-new", summary, "Upgrade slotwise.");
  }
  if (!Array.isArray(entries)) refuse("lock-damaged", 'The lock is damaged: it has no list of "entries".');
  return entries;
}

function parseJson(text: string, refuse: Refuse): unknown {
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
