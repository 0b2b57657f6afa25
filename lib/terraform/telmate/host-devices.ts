import { OPTIONS } from "../../proxmox/vm/props/devices";
import type { HostDeviceSpec } from "../../proxmox/vm/spec";
import { isToken } from "../../spec/token";
import { type Body, type Entry, unlessEmpty } from "../native/json";
import { devicesOf, type NativeDevice, type NativeVm, type Part } from "../native/provider";
import { type ExtraKeys, translateExtra } from "./extra";
import { indexOf } from "./nics";
import { emitRows } from "./rows";

const USB_COUNT = 5;

const PCI_KEYS: ExtraKeys = {
  "device-id": ["device_id", "text"],
  "sub-device-id": ["sub_device_id", "text"],
  "sub-vendor-id": ["sub_vendor_id", "text"],
  "vendor-id": ["vendor_id", "text"],
};

export function hostDevices(vm: NativeVm): Part {
  const blocksOf = (kind: "pci" | "usb", block: typeof pciBlock): Body | undefined => {
    const entries = devicesOf(vm, kind).flatMap((device): Entry[] => {
      const declared = vm.spec.proxmox?.[kind]?.find(({ name }) => name === device.name);
      return declared ? [[`${kind}${indexOf(device)}`, block(vm, device, declared)]] : [];
    });
    return unlessEmpty(Object.fromEntries(entries));
  };
  return { attributes: { pcis: blocksOf("pci", pciBlock), usbs: blocksOf("usb", usbBlock) } };
}

function pciBlock({ report }: NativeVm, { prop }: NativeDevice, pci: HostDeviceSpec): Body {
  const base = translateExtra(pci.extra, PCI_KEYS, `${prop}.extra`, report);
  const options = emitRows(OPTIONS.pci, pci, report, { prefix: `${prop}.`, base }).attributes;
  return pci.mapping === undefined
    ? { raw: { raw_id: pci.host, ...options } }
    : { mapping: { mapping_id: pci.mapping, ...options } };
}

function usbBlock({ report }: NativeVm, device: NativeDevice, usb: HostDeviceSpec): Body {
  const { mapping, host = "" } = usb;
  if (indexOf(device) >= USB_COUNT) report.unsupported(device.prop, `has only usb0 to usb${USB_COUNT - 1}`);
  if (isToken(host))
    report.unsupported(`${device.prop}.host`, "must know at synth what kind of address this is");
  const base = { usb3: false, ...translateExtra(usb.extra, {}, `${device.prop}.extra`, report) };
  const options = emitRows(OPTIONS.usb, usb, report, { prefix: `${device.prop}.`, base }).attributes;
  if (mapping !== undefined) return { mapping: { mapping_id: mapping, ...options } };
  if (host === "spice") return { spice: options };
  return host.includes(":")
    ? { device: { device_id: host, ...options } }
    : { port: { port_id: host, ...options } };
}
