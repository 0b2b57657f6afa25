import type { HaProps, StartupProps } from "../../../../constructs/props/proxmox";
import { type AllRead, objectOf } from "../../../kinds/guest/prop-table";
import type { CloudInitSpec, VmSettings } from "../../../kinds/guest/spec";
import { isObject } from "../../../spec/declaration";
import {
  choose,
  fixed,
  matching,
  Mistake,
  oneOf,
  refined,
  textual,
  trueOrFalse,
} from "../../../spec/props/schema";
import { flag, rawOptions } from "../../../spec/props/values";
import { formatSize, MiB } from "../../../spec/size";
import { isToken } from "../../../spec/token";
import { markOf, storedForm } from "../../codec/notes";
import { parseBoolean, toList } from "../../codec/property-string";
import { haNodes } from "../../ha/nodes";
import { DEFAULT_CPU, PRESENT, tagKey } from "../codec/settings";
import { passwordMark } from "../rules/seed";
import type { ProxmoxVmSpec } from "../spec";
import { hostDevices, PCI_ROWS, USB_ROWS } from "./devices";
import { hotplugs, isSameHotplug } from "./hotplug";
import {
  BY_EMITTER,
  flagAt,
  knownAt,
  numberAt,
  presenceAt,
  setAt,
  type SettingRow,
  type SettingRows,
  tableOf,
  textAt,
  textOf,
} from "./row";

const OPTIONS = ["VM.Config.Options"];
const CPU = ["VM.Config.CPU"];
const MEMORY = ["VM.Config.Memory"];
const DISK = ["VM.Config.Disk"];
const HARDWARE = ["VM.Config.HWType"];

const liveOption = { privileges: OPTIONS, isLive: true };
const ofCloudInit = { privileges: ["VM.Config.Cloudinit", "VM.Config.Network"], isLive: true };
/** Pools and HA have privileges of their own, on other paths. */
const membership = { privileges: [], isLive: true };
/** It has no key of its own. */
const elsewhere = { key: undefined, privileges: [], telmate: BY_EMITTER } as const;

const noSuchSetting = { lacks: "has no such setting" };

function joined(key: string, separator: string): SettingRow<readonly string[]> {
  const write = (items: readonly string[]): string => items.join(separator);
  const imported = separator === " " ? toList : (text: string) => text.split(separator);
  return { ...ofCloudInit, key, write, imported, telmate: { attribute: key, write } };
}

/** Each key by its comment, or else by its end. */
function keyNames(text: string): string {
  const keys = text.trim().split("\n");
  return keys.map((key) => key.split(/\s+/).slice(2).join(" ") || `…${key.slice(-8)}`).join(", ");
}

export const CLOUD_INIT_ROWS = {
  user: { ...textAt("ciuser"), ...ofCloudInit, telmate: "ciuser" },
  sshKeys: { ...joined("sshkeys", "\n"), shown: keyNames },
  password: {
    key: "cipassword",
    ...ofCloudInit,
    write: passwordMark,
    mark: (text) => text,
    telmate: BY_EMITTER,
  },
  upgrade: { ...flagAt("ciupgrade", "1"), ...ofCloudInit, telmate: "ciupgrade" },
  userData: elsewhere,
  vendorData: elsewhere,
  metaData: elsewhere,
  slot: elsewhere,
  storage: elsewhere,
} satisfies SettingRows<CloudInitSpec>;

export const DNS_ROWS = {
  servers: joined("nameserver", " "),
  search: joined("searchdomain", " "),
} satisfies SettingRows<NonNullable<VmSettings["dns"]>>;

