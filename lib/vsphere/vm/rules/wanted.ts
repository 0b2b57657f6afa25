import { diskNamed, diskProp } from "../../../kinds/guest/declared";
import type { PlacedDevice, VmContext, Wanted, WantedValue } from "../../../kinds/guest/platform";
import type { WriteContext } from "../../../kinds/guest/prop-table";
import type { Values } from "../../../kinds/guest/record";
import type { VmSpec } from "../../../kinds/guest/spec";
import type { RawValue } from "../../../spec/props/values";
import { CONFIG_FIELDS, isTagKey, PLACE_KEYS, TAG_PREFIX } from "../keys";
import { NIC_OPTIONS, SETTINGS } from "../props";
import { firstBootKeyOf, firstBootMark, mayCustomize } from "./first-boot";

/** Without it a guest sees no WWNs: `devicePath` would lead nowhere, and the CSI driver find no volume. */
const EVERY_VM: Values = { diskUuidEnabled: "true" };

/** Where the stack wants the VM, by the keys of `PLACE_KEYS`. */
export function statedPlace(spec: VmSpec | undefined): Values {
  const entries = [...(spec ? plainSettings(spec) : [])].filter(([key]) => PLACE_KEYS.includes(key));
  return Object.fromEntries(entries.map(([key, { value = "" }]) => [key, value]));
}

/** Without the VM and its slots, a balloon's limit and the boot order are only good for telling that they are stated. */
export function plainSettings(
  spec: VmSpec,
  context: WriteContext = { spec, devices: [] },
): Map<string, WantedValue> {
  return new Map(SETTINGS.statements({ ...spec, memory: spec.memoryBytes }, context));
}

export function wantedSettings(context: VmContext): Wanted {
  const { spec, record } = context;
  const settings = plainSettings(spec, context);
  // Dropping one spelling of a tag must not take off what the other asks for.
  for (const tag of record.managed.filter(isTagKey).map((each) => each.slice(TAG_PREFIX.length))) {
    if (
      context.live.settings[TAG_PREFIX + tag] &&
      spec.tags?.some((stated) => isRespelling(tag, stated, context.live.settings))
    )
      settings.set(TAG_PREFIX + tag, { prop: "tags", value: tag });
  }
  const key = firstBootKeyOf(spec);
  const mark = key === "customize" && !mayCustomize(record) ? record.marks.customize : firstBootMark(context);
  if (key && mark)
    settings.set(key, { prop: key === "cloudInit" ? key : `vsphere.${key}`, value: mark, mark });
  for (const [name, raw] of Object.entries(spec.vsphere?.extra ?? {})) {
    // vSphere stores no empty advanced setting.
    const value = Object.hasOwn(CONFIG_FIELDS, name) ? String(raw) : advancedValue(raw) || undefined;
    settings.set(name, { prop: `vsphere.extra[${name}]`, value });
  }
  return {
    stated: settings,
    defaults: spec.source.kind === "blank" ? { ...SETTINGS.initial, ...EVERY_VM } : EVERY_VM,
  };
}

const isRespelling = (a: string, b: string, settings: Values): boolean =>
  settings[TAG_PREFIX + b] !== undefined && (a.endsWith(`/${b}`) || b.endsWith(`/${a}`));

/** vSphere spells the booleans of advanced settings in capitals. */
export const advancedValue = (value: RawValue): string =>
  typeof value === "boolean" ? String(value).toUpperCase() : String(value);

export function wantedOptions({ kind, name, slot }: PlacedDevice, context: VmContext): Wanted {
  const { spec } = context;
  if (kind === "nic") {
    const nic = spec.nics?.find((each) => each.name === name) ?? {};
    const stated = new Map(NIC_OPTIONS.statements(nic, context, `nics[${name}].`));
    // Adopting a VM must not put it on a network that someone took it off.
    const isOff = context.live.devices.some(
      (each) => each.slot === slot && each.options.connected === "false",
    );
    if (isOff && !context.record.adopted) stated.set("connected", { prop: `nics[${name}]`, value: "true" });
    return { stated, defaults: defaultNic(spec) };
  }
  if (kind === "cdrom") {
    const value = spec.cdroms.find((each) => each.name === name)?.iso;
    return { stated: new Map([["iso", { prop: `cdroms[${name}].iso`, value }]]), defaults: {} };
  }
  const extra = Object.entries(diskNamed(spec, name)?.extra ?? {});
  return {
    stated: new Map(
      extra.map(([key, value]) => [key, { prop: `${diskProp(name)}.extra[${key}]`, value: String(value) }]),
    ),
    defaults: {},
  };
}

export function defaultNic({ placement: { network } }: VmSpec): Values {
  return network === undefined ? {} : { network };
}
