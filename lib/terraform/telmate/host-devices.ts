import { OPTIONS } from "../../proxmox/vm/props/devices";
import type { HostDeviceSpec } from "../../proxmox/vm/spec";
import { isToken } from "../../spec/token";
import { type Body, type Entry, unlessEmpty } from "../native/json";
import { devicesOf, type NativeDevice, type NativeVm, type Part } from "../native/provider";
import { checked, type ExtraKeys, matching, translateExtra } from "./extra";
import { indexOf } from "./nics";
import { emitRows } from "./rows";

const USB_COUNT = 5;

const PCI_ID = matching('an id such as "0x10de"', /^(?:0x)?[\da-f]{4}$/i);
const PCI_ADDRESS = matching(
  'one address such as "0000:01:00.0"',
  /^[\da-f]{4}:[\da-f]{2}:[\da-f]{2}(?:\.[0-7])?$/i,
);
const USB_HOST = matching(
  'an id such as "046d:c52b", or a port such as "1-2.3"',
  /^(?:spice|[\da-f]{4}:[\da-f]{4}|\d+-\d+(?:\.\d+)*)$/i,
);

const PCI_KEYS: ExtraKeys = {
  "device-id": ["device_id", PCI_ID],
  "sub-device-id": ["sub_device_id", PCI_ID],
  "sub-vendor-id": ["sub_vendor_id", PCI_ID],
  "vendor-id": ["vendor_id", PCI_ID],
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
  if (pci.mapping !== undefined) return { mapping: { mapping_id: pci.mapping, ...options } };
  // Proxmox lets the first domain go unsaid, and the provider does not.
  const host = pci.host?.replace(/^(?=[\da-f]{2}:)/i, "0000:");
  return { raw: { raw_id: checked(report, `${prop}.host`, host, PCI_ADDRESS), ...options } };
}

function usbBlock({ report }: NativeVm, device: NativeDevice, usb: HostDeviceSpec): Body {
  const { mapping, host = "" } = usb;
  if (indexOf(device) >= USB_COUNT) report.unsupported(device.prop, `has only usb0 to usb${USB_COUNT - 1}`);
  if (isToken(host))
    report.unsupported(`${device.prop}.host`, "must know at synth what kind of address this is");
  checked(report, `${device.prop}.host`, usb.host, USB_HOST);
  const base = { usb3: false, ...translateExtra(usb.extra, {}, `${device.prop}.extra`, report) };
  const options = emitRows(OPTIONS.usb, usb, report, { prefix: `${device.prop}.`, base }).attributes;
  if (mapping !== undefined) return { mapping: { mapping_id: mapping, ...options } };
  if (host === "spice") return { spice: options };
  return host.includes(":")
    ? { device: { device_id: host, ...options } }
    : { port: { port_id: host, ...options } };
}