/** Unsetting one that `isKept` would fall back to a default that few guests survive. */
export const COMMON_ROWS = {
  name: { ...textAt("name"), ...liveOption, isKept: true, telmate: BY_EMITTER },
  cores: {
    key: "cores",
    implied: "1",
    initial: "2",
    imported: Number,
    privileges: CPU,
    isKept: true,
    telmate: { attribute: "cpu.cores", unstated: 2 },
  },
  memory: {
    key: "memory",
    implied: "512M",
    initial: "2G",
    write: formatSize,
    imported: String,
    isLive: (_, vm) => hotplugs(vm, "memory"),
    privileges: MEMORY,
    isKept: true,
    telmate: { attribute: "memory", write: (bytes) => bytes / MiB, unstated: 2048 },
  },
  // Unset means a device without a floor, and 0 means no device.
  balloon: {
    key: "balloon",
    write: (floor) => (typeof floor === "number" ? formatSize(floor) : floor ? null : 0),
    imported: (text) => text !== "0" && text,
    isLive: ({ before, after }) => before !== "0" && after !== "0",
    privileges: MEMORY,
    telmate: BY_EMITTER,
  },
  agent: {
    ...flagAt("agent"),
    initial: "1",
    privileges: OPTIONS,
    telmate: { attribute: "agent", write: Number, unstated: 1 },
  },
  startOnBoot: { ...flagAt("onboot"), ...liveOption, telmate: BY_EMITTER },
  bootOrder: {
    key: "boot.order",
    write: (names, { devices }) =>
      names.flatMap((name) => devices.find((each) => each.name === name)?.slot ?? []).join(";"),
    privileges: DISK,
    isKept: true,
    telmate: BY_EMITTER,
  },
  tags: {
    key: "tags",
    write: (tags) => Object.fromEntries(tags.map((tag) => [tagKey(tag), tag])),
    ...liveOption,
    telmate: BY_EMITTER,
  },
  description: { key: "description", write: storedForm, mark: markOf, ...liveOption, telmate: BY_EMITTER },
  firmware: {
    key: "bios",
    implied: "seabios",
    write: (kind) => (kind === "uefi" ? { bios: "ovmf", efidisk0: PRESENT } : "seabios"),
    imported: (text) => (text === "ovmf" ? "uefi" : undefined),
    shown: (text) => (text === "ovmf" ? "uefi" : "bios"),
    privileges: OPTIONS,
    isKept: true,
    telmate: BY_EMITTER,
  },
  secureBoot: {
    ...flagAt("efidisk0.pre-enrolled-keys"),
    imported: (text, { bios }) => (bios === "ovmf" && parseBoolean(text)) || undefined,
    privileges: DISK,
    isKept: true,
    telmate: BY_EMITTER,
  },
  tpm: { ...presenceAt("tpmstate0", PRESENT), privileges: DISK, isKept: true, telmate: BY_EMITTER },
  cloudInit: { ...elsewhere, rows: CLOUD_INIT_ROWS },
  dns: { ...elsewhere, rows: DNS_ROWS },
} satisfies SettingRows<VmSettings>;

const HA_ROWS = {
  group: { ...textAt("ha.group"), ...membership, telmate: "hagroup" },
  // These two make a rule, which is a resource of its own.
  nodes: { ...elsewhere, read: haNodes },
  strict: { ...elsewhere, read: flag },
  maxRestart: { ...numberAt("ha.max_restart", undefined, "1"), ...membership, telmate: noSuchSetting },
  maxRelocate: { ...numberAt("ha.max_relocate", undefined, "1"), ...membership, telmate: noSuchSetting },
} satisfies SettingRows<HaProps> & AllRead<HaProps>;

const STARTUP_ROWS = {
  order: { ...numberAt("startup.order"), ...liveOption, telmate: "startup_shutdown.order" },
  upSeconds: { ...numberAt("startup.up"), ...liveOption, telmate: "startup_shutdown.startup_delay" },
  downSeconds: { ...numberAt("startup.down"), ...liveOption, telmate: "startup_shutdown.shutdown_timeout" },
  up: { ...elsewhere, read: numberAt("").read },
  down: { ...elsewhere, read: numberAt("").read },
} satisfies SettingRows<StartupProps> & AllRead<StartupProps>;

const TELMATE_FLAGS =
  "aes amd-no-ssb amd-ssbd hv-evmcs hv-tlbflush ibpb md-clear pdpe1gb pcid spec-ctrl ssbd virt-ssbd".split(
    " ",
  );
/** Proxmox takes any other flag only in a custom CPU model. */
const CPU_FLAGS = [...TELMATE_FLAGS, "nested-virt"];
const cpuFlag = matching(
  new RegExp(`^[+-](?:${CPU_FLAGS.join("|")})$`),
  'a CPU flag with its sign that a VM may set, such as "+aes"',
  `Use one of ${CPU_FLAGS.join(", ")}, or give a newer one as \`extra: { cpu: "flags=+name" }\`.`,
);

const hotplugSet = setAt("hotplug", ",", oneOf("disk", "network", "usb", "memory", "cpu", "cloudinit"));
const hotplugText = (features: boolean | string | readonly string[]): string =>
  typeof features === "boolean" ? textOf(features) : [features].flat().join() || "0";
const pcOrSame = (machine: string): string => (machine === "i440fx" ? "pc" : machine);

