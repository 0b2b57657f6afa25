import { isBootDisk } from "../../../kinds/guest/declared";
import type { PlacedDevice, VmContext, Wanted } from "../../../kinds/guest/rules";
import type { Values } from "../../../kinds/guest/record";
import { formatSize } from "../../../spec/size";
import type { VmSpec } from "../../../kinds/guest/spec";
import { CLOUD_INIT } from "../codec/devices";
import { markOf, storedForm } from "../../codec/notes";
import { flattenSetting, indexTag, PRESENT, tagKey } from "../codec/settings";
import { passwordMark, usesSeed } from "./seed";
import { sparingDefaults, state, type Statement, textOf } from "./statements";

/** What Proxmox assumes for a key that is unset. */
export const IMPLIED_SETTINGS: Values = {
  agent: "0",
  bios: "seabios",
  ciupgrade: "1",
  cores: "1",
  cpu: "kvm64",
  "efidisk0.pre-enrolled-keys": "0",
  machine: "pc",
  memory: "512M",
  onboot: "0",
  ostype: "other",
  protection: "0",
  scsihw: "lsi",
  sockets: "1",
};

const NEW_VM_DEFAULTS: Values = {
  cores: "2",
  memory: "2G",
  cpu: "x86-64-v2-AES",
  scsihw: "virtio-scsi-single",
  agent: "1",
};

export const isWindows = (ostype: string | undefined): boolean => ostype?.startsWith("w") ?? false;

