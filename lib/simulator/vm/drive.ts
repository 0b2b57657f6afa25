import { fail } from "../errors";
import type { Config } from "../model/state";
import { omit } from "../records";
import { DRIVE_SLOTS, driveShape } from "../schema/drive-options";
import { printProperties, readProperties, type Properties } from "../schema/property-string";

export type Drive = Properties & { file: string };

const DRIVE_SLOT_SET = new Set(DRIVE_SLOTS);

export const isDriveSlot = (key: string): boolean => DRIVE_SLOT_SET.has(key);
export const isUnusedSlot = (key: string): boolean => /^unused\d+$/.test(key);

export function parseDrive(slot: string, value: string): Drive {
  const { file = fail(`unable to parse drive '${slot}'`), ...options } = readProperties(
    driveShape(slot),
    value,
  );
  return { ...options, file };
}

export function driveAt(config: Config, slot: string): Drive | undefined {
  const value = config[slot];
  return value === undefined ? undefined : parseDrive(slot, value);
}

export const printDrive = ({ file, ...options }: Drive): string => printProperties(file, options);

export function without(drive: Drive, ...options: string[]): Drive {
  return { ...omit(drive, (option) => options.includes(option)), file: drive.file };
}

export const isCdrom = (drive: Drive): boolean => drive.media === "cdrom";
export const isHostPath = (drive: Drive): boolean => drive.file.startsWith("/");
export const isCloudInit = (drive: Drive): boolean =>
  /[:/](vm-\d+-)?cloudinit(\.(raw|qcow2|vmdk))?$/.test(drive.file);

/** A CD-ROM drive proper. The cloud-init drive also says `media=cdrom`. */
export const isRemovable = (drive: Drive): boolean => isCdrom(drive) && !isCloudInit(drive);

/** The storage and size of `local-lvm:32`, which asks for a new disk. */
export function newDiskRequest(drive: Drive): { storage: string; gibibytes: number } | undefined {
  const [, storage, size] = /^([^/:\s]+):(\d+(?:\.\d+)?)$/.exec(drive.file) ?? [];
  return storage && !isCdrom(drive) ? { storage, gibibytes: Number(size) } : undefined;
}

/** The storage of `local-lvm:cloudinit`, which asks for a new cloud-init drive. */
export const newCloudInitStorage = (drive: Drive): string | undefined =>
  /^([^:]+):cloudinit$/.exec(drive.file)?.[1];

function drivesWhere(config: Config, isWanted: (key: string) => boolean): [string, Drive][] {
  return Object.keys(config)
    .filter(isWanted)
    .toSorted()
    .map((slot) => [slot, parseDrive(slot, config[slot] ?? "")]);
}

/** Attached drives, in the ASCII order of their slots. */
export const drivesOf = (config: Config): [string, Drive][] => drivesWhere(config, isDriveSlot);

/** Attached and unused drives. */
export const volumesOf = (config: Config): [string, Drive][] =>
  drivesWhere(config, (key) => isDriveSlot(key) || isUnusedSlot(key));

/** Attached drives that are not CD-ROMs. */
export const disksOf = (config: Config): [string, Drive][] =>
  drivesOf(config).filter(([, drive]) => !isCdrom(drive));