export const OWN_ROWS = {
  cpuType: {
    ...textAt("cpu", DEFAULT_CPU),
    initial: "x86-64-v2-AES",
    privileges: CPU,
    isKept: true,
    telmate: { attribute: "cpu.type", unstated: "x86-64-v2-AES" },
  },
  cpuFlags: {
    ...setAt("cpu.flags", ";", cpuFlag),
    privileges: CPU,
    telmate: { attribute: "cpu.flags", write: telmateFlags },
  },
  sockets: {
    ...numberAt("sockets", [1, 128], "1"),
    privileges: CPU,
    isKept: true,
    telmate: { attribute: "cpu.sockets", unstated: 1 },
  },
  machine: {
    ...textAt("machine", "pc"),
    read: textual(
      matching(
        /^(?:pc|i440fx|q35|virt)\b\S*$/,
        "a machine type",
        'Use "q35", "i440fx", or a version such as "pc-q35-9.0".',
      ),
    ),
    write: pcOrSame,
    privileges: HARDWARE,
    telmate: { attribute: "machine", write: pcOrSame },
  },
  osType: {
    ...knownAt("ostype", "other l26 l24 win11 win10 win8 win7 wvista w2k8 w2k3 w2k wxp solaris"),
    privileges: OPTIONS,
    telmate: "qemu_os",
  },
  scsiController: {
    ...knownAt("scsihw", "lsi virtio-scsi-single virtio-scsi-pci lsi53c810 megasas pvscsi"),
    initial: "virtio-scsi-single",
    privileges: HARDWARE,
    isKept: true,
    telmate: { attribute: "scsihw", unstated: "virtio-scsi-single" },
  },
  serialPort: { ...presenceAt("serial0", "socket"), privileges: HARDWARE, telmate: BY_EMITTER },
  vga: {
    ...knownAt(
      "vga",
      "std serial0 serial1 serial2 serial3 virtio virtio-gl qxl qxl2 qxl3 qxl4 vmware cirrus none",
    ),
    privileges: HARDWARE,
    telmate: { attribute: "vga", write: (type) => [{ type }] },
  },
  numa: { ...flagAt("numa"), privileges: CPU, telmate: "cpu.numa" },
  hotplug: {
    key: "hotplug",
    read: choose<ProxmoxVmSpec["hotplug"]>((value) => (typeof value === "boolean" ? flag : hotplugSet.read)),
    write: hotplugText,
    imported: (text) => (isSameHotplug(text, "1") ? undefined : text !== "0" && toList(text)),
    isSame: isSameHotplug,
    isLive: ({ before, after }) => !/cpu|memory/.test(`${before} ${after}`),
    privileges: HARDWARE,
    telmate: { attribute: "hotplug", write: hotplugText },
  },
  tablet: {
    ...flagAt("tablet", "1"),
    isLive: (_, vm) => hotplugs(vm, "usb"),
    privileges: HARDWARE,
    telmate: "tablet",
  },
  agentTrim: {
    ...flagAt("agent.fstrim_cloned_disks"),
    // Proxmox stages the whole key where it is new.
    isLive: (_, vm) => vm.settings.agent !== undefined,
    privileges: OPTIONS,
    telmate: noSuchSetting,
  },
  // Protection ends only when a stack states `false`.
  protection: { ...flagAt("protection"), ...liveOption, isKept: true, telmate: "protection" },
  isTemplate: {
    ...presenceAt("template", "1"),
    read: fixed(trueOrFalse),
    privileges: ["VM.Allocate"],
    isKept: true,
    telmate: BY_EMITTER,
  },
  pool: {
    ...textAt("pool"),
    ...membership,
    read: textual(
      matching(
        /^[\w.-]+(?:\/[\w.-]+){0,2}$/,
        "the name of a pool",
        'Use letters, digits, "_", "-" and ".", with "/" between up to three levels.',
      ),
    ),
    telmate: "pool",
  },
  startup: {
    ...elsewhere,
    rows: STARTUP_ROWS,
    isOneProp: true,
    read: refined(objectOf<StartupProps>(STARTUP_ROWS), withLongNames),
  },
  ha: {
    key: "ha",
    ...membership,
    rows: HA_ROWS,
    read: choose<ProxmoxVmSpec["ha"]>((value) =>
      isObject(value) && !isToken(value) ? haDetails : flag.transform((isOn) => isOn && {}),
    ),
    write: (ha) => (ha ? "on" : null),
    imported: (text) => text === "on" || undefined,
    telmate: BY_EMITTER,
  },
  pci: { ...elsewhere, read: hostDevices("pci", PCI_ROWS) },
  usb: { ...elsewhere, read: hostDevices("usb", USB_ROWS) },
  extra: { ...elsewhere, read: rawOptions },
} satisfies SettingRows<ProxmoxVmSpec> & AllRead<ProxmoxVmSpec>;

const haDetails = objectOf<HaProps>(HA_ROWS);

export const SETTINGS = tableOf<SettingRow>({ ...COMMON_ROWS, proxmox: { ...elsewhere, rows: OWN_ROWS } });

function withLongNames(startup: StartupProps): StartupProps | Mistake {
  const { up, down, upSeconds = up, downSeconds = down } = startup;
  const prop = (["up", "down"] as const).find(
    (short) => startup[short] !== undefined && startup[`${short}Seconds`] !== undefined,
  );
  if (!prop) return { ...startup, upSeconds, downSeconds };
  const summary = `${prop} and ${prop}Seconds are the same setting.`;
  return new Mistake({ code: "prop-invalid", prop, summary, fix: "Remove one of them." });
}

/** The provider has an attribute for each flag that it knows, and misspells one. */
function telmateFlags(flags: string | readonly string[]): Record<string, string> | undefined {
  const all = [flags].flat();
  if (!all.every((each) => TELMATE_FLAGS.includes(each.slice(1)))) return undefined;
  const attributeOf = (each: string): string => each.slice(1).replaceAll("-", "_").replace("pdpe", "pbpe");
  return Object.fromEntries(all.map((each) => [attributeOf(each), each.startsWith("+") ? "on" : "off"]));
}
