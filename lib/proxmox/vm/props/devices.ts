import * as z from "zod";
import type { NicSettings } from "../../../../constructs/props/devices";
import type {
  HostDeviceProps,
  PciDeviceProps,
  ProxmoxDiskOptions,
  ProxmoxNicOptions,
  UsbDeviceProps,
} from "../../../../constructs/props/proxmox";
import type { DeviceProps } from "../../../../constructs/props/values";
import type { ObservedVm } from "../../../kinds/guest/observed";
import { naming } from "../../../kinds/guest/parse/device-schema";
import { type AllRead, PropTable, shapeOf } from "../../../kinds/guest/prop-table";
import type { Change } from "../../../kinds/guest/step";
import type { DeviceKind } from "../../../slots/bus";
import { isObject, type Reference } from "../../../spec/declaration";
import {
  choose,
  fixed,
  Mistake,
  notA,
  numeric,
  optional,
  props,
  refined,
  type Schema,
} from "../../../spec/props/schema";
import { deviceName, line, rawOptions } from "../../../spec/props/values";
import { referenceTo } from "../../../spec/references";
import { isToken } from "../../../spec/token";
import { mappingName } from "../../mapping/kind";
import { EMPTY_DRIVE } from "../codec/devices";
import type { HostDeviceSpec } from "../spec";
import { hotplugs } from "./hotplug";
import {
  BY_EMITTER,
  choiceAt,
  flagAt,
  numberAt,
  type OptionRow,
  type OptionRows,
  setAt,
  tableOf,
  textAt,
} from "./row";

export const DISK_ROWS = {
  ssd: { ...flagAt("ssd"), telmate: "emulatessd" },
  discard: {
    ...flagAt("discard"),
    implied: "ignore",
    write: (isOn) => (isOn ? "on" : "ignore"),
    telmate: "discard",
  },
  cache: {
    ...choiceAt("cache", "none", "directsync", "writethrough", "writeback", "unsafe"),
    telmate: "cache",
  },
  aio: { ...choiceAt("aio", "io_uring", "native", "threads"), telmate: "asyncio" },
  iothread: { ...flagAt("iothread"), telmate: "iothread" },
  backup: { ...flagAt("backup", "1"), isLive: true, telmate: "backup" },
  replicate: { ...flagAt("replicate", "1"), isLive: true, telmate: "replicate" },
  readOnly: { ...flagAt("ro"), telmate: "readonly" },
} satisfies OptionRows<ProxmoxDiskOptions> & AllRead<ProxmoxDiskOptions>;

/** Proxmox unplugs the NIC, and plugs it in again. */
const replugs = { isLive: (_: Change, vm: ObservedVm): boolean => hotplugs(vm, "network") };
const address = (key: string): OptionRow<string> => ({ key, isLive: true, telmate: BY_EMITTER });

export const NIC_ROWS = {
  network: { ...textAt("bridge"), isLive: true, isKept: true, telmate: BY_EMITTER },
  vlan: { ...numberAt("tag"), isLive: true, telmate: "tag" },
  model: { ...textAt("model", "virtio"), ...replugs, isKept: true, telmate: "model" },
  mac: {
    ...textAt("macaddr"),
    ...replugs,
    isSame: (a, b) => a.toUpperCase() === b.toUpperCase(),
    isKept: true,
    telmate: BY_EMITTER,
  },
  mtu: { ...numberAt("mtu"), ...replugs, telmate: "mtu" },
  ipv4: address("ip"),
  gateway4: address("gw"),
  ipv6: address("ip6"),
  gateway6: address("gw6"),
} satisfies OptionRows<NicSettings>;

export const OWN_NIC_ROWS = {
  firewall: { ...flagAt("firewall"), isLive: true, telmate: "firewall" },
  queues: { ...numberAt("queues", [0, 64]), ...replugs, telmate: "queues" },
  rate: {
    ...numberAt("rate"),
    read: numeric((value) =>
      typeof value === "number" && /^\d+(?:\.\d+)?$/.test(String(value))
        ? value
        : notA("a number of megabytes a second", value),
    ),
    isLive: true,
    telmate: "rate",
  },
  trunks: { ...setAt("trunks", ";", vlanRange), isLive: true, telmate: { lacks: "has no trunks" } },
} satisfies OptionRows<ProxmoxNicOptions> & AllRead<ProxmoxNicOptions>;

