import type { ObservedVm } from "../../../kinds/guest/observed";
import type { Values } from "../../../kinds/guest/record";
import type { VmSpec } from "../../../kinds/guest/spec";
import { configKeyOf, flattenSetting } from "../codec/settings";
import { textOf } from "../props/row";

/* What a VM is, for choices that are made before its settings are planned. A clone's `live` has its template's. */

/** A flat setting as the stack leaves it, where no prop states it. */
export function settingAfter(key: string, spec: VmSpec, live: ObservedVm | undefined): string | undefined {
  const extra = spec.proxmox?.extra?.[configKeyOf(key)];
  if (extra === "") return undefined;
  const stated: Values = Object.fromEntries(flattenSetting(configKeyOf(key), textOf(extra ?? "")));
  const isDropped = key !== "bios" && live?.record?.managed.includes(key);
  return stated[key] ?? (isDropped ? undefined : live?.settings[key]);
}

export const isWindowsType = (ostype: string | undefined): boolean => ostype?.startsWith("w") ?? false;

export const isWindows = (spec: VmSpec, live: ObservedVm | undefined): boolean =>
  isWindowsType(spec.proxmox?.osType ?? settingAfter("ostype", spec, live));

const machineOf = (spec: VmSpec, live: ObservedVm | undefined): string =>
  spec.proxmox?.machine ?? settingAfter("machine", spec, live) ?? "";

export const isArm = (spec: VmSpec, live: ObservedVm | undefined): boolean =>
  settingAfter("arch", spec, live) === "aarch64" || machineOf(spec, live).startsWith("virt");

export function isUefiOrQ35(spec: VmSpec, live: ObservedVm | undefined): boolean {
  const firmware = spec.secureBoot ? "uefi" : spec.firmware;
  const isUefi = firmware ? firmware === "uefi" : settingAfter("bios", spec, live) === "ovmf";
  return isUefi || machineOf(spec, live).includes("q35");
}
