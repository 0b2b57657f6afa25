import { randomUUID } from "node:crypto";
import { fail } from "../errors";
import type { VmContext } from "../model/call";
import type { Config, Vm, Volume } from "../model/state";
import type { Location } from "../model/storages";
import type { Store } from "../model/store";
import type { Job, Log } from "../model/tasks";
import { omit } from "../records";
import { readProperties } from "../schema/property-string";
import { KIB, MIB, parseSize } from "../schema/size";
import { SMBIOS } from "../schema/vm-options";
import { allocateCloudInit, backedBy, copyDisk } from "./allocate";
import { assertUnlocked, entriesOf, isRunning, isTemplate, snapshotOf } from "./config";
import { checkCpuModel } from "./cpu";
import { drivesOf, isCloudInit, isHostPath, isRemovable, printDrive, type Drive } from "./drive";
import { parseNic, printNic, randomMac } from "./nic";
import { dropEmptyDescription } from "./normalize";
import { checkAllocate, checkDevice } from "./permissions";

export interface CloneRequest {
  readonly newid: number;
  /** Unless stated, a template is cloned linked and any other VM in full. */
  readonly full?: boolean;
  readonly name?: string;
  readonly description?: string;
  readonly pool?: string;
  readonly storage?: string;
  readonly format?: string;
  readonly target?: string;
  readonly snapname?: string;
  /** In KiB/s. */
  readonly bwlimit?: number;
}

const NOT_INHERITED = /^(template|parent|snaptime|snapstate|vmstate|running.*|unused\d+)$/;
const SOURCE_LOCK_WAIT_MS = 1000;

/** qemu-img copies its first chunk before a rate limit holds it back. */
const FIRST_CHUNK_BYTES = 2 * MIB;

const clonesAsRaw = ({ store, format }: Location): boolean =>
  format === "raw" && store.plugin.clonesRawDisks === true;

export class Clone implements Job {
  readonly type = "qmclone";
  readonly errorPrefix = "clone failed: ";
  /** The task carries the source's id, not the new one. */
  readonly id: number;
  readonly locks: Job["locks"];
  readonly extraMs: number;

  private readonly source: Config;
  private readonly full: boolean;
  private readonly uncopied: [string, Drive][];
  private readonly made: [Store, Volume][] = [];
  private readonly config: Config;

  /** Makes the checks that Proxmox makes before it starts the task. */
  constructor(
    private readonly context: VmContext,
    private readonly request: CloneRequest,
  ) {
    const { cluster, node, vmid } = context;
    const { newid, pool, snapname, target = node, storage } = request;
    checkAllocate({ ...context, vmid: newid, pool });
    // It only has to exist: the config of a clone can be put on a node that is down.
    cluster.node(target);
    if (storage && !cluster.storages.enabledForDisks(node, storage).storage.shared && target !== node) {
      fail(`can't clone to non-shared storage '${storage}'`);
    }

    if (storage) cluster.storages.on(target, storage);

    const vm = cluster.vmProcess(node, vmid);
    assertUnlocked(vm);
    this.source = snapname ? snapshotOf(vm, snapname) : vm.config;
    this.full = request.full ?? !isTemplate(vm.config);
    this.uncopied = drivesOf(this.source).filter(([, drive]) => !isRemovable(drive));
    this.checkSource(target);
    if (cluster.findVm(node, newid)) fail(`unable to create VM ${newid}: config file already exists`);

    this.id = vmid;
    this.locks = [{ vmid: newid }, { vmid, shared: !isRunning(vm), waitMs: SOURCE_LOCK_WAIT_MS }];
    this.extraMs = this.throttledMs();
    this.config = this.inheritedConfig();
  }

  begin(): void {
    const { cluster, node } = this.context;
    const { newid } = this.request;
    if (cluster.isTaken(newid)) {
      fail(
        `close (rename) atomic file '/etc/pve/nodes/${node}/qemu-server/${newid}.conf' failed: File exists`,
      );
    }
    cluster.addVm(node, newid, { lock: "clone", description: " qmclone temporary file" });
    cluster.firewall.copyGuest(this.context.vmid, newid);
  }

  /** The real config replaces the stub once the first drive is copied, and stays locked until the last. */
  halfway(log: Log): void {
    if (this.uncopied.length < 2) return;
    this.copyNext(log);
    this.newVm().config = { ...this.config, lock: "clone" };
  }

  finish(log: Log): void {
    while (this.uncopied.length > 0) this.copyNext(log);
    const vm = this.newVm();
    vm.config = this.config;
    vm.node = this.request.target ?? vm.node;
    vm.pool = this.request.pool;
  }

  undo(): void {
    for (const [store, volume] of this.made) store.remove(volume);
    this.context.cluster.vms.delete(this.request.newid);
    this.context.cluster.firewall.removeGuest(this.request.newid);
  }

