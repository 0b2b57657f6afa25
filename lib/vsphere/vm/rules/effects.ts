import type { Effect } from "../../../engine/plan";
import { applyChanges } from "../../../kinds/guest/diff";
import type { ObservedVm } from "../../../kinds/guest/observed";
import { BOOT_DISK } from "../../../kinds/guest/spec";
import type { Action, Step } from "../../../kinds/guest/step";
import { NIC_OPTIONS, SETTINGS } from "../props";

/** vSphere stages nothing: a change reaches a running VM at once, or needs it stopped. */
export function effectOf(action: Action, live: ObservedVm, earlier: readonly Step[] = []): Effect {
  // A reservation may take the memory that has just been added.
  const added = earlier.find(
    (step) => step.type === "set" && step.key === "memoryMB" && step.effect === "live",
  );
  const vm = added?.type === "set" ? { ...live, settings: applyChanges(live.settings, [added]) } : live;
  return isLive(action, vm) ? "live" : "offline";
}

function isLive(action: Action, live: ObservedVm): boolean {
  if (action.type === "set") {
    // Other advanced settings are read when the VM is powered on.
    return SETTINGS.isLive(action, live) ?? /^(?:cloudInit$|ignition$|guestinfo\.|tags\.)/.test(action.key);
  }
  if (action.type === "update-device")
    return (
      action.kind === "cdrom" ||
      action.changes.every((change) => NIC_OPTIONS.isLive(change, live) ?? change.key === "connected")
    );
  if (action.type === "add-disk" && action.source) return false;
  // vSphere pulls a device out without asking the guest, which may be meant only for one that goes for good.
  if ("to" in action && action.to !== undefined) return false;
  if (action.type === "detach-disk" && action.name === BOOT_DISK) return false;
  if (action.type === "move-disk" || !("slot" in action)) return true;
  // IDE has no hot plug, and only a SCSI disk grows in every version while it is in use.
  if (action.type === "grow-disk") return action.slot.startsWith("scsi");
  return !action.slot.startsWith("ide");
}
