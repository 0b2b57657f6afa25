import { isBootDisk } from "../../../kinds/guest/declared";
import { othersOf } from "../../../kinds/guest/diff";
import type { ObservedVm } from "../../../kinds/guest/observed";
import type { PlacedDevice, VmContext, Wanted } from "../../../kinds/guest/platform";
import type { Statement } from "../../../kinds/guest/prop-table";
import type { Values } from "../../../kinds/guest/record";
import type { VmSpec } from "../../../kinds/guest/spec";
import { CLOUD_INIT } from "../codec/devices";
import { ownFieldsOf } from "../codec/own-fields";
import { flattenSetting, indexTag, PRESENT, tagKey } from "../codec/settings";
import { textOf } from "../props/row";
import { SETTINGS } from "../props/settings";
import { wantedFirewall } from "../../firewall/guest";
import { conversions } from "./base-volumes";
import { hasArmCpu } from "./hardware";
import { isArm, isWindows } from "./machine";
import { usesSeed } from "./seed";
import { sparingDefaults, state } from "./statements";

export const IMPLIED_SETTINGS = SETTINGS.implied;

export function wantedSettings(context: VmContext): Wanted {
  const { spec, live, record } = context;
  const tag = indexTag(record.owner);
  const statements = [
    ...state(tagKey(tag), "owner", ownFieldsOf(record).untagged ? undefined : tag),
    ...statedSettings(spec, context.devices),
    ...extraSettings(spec),
    ...withoutSnippets(context),
    ...wantedFirewall(context),
  ];
  // With a SPICE or serial display, there is no tablet unless it is asked for.
  const vga = new Map(statements).get("vga")?.value ?? live.settings.vga ?? "";
  const implied = {
    ...IMPLIED_SETTINGS,
    ...(/^(?:qxl|serial)/.test(vga) && { tablet: "0" }),
    ...(hasArmCpu(live.settings) && { cpu: "cortex-a57", machine: "virt", vga: undefined }),
  };
  const isNew = record.creatingOn !== undefined;
  const stated = new Map(isNew ? statements : sparingDefaults(statements, live.settings, implied));

  const machine = stated.get("machine");
  if (machine && isWindows(spec, live) && isPinOf(machine.value, live.settings.machine)) {
    stated.set("machine", { ...machine, value: live.settings.machine });
  }
  // An adopted UEFI VM that has run without an EFI disk does not need one now.
  if (record.adopted && live.settings.bios === "ovmf" && !live.settings.efidisk0 && !spec.secureBoot)
    stated.delete("efidisk0");
  // An EFI disk without enrolled keys need not say so, and is never written again.
  if (spec.secureBoot === false && live.settings.efidisk0 && !live.settings["efidisk0.pre-enrolled-keys"]) {
    stated.delete("efidisk0.pre-enrolled-keys");
  }
  // `agent` cannot go while someone's sub-options remain, so it goes back to off.
  const hasAgentOptions = Object.keys(live.settings).some((key) => key.startsWith("agent."));
  if (!stated.has("agent") && record.managed.includes("agent") && hasAgentOptions) {
    stated.set("agent", { prop: "agent", value: "0" });
  }
  for (const [key, wanted] of conversions(context, [...stated])) stated.set(key, wanted);
  return { stated, defaults: creationDefaults(context) };
}

/** `cicustom` has only sub-options, so unsetting it means unsetting each. */
function withoutSnippets({ spec, live, record }: VmContext): Statement[] {
  const keys = spec.proxmox?.extra?.cicustom === "" ? [...Object.keys(live.settings), ...record.managed] : [];
  return keys.flatMap((key) => (key.startsWith("cicustom.") ? state(key, "proxmox.extra.cicustom", "") : []));
}

/** Proxmox pins a Windows VM's machine to the version of the day, which is no drift. */
function isPinOf(wanted: string | undefined, actual = ""): boolean {
  if (wanted === "q35") return actual.startsWith("pc-q35-");
  if (wanted === "pc") return actual.startsWith("pc-i440fx-");
  return actual.startsWith(`${wanted}+pve`);
}

export function statedSettings(spec: VmSpec, devices: readonly PlacedDevice[]): Statement[] {
  const firmware = spec.secureBoot ? "uefi" : spec.firmware;
  const stated = {
    ...spec,
    memory: spec.memoryBytes,
    // There is no trim without the agent.
    agent: spec.agent ?? ((spec.proxmox?.agentTrim && spec.proxmox.extra?.agent === undefined) || undefined),
    firmware,
    secureBoot: firmware === "uefi" ? spec.secureBoot : undefined,
    // A seed carries these itself.
    ...(usesSeed(spec) && { cloudInit: undefined, dns: undefined }),
  };
  return SETTINGS.statements(stated, { spec, devices });
}

export function extraSettings({ proxmox }: VmSpec): Statement[] {
  return Object.entries(proxmox?.extra ?? {}).flatMap(([key, value]) => {
    const prop = `proxmox.extra.${key}`;
    if (value === "") return state(key, prop, "");
    return flattenSetting(key, textOf(value)).flatMap(([flatKey, text]) => state(flatKey, prop, text));
  });
}

function creationDefaults({ spec, live, record, devices }: VmContext): Values {
  if (record.creatingOn === undefined) return {};
  const { kind } = spec.source;
  const isClone = kind === "template" || kind === "vm";
  const runs = (spec.power ?? "running") === "running" && !spec.isTemplate;
  const order = isClone
    ? ""
    : defaultBootOrder(devices, live.devices.find((device) => device.kind === "nic")?.slot);
  const skipsUpgrade = !usesSeed(spec) && (kind === "image" || (isClone && spec.cloudInit !== undefined));
  return {
    ...(!isClone && initialSettings(spec, live)),
    ...(kind === "image" && { serial0: "socket" }),
    ...(skipsUpgrade && { ciupgrade: "0" }),
    ...((runs || live.settings.onboot !== undefined) && { onboot: textOf(runs) }),
    ...(order !== "" && { "boot.order": order }),
  };
}

/** An ARM VM has no BIOS, and Proxmox itself picks a CPU that suits the host. */
function initialSettings(spec: VmSpec, live: ObservedVm): Values {
  const initial = SETTINGS.initial;
  if (!isArm(spec, live)) return initial;
  const statesFirmware = (spec.firmware ?? spec.proxmox?.extra?.bios) !== undefined;
  return { ...othersOf(initial, ["cpu"]), ...(!statesFirmware && { bios: "ovmf", efidisk0: PRESENT }) };
}

/** A disk in the boot order cannot be unplugged, so a data disk joins it only as an installer's target. */
function defaultBootOrder(devices: readonly PlacedDevice[], inheritedNic: string | undefined): string {
  const cdroms = devices.filter((device) => device.kind === "cdrom" && device.name !== CLOUD_INIT);
  const disk =
    devices.find(isBootDisk) ??
    (cdroms.length > 0 ? devices.find((device) => device.kind === "disk") : undefined);
  const nic = devices.find((device) => device.kind === "nic")?.slot ?? inheritedNic;
  return [disk?.slot, ...cdroms.map((cdrom) => cdrom.slot), nic].filter(Boolean).join(";");
}
