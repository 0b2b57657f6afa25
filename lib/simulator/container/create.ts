import { fail, reject, withContext } from "../errors";
import { fileLockOf, startTask, type VmCall } from "../model/call";
import { freshVm } from "../model/cluster";
import type { Backup, Config, Container } from "../model/state";
import type { Job, Log } from "../model/tasks";
import { splitVolid } from "../model/volume-name";
import { mapValues, omit } from "../records";
import { CONTAINER_OPTIONS } from "../schema/container-options";
import { assertUnlocked, assertUnprotected, isRunning, isTemplate } from "../vm/config";
import { isUnusedSlot } from "../vm/drive";
import { checkSshKeys } from "../vm/normalize";
import { checkAllocate } from "../vm/permissions";
import { writeConfig } from "./config";
import { eraseVolumes } from "./destroy";
import { isMountSlot, mountsOf, printMount, typeOfMount } from "./mount";
import { checkChanges, checkVolumeOfType } from "./permissions";
import { startAfterwards } from "./power";
import { backupIn, mountsToRestore, optionsToRestore, restoreData } from "./restore";
import { makeTemplate } from "./template";
import { mountAll, openArchive, unpackTemplate } from "./unpack";
import { newConfig } from "./update";
import { MountAllocation } from "./volumes";

const DEFAULT_ROOT_GIBIBYTES = 4;

/** What a call asks for, once it has passed its checks. */
interface Wanted {
  readonly config: Config;
  /** Empty where the call names none. */
  readonly mounts: Config;
  readonly storage: string;
  /** The container that a restore goes over. */
  readonly replaced?: Container;
}

function checkStorage({ cluster, caller, node }: VmCall, id: string): void {
  if (!cluster.storages.on(node, id).storage.content.includes("rootdir"))
    reject("storage", `storage '${id}' does not support container directories`);
  caller.needs(`/storage/${id}`, "Datastore.AllocateSpace");
  cluster.storages.active(node, id);
}

/** A bare number stands for that size on the default storage. Even a volume that exists needs the right to allocate. */
function checkMounts(call: VmCall, options: Config, storage: string): Config {
  const mounts = mapValues(
    omit(options, (key) => !isMountSlot(key)),
    (value) => (/^\d+(\.\d+)?$/.test(value) ? `${storage}:${value}` : value),
  );
  if (Object.keys(mounts).length === 0) checkStorage(call, storage);
  else if (!mounts.rootfs) fail("mount points configured, but 'rootfs' not set - aborting");
  for (const [, mount] of mountsOf(mounts)) {
    if (typeOfMount(mount) === "volume")
      checkStorage(
        call,
        splitVolid(mount.file)?.storage ?? fail(`unable to parse volume ID '${mount.file}'`),
      );
  }
  return mounts;
}

function checkReplaced(call: VmCall): Container | undefined {
  const { cluster, node, vmid, params } = call;
  const old = cluster.containers.get(vmid);
  if (old?.node !== node || !params.flag("restore") || !params.flag("force")) {
    cluster.assertFree(vmid);
    return undefined;
  }
  if (isRunning(old)) fail("can't overwrite running container");
  assertUnprotected(old, `unable to restore CT ${vmid}`);
  return old;
}

function checkCreate(call: VmCall): Wanted {
  const { caller, vmid, params } = call;
  const isRestore = params.flag("restore");
  const pool = params.get("pool");
  const { unprivileged = isRestore ? "0" : "1", ...options } = params.pick(CONTAINER_OPTIONS);
  const privileges: Config = unprivileged === "1" ? { unprivileged } : {};
  if (!isRestore && unprivileged === "0") caller.needs("/", "Sys.Modify");
  if (params.flag("ha-managed")) caller.needs("/", "Sys.Console");
  const replaced = checkReplaced(call);
  checkSshKeys(params.text("ssh-public-keys"));
  if (!replaced || !caller.may(`/vms/${vmid}`, "VM.Backup")) checkAllocate({ ...call, pool });
  checkChanges({ ...call, pool }, privileges, options);
  checkVolumeOfType(call, params.text("ostemplate"), isRestore ? "backup" : "vztmpl");

  const storage = params.get("storage") ?? "local";
  const mounts = checkMounts(call, options, storage);
  const config = newConfig(
    call,
    omit(options, (key) => isMountSlot(key) || isUnusedSlot(key)),
  );
  return { config: { ...config, ...privileges }, mounts, storage, replaced };
}

