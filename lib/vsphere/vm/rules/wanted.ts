import { diskNamed, diskProp } from "../../../kinds/guest/declared";
import type { PlacedDevice, VmContext, Wanted, WantedValue } from "../../../kinds/guest/platform";
import type { WriteContext } from "../../../kinds/guest/prop-table";
import type { Values } from "../../../kinds/guest/record";
import type { VmSpec } from "../../../kinds/guest/spec";
import type { RawValue } from "../../../spec/props/values";
import { CONFIG_FIELDS, isTagKey, OWN_CATEGORY, PLACE_KEYS, TAG_PREFIX } from "../keys";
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
  const tags = spec.tags?.map((text) => recordedTag(text, context));
  const settings = plainSettings({ ...spec, tags }, context);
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

/** A name alone goes on meaning the tag that was attached for it, whatever namesakes others attach later. */
function recordedTag(text: string, { spec, record }: VmContext): string {
  const own = text.startsWith(`${OWN_CATEGORY}/`) ? text.slice(OWN_CATEGORY.length + 1) : text;
  if (own.includes("/")) return text;
  const managed = record.managed.filter(isTagKey).map((key) => key.slice(TAG_PREFIX.length));
  if (own !== text || managed.includes(text)) return own;
  const namesakes = managed.filter((each) => each.endsWith(`/${text}`));
  return namesakes.find((each) => !spec.tags?.includes(each)) ?? namesakes[0] ?? text;
}

/** vSphere spells the booleans of advanced settings in capitals. */
export const advancedValue = (value: RawValue): string =>
  typeof value === "boolean" ? String(value).toUpperCase() : String(value);

export function wantedOptions({ kind, name, slot }: PlacedDevice, context: VmContext): Wanted {
  const { spec, live, record } = context;
  if (kind === "nic") {
    const nic = spec.nics?.find((each) => each.name === name) ?? {};
    const stated = new Map(NIC_OPTIONS.statements(nic, context, `nics[${name}].`));
    // Neither adopting a VM nor upgrading from the first release may put it on a network that someone took it off.
    const entry = live.record?.devices.find((each) => each.kind === kind && each.slot === slot);
    if (!record.adopted && (!entry || entry.managed.includes("connected")))
      stated.set("connected", { prop: `nics[${name}]`, value: "true" });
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
