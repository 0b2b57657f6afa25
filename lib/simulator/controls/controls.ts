import { ContainerClone } from "../container/clone";
import { removeContainer } from "../container/destroy";
import { operationsOn } from "../container/operations";
import { updateContainer } from "../container/update";
import { fail } from "../errors";
import type { HaManager } from "../ha/manager";
import type { Interception, Interceptor, LoggedRequest } from "../http/interception";
import { asRoot, type VmContext } from "../model/call";
import type { Cluster } from "../model/cluster";
import type { Config, HaService, Vm } from "../model/state";
import { runNow } from "../model/tasks";
import { volidOf } from "../model/volume-name";
import { omit } from "../records";
import { CONTAINER_OPTIONS } from "../schema/container-options";
import { VM_OPTIONS } from "../schema/vm-options";
import { bytesOf, checkOptions, seedFile, seedVm, type VmOptions } from "../setup/seed";
import { seedContainer } from "../setup/seed-container";
import { diskAt } from "../vm/allocate";
import { Clone } from "../vm/clone";
import { isRunning } from "../vm/config";
import { forgetGuest, removeVm } from "../vm/destroy";
import { localVolumesOf } from "../vm/local-volumes";
import { addReplication, isReplicatedTo, moveToNode, replicate } from "../vm/replication";
import { Update } from "../vm/update";
import { ClusterControls } from "./cluster-controls";
import { attachCsiVolume, type CsiVolumeRequest } from "./csi";
import { growByHand, lastFreeSlot, moveByHand, swapVolumeNames } from "./disks";
import { backupAndRestore, backupAndRestoreContainer } from "./restore";
import { kindOf, survey, type Survey, type SurveyedGuest, type VolumeInfo } from "./survey";

export interface Erasure extends Pick<VolumeInfo, "volid" | "node" | "mark"> {
  /** Whether its VM or container is being destroyed, or overwritten by a restore. */
  readonly withVm: boolean;
  /** Of the guest whose id the volume bears, if there is one. */
  readonly kind?: SurveyedGuest["kind"];
}

/** For tests: looks behind the API, and plays the people, programs and failures around a cluster. */
export class Controls extends ClusterControls {
  private isActing = false;

  constructor(
    cluster: Cluster,
    haManager: HaManager,
    private readonly interception: Interception,
  ) {
    super(cluster, haManager);
  }

  /** Every request so far. Empty it to start afresh. */
  get requests(): LoggedRequest[] {
    return this.interception.requests;
  }

  /** Shows `interceptor` each request before it is executed. Returns a function that removes it. */
  intercept(interceptor: Interceptor): () => void {
    return this.interception.add(interceptor);
  }

  /** Waits for running tasks, for the start after a reboot, and for the HA manager to settle unless it is held. */
  waitForTasks(): Promise<void> {
    return this.cluster.tasks.allEnded();
  }

  /** Of VMs and containers. */
  vmids(): number[] {
    return this.cluster
      .allGuests()
      .map(({ vmid }) => vmid)
      .toSorted((a, b) => a - b);
  }

  /** The current config, without pending changes. */
  config(vmid: number): Config {
    return { ...this.vm(vmid).config };
  }

  /** The `[PENDING]` section: staged values, and staged removals as a list under `delete`. */
  pending(vmid: number): Config {
    const { pending, deletions } = this.vm(vmid);
    const removals = Object.entries(deletions).map(([key, forced]) => (forced ? `!${key}` : key));
    return { ...pending, ...(removals.length > 0 && { delete: removals.join(",") }) };
  }

  nodeOf(vmid: number): string {
    return this.vm(vmid).node;
  }

  isRunning(vmid: number): boolean {
    return isRunning(this.vm(vmid));
  }

  /** The HA manager's state for the VM, such as `request_stop`. Nothing until a round has seen it. */
  haState(vmid: number): HaService["state"] | undefined {
    return this.cluster.ha.services.get(vmid)?.state;
  }

  startCount(vmid: number): number {
    return this.vm(vmid).startCount;
  }

