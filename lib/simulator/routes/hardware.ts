import { hardwareOf } from "../hardware/devices";
import type { PciDevice, UsbDevice } from "../hardware/state";
import type { Call } from "../model/call";
import { flag, listOf, splitList, text } from "../schema/field";
import { route, type Route } from "./route";

/** Memory controllers, bridges and processors. */
const HIDDEN_CLASSES = "05;06;0b";

const halvesOf = (id: string | undefined): string[] => id?.split(":").map((half) => `0x${half}`) ?? [];

function pciRow(device: PciDevice, isVerbose: boolean): object {
  const [vendor, product] = halvesOf(device.id);
  const [subsystemVendor, subsystemDevice] = halvesOf(device.subsystemId);
  return {
    id: device.path,
    class: `0x${device.class ?? "120000"}`,
    vendor,
    device: product,
    iommugroup: device.iommuGroup ?? -1,
    ...(isVerbose && {
      device_name: device.name,
      subsystem_vendor: subsystemVendor,
      subsystem_device: subsystemDevice,
      mdev: device.mdev ? 1 : undefined,
    }),
  };
}

function listPci({ cluster, caller, node, params }: Call): object[] {
  caller.needs("/", "Sys.Audit", "Sys.Modify");
  const hidden = splitList(params.get("pci-class-blacklist") ?? HIDDEN_CLASSES);
  return hardwareOf(cluster.node(node))
    .pci.filter((device) => !hidden.some((prefix) => device.class?.startsWith(prefix)))
    .map((device) => pciRow(device, params.get("verbose") !== "0"));
}

function usbRow({ path, id, name }: UsbDevice, index: number): object {
  const [bus, usbpath = ""] = path.split("-");
  const [vendid, prodid] = id.split(":");
  const ports = usbpath.split(".");
  return {
    busnum: Number(bus),
    devnum: index + 2,
    level: ports.length,
    port: Number(ports.at(-1)) - 1,
    usbpath,
    vendid,
    prodid,
    class: 0,
    speed: "480",
    product: name,
  };
}

export const hardwareRoutes: readonly Route[] = [
  route("GET /nodes/{node}/hardware/pci", { "pci-class-blacklist": listOf(text), verbose: flag }, listPci),
  route("GET /nodes/{node}/hardware/usb", {}, ({ cluster, caller, node }) => {
    caller.needs("/", "Sys.Modify");
    return hardwareOf(cluster.node(node)).usb.map(usbRow);
  }),
];
