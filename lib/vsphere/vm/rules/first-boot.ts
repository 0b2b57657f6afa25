import type { VmContext } from "../../../kinds/guest/platform";
import type { VmRecord } from "../../../kinds/guest/record";
import { BOOT_DISK, hasAddress, type NicSpec, type VmSpec } from "../../../kinds/guest/spec";
import type { Finding } from "../../../spec/diagnostic";
import { digestOf } from "../../../spec/digest";
import type { FirstBootKey } from "../keys";
import { fixedText } from "../../../spec/secret-text";

/** How the guest learns its settings. Addresses alone ask for cloud-init, as they do on Proxmox. */
export function firstBootKeyOf({ vsphere, cloudInit, dns, nics = [] }: VmSpec): FirstBootKey | undefined {
  if (vsphere?.customize) return "customize";
  if (vsphere?.ignition !== undefined) return "ignition";
  return cloudInit || dns || nics.some(hasAddress) ? "cloudInit" : undefined;
}

const bootDiskPart = ({ disks }: VmRecord): string =>
  digestOf([disks.find(({ name }) => name === BOOT_DISK)?.id], 6);

/**
 * Stands for the first-boot data, and for the boot disk that it is meant for.
 * It covers each Secret's version, and nothing of its value.
 */
export function firstBootMark({ spec, record, devices }: Omit<VmContext, "live">): string {
  const macOf = (nic: NicSpec): string | undefined =>
    devices.find(({ kind, name }) => kind === "nic" && name === nic.name)?.mac;
  const addresses = (spec.nics ?? [])
    .filter(hasAddress)
    .map((nic) => [macOf(nic), nic.ipv4, nic.gateway4, nic.ipv6, nic.gateway6, nic.mtu].join())
    .toSorted();
  const { user, sshKeys, password, upgrade, userData, vendorData, metaData } = spec.cloudInit ?? {};
  const { customize = {}, ignition } = spec.vsphere ?? {};
  const inputs = [
    spec.name,
    addresses,
    [spec.dns?.servers, spec.dns?.search],
    [
      user,
      sshKeys,
      password && (password.version ?? ""),
      upgrade,
      fixedText(userData),
      fixedText(vendorData),
    ],
    fixedText(ignition),
    Object.entries(customize)
      .flatMap(([key, value]) => (value === undefined ? [] : JSON.stringify([key, value])))
      .toSorted(),
    ...(metaData === undefined ? [] : [metaData]),
  ];
  return `${bootDiskPart(record)}-${digestOf(inputs, 12)}`;
}

/** Customizing gives a guest a new identity, so it is done only to a boot disk that has never been started. */
export function mayCustomize(record: VmRecord): boolean {
  if (record.creatingOn !== undefined) return true;
  const mark = record.marks.customize;
  return mark === undefined ? record.replaced !== undefined : !mark.startsWith(bootDiskPart(record));
}

/** A rollback brings back a boot disk that has its identity. Only the mark follows it. */
export const isRolledBack = ({ replaced }: VmRecord): boolean => replaced?.failed === true;

export const BLANK_PASSWORD: Finding = {
  code: "password-blank",
  prop: "vsphere.customize.adminPassword",
  summary: "No password is stated, so the guest's Administrator gets a blank one, whatever the template had.",
  fix: "State `adminPassword`, as a Secret.",
};
