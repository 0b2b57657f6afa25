import { PlatformError } from "../apply/faults";
import { isLost, type LostMachine, type Machine } from "./read/machine";

/** vSphere would let us erase or attach a disk that a stopped VM, or a linked clone, still rests on. */
export function refuseIfShared(
  files: readonly string[],
  ownerId: string | undefined,
  machines: readonly (Machine | LostMachine)[],
): void {
  for (const machine of machines) {
    if (isLost(machine) || machine.id === ownerId) continue;
    const file = machine.disks.flatMap((disk) => disk.files).find((each) => files.includes(each));
    if (file === undefined) continue;
    throw new PlatformError("failed", {
      code: "disk-in-use",
      summary: `The disk ${file} is in use by the VM ${machine.name}.`,
      fix: "Detach it there, or remove that VM, first.",
    });
  }
}
