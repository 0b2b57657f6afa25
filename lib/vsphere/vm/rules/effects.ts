import type { ObservedVm } from "../../../kinds/guest/observed";
import type { Action, Change, Effect } from "../../../kinds/guest/step";
import { BOOT_DISK } from "../../../kinds/guest/spec";
import { PLACE_KEYS } from "../keys";

const LIVE_SETTINGS = new Set(["name", "annotation", "bootOrder", "cloudInit", "ignition", ...PLACE_KEYS]);
const LIVE_OPTIONS = new Set(["network", "iso"]);

/** vSphere stages nothing: a change reaches a running VM at once, or needs it stopped. */
export function effectOf(action: Action, live: ObservedVm): Effect {
  return isLive(action, live) ? "live" : "offline";
}

function isLive(action: Action, live: ObservedVm): boolean {
  if (action.type === "set") return isLiveSetting(action, live);
  if (action.type === "update-device") return action.changes.every(({ key }) => LIVE_OPTIONS.has(key));
  if (action.type === "add-disk" && action.source) return false;
  // vSphere pulls a device out without asking the guest, which may be meant only for one that goes for good.
  if ("to" in action && action.to !== undefined) return false;
  if (action.type === "detach-disk" && action.name === BOOT_DISK) return false;
  if (action.type === "move-disk" || !("slot" in action)) return true;
  // IDE has no hot plug, and only a SCSI disk grows in every version while it is in use.
  if (action.type === "grow-disk") return action.slot.startsWith("scsi");
  return !action.slot.startsWith("ide");
}

function isLiveSetting({ key, after }: Change, { settings }: ObservedVm): boolean {
  const grows = Number(after) > Number(settings[key]);
  if (key === "memoryMB") return grows && settings.memoryHotAddEnabled === "true";
  if (key === "numCPUs") {
    const fillsSockets = Number(after) % Number(settings.numCoresPerSocket) === 0;
    return grows && fillsSockets && settings.cpuHotAddEnabled === "true";
  }
  // Other advanced settings are read when the VM is powered on.
  return LIVE_SETTINGS.has(key) || key.startsWith("guestinfo.");
}
