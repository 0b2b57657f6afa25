import type { Platform } from "./plan/platform";
import { proxmoxPlatform } from "./proxmox/platform";
import type { PlatformName } from "./spec/cluster";
import { vspherePlatform } from "./vsphere/platform";

const PLATFORMS: Readonly<Record<PlatformName, Platform>> = {
  proxmox: proxmoxPlatform,
  vsphere: vspherePlatform,
};

export const platformOf = (name: PlatformName): Platform => PLATFORMS[name];
