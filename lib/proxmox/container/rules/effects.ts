import type { Effect } from "../../../engine/plan";
import type { ObservedVm } from "../../../kinds/guest/observed";
import { type Action, isDeparture } from "../../../kinds/guest/step";
import { deviceAt } from "../../vm/codec/devices";
import { configKeyOf } from "../../vm/codec/settings";
import { CONTAINER_SETTINGS } from "../props";

/* What Proxmox can change on a running container. It stages the rest, and applies that when the container stops. */

/** Of the keys that only `extra` reaches. The others have their rows. */
const LIVE_KEYS = /^(?:cpulimit|cpuunits|hookscript|tags|startup|ha)$/;
const UNPLUGGED_LIVE = /^net\d$/;

export function effectOnContainer(action: Action, live: ObservedVm): Effect {
  if (action.type === "set") {
    if (action.key === "template") return "offline";
    return (CONTAINER_SETTINGS.isLive(action, live) ?? LIVE_KEYS.test(configKeyOf(action.key)))
      ? "live"
      : "staged";
  }
  if (action.type === "move-disk" || action.type === "migrate") return "offline";
  if (action.type === "update-device") return action.kind === "nic" ? "live" : "staged";
  if (
    !isDeparture(action) ||
    UNPLUGGED_LIVE.test(action.slot) ||
    deviceAt(live, action.slot)?.staged === "add"
  )
    return "live";
  // A move goes on only once the old slot is empty.
  return action.to === undefined ? "staged" : "offline";
}