  volumes(): VolumeInfo[] {
    return this.cluster.storages.allVolumes().map(({ volume, content }) => {
      const { node, size, mark, origin } = volume;
      return { volid: volidOf(volume), node, size, content, mark, origin };
    });
  }

  /** Every guest and volume, and who refers to what. */
  survey(): Survey {
    return survey(this.cluster);
  }

  /** Calls `listener` just before a request erases a volume. What a control erases is not reported. */
  onErase(listener: (erasure: Erasure) => void): void {
    const { cluster } = this;
    cluster.storages.beforeErase = (volume, withVm, owner) => {
      if (this.isActing) return;
      const guest = owner === undefined ? undefined : cluster.guest(owner);
      listener({
        volid: volidOf(volume),
        node: volume.node,
        mark: volume.mark,
        withVm,
        kind: guest && kindOf(guest),
      });
    };
  }

  /** The contents of an uploaded or downloaded ISO file of up to 4 MiB. */
  fileBytes(node: string, volid: string): Buffer {
    const { base64 } = this.cluster.storages.existing(node, volid).volume;
    return Buffer.from(base64 ?? fail(`the contents of '${volid}' were not kept`), "base64");
  }

  /** Takes options as create does, and also makes any volume that they name. */
  addVm(node: string, vmid: number, config: VmOptions, { running = false } = {}): void {
    const vm = seedVm(this.cluster, node, vmid, config);
    if (running) vm.power = "running";
    this.changed();
  }

  /** Makes a volume or a file that belongs to no config. `size` is in bytes. */
  addVolume(node: string, volid: string, size: number): void {
    seedFile(this.cluster, node, volid, size);
    this.changed();
  }

  /** As root would in the web interface. */
  editConfig(vmid: number, set: VmOptions, deleteKeys: readonly string[] = []): void {
    this.onVm(vmid, (root) => {
      const options = root.type === "lxc" ? CONTAINER_OPTIONS : VM_OPTIONS;
      const request = { set: checkOptions(this.cluster, options, set), remove: deleteKeys };
      if (root.type === "lxc") updateContainer(root, request);
      else new Update(root, request).run();
    });
  }

  attachCsiVolume(vmid: number, request: CsiVolumeRequest = {}): { slot: string; volid: string } {
    return this.onVm(vmid, (_, vm) => attachCsiVolume(this.cluster, vm, request));
  }

  detachCsiVolume(vmid: number, slot: string): void {
    this.editConfig(vmid, {}, [slot]);
  }

  snapshot(vmid: number, name = "snapshot"): void {
    this.onVm(vmid, (root) => runNow(operationsOn(root).snapshotJob(root, name)));
  }

  /** To the latest snapshot unless one is named. It leaves the VM stopped. */
  rollback(vmid: number, name?: string): void {
    this.onVm(vmid, (root, vm) =>
      runNow(operationsOn(root).rollbackJob(root, name ?? vm.snapshots.at(-1)?.name ?? "")),
    );
  }

  deleteSnapshot(vmid: number, name = "snapshot"): void {
    this.onVm(vmid, (root) => runNow(operationsOn(root).deleteSnapshotJob(root, name)));
  }

  backupAndRestore(vmid: number, { newVmid = vmid } = {}): void {
    this.onVm(vmid, (_, vm) =>
      (vm.type === "lxc" ? backupAndRestoreContainer : backupAndRestore)(this.cluster, vm, newVmid),
    );
  }

  /** A full clone, as the web interface makes one, or a linked clone of a template. */
  cloneByHand(vmid: number, newVmid: number, { linked = false } = {}): void {
    this.onVm(vmid, (root) =>
      runNow(new (root.type === "lxc" ? ContainerClone : Clone)(root, { newid: newVmid, full: !linked })),
    );
  }

  /** As root would, who first stops it and lifts its protection. Its own volumes go with it. */
  deleteVm(vmid: number): void {
    this.onVm(vmid, (_, vm) => (vm.type === "lxc" ? removeContainer : removeVm)(this.cluster, vm));
  }

