import type { DeviceRules, Devices } from "../../../import/devices";
import { compact, type DraftProps, leftAlone } from "../../../kinds/guest/draft";
import { isDisk } from "../../../kinds/guest/match";
import type { ObservedDisk, ObservedVm } from "../../../kinds/guest/observed";
import type { Values } from "../../../kinds/guest/record";
import { nounOf } from "../../../kinds/guest/words";
import { groupBy } from "../../../spec/group";
import { parseBoolean, toList } from "../../codec/property-string";
import { ownerOf } from "../../codec/volume";
import { isUnusedKey } from "../codec/devices";
import { OPTIONS } from "../props/devices";
import { DISK_BUSES } from "../rules/buses";

/** proxmox-csi-plugin fills the SCSI bus from its second slot, with up to 24 volumes. */
const CSI_SLOTS = DISK_BUSES[0].slots.slice(1, 25);

const slotOf = ({ slot }: ObservedDisk): string => slot;
const isCsiVolume = ({ volume }: ObservedDisk): boolean => /[:/]vm-\d+-pvc-/.test(volume);

/** Stating an address would bring a cloud-init drive, so `withAddresses` is for a VM that has one. */
export function deviceRules(vm: ObservedVm, withAddresses: boolean): DeviceRules {
  return {
    bootSlot: systemDiskSlot(vm),
    wordFor: ({ options: { tag, bridge, mapping, "x-vga": isGpu } }) =>
      tag === undefined ? (bridge ?? mapping ?? (parseBoolean(isGpu) ? "gpu" : undefined)) : `vlan${tag}`,
    propsOf: (device) => ({
      serial: isDisk(device) && device.hostDisk ? device.options.serial : undefined,
      ...compact(OPTIONS[device.kind].imported(device.options)),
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

export function addressProps(options: Values, family: 4 | 6): DraftProps {
  const [address, gateway] = family === 4 ? [options.ip, options.gw] : [options.ip6, options.gw6];
  // Stating DHCP would remove a gateway that someone left beside it.
  if (gateway !== undefined && !address?.includes("/")) return {};
  return { [`ipv${family}`]: address, [`gateway${family}`]: gateway };
}

/** The slots where others attach volumes. */
export function foreignSlots(devices: Devices): string | string[] {
  const volumes = devices.foreign.filter(({ volume }) => ownerOf(volume) !== undefined);
  const slots = [...volumes.map(slotOf), ...(volumes.some(isCsiVolume) ? CSI_SLOTS : [])];
  return devices.foreignSlots(slots, DISK_BUSES);
}

export function volumeRemarks({ foreign }: Devices, { spareVolumes, isContainer }: ObservedVm): string[] {
  const describe = (disk: ObservedDisk): string => {
    if (isCsiVolume(disk)) return "volumes of proxmox-csi-plugin";
    return disk.volume.includes(":iso/")
      ? "ISO files attached as disks"
      : `volumes that are not this ${nounOf({ isContainer })}'s`;
  };
  const unused = spareVolumes.map(({ reference = "" }) => reference).filter(isUnusedKey);
  const slots = [...groupBy(foreign, describe)].map(([what, disks]) => leftAlone(what, disks.map(slotOf)));
  return [...slots.flat(), ...leftAlone("unused volumes", unused)];
}
