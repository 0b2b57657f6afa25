import { randomBytes } from "node:crypto";
import { existsSync, mkdirSync, rmSync, statSync } from "node:fs";
import { dirname, resolve } from "node:path";
import writeFileAtomic from "write-file-atomic";
import { findUp } from "../find-up";
import { isSlotwiseError, messageOf, SlotwiseError } from "../spec/diagnostic";
import type { Environment } from "../spec/secret";
import { readTextFile } from "../spec/text-file";
import type { LockedCluster, LockedResource, LockStore } from "./lock";
import { clusterLines, formatLock, type LockContents, parseLock, versionOf } from "./lock-format";
import { hasConflictMarkers } from "./merge";

export const LOCK_FILE_NAME = "slotwise.lock.json";

/** Beside the nearest cdktf.json or package.json, or else in `startDir`. */
export function findLockPath(startDir: string): string {
  const project = findUp(startDir, "cdktf.json", "package.json");
  return resolve(project ? dirname(project) : startDir, LOCK_FILE_NAME);
}

export const newProjectId = (): string => randomBytes(6).toString("hex");

export const isFrozenBy = (env: Environment): boolean =>
  !/^(?:0|false|no|)$/i.test(env.SLOTWISE_FROZEN ?? "");

export function memoryLock(): LockStore {
  const clusters = new Map<string, LockedCluster>();
  return {
    location: "the lock in memory",
    frozen: false,
    read: (owner) => clusters.get(owner),
    write: (owner, cluster) =>
      void clusters.set(owner, { ...cluster, resources: new Map(cluster.resources) }),
  };
}

export function fileLock(path: string, { frozen = false }: { readonly frozen?: boolean } = {}): LockStore {
  let parsed: { text: string; contents: LockContents } | undefined;
  const load = (): LockContents => {
    const text = guarded(path, "read", () => (existsSync(path) ? readTextFile(path) : undefined));
    if (text === undefined) return new Map();
    if (parsed?.text !== text) parsed = { text, contents: parseLock(text, path) };
    return parsed.contents;
  };

  const write = (owner: string, cluster: LockedCluster): void => {
    const current = load().get(owner);
    const text = current ? (parsed?.text ?? "") : "";
    if (frozen && hasConflictMarkers(text)) {
      const summary = "The lock is frozen, but it has a merge conflict.";
      throw new SlotwiseError({ code: "lock-frozen", path, summary, fix: SETTLE });
    }
    if (frozen && current && hasSlotTwice(current)) {
      const summary = "The lock is frozen, but it gives a slot twice, as after a merge of two branches.";
      throw new SlotwiseError({ code: "lock-frozen", path, summary, fix: SETTLE });
    }
    if (frozen) return refuseChanges(path, owner, current, cluster);
    const isCurrent = (next: LockedCluster): boolean =>
      current !== undefined && clusterLines(owner, current).join() === clusterLines(owner, next).join();
    // Marks alone are no reason to take a lock of version 1 away from colleagues who have yet to upgrade.
    const isSame = isCurrent(cluster) || (versionOf(load()) === 1 && isCurrent(withoutMarks(cluster)));
    if (isSame && !showsMerge(text, load())) return;
    guarded(path, "written", () =>
      exclusively(path, () => writeFileAtomic.sync(path, formatLock(new Map(load()).set(owner, cluster)))),
    );
  };
  return { location: path, frozen, read: (owner) => load().get(owner), write };
}

const UNFREEZE = "Run a synth or an apply without --frozen and SLOTWISE_FROZEN, and commit the lock.";

const SETTLE =
  "Run `slotwise synth` without --frozen and SLOTWISE_FROZEN, or `slotwise apply` if either branch was applied. Then commit the lock.";

const hasSlotTwice = ({ resources }: LockedCluster): boolean =>
  [...resources.values()].some(({ devices }) => {
    const slots = devices.flatMap(({ slot, removed }) => (removed ? [] : slot));
    return new Set(slots).size < slots.length;
  });

