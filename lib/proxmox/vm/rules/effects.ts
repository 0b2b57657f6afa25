import type { ObservedVm } from "../../../kinds/guest/observed";
import type { SettingPhase } from "../../../kinds/guest/rules";
import type { Action, Change, Effect, StepOf } from "../../../kinds/guest/step";
import { busOf } from "../codec/devices";
import { configKeyOf } from "../codec/settings";

/* What Proxmox can change on a running VM. A wrong guess here only mislabels a step: Proxmox stages it. */

export const CLOUD_INIT_KEYS: ReadonlySet<string> = new Set(
  "ciuser cipassword sshkeys ciupgrade citype cicustom nameserver searchdomain".split(" "),
);

const ALWAYS_LIVE = new Set([
  ..."name description tags onboot startup protection shares hookscript pool ha".split(" "),
  ..."migrate_speed migrate_downtime vmstatestorage cpulimit cpuunits".split(" "),
  ...CLOUD_INIT_KEYS,
]);
const HOTPLUG_FLAG_OF: Readonly<Record<string, string>> = { memory: "memory", vcpus: "cpu", tablet: "usb" };
const USB_HOTPLUG_SYSTEMS = new Set(["l26", "win8", "win10", "win11"]);
const STAGED_DISK_OPTIONS = new Set("aio cache discard iothread queues ssd ro vendor product".split(" "));
const REPLUGGING_NIC_OPTIONS = new Set(["model", "macaddr", "queues", "mtu"]);

export function hotplugFlags(hotplug: string | undefined): string[] {
  return hotplug === undefined || hotplug === "1" ? ["network", "disk", "usb"] : hotplug.split(/[,; ]+/);
}

const hotplugs = (live: ObservedVm, flag: string | undefined): boolean =>
  flag !== undefined && hotplugFlags(live.traits.hotplug).includes(flag);

const liveIf = (condition: boolean): Effect => (condition ? "live" : "staged");

export function effectOf(action: Action, live: ObservedVm): Effect {
  switch (action.type) {
    case "set":
      return settingEffect(action, live);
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
      // A device that is passed through ties a running VM to its node.
      return live.devices.some(({ kind }) => kind === "pci" || kind === "usb") ? "offline" : "live";
    case "create":
    case "record":
    case "erase-disk":
    case "erase-file":
    case "shutdown":
    case "start":
    case "tidy":
    case "destroy":
      return "live";
  }
}

const deviceAt = (live: ObservedVm, slot: string): { kind: string; staged?: string } | undefined =>
  [...live.disks, ...live.devices].find((device) => device.slot === slot);

function settingEffect({ key, before, after }: Change, live: ObservedVm): Effect {
  if (key === "template") return "offline";
  if (key === "hotplug") return liveIf(!/cpu|memory/.test(`${before} ${after}`));
  if (key === "balloon") return liveIf(before !== "0" && after !== "0");
  const isLive =
    ALWAYS_LIVE.has(configKeyOf(key)) || key === "agent.fstrim_cloned_disks" || key.startsWith("ipconfig");
  return liveIf(isLive || hotplugs(live, HOTPLUG_FLAG_OF[key]));
}

function plugEffect(slot: string, live: ObservedVm): Effect {
  const flags: Readonly<Record<string, string>> = {
    scsi: "disk",
    virtio: "disk",
    net: "network",
    ...(USB_HOTPLUG_SYSTEMS.has(live.settings.ostype ?? "") && { usb: "usb" }),
  };
  return liveIf(hotplugs(live, flags[busOf(slot)]));
}

function removalEffect(
  action: Extract<Action, { type: "detach-disk" | "remove-device" }>,
  live: ObservedVm,
): Effect {
  if (deviceAt(live, action.slot)?.staged === "add") return "live";
  const isBootDisk = action.type === "detach-disk" && live.traits.bootOrder?.split(";").includes(action.slot);
  const effect = isBootDisk ? "offline" : plugEffect(action.slot, live);
  // A move goes on only once the old slot is empty.
  return effect === "staged" && action.to !== undefined ? "offline" : effect;
}

function updateEffect(
  { kind, slot, changes }: Omit<StepOf<"update-device">, "effect">,
  live: ObservedVm,
): Effect {
  switch (kind) {
    case "disk":
      return liveIf(!changes.some(({ key }) => STAGED_DISK_OPTIONS.has(key)));
    case "nic":
      return changes.some(({ key }) => REPLUGGING_NIC_OPTIONS.has(key)) ? plugEffect(slot, live) : "live";
    case "cdrom":
      return "live";
    case "pci":
    case "usb":
      return plugEffect(slot, live);
  }
}

export function phaseOf({ key, after }: Pick<Change, "key" | "after">): SettingPhase {
  // HA would start the VM itself, and a template can no longer be finished.
  if (key === "template" || (configKeyOf(key) === "ha" && after !== undefined)) return "last";
  // The boot order may name only devices that exist, and protection forbids removing any.
  return configKeyOf(key) === "boot" || (key === "protection" && after === "1")
    ? "after-devices"
    : "before-devices";
}
