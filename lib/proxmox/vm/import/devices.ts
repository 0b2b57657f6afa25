import type { DeviceRules, Devices } from "../../../import/devices";
import { leftAlone, type Props } from "../../../import/draft";
import { isDisk } from "../../../kinds/guest/match";
import type { ObservedDevice, ObservedDisk, ObservedVm } from "../../../kinds/guest/observed";
import type { Values } from "../../../kinds/guest/record";
import { EMPTY_DRIVE } from "../codec/devices";
import { ownerOf } from "../../codec/volume";
import { DISK_BUSES } from "../rules/buses";
import { ifOff, ifOn, toList, toNumber, unless } from "./values";

/** proxmox-csi-plugin fills the SCSI bus from its second slot, with up to 24 volumes. */
const CSI_SLOTS = DISK_BUSES[0].slots.slice(1, 25);

const isCsiVolume = ({ volume }: ObservedDisk): boolean => /[:/]vm-\d+-pvc-/.test(volume);

/** Stating an address would bring a cloud-init drive, so `withAddresses` is for a VM that has one. */
export function deviceRules(vm: ObservedVm, withAddresses: boolean): DeviceRules {
  return {
    bootSlot: systemDiskSlot(vm),
    wordFor: ({ options: { tag, bridge, mapping, "x-vga": isGpu } }) =>
      tag === undefined ? (bridge ?? mapping ?? (ifOn(isGpu) && "gpu")) : `vlan${tag}`,
    propsOf: (device) => ({
      ...optionProps(device),
      ...(withAddresses && { ...addressProps(device.options, 4), ...addressProps(device.options, 6) }),
    }),
  };
}

/** None if the VM boots from other disks only, such as a host's: `--rebuild` must never take a data disk. */
function systemDiskSlot({ bootSlot, disks, settings }: ObservedVm): string | undefined {
  const order = toList(settings["boot.order"] ?? settings.bootdisk);
  const bootable = disks.filter(({ slot }) => order.includes(slot));
  return bootable.length === 0 || bootable.some(({ slot }) => slot === bootSlot) ? bootSlot : undefined;
}

function optionProps(device: ObservedDevice): Props {
  const { kind, options, mac } = device;
  const { mapping, host } = options;
  switch (kind) {
    case "disk":
      return {
        serial: isDisk(device) && device.hostDisk ? options.serial : undefined,
        ssd: ifOn(options.ssd),
        discard: ifOn(options.discard),
        cache: unless("none", options.cache),
        aio: unless("io_uring", options.aio),
        iothread: ifOn(options.iothread),
        backup: ifOff(options.backup),
        replicate: ifOff(options.replicate),
        readOnly: ifOn(options.ro),
      };
    case "nic":
      return {
        network: options.bridge,
        vlan: toNumber(options.tag),
        model: unless("virtio", options.model),
        mac,
        mtu: toNumber(options.mtu),
        firewall: ifOn(options.firewall),
      };
    case "cdrom":
      return { iso: unless(EMPTY_DRIVE, options.iso) };
    case "pci":
      return {
        mapping,
        host,
        pcie: ifOn(options.pcie),
        primaryGpu: ifOn(options["x-vga"]),
        romBar: ifOff(options.rombar),
        mdev: options.mdev,
      };
    case "usb":
      return { mapping, host, usb3: ifOn(options.usb3) };
  }
}

function addressProps(options: Values, family: 4 | 6): Props {
  const [address, gateway] = family === 4 ? [options.ip, options.gw] : [options.ip6, options.gw6];
  // Stating DHCP would remove a gateway that someone left beside it.
  if (gateway !== undefined && !address?.includes("/")) return {};
  return { [`ipv${family}`]: address, [`gateway${family}`]: gateway };
}

/** The slots where others attach volumes. */
export function foreignSlots(devices: Devices): string | string[] {
  const volumes = devices.foreign.filter(({ volume }) => ownerOf(volume) !== undefined);
  const slots = [...volumes.map(({ slot }) => slot), ...(volumes.some(isCsiVolume) ? CSI_SLOTS : [])];
  return devices.foreignSlots(slots, DISK_BUSES);
}

export function volumeRemarks({ foreign }: Devices, { spareVolumes }: ObservedVm): string[] {
  const describe = (disk: ObservedDisk): string => {
    if (isCsiVolume(disk)) return "volumes of proxmox-csi-plugin";
    return disk.volume.includes(":iso/") ? "ISO files attached as disks" : "volumes that are not this VM's";
  };
  const unused = spareVolumes.flatMap(({ reference = "" }) =>
    reference.startsWith("unused") ? reference : [],
  );
  return [
    ...[...new Set(foreign.map(describe))].flatMap((what) =>
      leftAlone(
        what,
        foreign.filter((disk) => describe(disk) === what).map(({ slot }) => slot),
      ),
    ),
    ...leftAlone("unused volumes", unused),
  ];
}
