import * as z from "zod";
import { isObject } from "../../../spec/declaration";
import { isTextToken, isToken } from "../../../spec/token";
import type { ProxmoxVmSpec } from "../spec";
import { listChoices } from "../../../spec/wording";
import {
  bootDiskSchema,
  cdromSchema,
  diskGroupShape,
  diskOptionsSchema,
  diskSchema,
  nicSchema,
  pciSchema,
  usbSchema,
} from "./device-schema";
import { cloudInitSchema, customizeSchema, dnsSchema, ignitionSchema } from "./first-boot-schema";
import {
  choose,
  deferrable,
  fixed,
  integer,
  matching,
  notA,
  numeric,
  once,
  oneOf,
  oneOrMore,
  optional,
  props,
  type Schema,
  textual,
  trueOrFalse,
} from "../../../spec/props/schema";
import {
  anyText,
  deviceName,
  duration,
  flag,
  line,
  memorySize,
  oneLine,
  rawOptions,
} from "../../../spec/props/values";

export const vmid = integer(100, 999_999_999);
export const nodesSchema = oneOrMore(line);

const count = numeric(integer(0, 1_000_000));

const haDetails = props(optional({ group: line, maxRestart: count, maxRelocate: count }));
const haSwitch = flag.transform((isOn) => isOn && {});

/** A later Proxmox may know more values than we do. */
function knownValue(key: string, choices: readonly string[]): Schema<string | undefined> {
  const fix = `Use one of them, or give a newer value as \`extra: { ${key} }\`.`;
  return textual(
    (value) => choices.find((choice) => choice === value) ?? notA(listChoices(choices), value, fix),
  );
}

const OS_TYPES = "l26 l24 win11 win10 win8 win7 wvista w2k8 w2k3 w2k wxp solaris other".split(" ");
const SCSI_CONTROLLERS = ["virtio-scsi-single", "virtio-scsi-pci", "lsi", "lsi53c810", "megasas", "pvscsi"];

const machine = matching(
  /^(?:pc|i440fx|q35|virt)\b\S*$/,
  "a machine type",
  'Use "q35", "i440fx", or a version such as "pc-q35-9.0".',
);
const pool = matching(
  /^[\w.-]+(?:\/[\w.-]+){0,2}$/,
  "the name of a pool",
  'Use letters, digits, "_", "-" and ".", with "/" between up to three levels.',
);

const proxmoxShape = {
  cpuType: line,
  sockets: numeric(integer(1, 128)),
  machine: textual(machine),
  osType: knownValue("ostype", OS_TYPES),
  scsiController: knownValue("scsihw", SCSI_CONTROLLERS),
  serialPort: flag,
  pool: textual(pool),
  ha: choose<ProxmoxVmSpec["ha"]>((value) => (isObject(value) && !isToken(value) ? haDetails : haSwitch)),
  startup: props(optional({ order: count, upSeconds: count, downSeconds: count, up: count, down: count })),
  pci: z.array(pciSchema),
  usb: z.array(usbSchema),
  protection: flag,
  isTemplate: fixed(trueOrFalse),
  extra: rawOptions,
};

const vsphereShape = {
  cluster: line,
  resourcePool: line,
  folder: line,
  guestId: line,
  customize: customizeSchema,
  ignition: ignitionSchema,
  extra: rawOptions,
};

/** A token of any kind still means a clone, so it passes as a string token. */
const template = fixed((value) => {
  if (isObject(value) && typeof value.$vm === "string") return { key: value.$vm };
  if (isObject(value) && typeof value.$token === "string") return value.$token;
  if (isTextToken(value)) return value;
  if (typeof value === "number" && (Number.isInteger(value) || isToken(value))) return String(value);
  return typeof value === "string" ? oneLine(value) : notA("a name, an id or a Vm of this cluster", value);
});

const image = fixed((value) =>
  isObject(value) && typeof value.$image === "string"
    ? value.$image
    : notA("a CloudImage of this cluster", value, 'Declare one with new CloudImage(cluster, "id", { url }).'),
);

const waitDetails = props(optional({ nics: z.array(fixed(deviceName)), timeout: deferrable(duration) }));
const waitWord = fixed((value) =>
  value === "addresses" ? {} : notA('"addresses" or { nics, timeout }', value),
);

const slotRanges = fixed(matching(/\S/, 'a slot or a range, such as "scsi1-scsi24"'));

const vmShape = optional({
  name: line,
  vmid: numeric(vmid),
  node: nodesSchema,
  template,
  clone: deferrable(oneOf("full", "linked")),
  image,
  cores: numeric(integer(1, 8192)),
  memory: deferrable(memorySize),
  balloon: deferrable((value) => {
    if (value === 0) return notA("true, false or a size", value, "Write false for no balloon device.");
    return typeof value === "boolean" ? value : memorySize(value);
  }),
  bootDisk: bootDiskSchema,
  disks: z.array(diskSchema),
  nics: z.array(nicSchema),
  cdroms: z.array(cdromSchema),
  bootOrder: z.array(fixed(deviceName)),
  firmware: deferrable(oneOf("bios", "uefi")),
  secureBoot: flag,
  tpm: flag,
  agent: flag,
  startOnBoot: flag,
  cloudInit: cloudInitSchema,
  dns: dnsSchema,
  tags: oneOrMore(line),
  description: textual(anyText),
  power: deferrable(oneOf("running", "stopped", "unmanaged")),
  restart: deferrable(oneOf("never", "auto")),
  waitFor: choose<z.output<typeof waitDetails>>((value) => (isObject(value) ? waitDetails : waitWord)),
  preventDestroy: flag,
  foreignSlots: choose((value) =>
    Array.isArray(value) ? z.array(slotRanges) : slotRanges.transform((one) => [one]),
  ),
  formerly: fixed(oneLine),
  adopt: fixed(trueOrFalse),
  // The constructs take a list of dependencies out of the props, so only a mistake arrives here.
  dependsOn: fixed((value) => notA("a list of VMs, fleets or Terraform resources", value)),
  proxmox: props(optional(proxmoxShape)),
  vsphere: props(optional(vsphereShape)),
});

const NESTED_PROPS = [
  ...Object.keys(proxmoxShape).map((key) => `proxmox.${key}`),
  ...Object.keys(vsphereShape).map((key) => `vsphere.${key}`),
  ...["user", "sshKeys", "password", "userData"].map((key) => `cloudInit.${key}`),
  "bootDisk.storage",
];

export const vmSchema = once(() => props(vmShape, NESTED_PROPS));

export const vmWithDisksSchema = once(() =>
  props({ ...vmShape, ...optional({ ...diskGroupShape, diskOptions: diskOptionsSchema }) }, NESTED_PROPS),
);

export const defaultsSchema = once(() =>
  props({ ...vmShape, ...optional({ storage: line, network: line }) }, NESTED_PROPS),
);

export type VmProps = z.output<ReturnType<typeof vmWithDisksSchema>>;
export type Defaults = z.output<ReturnType<typeof defaultsSchema>>;
