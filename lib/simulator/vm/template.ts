import { fail } from "../errors";
import { startTask, type VmCall } from "../model/call";
import type { Vm } from "../model/state";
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
export function convertToTemplate(call: VmCall): string {
  const { cluster, node, vmid, params } = call;
  checkConvertible(call);
  return startTask(call, {
    type: "qmtemplate",
    id: vmid,
    locks: [{ vmid }],
    finish() {
      const { config } = checkConvertible(call);
      config.template = "1";
      for (const [slot, drive] of disksOf(config)) {
        if (isHostPath(drive) || (params.get("disk") ?? slot) !== slot) continue;
        const { store, volume } = cluster.storages.existing(node, drive.file);
        config[slot] = printDrive({ ...drive, file: volidOf(makeBase(store, volume)) });
      }
    },
  });
}
