import { matchRecord } from "../../../kinds/guest/match";
import type { VmContext } from "../../../kinds/guest/platform";
import type { Statement } from "../../../kinds/guest/prop-table";
import type { VmRecord } from "../../../kinds/guest/record";
import { diskProp } from "../../../kinds/guest/declared";
import { BOOT_DISK } from "../../../kinds/guest/spec";
import { isStateVolumeKey } from "../codec/settings";
import { state } from "./statements";

/*
 * A linked clone rests on base volumes, and Proxmox does not make one of a volume that a template gains.
 * Some storages have none, so a volume's name cannot tell that it is still to be converted. Each conversion is
 * therefore a setting, which the record lists as managed from before the volume is made until the call is done.
 */

const PREFIX = "template.";
const OF_DISK = `${PREFIX}disk.`;

export const isConversionKey = (key: string): boolean => key.startsWith(PREFIX);

export function slotToConvert(key: string, { disks }: VmRecord): string | undefined {
  return key.startsWith(OF_DISK)
    ? disks.find(({ name }) => OF_DISK + name === key)?.slot
    : key.slice(PREFIX.length);
}

const isBase = (volume = ""): boolean => /[:/]base-\d+-[^/]*(?:\/disk\.raw)?$/.test(volume);

export function conversions({ spec, live, record }: VmContext, settings: readonly Statement[]): Statement[] {
  if (!live.isTemplate) return [];
  const convert = (key: string, prop: string, isArriving: boolean): Statement[] =>
    isArriving || record.managed.includes(key) ? state(key, prop, "base volume") : [];

  const { disks: matches } = matchRecord(record, live);
  const boot = record.disks.filter(({ name }) => name === BOOT_DISK);
  const declared = spec.disks.filter(({ device }) => device === undefined);
  const ofDisks = [...(spec.bootDisk ? [spec.bootDisk] : boot), ...declared].flatMap(({ name }) => {
    const { entry, attached } = matches.find((each) => each.entry.name === name) ?? {};
    if (isBase(attached?.volume ?? entry?.volume)) return [];
    return convert(OF_DISK + name, diskProp(name), !attached);
  });
  const ofFirmware = settings.flatMap(([key, { prop, value }]) =>
    isStateVolumeKey(key) && value ? convert(PREFIX + key, prop, live.settings[key] === undefined) : [],
  );
  return [...ofDisks, ...ofFirmware];
}
