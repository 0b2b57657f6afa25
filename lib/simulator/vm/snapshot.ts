import { randomUUID } from "node:crypto";
import { fail } from "../errors";
import type { VmContext } from "../model/call";
import { secondsOn } from "../model/clock";
import type { Cluster } from "../model/cluster";
import type { Config, Vm } from "../model/state";
import type { Job } from "../model/tasks";
import { omit } from "../records";
import { parseSize } from "../schema/size";
import { digestOf, isRunning, isTemplate, sectionsOf, snapshotOf } from "./config";
import { addUnused, dropUnusedThatAreAttached } from "./detach";
import { disksOf, isHostPath, isUnusedSlot, type Drive } from "./drive";
import { lockedJob } from "./locked-job";
import { powerOff } from "./power";

/** These describe the VM as it is now, so a snapshot neither saves nor restores them. */
const staysCurrent = (key: string): boolean => key === "description" || isUnusedSlot(key);

function canSnapshot(cluster: Cluster, vm: Vm): boolean {
  return disksOf(vm.config).every(([, drive]) => {
    const location = cluster.storages.locate(vm.node, drive.file);
    return location?.store.plugin.snapshots.includes(location.format);
  });
}

/** For a VM or a container. `isPossible` says whether each of its volumes can have a snapshot. */
export function saveSnapshot(
  cluster: Cluster,
  guest: Vm,
  { name, description, isPossible }: { name: string; description?: string; isPossible: boolean },
): void {
  if (isTemplate(guest.config)) fail("you can't take a snapshot if it's a template");
  if (guest.snapshots.some((snapshot) => snapshot.name === name))
    fail(`snapshot name '${name}' already used`);
  if (!isPossible) fail("snapshot feature is not available");
  const config = omit(guest.config, staysCurrent);
  config.snaptime = String(secondsOn(cluster.settings.clock));
  if (description) config.description = description;
  guest.snapshots.push({ name, config });
  guest.config.parent = name;
}

export function removeSnapshot(guest: Vm, name: string): void {
  const { parent } = snapshotOf(guest, name);
  guest.snapshots = guest.snapshots.filter((snapshot) => snapshot.name !== name);
  for (const child of sectionsOf(guest).filter((section) => section.parent === name)) {
    if (parent) child.parent = parent;
    else delete child.parent;
  }
}

/** What a rollback must know of a type of guest. */
interface RollbackWays {
  /** Those on a storage. */
  readonly disksIn: (section: Config) => Drive[];
  readonly powerOff: (cluster: Cluster, guest: Vm) => void;
}

/** Leaves the guest stopped. Disks attached since the snapshot become unused, foreign ones too. */
export function rollBack(cluster: Cluster, guest: Vm, name: string, ways: RollbackWays): void {
  const saved = snapshotOf(guest, name);
  const later = guest.snapshots.slice(guest.snapshots.findIndex(({ config }) => config === saved) + 1);
  const filesIn = (section: Config): string[] => ways.disksIn(section).map(({ file }) => file);
  const volumes = ways.disksIn(saved).map(({ file, size }) => {
    const found = cluster.storages.existing(guest.node, file);
    if (found.store.storage.type === "zfspool" && later.some(({ config }) => filesIn(config).includes(file)))
      fail(`can't rollback, '${name}' is not most recent snapshot on '${file}'`);
    return { ...found, savedSize: parseSize(size) };
  });
  ways.powerOff(cluster, guest);
  for (const { store, volume, savedSize } of volumes) store.resize(volume, savedSize ?? volume.size);

  const before = filesIn(guest.config);
  guest.config = {
    ...omit(saved, (key) => staysCurrent(key) || /^(snaptime|vmstate|running.*)$/.test(key)),
    ...omit(guest.config, (key) => !staysCurrent(key)),
    parent: name,
  };
  guest.pending = {};
  guest.deletions = {};
  for (const file of before) if (!filesIn(saved).includes(file)) addUnused(guest, file);
}

export function snapshotJob(context: VmContext, name: string, description?: string): Job {
  const { cluster } = context;
  if (/^(current|pending)$/i.test(name)) fail(`unable to use snapshot name '${name}' (reserved name)`);
  return lockedJob(context, "qmsnapshot", "snapshot", (vm) =>
    saveSnapshot(cluster, vm, { name, description, isPossible: canSnapshot(cluster, vm) }),
  );
}

export function deleteSnapshotJob(context: VmContext, name: string): Job {
  return lockedJob(context, "qmdelsnapshot", "snapshot-delete", (vm) => removeSnapshot(vm, name));
}

/** The guest is told of it by a new generation id. */
export function rollbackJob(context: VmContext, name: string): Job {
  const disksIn = (section: Config): Drive[] =>
    disksOf(section).flatMap(([, drive]) => (isHostPath(drive) ? [] : [drive]));
  return lockedJob(context, "qmrollback", "rollback", (vm) => {
    rollBack(context.cluster, vm, name, { disksIn, powerOff });
    if (vm.config.vmgenid && vm.config.vmgenid !== "0") vm.config.vmgenid = randomUUID();
    dropUnusedThatAreAttached(vm);
  });
}

export function listSnapshots(vm: Vm): object[] {
  const saved = vm.snapshots.map(({ name, config }) => ({
    name,
    description: config.description ?? "",
    parent: config.parent,
    snaptime: Number(config.snaptime ?? 0),
    vmstate: vm.type === "lxc" ? undefined : Number("vmstate" in config),
  }));
  const current = {
    name: "current",
    description: "You are here!",
    digest: digestOf(vm),
    parent: vm.config.parent,
  };
  return [...saved, { ...current, running: Number(isRunning(vm)) }];
}
