import type { Platform } from "./kinds/guest/rules";
import { proxmoxPlatform } from "./proxmox/vm/rules";
import type { PlatformName } from "./spec/cluster";
import { vspherePlatform } from "./vsphere/vm/rules";

const PLATFORMS: Readonly<Record<PlatformName, Platform>> = {
  proxmox: proxmoxPlatform,
  vsphere: vspherePlatform,
};

export const platformOf = (name: PlatformName): Platform => PLATFORMS[name];
