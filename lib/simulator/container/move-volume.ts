import { complaintOf, fail, ParameterError, withContext } from "../errors";
import { fileLockOf, vmOf, type VmCall, type VmContext } from "../model/call";
import type { Container } from "../model/state";
import { contentsOf } from "../model/store";
import type { Job, Log } from "../model/tasks";
import { volidOf } from "../model/volume-name";
import { makeBase } from "../vm/allocate";
import { assertNotModified, assertUnlocked, isRunning, isTemplate } from "../vm/config";
import { addUnused } from "../vm/detach";
import { isUnusedSlot } from "../vm/drive";
import { checkLxcConfig, draftOf, writeConfig } from "./config";
import { isInSnapshot, mountedFrom, parseMount, printMount, typeOfMount } from "./mount";
import { mountAt } from "./resize";
import { changeDraft } from "./update";
import { hasFeature, MountAllocation } from "./volumes";

export interface MoveRequest {
  readonly slot: string;
  readonly storage: string;
  readonly erasesSource: boolean;
  readonly digest?: string;
}

/** There is no check of the owner: the copy is this container's, and even a foreign original is erased. */
export function moveToStorageJob(
  context: VmContext,
  { slot, storage, erasesSource, digest }: MoveRequest,
): Job {
  const { cluster, caller, node, vmid } = context;
  caller.needs(`/storage/${storage}`, "Datastore.AllocateSpace");
  const container = vmOf(context);
  assertUnlocked(container);
  if (isRunning(container)) fail("cannot move volumes of a running container");
  if (isUnusedSlot(slot))
    fail(`cannot move volume '${slot}', only configured volumes can be moved to another storage`);
  const mount = mountAt(container, slot);
  if (erasesSource && isInSnapshot(container, mount.file))
    fail("you can't move a volume with snapshots and delete the source");
  assertNotModified(container, digest);
  container.config.lock = "disk";

  const unlock = (): void => {
    delete container.config.lock;
  };
  function finish(log: Log): void {
    const from = cluster.storages.existing(node, mount.file);
    const copy = new MountAllocation(cluster, container, log).copy(from, storage, contentsOf(from.volume));
    const volume = isTemplate(container.config) ? makeBase(cluster.storages.on(node, storage), copy) : copy;
    container.config[slot] = printMount(slot, mountedFrom(mount, volume, from.volume.size));
    const complaint = erasesSource ? complaintOf(() => cluster.storages.free(node, mount.file)) : undefined;
    if (complaint) log(complaint);
    if (complaint || !erasesSource) addUnused(container, mount.file);
    unlock();
    writeConfig(container);
  }
  return { type: "move_volume", id: vmid, finish, undo: unlock };
}

function loadBoth(call: VmCall, targetVmid: number): [Container, Container] {
  const { cluster, node, vmid, params } = call;
  const nodes = [vmid, targetVmid].map((id) => cluster.guest(id)?.node ?? fail(`could not find CT ${id}`));
  if (nodes[0] !== nodes[1]) fail(`Both containers need to be on the same node (${nodes.join(" != ")})`);
  const both: [Container, Container] = [vmOf(call), cluster.container(node, targetVmid)];
  for (const container of both) assertUnlocked(container);
  if (both.some(({ config }) => isTemplate(config))) fail("Can't move volumes from or to template CT");
  withContext(`Container ${vmid}: `, () => assertNotModified(both[0], params.get("digest")));
  withContext(`Container ${targetVmid}: `, () => assertNotModified(both[1], params.get("target-digest")));
  return both;
}

/** Makes the checks, and returns the work. */
function planReassign(
  call: VmCall,
  slot: string,
  targetVmid: number,
  targetSlot: string,
): (log: Log) => void {
  const { cluster, caller, node, vmid } = call;
  if ([slot, targetSlot].includes("rootfs")) fail("Cannot move to/from 'rootfs'");
  if (isUnusedSlot(slot) && !isUnusedSlot(targetSlot))
    fail("Moving an unused volume to a used one is not possible");
  const [source, target] = loadBoth(call, targetVmid);
  const mount = parseMount(
    source.config[slot] ?? fail(`volume '${slot}' for container '${vmid}' does not exist`),
  );
  if (targetSlot in target.config)
    fail(`Target volume key '${targetSlot}' is already in use for container '${targetVmid}'`);
  if (isInSnapshot(source, mount.file)) fail("Cannot move volume used by a snapshot to another container");
  if (typeOfMount(mount) !== "volume" || !hasFeature(cluster, node, mount, "rename"))
    fail("Storage does not support moving of this disk to another container");
  if (isRunning(source) && !isUnusedSlot(slot))
    fail("Cannot move in-use volume while the source CT is running - detach or shutdown first");
  const { store, volume } = cluster.storages.existing(node, mount.file);
  const { id } = store.storage;
  if (target.replicatedTo && !store.plugin.replicates)
    fail(`Cannot move volume on storage '${id}' to a replicated container - missing replication support`);
  caller.needs(`/storage/${id}`, "Datastore.AllocateSpace");

  // The target comes last. If it refuses, as a protected one does, no config names the volume.
  return (log) => {
    log(`moving volume '${slot}' from container '${vmid}' to '${targetVmid}'`);
    const value = printMount(targetSlot, { ...mount, file: volidOf(store.reassign(volume, targetVmid)) });
    delete source.config[slot];
    if (isUnusedSlot(targetSlot)) return void (target.config[targetSlot] = value);
    const draft = draftOf(target);
    const failures = changeDraft(cluster, target, draft, { set: { [targetSlot]: value }, remove: [] });
    for (const failure of Object.values(failures)) log(`WARN: ${failure.trimEnd()}`);
    writeConfig(target, draft);
    checkLxcConfig(cluster, target);
  };
}

export function moveVolumeJob(call: VmCall): Job {
  const { caller, vmid, params } = call;
  const slot = params.text("volume");
  const storage = params.get("storage");
  const targetVmid = params.number("target-vmid");
  if (storage && targetVmid) fail("either set storage or target-vmid, but not both");
  if (storage)
    return moveToStorageJob(call, {
      slot,
      storage,
      erasesSource: params.flag("delete"),
      digest: params.get("digest"),
    });
  if (!targetVmid) {
    const complaint = "both 'storage' and 'target-vmid' missing, either needs to be set";
    throw new ParameterError({ storage: complaint, "target-vmid": complaint });
  }

  const targetSlot = params.get("target-volume") ?? slot;
  caller.needs(`/vms/${targetVmid}`, "VM.Config.Disk");
  planReassign(call, slot, targetVmid, targetSlot);
  return {
    type: "move_volume",
    id: `${vmid}-${slot}>${targetVmid}-${targetSlot}`,
    locks: [...new Set([vmid, targetVmid])].map((id) => fileLockOf({ ...call, vmid: id })),
    finish: (log) => planReassign(call, slot, targetVmid, targetSlot)(log),
  };
}