class Creation implements Job {
  readonly type: string;
  readonly id: number;
  readonly locks: Job["locks"];
  readonly errorPrefix: string;
  private readonly container: Container;
  private allocation?: MountAllocation;
  private backup?: Backup;
  /** From then on, a failure takes the container away, even one that was there before. */
  private isCommitted: boolean;

  /** Claims the id with a config that holds only the lock. */
  constructor(
    private readonly call: VmCall,
    private readonly wanted: Wanted,
  ) {
    const { cluster, node, vmid, params } = call;
    const { replaced } = wanted;
    const verb = params.flag("restore") ? "restore" : "create";
    this.type = `vz${verb}`;
    this.id = vmid;
    this.locks = [fileLockOf(call)];
    this.errorPrefix = `unable to ${verb} CT ${vmid} - `;
    if (replaced) withContext(this.errorPrefix, () => assertUnlocked(replaced));
    this.container = replaced ?? cluster.addContainer(node, vmid, {});
    this.container.config.lock = "create";
    this.isCommitted = !replaced;
  }

  /** A new container's config shows, without its lock, while the task still sets the system up. */
  halfway(log: Log): void {
    const { call, container } = this;
    const { cluster, node, vmid, params } = call;
    const { config, replaced } = this.wanted;
    const volid = params.text("ostemplate");
    if (params.flag("restore")) this.backup = this.recover(volid, log);
    const mounts = mountsOf(this.mountsToMake());

    this.isCommitted = true;
    this.allocation = new MountAllocation(cluster, container, log);
    for (const [slot, mount] of mounts) config[slot] = printMount(slot, this.allocation.resolve(mount));
    if (replaced) {
      eraseVolumes(cluster, replaced, log);
      Object.assign(replaced, freshVm({ lock: "create" }));
    }
    const root = mountAll(cluster, node, vmid, config);
    const archive = openArchive(cluster, node, volid, log);
    if (this.backup) return restoreData(call, this.backup, config);
    unpackTemplate(archive, root, config, log);
    writeConfig(container, { ...container, config });
  }

  finish(log: Log): void {
    const { call, container, backup } = this;
    const { cluster, vmid, params } = call;
    const given = this.wanted.config;
    const restored = backup && optionsToRestore(call, backup, given, params.flag("unique"), log);
    container.config = { hostname: `CT${vmid}`, memory: "512", swap: "512", ...restored, ...given };
    if (backup && isTemplate(backup.config)) makeTemplate(cluster, container);
    writeConfig(container);
    container.pool = params.get("pool") ?? container.pool;
    if (params.flag("start")) startAfterwards(call);
    if (params.flag("ha-managed"))
      cluster.ha.setResource(container, { state: params.flag("start") ? "started" : "stopped" });
  }

  undo(): void {
    this.allocation?.undo();
    delete this.container.config.lock;
    if (!this.isCommitted) return;
    this.call.cluster.containers.delete(this.id);
    this.call.cluster.firewall.removeGuest(this.id);
  }

  private recover(volid: string, log: Log): Backup {
    const { caller, params } = this.call;
    const { config, replaced } = this.wanted;
    log(`recovering backed-up configuration from '${volid}'`);
    const backup = backupIn(this.call, volid);
    if (params.get("unprivileged") === undefined && backup.config.unprivileged === "1")
      config.unprivileged = "1";
    const wasPrivileged = replaced !== undefined && replaced.config.unprivileged !== "1";
    if (!config.unprivileged && !wasPrivileged) caller.needs("/", "Sys.Modify");
    return backup;
  }

  private mountsToMake(): Config {
    const { mounts, storage } = this.wanted;
    if (mounts.rootfs) return mounts;
    return this.backup
      ? mountsToRestore(this.call, this.backup, storage)
      : { rootfs: `${storage}:${DEFAULT_ROOT_GIBIBYTES}` };
  }
}

/** From a template, or with `restore` from a backup. */
export const createContainer = (call: VmCall): string =>
  startTask(call, new Creation(call, checkCreate(call)));
