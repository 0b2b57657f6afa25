import type { Config } from "../model/state";
import { DRIVE_SLOTS } from "../schema/drive-options";
import { splitList } from "../schema/field";
import { readProperties } from "../schema/property-string";
import { BOOT } from "../schema/vm-options";
import { entriesOf } from "./config";
import { driveAt, isCdrom, isDriveSlot } from "./drive";

export const bootOrderOf = (config: Config): string[] =>
  splitList(readProperties(BOOT, config.boot).order ?? "");

/** An empty value reads back as one space. */
export const printBootOrder = (devices: readonly string[]): string =>
  devices.length > 0 ? `order=${devices.join(";")}` : " ";

export function bootDrivesOf(config: Config): string[] {
  const order = bootOrderOf(config);
  if (order.length > 0) return order.filter(isDriveSlot);
  return config.bootdisk ? [config.bootdisk] : [];
}

/** The first disk, the first CD-ROM and the first NIC. */
export function defaultBootOrder(config: Config): string[] {
  const firstDrive = (cdrom: boolean): string | undefined =>
    DRIVE_SLOTS.find((slot) => {
      const drive = driveAt(config, slot);
      return drive && isCdrom(drive) === cdrom && !/^(efidisk|tpmstate)/.test(slot);
    });
  return [firstDrive(false), firstDrive(true), entriesOf(config, "net")[0]?.[0]].filter(
    (device) => device !== undefined,
  );
}
