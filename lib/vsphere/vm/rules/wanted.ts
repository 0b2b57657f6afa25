import type { PlacedDevice, VmContext, Wanted, WantedValue } from "../../../kinds/guest/rules";
import type { Values } from "../../../kinds/guest/record";
import { MiB } from "../../../spec/size";
import type { RawValue, VmSpec } from "../../../kinds/guest/spec";
import { ANY_CDROM, BALLOON_KEY, CONFIG_FIELDS, PLACE_KEYS, ROOT_POOL, TOP_FOLDER } from "../keys";
import { firstBootKeyOf, firstBootMark, mayCustomize } from "./first-boot";

const BLANK_VM: Values = { numCPUs: "2", memoryMB: "2048", guestId: "other3xLinux64Guest" };

/** Without it a guest sees no WWNs: `devicePath` would lead nowhere, and the CSI driver find no volume. */
const EVERY_VM: Values = { diskUuidEnabled: "true" };

type Statement = readonly [key: string, prop: string, value: RawValue | undefined];

/** Leaves out what is unstated. */
function stated(statements: readonly Statement[]): Map<string, WantedValue> {
  return new Map(
    statements.flatMap(([key, prop, value]) =>
      value === undefined ? [] : [[key, { prop, value: String(value) }]],
    ),
  );
}

const trimSlashes = (path: string): string => path.split("/").filter(Boolean).join("/");

/** Where the stack wants the VM, by the keys of `PLACE_KEYS`. */
export function statedPlace(spec: VmSpec): Values {
  const entries = [...plainSettings(spec)].filter(([key]) => PLACE_KEYS.includes(key));
  return Object.fromEntries(entries.map(([key, { value = "" }]) => [key, value]));
}

/** The settings that need nothing but the stack. */
export function plainSettings(spec: VmSpec): Map<string, WantedValue> {
  const { folder, cluster, resourcePool, guestId } = spec.vsphere ?? {};
  return stated([
    ["name", "name", spec.name],
    ["annotation", "description", spec.description],
    ["numCPUs", "cores", spec.cores],
    ["memoryMB", "memory", spec.memoryBytes && spec.memoryBytes / MiB],
    ["firmware", "firmware", spec.firmware === "uefi" ? "efi" : spec.firmware],
    ["efiSecureBootEnabled", "secureBoot", spec.secureBoot],
    ["guestId", "vsphere.guestId", guestId],
    ["folder", "vsphere.folder", folder === undefined ? undefined : trimSlashes(folder) || TOP_FOLDER],
    ["cluster", "vsphere.cluster", cluster],
    [
      "resourcePool",
      "vsphere.resourcePool",
      resourcePool === undefined ? undefined : trimSlashes(resourcePool) || ROOT_POOL,
    ],
  ]);
}

export function wantedSettings(context: VmContext): Wanted {
  const { spec, record } = context;
  const settings = plainSettings(spec);
  if (spec.balloon !== undefined)
    settings.set(BALLOON_KEY, { prop: "balloon", value: balloonLimit(context) });
  if (spec.bootOrder) settings.set("bootOrder", { prop: "bootOrder", value: bootOrder(context) });

  const key = firstBootKeyOf(spec);
  const mark = key === "customize" && !mayCustomize(record) ? record.marks.customize : firstBootMark(context);
  if (key && mark)
    settings.set(key, { prop: key === "cloudInit" ? key : `vsphere.${key}`, value: mark, mark });
  for (const [name, value] of Object.entries(spec.vsphere?.extra ?? {})) {
    settings.set(name, { prop: `vsphere.extra[${name}]`, value: extraValue(name, value) });
  }
  return {
    stated: settings,
    defaults: spec.source.kind === "blank" ? { ...BLANK_VM, ...EVERY_VM } : EVERY_VM,
  };
}

/** vSphere stores no empty advanced setting, and spells its booleans in capitals. */
function extraValue(key: string, value: RawValue): string | undefined {
  if (Object.hasOwn(CONFIG_FIELDS, key)) return String(value);
  return typeof value === "boolean" ? String(value).toUpperCase() : String(value) || undefined;
}

function balloonLimit({ spec, live }: VmContext): string | undefined {
  if (typeof spec.balloon !== "number") return spec.balloon ? undefined : "0";
  const memoryBytes = spec.memoryBytes ?? Number(live.settings.memoryMB ?? BLANK_VM.memoryMB) * MiB;
  return String(Math.max(0, Math.floor((memoryBytes - spec.balloon) / MiB)));
}

function bootOrder({ spec, devices }: VmContext): string {
  const entries = (spec.bootOrder ?? []).flatMap((name) => {
    const device = devices.find((each) => each.name === name);
    return device?.kind === "cdrom" ? ANY_CDROM : (device?.slot ?? []);
  });
  return [...new Set(entries)].join();
}

export function wantedOptions({ kind, name }: PlacedDevice, { spec }: VmContext): Wanted {
  if (kind === "nic") {
    const nic = spec.nics?.find((each) => each.name === name);
    const statements: Statement[] = [
      ["network", `nics[${name}].network`, nic?.network],
      ["model", `nics[${name}].model`, nic?.model],
      ["mac", `nics[${name}].mac`, nic?.mac],
    ];
    return { stated: stated(statements), defaults: defaultNic(spec) };
  }
  if (kind === "cdrom") {
    const value = spec.cdroms.find((each) => each.name === name)?.iso;
    return { stated: new Map([["iso", { prop: `cdroms[${name}].iso`, value }]]), defaults: {} };
  }
  const disk = [spec.bootDisk, ...spec.disks].find((each) => each?.name === name);
  const prop = disk === spec.bootDisk ? "bootDisk" : `disks[${name}]`;
  const statements = Object.entries(disk?.extra ?? {}).map(([key, value]): Statement => [
    key,
    `${prop}.extra[${key}]`,
    value,
  ]);
  return { stated: stated(statements), defaults: {} };
}

export function defaultNic({ placement: { network } }: VmSpec): Values {
  return network === undefined ? {} : { network };
}
