import type { Effect } from "../../../engine/plan";
import type { ObservedDevice, ObservedVm } from "../../../kinds/guest/observed";
import type { SettingPhase } from "../../../kinds/guest/platform";
import { type Action, type Change, isDeparture, type Step } from "../../../kinds/guest/step";
import { busOf, deviceAt, EMPTY_DRIVE } from "../codec/devices";
import { configKeyOf } from "../codec/settings";
import { OPTIONS } from "../props/devices";
import { hotplugs } from "../props/hotplug";
import type { SettingRow } from "../props/row";
import { CLOUD_INIT_ROWS, DNS_ROWS, SETTINGS } from "../props/settings";
import { changeOf } from "./steps";

/* What Proxmox can change on a running VM. A wrong guess here only mislabels a step: Proxmox stages it. */

export const CLOUD_INIT_KEYS: ReadonlySet<string> = new Set([
  ...Object.values<SettingRow>({ ...CLOUD_INIT_ROWS, ...DNS_ROWS }).flatMap(({ key }) => key ?? []),
  "citype",
  "cicustom",
]);

// These two are of keys that only `extra` reaches. The others have their rows.
const LIVE_KEYS =
  /^(?:shares|hookscript|migrate_(?:speed|downtime)|vmstatestorage|cpu(?:limit|units)|citype|cicustom|ipconfig\d+|tags|startup|ha|firewall)$/;
const STAGED_DISK_OPTIONS = new Set(["queues", "vendor", "product"]);
const USB_HOTPLUG_SYSTEMS = new Set(["l26", "win8", "win10", "win11"]);

type ActionOf<Type> = Extract<Action, { type: Type }>;

const liveIf = (condition: boolean): Effect => (condition ? "live" : "staged");

export function effectOf(action: Action, vm: ObservedVm, earlier: readonly Step[] = []): Effect {
  // Devices are written after the settings, and so meet the new `hotplug`.
  const change = changeOf(earlier, "hotplug");
  const live =
    change?.effect === "live" ? { ...vm, traits: { ...vm.traits, hotplug: change.after ?? "1" } } : vm;
  switch (action.type) {
    case "set":
      return settingEffect(action, vm);
    case "add-disk":
    case "attach-disk":
    case "add-device":
      return deviceAt(live, action.slot)?.staged === "remove" ? "live" : plugEffect(action.slot, live);
    case "detach-disk":
    case "remove-device":
      return removalEffect(action, live);
    case "update-device":
      return updateEffect(action, live);
    case "grow-disk":
    case "move-disk":
      return deviceAt(live, action.slot)?.staged === "add" ? "offline" : "live";
    case "migrate":
      return live.devices.some((device) => tiesToNode(device, earlier)) ? "offline" : "live";
    case "create":
    case "record":
    case "erase-disk":
    case "erase-file":
    case "shutdown":
    case "start":
    case "hook":
    case "await-return":
    case "release":
    case "tidy":
    case "destroy":
      return "live";
  }
}

/** A device that is passed through does, and so may the ISO of a drive that goes only at the next start. */
function tiesToNode({ kind, slot, staged, options }: ObservedDevice, earlier: readonly Step[]): boolean {
  if (kind !== "cdrom") return kind === "pci" || kind === "usb";
  const leavesLater = earlier.some(
    (step) => isDeparture(step) && step.slot === slot && step.effect !== "live",
  );
  return options.iso !== EMPTY_DRIVE && (staged === "remove" || leavesLater);
}

function settingEffect(change: Change, live: ObservedVm): Effect {
  const { key } = change;
  if (key === "template") return "offline";
  const isLiveExtra = LIVE_KEYS.test(configKeyOf(key)) || (key === "vcpus" && hotplugs(live, "cpu"));
  return liveIf(SETTINGS.isLive(change, live) ?? isLiveExtra);
}

function plugEffect(slot: string, live: ObservedVm): Effect {
  const { before: system = "" } = live.staged.find(({ key }) => key === "ostype") ?? {
    before: live.settings.ostype,
  };
  const flags: Readonly<Record<string, string>> = {
    scsi: "disk",
    virtio: "disk",
    net: "network",
    ...(USB_HOTPLUG_SYSTEMS.has(system) && { usb: "usb" }),
  };
  return liveIf(hotplugs(live, flags[busOf(slot)]));
}

function removalEffect(action: ActionOf<"detach-disk" | "remove-device">, live: ObservedVm): Effect {
  if (deviceAt(live, action.slot)?.staged === "add") return "live";
  const isBootDisk = action.type === "detach-disk" && live.traits.bootOrder?.split(";").includes(action.slot);
  const effect = isBootDisk ? "offline" : plugEffect(action.slot, live);
  // A move goes on only once the old slot is empty.
  return effect === "staged" && action.to !== undefined ? "offline" : effect;
}

function updateEffect({ kind, slot, changes }: ActionOf<"update-device">, live: ObservedVm): Effect {
  if (kind === "pci" || kind === "usb") return plugEffect(slot, live);
  return liveIf(
    changes.every(
      (change) =>
        OPTIONS[kind].isLive(change, live) ?? (kind !== "disk" || !STAGED_DISK_OPTIONS.has(change.key)),
    ),
  );
}

export function phaseOf({ key, after }: Pick<Change, "key" | "after">): SettingPhase {
  // HA would start the VM itself, and a template can no longer be finished.
  if (configKeyOf(key) === "template" || (configKeyOf(key) === "ha" && after !== undefined)) return "last";
  // The boot order may name only devices that exist, and protection forbids removing any.
  return configKeyOf(key) === "boot" || (key === "protection" && after === "1")
    ? "after-devices"
    : "before-devices";
}
