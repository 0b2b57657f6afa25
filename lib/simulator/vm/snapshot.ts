import { fail } from "../errors";
import type { VmContext } from "../model/call";
import { secondsOn } from "../model/clock";
import type { Cluster } from "../model/cluster";
import type { Vm } from "../model/state";
import type { Job } from "../model/tasks";
import { omit } from "../records";
import { parseSize } from "../schema/size";
import { digestOf, isRunning, isTemplate, sectionsOf, snapshotOf } from "./config";
import { addUnused, dropUnusedThatAreAttached } from "./detach";
import { disksOf, isHostPath, isUnusedSlot } from "./drive";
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

export function snapshotJob(context: VmContext, name: string, description?: string): Job {
  const { cluster } = context;
  if (/^(current|pending)$/i.test(name)) fail(`unable to use snapshot name '${name}' (reserved name)`);
  return lockedJob(context, "qmsnapshot", "snapshot", (vm) => {
    if (isTemplate(vm.config)) fail("you can't take a snapshot if it's a template");
    if (vm.snapshots.some((snapshot) => snapshot.name === name)) fail(`snapshot name '${name}' already used`);
    if (!canSnapshot(cluster, vm)) fail("snapshot feature is not available");
    const config = omit(vm.config, staysCurrent);
    config.snaptime = String(secondsOn(cluster.settings.clock));
    if (description) config.description = description;
    vm.snapshots.push({ name, config });
    vm.config.parent = name;
  });
}

export function deleteSnapshotJob(context: VmContext, name: string): Job {
  return lockedJob(context, "qmdelsnapshot", "snapshot-delete", (vm) => {
    const { parent } = snapshotOf(vm, name);
    vm.snapshots = vm.snapshots.filter((snapshot) => snapshot.name !== name);
    for (const child of sectionsOf(vm).filter((section) => section.parent === name)) {
      if (parent) child.parent = parent;
      else delete child.parent;
    }
  });
}

/** Leaves the VM stopped. Disks attached since the snapshot become unused, foreign ones too. */
export function rollbackJob(context: VmContext, name: string): Job {
  const { cluster, node } = context;
  return lockedJob(context, "qmrollback", "rollback", (vm) => {
    const saved = snapshotOf(vm, name);
    const volumes = disksOf(saved).map(([, drive]) => ({
      ...cluster.storages.existing(node, drive.file),
      savedSize: parseSize(drive.size),
    }));
    powerOff(cluster, vm);
    for (const { store, volume, savedSize } of volumes) store.resize(volume, savedSize ?? volume.size);

    const before = disksOf(vm.config);
    vm.config = {
      ...omit(saved, (key) => staysCurrent(key) || /^(snaptime|vmstate|running.*)$/.test(key)),
      ...omit(vm.config, (key) => !staysCurrent(key)),
      parent: name,
    };
    vm.pending = {};
    vm.deletions = {};
    const restored = new Set(disksOf(saved).map(([, drive]) => drive.file));
    for (const [, drive] of before) {
      if (!restored.has(drive.file) && !isHostPath(drive)) addUnused(vm, drive.file);
    }
    dropUnusedThatAreAttached(vm);
  });
}

export function listSnapshots(vm: Vm): object[] {
  const saved = vm.snapshots.map(({ name, config }) => ({
    name,
    description: config.description ?? "",
    parent: config.parent,
    snaptime: Number(config.snaptime ?? 0),
    vmstate: config.vmstate ? 1 : 0,
  }));
  const current = {
    name: "current",
    description: "You are here!",
    digest: digestOf(vm),
    parent: vm.config.parent,
  };
  return [...saved, { ...current, running: Number(isRunning(vm)) }];
}