export function wantedSettings(context: VmContext): Wanted {
  const { spec, live, record } = context;
  const tag = indexTag(record.owner);
  const statements = [
    ...state(tagKey(tag), "owner", tag),
    ...statedSettings(spec, context.devices),
    ...extraSettings(spec),
  ];
  const stated = new Map(
    record.adopted ? sparingDefaults(statements, live.settings, IMPLIED_SETTINGS) : statements,
  );

  const machine = stated.get("machine");
  if (machine && isWindows(live.settings.ostype) && isPinOf(machine.value, live.settings.machine)) {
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
  return { stated, defaults: creationDefaults(context) };
}

/** Proxmox pins a Windows VM's machine to the version of the day, which is no drift. */
function isPinOf(wanted: string | undefined, actual = ""): boolean {
  if (wanted === "q35") return actual.startsWith("pc-q35-");
  if (wanted === "pc") return actual.startsWith("pc-i440fx-");
  return actual.startsWith(`${wanted}+pve`);
}

export function statedSettings(spec: VmSpec, devices: readonly PlacedDevice[]): Statement[] {
  const { proxmox = {} } = spec;
  const slotOf = (name: string): string | undefined => devices.find((device) => device.name === name)?.slot;
  return [
    ...state("name", "name", spec.name),
    ...state("cores", "cores", spec.cores),
    ...state("memory", "memory", spec.memoryBytes && formatSize(spec.memoryBytes)),
    ...state("balloon", "balloon", balloonValue(spec.balloon)),
    ...state("agent", "agent", spec.agent),
    ...state("onboot", "startOnBoot", spec.startOnBoot),
    ...state("boot.order", "bootOrder", spec.bootOrder?.flatMap((name) => slotOf(name) ?? []).join(";")),
    ...(spec.tags ?? []).flatMap((tag) => state(tagKey(tag), "tags", tag)),
    ...description(spec),
    ...firmware(spec),
    ...(usesSeed(spec) ? [] : builtInCloudInit(spec)),
    ...state("cpu", "proxmox.cpuType", proxmox.cpuType),
    ...state("sockets", "proxmox.sockets", proxmox.sockets),
    ...state("machine", "proxmox.machine", proxmox.machine === "i440fx" ? "pc" : proxmox.machine),
    ...state("ostype", "proxmox.osType", proxmox.osType),
    ...state("scsihw", "proxmox.scsiController", proxmox.scsiController),
    ...state("serial0", "proxmox.serialPort", switched(proxmox.serialPort, "socket")),
    ...state("protection", "proxmox.protection", proxmox.protection),
    ...state("template", "proxmox.isTemplate", switched(proxmox.isTemplate, "1")),
    ...state("pool", "proxmox.pool", proxmox.pool),
    ...state("startup.order", "proxmox.startup", proxmox.startup?.order),
    ...state("startup.up", "proxmox.startup", proxmox.startup?.upSeconds),
    ...state("startup.down", "proxmox.startup", proxmox.startup?.downSeconds),
    ...highAvailability(spec),
  ];
}

export function extraSettings({ proxmox }: VmSpec): Statement[] {
  return Object.entries(proxmox?.extra ?? {}).flatMap(([key, value]) => {
    const prop = `proxmox.extra.${key}`;
    if (value === "") return state(key, prop, "");
    return flattenSetting(key, textOf(value)).flatMap(([flatKey, text]) => state(flatKey, prop, text));
  });
}

/** A key that is either there, with `value`, or unset. */
function switched(isOn: boolean | undefined, value: string): string | undefined {
  return isOn === undefined ? undefined : isOn ? value : "";
}

/** Unset means a device without a floor, and 0 means no device. */
function balloonValue(balloon: VmSpec["balloon"]): string | undefined {
  if (typeof balloon === "number") return balloon === 0 ? "0" : formatSize(balloon);
  return balloon === undefined ? undefined : balloon ? "" : "0";
}

function description(spec: VmSpec): Statement[] {
  if (spec.description === undefined) return [];
  const value = storedForm(spec.description) || undefined;
  return [["description", { prop: "description", value, mark: value && markOf(value) }]];
}

function firmware(spec: VmSpec): Statement[] {
  const kind = spec.secureBoot ? "uefi" : spec.firmware;
  return [
    ...state("bios", "firmware", kind && { uefi: "ovmf", bios: "seabios" }[kind]),
    ...(kind === "uefi" ? state("efidisk0", "firmware", PRESENT) : []),
    ...(kind === "uefi" ? state("efidisk0.pre-enrolled-keys", "secureBoot", spec.secureBoot) : []),
    ...state("tpmstate0", "tpm", switched(spec.tpm, PRESENT)),
  ];
}

function builtInCloudInit({ cloudInit = {}, dns = {} }: VmSpec): Statement[] {
  const mark = cloudInit.password && passwordMark(cloudInit.password);
  const password: Statement[] = mark
    ? [["cipassword", { prop: "cloudInit.password", value: mark, mark }]]
    : [];
  return [
    ...state("ciuser", "cloudInit.user", cloudInit.user),
    ...state("sshkeys", "cloudInit.sshKeys", cloudInit.sshKeys?.join("\n")),
    ...password,
    ...state("ciupgrade", "cloudInit.upgrade", cloudInit.upgrade),
    ...state("nameserver", "dns.servers", dns.servers?.join(" ")),
    ...state("searchdomain", "dns.search", dns.search?.join(" ")),
  ];
}

function highAvailability({ proxmox: { ha } = {} }: VmSpec): Statement[] {
  if (!ha) return state("ha", "proxmox.ha", switched(ha, "on"));
  return [
    ...state("ha", "proxmox.ha", "on"),
    ...state("ha.group", "proxmox.ha.group", ha.group),
    ...state("ha.max_restart", "proxmox.ha.maxRestart", ha.maxRestart),
    ...state("ha.max_relocate", "proxmox.ha.maxRelocate", ha.maxRelocate),
  ];
}

function creationDefaults({ spec, live, record, devices }: VmContext): Values {
  if (record.creatingOn === undefined) return {};
  const { kind } = spec.source;
  const isClone = kind === "template" || kind === "vm";
  const runs = (spec.power ?? "running") === "running" && !spec.proxmox?.isTemplate;
  const order = isClone
    ? ""
    : defaultBootOrder(devices, live.devices.find((device) => device.kind === "nic")?.slot);
  const skipsUpgrade = !usesSeed(spec) && (kind === "image" || (isClone && spec.cloudInit !== undefined));
  return {
    ...(!isClone && NEW_VM_DEFAULTS),
    ...(kind === "image" && { serial0: "socket" }),
    ...(skipsUpgrade && { ciupgrade: "0" }),
    ...((runs || live.settings.onboot !== undefined) && { onboot: textOf(runs) }),
    ...(order !== "" && { "boot.order": order }),
  };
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
