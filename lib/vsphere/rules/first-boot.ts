import { createHash } from "node:crypto";
import type { PlacedDevice, VmContext } from "../../plan/platform";
import type { VmRecord } from "../../plan/record";
import { BOOT_DISK, type NicSpec, type VmSpec } from "../../spec/vm";
import type { FirstBootKey } from "../keys";

export const hasAddress = (nic: NicSpec): boolean => (nic.ipv4 ?? nic.ipv6) !== undefined;

/** How the guest learns its settings. Addresses alone ask for cloud-init, as they do on Proxmox. */
export function firstBootKeyOf({ vsphere, cloudInit, dns, nics = [] }: VmSpec): FirstBootKey | undefined {
  if (vsphere?.customize) return "customize";
  if (vsphere?.ignition !== undefined) return "ignition";
  return cloudInit || dns || nics.some(hasAddress) ? "cloudInit" : undefined;
}

/**
 * Changes whenever the first-boot data would, and begins with the id of the boot disk that it is for.
 * It covers a password's version, and nothing of the password.
 */
export function firstBootMark({ spec, live, record, devices }: VmContext): string {
  const macOf = (nic: NicSpec): string | undefined =>
    nic.mac ?? devices.find((device: PlacedDevice) => device.kind === "nic" && device.name === nic.name)?.mac;
  const addresses = (spec.nics ?? [])
    .filter(hasAddress)
    .map((nic) => [macOf(nic), nic.ipv4, nic.gateway4, nic.ipv6, nic.gateway6, nic.mtu].join())
    .toSorted();
  const { user, sshKeys, password, upgrade, userData, vendorData } = spec.cloudInit ?? {};
  const cloudInit = [user, sshKeys, password && (password.version ?? ""), upgrade, userData, vendorData];
  const { customize, ignition } = spec.vsphere ?? {};
  const dns = [spec.dns?.servers, spec.dns?.search];
  const inputs = [
    spec.name ?? live.name,
    addresses,
    dns,
    cloudInit,
    ignition,
    Object.entries(customize ?? {}).toSorted(),
  ];
  const digest = createHash("sha256").update(JSON.stringify(inputs)).digest("hex");
  return `${bootDiskId(record)}-${digest.slice(0, 12)}`;
}

function bootDiskId(record: VmRecord): string {
  return record.disks.find((disk) => disk.name === BOOT_DISK)?.id ?? "none";
}

/** Sysprep gives Windows a new identity, so it runs only on a system disk that has never been started. */
export function isPastSysprep(spec: VmSpec, record: VmRecord): boolean {
  if (spec.vsphere?.customize?.os !== "windows" || record.creatingOn !== undefined || record.replaced)
    return false;
  return record.marks.customize?.startsWith(`${bootDiskId(record)}-`) ?? true;
}
