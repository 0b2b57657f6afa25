import { complaintOf, fail, withContext } from "../errors";
import { fileLockOf, vmOf, type VmContext } from "../model/call";
import type { Cluster } from "../model/cluster";
import type { Container } from "../model/state";
import { noLog, type Job, type Log } from "../model/tasks";
import { volidOf } from "../model/volume-name";
import { assertUnlocked, isRunning, sectionsOf } from "../vm/config";
import { localVolumesOf, type LocalVolume } from "../vm/local-volumes";
import { phase } from "../vm/migrate";
import { mapStorage, stream } from "../vm/migrate-volumes";
import { isReplicatedTo, moveToNode, replicate } from "../vm/replication";
import { mountsAndUnusedOf, printMount, typeOfMount } from "./mount";
import { powerOn, shutDown, shutdownWaitMs } from "./power";

export interface ContainerMigration {
  readonly target: string;
  readonly targetStorage?: string;
  readonly online?: boolean;
  /** Shut it down, and start it again on the target. */
  readonly restart?: boolean;
  readonly timeout?: number;
}

const RESTART_TIMEOUT_SECONDS = 180;

/** The checks before it is shut down. Nothing looks at its bridges, or at the devices that it passes through. */
function prepare(cluster: Cluster, container: Container, request: ContainerMigration): void {
  const { target, targetStorage, online, restart } = request;
  assertUnlocked(container);
  if (isRunning(container) && online) fail("lxc live migration is currently not implemented");
  if (isRunning(container) && !restart) fail("running container can only be migrated in restart mode");
  for (const [slot, mount] of mountsAndUnusedOf(container.config)) {
    const storage = cluster.storages.locate(container.node, mount.file)?.store.storage;
    if (!storage) {
      if (mount.shared !== "1") fail(`cannot migrate local ${typeOfMount(mount)} mount point '${slot}'`);
      continue;
    }
    const lacksRootdir = (id: string): string => `content type 'rootdir' is not available on storage '${id}'`;
    if (!storage.content.includes("rootdir")) fail(lacksRootdir(storage.id));
    const there = cluster.storages.on(
      target,
      storage.shared ? storage.id : mapStorage(targetStorage, storage.id),
    );
    if (!there.storage.content.includes("rootdir")) fail(`${mount.file}: ${lacksRootdir(there.storage.id)}`);
  }
  if (!cluster.isReachable(target)) fail("Can't connect to destination address using public key");
}

function obstacleOf({ vmid }: Container, { location, snapshots }: LocalVolume): string | undefined {
  if (!location) return undefined;
  const { store, owner, base } = location;
  if (owner !== vmid) return `owned by other guest (owner = ${owner})`;
  if (snapshots.length > 0 && !store.plugin.migratesSnapshots?.includes("raw"))
    return "non-migratable snapshot exists";
  if (!store.plugin.migratesVolumes) return `storage type '${store.storage.type}' not supported`;
  return base && `clone of '${base}'`;
}

/** Returns the new id of each volume that it copied. Unlike a VM's, copies stay on the target if a later one fails. */
function copyVolumes(
  cluster: Cluster,
  container: Container,
  request: ContainerMigration,
  log: Log,
): Map<string, string> {
  const { target, targetStorage } = request;
  const volumes = localVolumesOf(cluster, container).filter(({ location }) => location);
  const obstacles = volumes.flatMap((local) => {
    const obstacle = obstacleOf(container, local);
    return obstacle ? [`can't migrate local volume '${local.drive.file}': ${obstacle}`] : [];
  });
  for (const obstacle of obstacles) log(obstacle);
  if (obstacles.length > 0) fail("can't migrate CT - check log");

  const replicated = isReplicatedTo(container, target) ? replicate(cluster, container, target) : undefined;
  const copies = new Map<string, string>();
  for (const local of volumes.filter(({ drive }) => !replicated?.has(drive.file))) {
    const { file } = local.drive;
    const id = mapStorage(targetStorage, file.replace(/:.*/, ""));
    withContext(`storage migration for '${file}' to storage '${id}' failed - `, () => {
      const from = cluster.storages.existing(container.node, file);
      copies.set(file, volidOf(stream(local, from, cluster.storages.active(target, id), container.vmid)));
    });
    log(`volume '${file}' is '${copies.get(file)}' on the target`);
  }
  return copies;
}

/** Moves the config, and removes the originals. One that linked clones rest on stays, and is a problem. */
function switchOver(
  cluster: Cluster,
  container: Container,
  target: string,
  copies: Map<string, string>,
): void {
  const originals = [...copies.keys()].map((volid) => cluster.storages.existing(container.node, volid));
  for (const section of sectionsOf(container)) {
    for (const [slot, mount] of mountsAndUnusedOf(section)) {
      const file = copies.get(mount.file);
      if (file) section[slot] = printMount(slot, { ...mount, file });
    }
  }
  moveToNode(container, target);
  const needed = originals.find(({ store, volume }) => store.hasLinkedClones(volume));
  for (const { store, volume } of originals) if (!store.hasLinkedClones(volume)) store.remove(volume);
  if (needed)
    fail(`removing local copy of '${volidOf(needed.volume)}' failed - it is still in use by linked clones`);
}

export function migrationJob(context: VmContext, request: ContainerMigration): Job {
  const { cluster, vmid } = context;
  const { target, restart, timeout = RESTART_TIMEOUT_SECONDS } = request;
  const container = vmOf(context);
  let mustStart = false;

  /** Wherever it now is. */
  function resume(log: Log): void {
    delete container.config.lock;
    if (!mustStart) return;
    mustStart = false;
    powerOn(cluster, container, log);
  }

  return {
    type: "vzmigrate",
    id: vmid,
    locks: [fileLockOf(context)],
    extraMs: restart ? shutdownWaitMs(context, timeout) : 0,
    begin(log) {
      phase(log, "migration aborted", () => prepare(cluster, vmOf(context), request));
      mustStart = isRunning(container);
      if (mustStart && !cluster.guests.of(vmid).obeysShutdown) return;
      shutDown(cluster, container);
      container.config.lock = "migrate";
    },
    finish(log) {
      let copies = new Map<string, string>();
      phase(log, "migration aborted", () => {
        shutDown(cluster, container);
        copies = copyVolumes(cluster, container, request, log);
      });
      phase(log, "migration problems", () => {
        switchOver(cluster, container, target, copies);
        resume(log);
      });
    },
    undo() {
      mustStart &&= !isRunning(container);
      complaintOf(() => resume(noLog));
    },
  };
}
