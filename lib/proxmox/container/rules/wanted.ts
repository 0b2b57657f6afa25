import { diskNamed, isBootDisk } from "../../../kinds/guest/declared";
import type { ObservedVm } from "../../../kinds/guest/observed";
import type { PlacedDevice, VmContext, Wanted } from "../../../kinds/guest/platform";
import type { Statement } from "../../../kinds/guest/prop-table";
import type { Values } from "../../../kinds/guest/record";
import type { NamedDevice, VmSpec } from "../../../kinds/guest/spec";
import { type DeviceName, sameDevice } from "../../../slots/bus";
import { textDigest } from "../../../spec/digest";
import type { RawOptions } from "../../../spec/props/values";
import { nicFirewall, wantedFirewall } from "../../firewall/guest";
import { deviceAt } from "../../vm/codec/devices";
import { ownFieldsOf } from "../../vm/codec/own-fields";
import { indexTag, tagKey } from "../../vm/codec/settings";
import { textOf } from "../../vm/props/row";
import { noGatewayBeside, withoutStrayGateways } from "../../vm/rules/options";
import { passwordMark } from "../../vm/rules/seed";
import { extraSettings } from "../../vm/rules/settings";
import { sparingDefaults, state } from "../../vm/rules/statements";
import { CONTAINER_OPTIONS, CONTAINER_SETTINGS } from "../props";

/** Proxmox finds them out from the template, and a container cannot be without. */
export const REQUIRED_KEYS: readonly string[] = ["ostype", "arch", "memory"];

/** It is the forecast of a container that is yet to be unpacked. */
export const isUnmade = ({ version }: ObservedVm, spec?: VmSpec): boolean =>
  version === "" && spec?.source.kind === "archive";

export function statedContainerSettings(spec: VmSpec): Statement[] {
  return CONTAINER_SETTINGS.statements(
    { ...spec, ...spec.container, memory: spec.memoryBytes },
    { spec, devices: [] },
  );
}

export function containerSettings(context: VmContext): Wanted {
  const { spec, live, record } = context;
  const tag = indexTag(record.owner);
  const statements = [
    ...state(tagKey(tag), "owner", ownFieldsOf(record).untagged ? undefined : tag),
    ...statedContainerSettings(spec),
    ...extraSettings(spec),
    ...wantedFirewall(context),
  ];
  const runs = (spec.power ?? "running") === "running" && !spec.isTemplate;
  return {
    // Even turning a feature off that was never on would need root.
    stated: new Map(sparingDefaults(statements, live.settings, CONTAINER_SETTINGS.implied)),
    defaults: {
      ...(isUnmade(live, spec) && { unprivileged: "1" }),
      ...((runs || live.settings.onboot !== undefined) && { onboot: textOf(runs) }),
    },
  };
}

export function statedContainerOptions({ kind, name }: DeviceName, spec: VmSpec): Statement[] {
  const statements = (stated: object, extra: RawOptions = {}): Statement[] => [
    ...(CONTAINER_OPTIONS[kind]?.statements(stated, { spec, devices: [] }) ?? []),
    ...Object.entries(extra).flatMap(([key, value]) => state(key, `extra.${key}`, value)),
  ];
  const isIt = (device: NamedDevice): boolean => device.name === name;
  if (kind === "device") return statements(spec.container?.devices?.find(isIt) ?? {});
  if (kind === "disk") return statements(diskNamed(spec, name)?.options ?? {}, diskNamed(spec, name)?.extra);
  const nic = spec.nics?.find(isIt);
  if (!nic) return [];
  const { gateway4 = noGatewayBeside(nic.ipv4), gateway6 = noGatewayBeside(nic.ipv6) } = nic;
  return statements({ ...nic, gateway4, gateway6, firewall: nicFirewall(nic, spec) }, nic.extra);
}

export function containerOptions(device: PlacedDevice, context: VmContext): Wanted {
  const { spec, live, record } = context;
  const { kind, slot } = device;
  const actual = deviceAt(live, slot)?.options ?? {};
  const statements = statedContainerOptions(device, spec);
  if (kind === "nic" && record.creatingOn !== undefined)
    statements.push(...withoutStrayGateways(new Map(statements), actual));
  const implied = CONTAINER_OPTIONS[kind]?.implied ?? {};
  const stated = new Map(sparingDefaults(statements, actual, implied, kind));
  return { stated, defaults: defaultsOf(device, context) };
}

function defaultsOf(device: PlacedDevice, context: VmContext): Values {
  const { spec, record } = context;
  if (device.kind === "nic") {
    const { network } = spec.placement;
    return { name: interfaceName(device.slot, context), ...(network !== undefined && { bridge: network }) };
  }
  const isKnown = record.disks.some((entry) => sameDevice(entry, device) && !entry.isNew);
  const isNewMount = device.kind === "disk" && !isBootDisk(device) && !isKnown;
  return isNewMount && diskNamed(spec, device.name)?.device === undefined ? { backup: "1" } : {};
}

/** `eth` and the number of its slot, unless another NIC has taken that name along from there. */
function interfaceName(slot: string, { live, spec }: VmContext): string {
  const own = deviceAt(live, slot)?.options.name;
  const others = [
    ...live.devices.map(({ options }) => options.name),
    ...(spec.nics ?? []).map((nic) => nic.interface),
  ];
  const name = slot.replace("net", "eth");
  return own ?? (others.includes(name) ? slot : name);
}

/** Tells whether the keys or the password have changed, and holds neither. */
export function accessMark({ container }: VmSpec): string {
  const { sshKeys = [], password } = container ?? {};
  return textDigest(JSON.stringify([sshKeys.toSorted(), password && passwordMark(password)]));
}
