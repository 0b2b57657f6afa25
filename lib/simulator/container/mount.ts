import type { Config, Vm, Volume } from "../model/state";
import { volidOf } from "../model/volume-name";
import { MOUNT_POINT } from "../schema/container-options";
import { printProperties, readProperties } from "../schema/property-string";
import { formatSize, parseSize } from "../schema/size";
import { entriesOf } from "../vm/config";
import { isHostPath, isUnusedSlot, volumesOf, type Drive } from "../vm/drive";

/** It has a drive's shape, with the volume or host path as `file`, so that the rules about volumes serve both. */
export type Mount = Drive;

export const isMountSlot = (key: string): boolean => /^(rootfs|mp\d+)$/.test(key);

export function parseMount(value: string): Mount {
  const { volume = "", ...options } = readProperties(MOUNT_POINT, value);
  return { ...options, file: volume };
}

export function printMount(slot: string, { file, mp, ...options }: Mount): string {
  if (isUnusedSlot(slot)) return file;
  const size = parseSize(options.size);
  if (size !== undefined) options.size = formatSize(size);
  return printProperties(mp === undefined ? file : `${file},mp=${mp}`, options);
}

export const mountedFrom = (mount: Mount, volume: Volume, bytes = volume.size): Mount => ({
  ...mount,
  file: volidOf(volume),
  size: String(bytes),
});

export function typeOfMount(mount: Mount): "volume" | "bind" | "device" {
  if (!isHostPath(mount)) return "volume";
  return mount.file.startsWith("/dev/") ? "device" : "bind";
}

const parsed = (entries: [string, string][]): [string, Mount][] =>
  entries.map(([slot, value]) => [slot, parseMount(value)]);

/** The root, and then the mount points by index. */
export function mountsOf(config: Config): [string, Mount][] {
  const root: [string, string][] = config.rootfs === undefined ? [] : [["rootfs", config.rootfs]];
  return parsed([...root, ...entriesOf(config, "mp")]);
}

export const mountsAndUnusedOf = (config: Config): [string, Mount][] => [
  ...mountsOf(config),
  ...parsed(entriesOf(config, "unused")),
];

/** What one section of a VM's or a container's config names, attached or unused. */
export const volumesIn = (guest: Vm, section: Config): [string, Drive][] =>
  guest.type === "lxc" ? mountsAndUnusedOf(section) : volumesOf(section);

export const isMountedIn = (section: Config, volid: string): boolean =>
  mountsOf(section).some(([, { file }]) => file === volid);

export const isInSnapshot = ({ snapshots }: Vm, volid: string): boolean =>
  snapshots.some(({ config }) => isMountedIn(config, volid));
