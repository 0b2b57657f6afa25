import { fail } from "../errors";
import { vmJob, type VmCall } from "../model/call";
import type { Vm } from "../model/state";
import type { Job } from "../model/tasks";
import { volidOf } from "../model/volume-name";
import { makeBase } from "./allocate";
import { assertUnlocked, isRunning, isTemplate } from "./config";
import { disksOf, isHostPath, printDrive } from "./drive";

function checkConvertible({ cluster, node, vmid, params }: VmCall): Vm {
  const vm = cluster.vm(node, vmid);
  assertUnlocked(vm);
  if (vm.snapshots.length > 0) fail("unable to create template, because VM contains snapshots");
  if (isTemplate(vm.config) && !params.get("disk")) fail("you can't convert a template to a template");
  if (isRunning(vm)) fail("you can't convert a VM to template if VM is running");
  return vm;
}

/** Renames every attached disk, even one that belongs to another VM. */
export function templateJob(call: VmCall): Job {
  const { cluster, node, params } = call;
  checkConvertible(call);
  return vmJob(call, "qmtemplate", () => {
    const { config } = checkConvertible(call);
    config.template = "1";
    for (const [slot, drive] of disksOf(config)) {
      if (isHostPath(drive) || !params.selects("disk", slot)) continue;
      const { store, volume } = cluster.storages.existing(node, drive.file);
      config[slot] = printDrive({ ...drive, file: volidOf(makeBase(store, volume)) });
    }
  });
}
