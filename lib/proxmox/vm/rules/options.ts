import { isCidr, isOutside } from "../../../cloud-init/network";
import { diskNamed } from "../../../kinds/guest/declared";
import type { PlacedDevice, VmContext, Wanted } from "../../../kinds/guest/platform";
import type { Statement } from "../../../kinds/guest/prop-table";
import type { Values } from "../../../kinds/guest/record";
import type { NamedDevice, VmSpec } from "../../../kinds/guest/spec";
import type { DeviceName } from "../../../slots/bus";
import type { RawOptions } from "../../../spec/props/values";
import { BUILT_IN, busOf, CLOUD_INIT, deviceAt, EMPTY_DRIVE, seedSource } from "../codec/devices";
import { OPTIONS } from "../props/devices";
import { nicFirewall } from "../../firewall/guest";
import { usesSeed } from "./seed";
import { seedContent } from "./seed-content";
import { sparingDefaults, state } from "./statements";

export function wantedOptions(device: PlacedDevice, context: VmContext): Wanted {
  const { spec, live, record } = context;
  const isCloudInit = device.kind === "cdrom" && device.name === CLOUD_INIT;
  const statements = isCloudInit
    ? state("source", "cloudInit", cloudInitSource(context))
    : statedOptions(device, spec);
  if (device.kind === "nic" && record.creatingOn !== undefined)
    statements.push(...withoutStrayGateways(new Map(statements), deviceAt(live, device.slot)?.options ?? {}));
  const actual = record.creatingOn === undefined && deviceAt(live, device.slot)?.options;
  // Unset, `aio` depends on the storage. An adopted disk is taken as it is.
  const implied = { ...OPTIONS[device.kind].implied, ...(!record.adopted && { aio: undefined }) };
  const { network } = spec.placement;
  return {
    stated: new Map(actual ? sparingDefaults(statements, actual, implied, device.kind) : statements),
    defaults: device.kind === "nic" && network !== undefined ? { bridge: network } : {},
  };
}

export function statedOptions({ kind, name }: DeviceName, spec: VmSpec): Statement[] {
  const statements = (stated: object, extra: RawOptions = {}): Statement[] => [
    ...OPTIONS[kind].statements(stated, { spec, devices: [] }),
    ...Object.entries(extra).flatMap(([key, value]) => state(key, `extra.${key}`, value)),
  ];
  const isIt = (device: NamedDevice): boolean => device.name === name;
  if (kind === "disk") {
    const disk = diskNamed(spec, name);
    return disk ? [...statements(disk.options, disk.extra), ...state("serial", "serial", disk.serial)] : [];
  }
  if (kind === "nic") {
    const nic = spec.nics?.find(isIt);
    if (!nic) return [];
    const { gateway4 = noGatewayBeside(nic.ipv4), gateway6 = noGatewayBeside(nic.ipv6) } = nic;
    return statements({ ...nic, gateway4, gateway6, firewall: nicFirewall(nic, spec) }, nic.extra);
  }
  if (kind === "cdrom")
    return spec.cdroms.filter(isIt).flatMap(({ iso = EMPTY_DRIVE }) => statements({ iso }));
  const device = kind === "device" ? undefined : spec.proxmox?.[kind]?.find(isIt);
  return device
    ? statements({ ...device, mapping: device.mapping ?? "", host: device.host ?? "" }, device.extra)
    : [];
}

/** A gateway beside DHCP, perhaps left by the template, gives the guest no address at all. */
export const noGatewayBeside = (address?: string): string | undefined =>
  address === "dhcp" || address === "auto" ? "" : undefined;

/** The template's gateway is of no use to an address on another network. */
export function withoutStrayGateways(stated: Wanted["stated"], inherited: Values): Statement[] {
  return ["", "6"].flatMap((family) => {
    const [address, key] = [stated.get(`ip${family}`), `gw${family}`];
    const gateway = stated.has(key) ? undefined : inherited[key];
    const isStray = gateway !== undefined && isCidr(address?.value) && isOutside(gateway, address.value);
    return isStray ? state(key, address.prop, "") : [];
  });
}

const cloudInitSource = (context: VmContext): string =>
  usesSeed(context.spec) ? seedSource(seedContent(context)?.fingerprint ?? "(to be built)") : BUILT_IN;

/** Virtio has no wwn. */
export function stamp(id: string, slot: string): Values {
  return busOf(slot) === "virtio" ? { serial: id } : { serial: id, wwn: `0x50${id}` };
}

export function defaultNic({ placement, source }: VmSpec): Values {
  return {
    model: "virtio",
    bridge: placement.network ?? "vmbr0",
    ...(source.kind === "image" && { ip: "dhcp" }),
  };
}
