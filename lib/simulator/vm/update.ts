import { createHash, randomBytes } from "node:crypto";
import { fail, ParameterError, reject } from "../errors";
import type { VmContext } from "../model/call";
import type { Config, Vm } from "../model/state";
import { noLog, type Log } from "../model/tasks";
import { fieldOf, type Shape } from "../schema/field";
import { STORED_OPTIONS } from "../schema/vm-options";
import { Allocation } from "./allocate";
import { bootOrderOf, printBootOrder } from "./boot";
import { assertDigest, assertUnlocked, assertUnprotected, isRunning, isWindows, memoryOf } from "./config";
import { checkCpuModel } from "./cpu";
import { dropUnusedThatAreAttached, erase, setAside } from "./detach";
import { driveAt, isDriveSlot, isRemovable, isUnusedSlot, parseDrive } from "./drive";
import { hotplugPending } from "./hotplug";
import { checkClipboard, checkIommu, pinnedMachine } from "./machine";
import { isNicSlot } from "./nic";
import { asStored, normalizeOptions, normalizeTags } from "./normalize";
import { applyPending, dropIdlePending, sortedEntries } from "./pending";
import {
  checkBridge,
  checkDevice,
  checkDrive,
  checkKeys,
  checkStorageAccess,
  needsOnVm,
} from "./permissions";
import { checkReplicable } from "./replication";
import { checkTagChange } from "./tags";

export interface UpdateRequest {
  readonly set: Config;
  readonly remove: readonly string[];
  readonly revert?: readonly string[];
  /** Erase the volumes of removed drives. */
  readonly force?: boolean;
  readonly digest?: string;
  readonly skipLock?: boolean;
}

export function checkConflicts({ set, remove, revert = [] }: UpdateRequest, options: Shape): void {
  for (const key of revert) {
    if (!fieldOf(options, key)) reject("revert", `unknown option '${key}'`);
    if (key in set) reject("delete", `you can't use '-${key}' and -revert ${key}' at the same time`);
  }
  for (const key of remove) {
    if (!fieldOf(options, key)) reject("delete", `unknown option '${key}'`);
    if (key in set) reject("delete", `you can't use '-${key}' and -delete ${key}' at the same time`);
    if (revert.includes(key))
      reject("revert", `you can't use '-delete ${key}' and -revert ${key}' at the same time`);
  }
}

/** Stands in for crypt(3). What matters is that each call has a new salt. */
function hashPassword(password: string): string {
  if (/^\$([156]|2[ay])\$/.test(password)) return password;
  const salt = randomBytes(4).toString("hex");
  return `$5$${salt}$${createHash("sha256").update(salt).update(password).digest("base64url")}`;
}

/**
 * One change to a VM's config. Like Proxmox's it is not atomic: each key is staged in turn, and a failure
 * leaves the earlier ones pending.
 */
export class Update {
  private readonly set: Config;
  private readonly touched: Set<string>;
  private bootOrder: string[] = [];

  /** Makes the checks that need no config. */
  constructor(
    private readonly context: VmContext,
    private readonly request: UpdateRequest,
  ) {
    const { set, remove, revert = [] } = request;
    if (Object.keys(set).length + remove.length + revert.length === 0) fail("no options specified");
    checkConflicts(request, STORED_OPTIONS);
    this.set = normalizeOptions(context.cluster, request.set);
    if (this.set.tags !== undefined) this.set.tags = normalizeTags(context.cluster, this.set.tags);
    this.touched = new Set([...request.remove, ...Object.keys(this.set)]);

    checkKeys(context, [...this.touched]);
    checkStorageAccess(context, this.set);
    for (const [key, value] of Object.entries(this.set)) {
      if (isNicSlot(key)) checkBridge(context, value);
    }
  }

  /** Makes the checks that come before any write. */
  check(): Vm {
    const { cluster, node, vmid } = this.context;
    const vm = cluster.vm(node, vmid);
    assertDigest(cluster, vm, this.request.digest);
    if (!this.request.skipLock) assertUnlocked(vm);
    checkCpuModel(this.context, this.set, vm.config);
    checkReplicable(cluster, vm, this.set);

    // The old balloon counts even when this call deletes it.
    const outcome = { ...vm.config, ...vm.pending, ...this.set };
    if (("memory" in this.set || "balloon" in this.set) && Number(outcome.balloon) > memoryOf(outcome)) {
      fail("balloon value too large (must be smaller than assigned memory)");
    }
    return vm;
  }

