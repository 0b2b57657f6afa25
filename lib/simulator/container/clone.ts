import { fail } from "../errors";
import { vmOf, type VmContext } from "../model/call";
import type { Config, Container } from "../model/state";
import type { Job, Log } from "../model/tasks";
import { splitVolid } from "../model/volume-name";
import { omit } from "../records";
import type { CloneRequest } from "../vm/clone";
import { assertUnlocked, entriesOf, isRunning, isTemplate, snapshotOf } from "../vm/config";
import { checkAllocate, checkBridge } from "../vm/permissions";
import { writeConfig } from "./config";
import { mountedFrom, mountsOf, printMount, typeOfMount, type Mount } from "./mount";
import { renewMacs } from "./nic";
import { clonedContents, hasFeature, MountAllocation } from "./volumes";

const NOT_INHERITED = /^(template|parent|snaptime|snapstate|rootfs|mp\d+|unused\d+)$/;

/** Unlike a VM's, it locks the source, and the new config shows at once, without its volumes. */
export class ContainerClone implements Job {
  readonly type = "vzclone";
  readonly errorPrefix = "clone failed: ";
  /** The task carries the source's id, not the new one. */
  readonly id: number;
  private readonly source: Container;
  private readonly clone: Container;
  private readonly full: boolean;
  private readonly uncopied: [string, Mount][];
  private allocation?: MountAllocation;

  constructor(
    private readonly context: VmContext,
    private readonly request: CloneRequest,
  ) {
    const { cluster, node, vmid } = context;
    const { newid, pool, snapname, target = node, storage } = request;
    checkAllocate({ ...context, vmid: newid, pool });
    cluster.node(target);
    if (storage) {
      cluster.storages.on(node, storage);
      if (!cluster.storages.on(target, storage).storage.shared && target !== node)
        fail(`can't clone to non-shared storage '${storage}'`);
    }
    this.id = vmid;
    this.source = vmOf(context);
    assertUnlocked(this.source);
    cluster.assertFree(newid);
    this.full = request.full ?? !isTemplate(this.source.config);
    if (storage && !this.full) fail("parameter 'storage' not allowed for linked clones");

    const config = snapname ? snapshotOf(this.source, snapname) : this.source.config;
    // Proxmox copies in random order. In this one the root comes last, and does not keep its number.
    this.uncopied = mountsOf(config).toSorted(([a], [b]) => (a < b ? -1 : 1));
    this.checkSource(config, target);
    this.clone = cluster.addContainer(node, newid, this.inherited(config));
    writeConfig(this.clone);
    cluster.firewall.copyGuest(vmid, newid);
    this.source.config.lock = "disk";
  }

  begin(log: Log): void {
    log(`creating a clone of container ${this.id} with ID ${this.clone.vmid}`);
  }

  halfway(log: Log): void {
    if (this.uncopied.length > 1) this.copy(this.uncopied.splice(0, 1), log);
  }

  finish(log: Log): void {
    const { clone, request } = this;
    this.copy(this.uncopied, log);
    clone.pool = request.pool;
    clone.node = request.target ?? clone.node;
    delete clone.config.lock;
    delete this.source.config.lock;
  }

  undo(): void {
    delete this.source.config.lock;
    this.allocation?.undo();
    this.context.cluster.containers.delete(this.clone.vmid);
    this.context.cluster.firewall.removeGuest(this.clone.vmid);
  }

  interruption(): string {
    return "interrupted by signal";
  }

  private checkSource(config: Config, target: string): void {
    const { cluster, caller, node } = this.context;
    const { snapname, storage } = this.request;
    let isShared = true;
    for (const [slot, mount] of this.uncopied) {
      if (typeOfMount(mount) !== "volume")
        fail(`unable to clone mountpoint '${slot}' (type ${typeOfMount(mount)})`);
      const id = storage ?? splitVolid(mount.file)?.storage ?? "";
      isShared &&= cluster.storages.get(id).shared;
      caller.needs(`/storage/${id}`, "Datastore.AllocateSpace");
      if (this.full && isRunning(this.source) && !snapname)
        fail("Full clone of a running container is only possible from a snapshot");
      if (!this.full && !hasFeature(cluster, node, mount, "clone", snapname !== undefined))
        fail(`Linked clone feature for '${mount.file}' is not available`);
    }
    for (const [, nic] of entriesOf(config, "net")) checkBridge(this.context, nic);
    if (target !== node && !isShared) fail(`can't clone CT to node '${target}' (CT uses local storage)`);
  }

  /** The addresses stay, and the MACs are new. */
  private inherited(source: Config): Config {
    const { name, description } = this.request;
    const config = omit(source, (key) => NOT_INHERITED.test(key));
    renewMacs(this.context.cluster, config);
    return {
      ...config,
      ...(name && { hostname: name }),
      ...(description && { description }),
      lock: "create",
    };
  }

  private copy(mounts: readonly [string, Mount][], log: Log): void {
    const { cluster, node } = this.context;
    this.allocation ??= new MountAllocation(cluster, this.clone, log);
    for (const [slot, mount] of mounts) {
      log(
        `create ${this.full ? "full clone of mountpoint" : "linked clone of mount point"} ${slot} (${mount.file})`,
      );
      const from = cluster.storages.existing(node, mount.file);
      const volume = this.full
        ? this.allocation.copy(
            from,
            this.request.storage ?? from.store.storage.id,
            clonedContents(from.volume),
          )
        : this.allocation.link(from);
      this.clone.config[slot] = printMount(slot, mountedFrom(mount, volume, from.volume.size));
    }
  }
}