  /** Attaches a volume that exists, whoever else has it. Returns the slot: the highest free SCSI one unless stated. */
  attachVolume(vmid: number, volid: string, slot = lastFreeSlot(this.vm(vmid))): string {
    this.editConfig(vmid, { [slot]: volid });
    return slot;
  }

  /** Moves a disk to another storage, and erases the source. The copy takes the lowest free number. */
  moveDisk(vmid: number, slot: string, storage: string): void {
    this.onVm(vmid, (_, vm) => moveByHand(this.cluster, vm, slot, storage));
  }

  /** Two disks trade volume names, as when both are moved away and back in the other order. Each slot keeps its data. */
  swapVolumeNames(vmid: number, slot: string, otherSlot: string): void {
    this.onVm(vmid, (_, vm) => swapVolumeNames(this.cluster, vm, slot, otherSlot));
  }

  /** Grows a disk to `size`, such as `20G`. */
  growDisk(vmid: number, slot: string, size: string): void {
    this.onVm(vmid, (_, vm) => growByHand(this.cluster, vm, slot, bytesOf(size)));
  }

  /** From now on the guest comes up only with the disk that is in `slot`. Returns a function that ends this. */
  breakOtherBootDisks(vmid: number, slot = "scsi0"): () => void {
    this.setGuest(vmid, { bootsOnlyFrom: diskAt(this.cluster, this.vm(vmid), slot).volume.mark });
    return () => this.setGuest(vmid, { bootsOnlyFrom: undefined });
  }

  /** In `rootfs` and `mpN`, `storage:size` allocates. Any volume that the options name is made, unless it exists. */
  addContainer(node: string, vmid: number, config: VmOptions, { running = false } = {}): void {
    const container = seedContainer(this.cluster, node, vmid, config);
    if (running) container.power = "running";
    this.changed();
  }

  /** Its volumes stay. */
  removeContainer(vmid: number): void {
    const container = this.cluster.containers.get(vmid);
    if (container) forgetGuest(this.cluster, container);
    this.changed();
  }

  /** Starts the guest, or pulls its plug. */
  setRunning(vmid: number, running: boolean): void {
    this.onVm(vmid, (root, vm) => {
      if (!running) operationsOn(vm).powerOff(this.cluster, vm);
      else if (!isRunning(vm)) runNow(operationsOn(vm).startJob(root));
    });
  }

  /** A failover. Local disks turn up on the new node under the same names, as if they were replicated. */
  haMove(vmid: number, node: string): void {
    this.onVm(vmid, (_, vm) => {
      if (this.cluster.node(node).name === vm.node) return;
      const replicated = isReplicatedTo(vm, node) ? replicate(this.cluster, vm, node) : undefined;
      for (const { drive, location } of localVolumesOf(this.cluster, vm)) {
        if (!location?.volume || location.content !== "images") continue;
        if (drive.shared === "1" || replicated?.has(drive.file)) continue;
        this.cluster.storages.on(node, location.store.storage.id).create(location.volume);
        location.store.remove(location.volume);
      }
      moveToNode(vm, node);
      this.cluster.ha.notice(vmid);
      const service = this.cluster.ha.services.get(vmid);
      if (service) service.node = node;
    });
  }

  /** Adds a replication job and runs it once, so that `target` has a replica of each local disk. */
  addReplication(vmid: number, target: string): void {
    this.onVm(vmid, (_, vm) => addReplication(this.cluster, vm, target));
  }

  setLock(vmid: number, lock: string | undefined): void {
    this.onVm(vmid, (_, vm) => {
      vm.config = { ...omit(vm.config, (key) => key === "lock"), ...(lock && { lock }) };
    });
  }

  private vm(vmid: number): Vm {
    return this.cluster.guest(vmid) ?? fail(`the simulator has no VM ${vmid}`);
  }

  private onVm<Result>(vmid: number, act: (root: VmContext, vm: Vm) => Result): Result {
    const vm = this.vm(vmid);
    this.changed();
    this.isActing = true;
    try {
      return this.cluster.storages.locks.bypassing(() => act(asRoot(this.cluster, vm), vm));
    } finally {
      this.isActing = false;
    }
  }
}
