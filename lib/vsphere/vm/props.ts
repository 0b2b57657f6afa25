import type { NicSettings } from "../../../constructs/props/devices";
import type { VsphereDiskOptions, VsphereVmProps } from "../../../constructs/props/vsphere";
import type { ObservedVm } from "../../kinds/guest/observed";
import {
  type AllRead,
  PropTable,
  type Row,
  type WriteContext,
  type Written,
} from "../../kinds/guest/prop-table";
import type { CloudInitSpec, VmSettings } from "../../kinds/guest/spec";
import type { Change } from "../../kinds/guest/step";
import { deferrable, integer, numeric, choose, fixed, notA, type Schema } from "../../spec/props/schema";
import { flag, line, memorySize, rawOptions } from "../../spec/props/values";
import type { SecretText } from "../../spec/secret-text";
import { formatSize, MiB, parseSize } from "../../spec/size";
import { customizeSchema, type GuestCustomization, ignitionSchema } from "./first-boot/schema";
import {
  ANY_CDROM,
  BALLOON_KEY,
  DEFAULT_NIC_MODEL,
  NIC_MODELS,
  NO_LIMIT,
  ROOT_POOL,
  TAG_PREFIX,
  TOP_FOLDER,
} from "./keys";

export interface VsphereVmSpec extends Omit<
  VsphereVmProps,
  "customize" | "ignition" | "memoryReservation" | "memoryLimit"
> {
  /** In bytes. */
  readonly memoryReservation?: number;
  readonly memoryLimit?: number | false;
  readonly customize?: GuestCustomization;
  /** An Ignition config, as JSON text. */
  readonly ignition?: string | SecretText;
}

declare module "../../kinds/guest/spec" {
  interface VmSpec {
    readonly vsphere?: VsphereVmSpec;
  }
  interface DiskSpecOptions extends VsphereDiskOptions {}
}

export interface VsphereRow<Prop = unknown> extends Row<Prop> {
  /** Why this value cannot be honoured, if it cannot, and what to do. */
  refusal?(value: Prop): readonly [why: string, fix?: string] | undefined;
  readonly rows?: Readonly<Record<string, VsphereRow>>;
}

/** A row for each of these props, so that none can be left out. */
type Rows<Values> = { readonly [Prop in keyof Values]-?: VsphereRow<NonNullable<Values[Prop]>> };

/** It has no key of its own. */
const elsewhere = { key: undefined };
const refused = (why: string, fix?: string): Pick<VsphereRow, "key" | "refusal"> => ({
  ...elsewhere,
  refusal: () => [why, fix],
});

const grows = ({ key, after }: Change, { settings }: ObservedVm): boolean =>
  Number(after) > Number(settings[key]);

/** A Linux guest that started with 3G or less, for one, cannot grow past 3G. The running VM tells its bounds. */
function fitsHotAdd(
  { after }: Change,
  { traits: { hotAddLimitMb, hotAddStepMb }, settings }: ObservedVm,
): boolean {
  const growth = Number(after) - Number(settings.memoryMB);
  return Number(after) <= (Number(hotAddLimitMb) || Infinity) && growth % (Number(hotAddStepMb) || 1) === 0;
}

const CLOUD_INIT_ROWS = {
  user: elsewhere,
  sshKeys: elsewhere,
  password: elsewhere,
  upgrade: elsewhere,
  userData: elsewhere,
  vendorData: elsewhere,
  metaData: elsewhere,
  slot: refused("cloud-init needs no drive there"),
  storage: refused("cloud-init needs no drive there"),
} satisfies Rows<CloudInitSpec>;

const BLANK_MEMORY_MB = "2048";

const COMMON_ROWS = {
  name: { key: "name", imported: String, isLive: true, isKept: true },
  description: { key: "annotation", isLive: true },
  cores: {
    key: "numCPUs",
    initial: "2",
    imported: Number,
    isLive: (change, vm) =>
      grows(change, vm) &&
      Number(change.after) % Number(vm.settings.numCoresPerSocket) === 0 &&
      vm.settings.cpuHotAddEnabled === "true",
    isKept: true,
  },
  memory: {
    key: "memoryMB",
    initial: BLANK_MEMORY_MB,
    write: (bytes) => bytes / MiB,
    imported: (text) => formatSize(Number(text) * MiB),
    isLive: (change, vm) =>
      grows(change, vm) && vm.settings.memoryHotAddEnabled === "true" && fitsHotAdd(change, vm),
    isKept: true,
  },
  balloon: { key: BALLOON_KEY, write: balloonLimit, imported: (text) => (text === "0" ? false : undefined) },
  firmware: {
    key: "firmware",
    write: (kind) => (kind === "uefi" ? "efi" : kind),
    imported: (text) => (text === "efi" ? "uefi" : undefined),
    isKept: true,
  },
  secureBoot: { key: "efiSecureBootEnabled", imported: (text) => text === "true" || undefined },
  bootOrder: { key: "bootOrder", write: bootOrder, isLive: true },
  tpm: refused("a TPM needs a key provider", "Clone a template that has one."),
  agent: {
    ...elsewhere,
    refusal: (isOn) => (isOn ? undefined : ["the channel to VMware Tools is always there"]),
  },
  startOnBoot: refused("that is a setting of the host or of HA"),
  tags: {
    key: "tags",
    write: (tags) => Object.fromEntries(tags.map((tag) => [TAG_PREFIX + tag, tag])),
    isLive: true,
  },
  cloudInit: { ...elsewhere, rows: CLOUD_INIT_ROWS },
  dns: elsewhere,
} satisfies Rows<VmSettings>;