  interruption(): string {
    const { cluster, node } = this.context;
    const { newid, bwlimit, storage, format } = this.request;
    const from = cluster.storages.locate(node, this.uncopied[0]?.[1].file ?? "none");
    if (!from) return "interrupted by signal";
    const store = storage ? cluster.storages.on(node, storage) : from.store;
    const targetFormat = store.formatFor(format ?? from.format);
    const to = store.pathOf(store.diskName({ owner: newid, format: targetFormat }));
    const options = `-p -n ${bwlimit ? `-r ${bwlimit}K ` : ""}-f ${from.format} -O ${targetFormat}`;
    const command = `/usr/bin/qemu-img convert ${options} ${from.store.pathOf(from.name)} zeroinit:${to}`;
    return `copy failed: command '${command}' failed: interrupted by signal`;
  }

  private newVm(): Vm {
    return this.context.cluster.vm(this.context.node, this.request.newid);
  }

  private checkSource(target: string): void {
    const { cluster, caller, node } = this.context;
    for (const option of ["storage", "format"] as const) {
      if (!this.full && this.request[option]) fail(`parameter '${option}' not allowed for linked clones`);
    }
    for (const [slot, drive] of drivesOf(this.source)) {
      if (isHostPath(drive)) fail(`unable to parse volume ID '${drive.file}'`);
      const location = cluster.storages.locate(node, drive.file);
      if (!location) continue;
      const { id, shared } = location.store.storage;
      if (target !== node && !shared) fail(`can't clone VM to node '${target}' (VM uses local storage)`);
      if (!this.request.storage) cluster.storages.on(target, id);
      if (isRemovable(drive)) continue;
      caller.needs(`/storage/${this.request.storage ?? id}`, "Datastore.AllocateSpace");
      if (!this.full && !location.isBase && !clonesAsRaw(location) && !isCloudInit(drive)) {
        fail(`Linked clone feature is not supported for '${drive.file}' (${slot})`);
      }
    }
    checkCpuModel(this.context, this.source);
    const clone = { ...this.context, vmid: this.request.newid, pool: this.request.pool };
    const devices = ["net", "hostpci", "usb"].flatMap((family) => entriesOf(this.source, family));
    for (const [key, value] of devices) checkDevice(clone, key, value);
  }

  private throttledMs(): number {
    const { bwlimit } = this.request;
    if (!bwlimit || !this.full) return 0;
    const bytes = this.uncopied.reduce((sum, [, drive]) => sum + (parseSize(drive.size) ?? 0), 0);
    return this.context.cluster.scaledMs(Math.max(0, bytes - FIRST_CHUNK_BYTES) / (bwlimit * KIB));
  }

  private inheritedConfig(): Config {
    const { cluster, vmid } = this.context;
    const { name, description } = this.request;
    const copied = new Set(this.uncopied.map(([slot]) => slot));
    const config = omit(this.source, (key) => NOT_INHERITED.test(key) || copied.has(key));

    for (const [slot, nic] of entriesOf(config, "net")) {
      config[slot] = printNic(cluster, { ...parseNic(nic), macaddr: randomMac(cluster) });
    }
    const smbios = Object.entries({ ...readProperties(SMBIOS, config.smbios1), uuid: randomUUID() });
    config.smbios1 = smbios.map((item) => item.join("=")).join(",");
    if (config.vmgenid) config.vmgenid = randomUUID();
    config.name = name ?? `Copy-of-VM-${config.name ?? vmid}`;
    if (description) config.description = description.trimEnd();
    dropEmptyDescription(config);
    return config;
  }

  private copyNext(log: Log): void {
    const [slot, drive] = this.uncopied.shift() ?? [];
    if (!slot || !drive) return;
    log(`create ${this.full ? "full" : "linked"} clone of drive ${slot} (${drive.file})`);
    const { cluster, node } = this.context;
    const store = cluster.storages.active(node, this.request.storage ?? drive.file.replace(/:.*/, ""));
    const volume = this.copy(drive, store);
    this.made.push([store, volume]);
    this.config[slot] = printDrive(backedBy(drive, volume));
  }

  private copy(drive: Drive, store: Store): Volume {
    const { newid: owner, format } = this.request;
    const { cluster, node } = this.context;
    if (isCloudInit(drive))
      return allocateCloudInit(store, owner, format ?? cluster.storages.locate(node, drive.file)?.format);
    const from = cluster.storages.existing(node, drive.file);
    if (this.full) return copyDisk(from, store, owner, format);

    const { size, mark } = from.volume;
    if (clonesAsRaw(from)) return store.allocate({ owner, format: "raw", size, origin: mark });
    const base = store.plugin.linkedClones === "dependent" ? from.name : undefined;
    return store.allocate({ owner, base, format: store.formatFor("qcow2"), size, origin: mark });
  }
}