/** It has markers, or two lines about one thing. */
function showsMerge(text: string, contents: LockContents): boolean {
  const linesIn = (lock: string): number => lock.split('"owner"').length;
  return hasConflictMarkers(text) || linesIn(text) !== linesIn(formatLock(contents));
}

function withoutMarks(cluster: LockedCluster): LockedCluster {
  const resources = [...cluster.resources].map(
    ([key, entry]) => [key, { ...entry, fleet: undefined, protected: undefined }] as const,
  );
  const sites = cluster.sites?.length === 1 ? undefined : cluster.sites;
  return { ...cluster, sites, resources: new Map(resources) };
}

function refuseChanges(
  path: string,
  owner: string,
  current: LockedCluster | undefined,
  next: LockedCluster,
): void {
  if (!current && next.resources.size === 0) return;
  // What a run learns may be lacking. A name that comes back may not: only a synth can mint its incarnation.
  const declaredPart = (key: string, entry: LockedResource): LockedResource => ({
    kind: entry.kind,
    devices: entry.devices.map((device) => ({ ...device, incarnations: undefined, unstamped: undefined })),
    madeWith: entry.madeWith,
    whenRemoved: entry.whenRemoved,
    hooks: entry.hooks,
    claim: entry.claim,
    sightings: new Map(
      [...(entry.sightings ?? [])].flatMap(([site, { claim }]) => (claim ? [[site, { claim }]] : [])),
    ),
    removed: entry.removed && current?.resources.get(key)?.removed,
  });
  const linesOf = (cluster: LockedCluster): string[] => {
    const kept = [...cluster.resources].filter(([key]) => next.resources.has(key));
    const resources = new Map(kept.map(([key, entry]) => [key, declaredPart(key, entry)]));
    return clusterLines(owner, { ...cluster, sites: undefined, resources });
  };
  const before = new Set(current && linesOf(current));
  const after = new Set(linesOf(next));
  const added = [...after].find((line) => !before.has(line));
  const dropped = [...before].find((line) => !after.has(line));
  if (added === undefined && dropped === undefined) return;
  const summary = `The lock is frozen, but it is out of date: it ${added ? `lacks ${added}` : `still has ${dropped}`}.`;
  const fix = added?.includes('"claim":')
    ? "Only the lock can say that this is ours. Apply it without --frozen and SLOTWISE_FROZEN, and commit the lock."
    : UNFREEZE;
  throw new SlotwiseError({ code: "lock-frozen", path, summary, fix });
}

const ABANDONED_AFTER_MS = 10_000;
const POLL_MS = 20;

/** Terraform applies several clusters at once, each in its own process, and they share one lock. */
function exclusively(path: string, work: () => void): void {
  const turn = `${path}.writing`;
  mkdirSync(dirname(path), { recursive: true });
  while (!tryMakeDirectory(turn)) {
    const since = statSync(turn, { throwIfNoEntry: false })?.mtimeMs ?? Date.now();
    if (Math.abs(Date.now() - since) > ABANDONED_AFTER_MS) rmSync(turn, { recursive: true, force: true });
    else Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, POLL_MS);
  }
  try {
    work();
  } finally {
    rmSync(turn, { recursive: true, force: true });
  }
}

function tryMakeDirectory(path: string): boolean {
  try {
    mkdirSync(path);
    return true;
  } catch (cause) {
    if (cause instanceof Error && "code" in cause && cause.code === "EEXIST") return false;
    throw cause;
  }
}

function guarded<Result>(path: string, verb: "read" | "written", work: () => Result): Result {
  try {
    return work();
  } catch (cause) {
    if (isSlotwiseError(cause)) throw cause;
    const summary = `The lock cannot be ${verb}: ${messageOf(cause)}.`;
    const fix = "Check the permissions of the file and its folder.";
    throw new SlotwiseError({ code: "lock-inaccessible", path, summary, fix }, { cause });
  }
}
