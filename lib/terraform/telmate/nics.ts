import type { NicSpec } from "../../kinds/guest/spec";
import { ipconfigKeyOf } from "../../proxmox/vm/codec/devices";
import { OPTIONS } from "../../proxmox/vm/props/devices";
import { isToken } from "../../spec/token";
import { type Body, type Entry, unlessEmpty } from "../native/json";
import { devicesOf, type NativeDevice, type NativeVm, type Part } from "../native/provider";
import { type ExtraKeys, FLAG, translateExtra, wholeUpTo } from "./extra";
import { RATE } from "./limits";
import { isClone } from "./origin";
import { emitRows } from "./rows";

const IPCONFIG_COUNT = 16;

const NIC_KEYS: ExtraKeys = {
  link_down: ["link_down", FLAG],
  queues: ["queues", wholeUpTo(64)],
  rate: ["rate", RATE],
};

/** The N of netN, hostpciN or usbN. */
export const indexOf = ({ bus, slot }: NativeDevice): number => bus.slots.indexOf(slot);

export function nics(vm: NativeVm): Part {
  if (vm.spec.firewall) vm.report.unsupported("firewall", "has no firewall rules");
  const all = devicesOf(vm, "nic").flatMap((device) => (device.nic ? [{ device, nic: device.nic }] : []));
  const ipconfigs = all.map(({ device, nic }): Entry => [
    ipconfigKeyOf(device.slot),
    ipconfig(vm, device, nic),
  ]);
  const network = all.map(({ device, nic }) => networkBlock(vm, device, nic));
  return { attributes: { network: unlessEmpty(network), ...Object.fromEntries(ipconfigs) } };
}

function networkBlock({ report }: NativeVm, device: NativeDevice, nic: NicSpec): Body {
  const { model = "virtio", mtu, extra } = nic;
  if (mtu !== undefined && model !== "virtio" && !isToken(model)) {
    report.unsupported(`${device.prop}.mtu`, "sets the MTU only on a virtio NIC");
  }
  const base = {
    id: indexOf(device),
    model,
    bridge: device.place ?? "vmbr0",
    // Without it, removing a NIC would hand its MAC to the next one.
    macaddr: device.mac,
    ...translateExtra(extra, NIC_KEYS, `${device.prop}.extra`, report),
  };
  return emitRows(OPTIONS.nic, nic, report, { prefix: `${device.prop}.`, base }).attributes;
}

function ipconfig(vm: NativeVm, device: NativeDevice, nic: NicSpec): string | undefined {
  // The provider deletes the template's own setting, which would leave such a clone with no address.
  if (device.implicit) return isClone(vm) ? "ip=dhcp" : undefined;
  const options = Object.entries({ ip: nic.ipv4, gw: nic.gateway4, ip6: nic.ipv6, gw6: nic.gateway6 });
  const stated = options.flatMap(([key, value]) => (value === undefined ? [] : `${key}=${value}`));
  if (stated.length === 0) return undefined;
  if (indexOf(device) >= IPCONFIG_COUNT) {
    const reason = `sets addresses only up to net${IPCONFIG_COUNT - 1}, not on ${device.slot}`;
    vm.report.unsupported(device.prop, reason, "Pin it to a lower slot, or leave its addresses out.");
  }
  return stated.join(",");
}
