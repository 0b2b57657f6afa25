import type { ObservedVm } from "./observed";
import type { OwnDevice, VmPlatform } from "./platform";
import type { VmRecord } from "./record";
import { BOOT_DISK, type DiskSpec, type NamedDevice, type NicSpec, type VmSpec } from "./spec";

/** Any device that a VM should have. */
export interface DeclaredDevice extends OwnDevice {
  readonly disk?: DiskSpec;
  readonly nic?: NicSpec;
}

const UNSTATED_BOOT_DISK: DiskSpec = { name: BOOT_DISK, options: {}, extra: {} };

/** In the order in which they get free slots. `hasBootDisk`: there is one even if `bootDisk` is unstated. */
export function declaredDevices(
  spec: VmSpec,
  platform: VmPlatform,
  hasBootDisk: boolean,
  live?: ObservedVm,
): DeclaredDevice[] {
  const bootDisk = spec.bootDisk ?? (hasBootDisk ? UNSTATED_BOOT_DISK : undefined);
  const asDisk = (disk: DiskSpec): DeclaredDevice => {
    const stated = platform.diskBuses.find(({ name }) => name === disk.bus);
    const bus = (disk === bootDisk && platform.bootBus) || (stated ?? platform.diskBuses[0]);
    return { kind: "disk", prop: diskProp(disk.name), bus, disk, ...naming(disk) };
  };
  const asNic = (nic: NicSpec): DeclaredDevice => {
    return { kind: "nic", prop: `nics[${nic.name}]`, bus: platform.nicBus, nic, ...naming(nic) };
  };
  const asCdrom = (cdrom: NamedDevice): DeclaredDevice => {
    const slots = platform.cdromSlots?.(spec, live) ?? { bus: platform.cdromBus };
    return { kind: "cdrom", prop: `cdroms[${cdrom.name}]`, ...slots, ...naming(cdrom) };
  };
  return [
    ...(bootDisk ? [asDisk(bootDisk)] : []),
    ...spec.disks.map(asDisk),
    ...(spec.nics ?? []).map(asNic),
    ...platform.ownDevices(spec, live),
    ...spec.cdroms.map(asCdrom),
  ];
}

export const diskNamed = (spec: VmSpec | undefined, name: string): DiskSpec | undefined =>
  name === BOOT_DISK ? spec?.bootDisk : spec?.disks.find((disk) => disk.name === name);

/** By its name, or by one that it had. A VM's boot disk needs no declaring. */
export const declaresDisk = (spec: VmSpec | undefined, name: string): boolean =>
  name === BOOT_DISK || (spec?.disks.some((disk) => disk.name === name || disk.formerly === name) ?? false);

export const diskProp = (name: string): string => (name === BOOT_DISK ? "bootDisk" : `disks[${name}]`);

export const isBootDisk = (device: { kind: string; name: string }): boolean =>
  device.kind === "disk" && device.name === BOOT_DISK;

function naming({ name, pin, readSlot, formerly }: NamedDevice): NamedDevice {
  return { name, pin, readSlot, formerly };
}

/** Its boot disk has yet to be made, or made anew. */
export const awaitsBootDisk = ({ disks }: VmRecord): boolean =>
  disks.some((disk) => isBootDisk(disk) && disk.isNew);
