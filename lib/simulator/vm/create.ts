import { randomUUID } from "node:crypto";
import { startTask, type VmCall } from "../model/call";
import { secondsOn } from "../model/clock";
import { VERSIONS, type Cluster } from "../model/cluster";
import type { Config } from "../model/state";
import { omit } from "../records";
import { VM_OPTIONS } from "../schema/vm-options";
import { Allocation } from "./allocate";
import { defaultBootOrder, printBootOrder } from "./boot";
import { isWindows } from "./config";
import { checkCpuModel } from "./cpu";
import { drivesOf, isDriveSlot } from "./drive";
import { checkClipboard, checkIommu, pinnedMachine } from "./machine";
import { asStored, dropEmptyDescription, normalizeOptions, normalizeTags } from "./normalize";
import {
  checkAllocate,
  checkDevice,
  checkKeys,
  checkStorageAccess,
  needsOnVm,
  type PooledContext,
} from "./permissions";
import { startJob } from "./power";
import { checkTagChange } from "./tags";

/**
 * Proxmox passes an empty Perl hash as the tags that a new VM had before, and reads it as a tag that is being
 * removed. So unless tags are free, only Sys.Modify can create a VM with tags, even with allowed ones.
 */
const PHANTOM_TAG = "HASH(0x5f3c1a2b4d60)";

function checkCreate(context: PooledContext, options: Config, start: boolean): void {
  const { cluster, caller, vmid } = context;
  checkCpuModel(context, options);
  checkStorageAccess(context, options);
  checkKeys(context, Object.keys(options));
  for (const [key, value] of Object.entries(options)) checkDevice(context, key, value);
  if (cluster.release === 8) return;
  if (start) needsOnVm(context, "VM.PowerMgmt");
  // On the VM's path alone, where a token that only has the pool holds nothing yet.
  if (options.tags) caller.needs(`/vms/${vmid}`, "VM.Config.Options");
}

/** The whole config of a new VM: its drives allocated, and what Proxmox adds by itself. */
export function buildConfig(cluster: Cluster, options: Config, allocation: Allocation): Config {
  const config: Config = {};
  for (const [key, sent] of Object.entries(omit(options, isDriveSlot))) {
    const value = asStored(cluster, key, sent);
    if (value !== undefined) config[key] = value;
  }
  for (const [slot] of drivesOf(options))
    config[slot] = allocation.resolve(slot, options[slot] ?? "", config);

  dropEmptyDescription(config);
  config.boot ??= printBootOrder(defaultBootOrder(config));
  config.smbios1 ??= `uuid=${randomUUID()}`;
  if (config.arch !== "aarch64") config.vmgenid ??= randomUUID();
  config.meta ??= `creation-qemu=${VERSIONS[cluster.release].qemu},ctime=${secondsOn(cluster.settings.clock)}`;
  return config;
}

/** Claims the id with a stub, and leaves the rest to a task. */
export function createVm(call: VmCall): string {
  const { cluster, caller, node, vmid, params } = call;
  const pool = params.get("pool");
  checkAllocate({ ...call, pool });
  const options = normalizeOptions(cluster, params.pick(VM_OPTIONS));
  if (options.tags && cluster.release === 9) options.tags = normalizeTags(cluster, options.tags);
  checkCreate({ ...call, pool }, options, params.flag("start"));
  if (params.flag("ha-managed")) caller.needs("/", "Sys.Console");
  if (isWindows(options)) options.machine = pinnedMachine(cluster, options);

  const vm = cluster.addVm(node, vmid, { lock: "create" });
  let allocation: Allocation | undefined;
  return startTask(call, {
    type: "qmcreate",
    id: vmid,
    locks: [{ vmid }],
    errorPrefix: `unable to create VM ${vmid} - `,
    finish(log) {
      checkIommu(options);
      checkClipboard(options);
      if (options.tags && cluster.release === 9) checkTagChange(call, PHANTOM_TAG, options.tags);
      allocation = new Allocation(cluster, vm, log);
      vm.config = buildConfig(cluster, options, allocation);
      vm.pool = pool;
      if (params.flag("ha-managed"))
        cluster.ha.setResource(vm, { state: params.flag("start") ? "started" : "stopped" });
      if (params.flag("start")) startTask({ ...call, fault: undefined }, startJob(call));
    },
    undo() {
      allocation?.undo();
      cluster.vms.delete(vmid);
    },
  });
}