  run(log: Log = noLog): void {
    const { cluster } = this.context;
    const vm = this.check();
    this.bootOrder = bootOrderOf(vm.config);

    for (const key of this.request.revert ?? []) {
      this.discardStaged(vm, key);
      delete vm.deletions[key];
    }
    for (const key of this.request.remove) this.stageRemoval(vm, key, log);
    // Proxmox takes these in random order. This one lets a new CD-ROM overwrite `boot`, as Proxmox's may.
    for (const [key, value] of sortedEntries(this.set)) {
      this.stageValue(vm, key, value, log);
      dropUnusedThatAreAttached(vm);
    }
    dropIdlePending(vm);

    const failures = isRunning(vm) ? hotplugPending(cluster, vm, this.touched) : applyPending(cluster, vm);
    if (Object.keys(failures).length > 0) throw new ParameterError(failures);
  }

  private discardStaged(vm: Vm, key: string): void {
    const staged = isDriveSlot(key) ? driveAt(vm.pending, key) : undefined;
    if (staged && staged.file !== driveAt(vm.config, key)?.file) setAside(this.context.cluster, vm, staged);
    delete vm.pending[key];
  }

  private stageBootOrder(vm: Vm, order: string[]): void {
    this.bootOrder = order;
    vm.pending.boot = printBootOrder(order);
    this.touched.add("boot");
  }

  private checkPrivileges(key: string, value: string): void {
    if (isDriveSlot(key) || isUnusedSlot(key)) checkDrive(this.context, parseDrive(key, value));
    else if (key === "tags") needsOnVm(this.context, "VM.Config.Options");
    else checkDevice(this.context, key, value);
  }

  private stageRemoval(vm: Vm, key: string, log: Log): void {
    const value = vm.config[key] ?? vm.pending[key];
    if (value === undefined) return log(`cannot delete '${key}' - not set in current configuration!`);
    if (isDriveSlot(key)) assertUnprotected(vm, `can't remove drive '${key}'`);
    this.checkPrivileges(key, value);
    if (key === "tags") checkTagChange(this.context, value);

    if (isUnusedSlot(key)) {
      const drive = parseDrive(key, value);
      assertUnprotected(vm, `can't remove unused disk '${drive.file}'`);
      erase(this.context.cluster, vm, key, drive);
    }
    this.discardStaged(vm, key);
    if (isUnusedSlot(key) || key === "tags") delete vm.config[key];
    else vm.deletions[key] = this.request.force ?? false;

    const remaining = this.bootOrder.filter((device) => device !== key);
    if (remaining.length < this.bootOrder.length) this.stageBootOrder(vm, remaining);
  }

  private stageValue(vm: Vm, key: string, sent: string, log: Log): void {
    const { cluster } = this.context;
    const value = asStored(cluster, key, sent);
    if (value === undefined || value === vm.pending[key]) return;
    const old = vm.config[key];
    if (old !== undefined) this.checkPrivileges(key, old);
    this.checkPrivileges(key, value);
    if (key === "tags") checkTagChange(this.context, old, value);
    if (key === "machine") checkIommu({ machine: value });
    if (key === "vga") checkClipboard({ vga: value });

    if (isDriveSlot(key)) this.stageDrive(vm, key, value, log);
    else if (key === "boot") this.stageBoot(vm, value);
    else if (key !== "cipassword") vm.pending[key] = value;
    else vm.config[key] = isWindows({ ...vm.config, ...this.set }) ? value : hashPassword(value);
    delete vm.deletions[key];

    if (key === "ostype" && isWindows(this.set) && !this.touched.has("machine") && !vm.pending.machine) {
      vm.pending.machine = pinnedMachine(cluster, vm.config);
    }
  }

  private stageDrive(vm: Vm, slot: string, value: string, log: Log): void {
    const drive = parseDrive(slot, value);
    const old = driveAt(vm.config, slot);
    if (old?.file === drive.file && (old.version ?? "v1.2") !== (drive.version ?? "v1.2")) {
      fail("cannot change TPM state version after creation");
    }
    const allocation = new Allocation(this.context.cluster, vm, log);
    const resolved = allocation.resolve(slot, value, { ...vm.config, ...vm.pending });
    if (driveAt(vm.pending, slot)?.file !== drive.file) this.discardStaged(vm, slot);
    vm.pending[slot] = resolved;
    // Without an `order=`, every CD-ROM is bootable already.
    if (isRemovable(drive) && this.bootOrder.length > 0 && !this.bootOrder.includes(slot))
      this.stageBootOrder(vm, [...this.bootOrder, slot]);
  }

  private stageBoot(vm: Vm, boot: string): void {
    const order = bootOrderOf({ boot });
    for (const device of order) {
      const exists = device in vm.config || device in vm.pending || device in this.set;
      if (!exists || this.request.remove.includes(device))
        fail(`invalid bootorder: device '${device}' does not exist'`);
    }
    vm.pending.boot = order.length > 0 ? printBootOrder(order) : boot;
    if (order.length > 0 && vm.config.bootdisk) vm.deletions.bootdisk = false;
  }
}
