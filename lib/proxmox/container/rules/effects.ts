import type { Effect } from "../../../engine/plan";
import type { ObservedDevice, ObservedVm } from "../../../kinds/guest/observed";
import { type Action, isArrival, isDeparture, type Step } from "../../../kinds/guest/step";
import { deviceAt, parseDrive } from "../../vm/codec/devices";
import { configKeyOf } from "../../vm/codec/settings";
import { CONTAINER_SETTINGS } from "../props";

/* What Proxmox can change on a running container. It stages the rest, and applies that when the container stops. */

/** Of the keys that have no row to say so. */
const LIVE_KEYS = /^(?:cpulimit|cpuunits|hookscript|tags|startup|ha|firewall)$/;
const UNPLUGGED_LIVE = /^net\d$/;

export function effectOnContainer(action: Action, live: ObservedVm, earlier: readonly Step[] = []): Effect {
  if (action.type === "set") {
    if (action.key === "template") return "offline";
    return (CONTAINER_SETTINGS.isLive(action, live) ?? LIVE_KEYS.test(configKeyOf(action.key)))
      ? "live"
      : "staged";
  }
  if (action.type === "move-disk" || action.type === "migrate") return "offline";
  if (isArrival(action) && action.type !== "add-device" && wouldCover(action, live)) return "offline";
  if (handsOverName(action, live, earlier)) return "offline";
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

/** The name inside the container that a NIC gets by this. */
export function newInterfaceName(action: Action): string | undefined {
  if (!("kind" in action) || action.kind !== "nic" || action.type === "remove-device") return undefined;
  return action.type === "add-device"
    ? action.options.name
    : action.changes.find(({ key }) => key === "name")?.after;
}

/** No two interfaces can have one name even for a moment. So the NIC that takes one waits, and with it the one that gives it up. */
function handsOverName(action: Action, live: ObservedVm, earlier: readonly Step[]): boolean {
  const name = newInterfaceName(action);
  if (name === undefined || !("slot" in action)) return false;
  const holder = live.devices.find(({ slot, options }) => slot !== action.slot && options.name === name);
  const freesIt = (step: Step): boolean =>
    step.effect === "live" &&
    "slot" in step &&
    step.slot === holder?.slot &&
    (isDeparture(step) || newInterfaceName(step) !== undefined);
  if (holder && !earlier.some(freesIt)) return true;
  const own = deviceAt(live, action.slot)?.options.name;
  return (
    own !== undefined && earlier.some((step) => step.effect !== "live" && newInterfaceName(step) === own)
  );
}

/** Whether it would be mounted over one that the running container still has, though it may be about to leave. */
function wouldCover(
  { slot, options: { path = "" } }: Pick<ObservedDevice, "slot" | "options">,
  live: ObservedVm,
): boolean {
  return live.disks.some((disk) => {
    const before = live.staged.find(({ key }) => key === disk.slot)?.before;
    const now = before === undefined ? disk.options.path : parseDrive(before).options.mp;
    return disk.slot !== slot && isWithin(now, path);
  });
}

export const isWithin = (inner: string | undefined, outer: string | undefined): boolean =>
  `${inner}/`.startsWith(`${outer}/`);