const place = { read: line, isLive: true, isKept: true };
const pathOr =
  (top: string) =>
  (path: string): string =>
    path.split("/").filter(Boolean).join("/") || top;

const megahertz = numeric(integer(0, 100_000_000));
const reservedSize = deferrable((value) =>
  typeof value === "string" && parseSize(value) === 0 ? 0 : memorySize(value),
);
const noLimit = fixed((value) => (value === false ? value : notA("a limit, or false", value)));
const limitOr = (amount: Schema<number | undefined>): Schema<number | false | undefined> =>
  choose<number | false | undefined>((value) => (typeof value === "boolean" ? noLimit : amount));
const inMiB = (text: string): string => (text === "0" ? "0M" : formatSize(Number(text) * MiB));
const unlessUnlimited =
  (show: (text: string) => string | number) =>
  (text: string): string | number | false =>
    Number(text) !== NO_LIMIT && show(text);

export const DISK_PROPS = { eagerZeroed: flag } satisfies Record<keyof VsphereDiskOptions, unknown>;

export const OWN_ROWS = {
  cluster: { ...place, key: "cluster", imported: (text) => text || undefined },
  resourcePool: {
    ...place,
    key: "resourcePool",
    write: pathOr(ROOT_POOL),
    imported: (text) => (text === ROOT_POOL ? undefined : text),
  },
  folder: { ...place, key: "folder", write: pathOr(TOP_FOLDER), imported: (text) => text || undefined },
  guestId: { read: line, key: "guestId", initial: "other3xLinux64Guest", imported: String, isKept: true },
  nestedVirtualization: {
    read: flag,
    key: "nestedHVEnabled",
    imported: (text) => text === "true" || undefined,
  },
  cpuReservationMhz: { read: megahertz, key: "cpuAllocation.reservation", imported: Number, isLive: true },
  cpuLimitMhz: {
    read: limitOr(numeric(integer(1, 100_000_000))),
    key: "cpuAllocation.limit",
    write: (limit) => limit || NO_LIMIT,
    imported: unlessUnlimited(Number),
    isLive: true,
  },
  memoryReservation: {
    read: reservedSize,
    key: "memoryAllocation.reservation",
    write: (bytes) => bytes / MiB,
    imported: inMiB,
    // More than it has can be reserved only together with more memory.
    isLive: ({ after = 0 }, { settings }) => Number(after) <= Number(settings.memoryMB),
  },
  memoryLimit: {
    read: limitOr(deferrable(memorySize)),
    key: "memoryAllocation.limit",
    write: (bytes) => (bytes === false ? NO_LIMIT : bytes / MiB),
    imported: unlessUnlimited(inMiB),
    isLive: true,
  },
  customize: { ...elsewhere, read: customizeSchema },
  ignition: { ...elsewhere, read: ignitionSchema },
  extra: { ...elsewhere, read: rawOptions },
} satisfies Rows<VsphereVmSpec> & AllRead<VsphereVmSpec>;

const NIC_ROWS = {
  network: { key: "network", imported: (text) => text || undefined, isLive: true, isKept: true },
  model: {
    key: "model",
    imported: (text) => (text === DEFAULT_NIC_MODEL ? undefined : text),
    refusal: (model) =>
      Object.hasOwn(NIC_MODELS, model)
        ? undefined
        : [`there is no ${model} NIC`, `Use one of ${Object.keys(NIC_MODELS).join(", ")}.`],
    isKept: true,
  },
  mac: { key: "mac", imported: String, isKept: true },
  vlan: refused("the port group sets the VLAN", "Name one in network."),
  mtu: elsewhere,
  ipv4: elsewhere,
  gateway4: elsewhere,
  ipv6: elsewhere,
  gateway6: elsewhere,
} satisfies Rows<NicSettings>;

export const SETTINGS = new PropTable<VsphereRow>(
  { ...COMMON_ROWS, vsphere: { ...elsewhere, rows: OWN_ROWS } },
  String,
);
export const NIC_OPTIONS = new PropTable<VsphereRow>(NIC_ROWS, String);

function balloonLimit(floor: boolean | number, { spec, live }: WriteContext): Written {
  if (typeof floor !== "number") return floor ? null : 0;
  const memoryBytes = spec.memoryBytes ?? Number(live?.settings.memoryMB ?? BLANK_MEMORY_MB) * MiB;
  return Math.max(0, Math.floor((memoryBytes - floor) / MiB));
}

function bootOrder(names: readonly string[], { devices }: WriteContext): string {
  const entries = names.flatMap((name) => {
    const device = devices.find((each) => each.name === name);
    return device?.kind === "cdrom" ? ANY_CDROM : (device?.slot ?? []);
  });
  return [...new Set(entries)].join();
}