function vlanRange(value: unknown): string | Mistake {
  const text = typeof value === "number" || typeof value === "string" ? String(value) : "";
  const [first = 0, last = first] = /^\d+(?:-\d+)?$/.test(text) ? text.split("-").map(Number) : [];
  return first >= 1 && first <= last && last <= 4094
    ? text
    : notA('a VLAN from 1 to 4094, or a range such as "20-29"', value);
}

type HostOptions<Device> = OptionRows<
  Omit<Device, keyof DeviceProps | "extra" | "mapping"> & Pick<HostDeviceSpec, "mapping">
>;

const HOST_ROWS = {
  mapping: { ...textAt("mapping"), telmate: BY_EMITTER },
  host: { ...textAt("host"), telmate: BY_EMITTER },
} satisfies HostOptions<HostDeviceProps>;

export const PCI_ROWS = {
  ...HOST_ROWS,
  pcie: { ...flagAt("pcie"), telmate: "pcie" },
  primaryGpu: { ...flagAt("x-vga"), telmate: "primary_gpu" },
  romBar: { ...flagAt("rombar", "1"), telmate: "rombar" },
  mdev: { ...textAt("mdev"), telmate: "mdev" },
} satisfies HostOptions<PciDeviceProps>;

export const USB_ROWS = {
  ...HOST_ROWS,
  usb3: { ...flagAt("usb3"), telmate: "usb3" },
} satisfies HostOptions<UsbDeviceProps>;

export const OPTIONS: Readonly<Record<DeviceKind, PropTable<OptionRow>>> = {
  disk: tableOf<OptionRow>(DISK_ROWS),
  nic: tableOf<OptionRow>({ ...NIC_ROWS, ...OWN_NIC_ROWS }),
  cdrom: tableOf<OptionRow>({
    iso: { ...textAt("iso", EMPTY_DRIVE), implied: undefined, isLive: true, telmate: BY_EMITTER },
  }),
  pci: tableOf<OptionRow>(PCI_ROWS),
  usb: tableOf<OptionRow>(USB_ROWS),
  device: tableOf<OptionRow>({}),
};

/** From here on a declared mapping goes by its name too, so that stating it either way is the same device. */
function withMappingName<Device extends { readonly mapping?: Reference | string }>(
  device: Device,
): Omit<Device, "mapping"> & Pick<HostDeviceSpec, "mapping" | "declared"> {
  const { mapping, ...rest } = device;
  if (typeof mapping === "object")
    return { ...rest, mapping: mappingName(mapping.name, mapping.key), declared: mapping };
  return "mapping" in device ? { ...rest, mapping } : rest;
}

/** Reads a list of PCI or USB devices. */
export function hostDevices(
  bus: "pci" | "usb",
  rows: HostOptions<HostDeviceProps>,
): Schema<HostDeviceSpec[]> {
  const reference = fixed(
    referenceTo(
      `a ${bus === "pci" ? "PciMapping" : "UsbMapping"} of this cluster, or a name`,
      `${bus}-mapping`,
    ),
  );
  const mapping = choose<Reference | string | undefined>((value) =>
    isObject(value) && !isToken(value) ? reference : line,
  );
  const given = props(optional({ ...naming, mapping, extra: rawOptions }), {
    more: { ...shapeOf(rows), mapping },
  });
  const refuse = (summary: string, fix: string): Mistake =>
    new Mistake({ code: "device-invalid", summary, fix });
  return z.array(
    refined(given, ({ slot, extra = {}, ...stated }) => {
      const device = withMappingName(stated);
      if ("mapping" in device === "host" in device)
        return refuse("A device needs either a `mapping` or a `host` address.", "State exactly one of them.");
      const name = device.name ?? deviceName(device.mapping);
      return name instanceof Mistake
        ? refuse("This device needs a name, to keep its slot.", "State `name`.")
        : { ...device, name, pin: slot, extra };
    }),
  );
}
