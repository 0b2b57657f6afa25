import type { PlacedDevice, VmContext, Wanted } from "../../../kinds/guest/rules";
import type { Values } from "../../../kinds/guest/record";
import type { DeviceName } from "../../../slots/bus";
import {
  BOOT_DISK,
  type DiskSpec,
  type HostDeviceSpec,
  type NicSpec,
  type RawOptions,
  type VmSpec,
} from "../../../kinds/guest/spec";
import { BUILT_IN, busOf, CLOUD_INIT, EMPTY_DRIVE, seedSource } from "../codec/devices";
import { seedFingerprint, usesSeed } from "./seed";
import { sparingDefaults, state, type Statement } from "./statements";

/** What Proxmox assumes for an option that is unset. */
const IMPLIED_OPTIONS: Values = {
  aio: "io_uring",
  backup: "1",
  cache: "none",
  discard: "ignore",
  firewall: "0",
  iothread: "0",
  pcie: "0",
  replicate: "1",
  ro: "0",
  rombar: "1",
  ssd: "0",
  usb3: "0",
  "x-vga": "0",
};

export function wantedOptions(device: PlacedDevice, context: VmContext): Wanted {
  const { spec, live, record } = context;
  const isCloudInit = device.kind === "cdrom" && device.name === CLOUD_INIT;
  const statements = isCloudInit
    ? state("source", "cloudInit", cloudInitSource(context))
    : statedOptions(device, spec);
  const actual =
    record.adopted && [...live.disks, ...live.devices].find(({ slot }) => slot === device.slot)?.options;
  const { network } = spec.placement;
  return {
    stated: new Map(actual ? sparingDefaults(statements, actual, IMPLIED_OPTIONS) : statements),
    defaults: device.kind === "nic" && network !== undefined ? { bridge: network } : {},
  };
}

export function statedOptions({ kind, name }: DeviceName, spec: VmSpec): Statement[] {
  const named = <Device extends { name: string }>(devices: readonly Device[] = []): Device[] =>
    devices.filter((device) => device.name === name);
  switch (kind) {
    case "disk": {
      const [disk] = name === BOOT_DISK && spec.bootDisk ? [spec.bootDisk] : named(spec.disks);
      return disk ? diskOptions(disk) : [];
    }
    case "nic": {
      const [nic] = named(spec.nics);
      return nic ? nicOptions(nic) : [];
    }
    case "cdrom":
      return named(spec.cdroms).flatMap((cdrom) => state("iso", "iso", cdrom.iso ?? EMPTY_DRIVE));
    case "pci":
    case "usb":
      return named(spec.proxmox?.[kind]).flatMap(hostDeviceOptions);
  }
}

function diskOptions({ options, serial, extra }: DiskSpec): Statement[] {
  return [
    ...state("ssd", "ssd", options.ssd),
    ...state(
      "discard",
      "discard",
      options.discard === undefined ? undefined : options.discard ? "on" : "ignore",
    ),
    ...state("cache", "cache", options.cache),
    ...state("aio", "aio", options.aio),
    ...state("iothread", "iothread", options.iothread),
    ...state("backup", "backup", options.backup),
    ...state("replicate", "replicate", options.replicate),
    ...state("ro", "readOnly", options.readOnly),
    ...state("serial", "serial", serial),
    ...extraOptions(extra),
  ];
}

function nicOptions(nic: NicSpec): Statement[] {
  // A gateway beside DHCP, perhaps left by the template, gives the guest no address at all.
  const noGatewayBeside = (address?: string): string | undefined =>
    address === "dhcp" || address === "auto" ? "" : undefined;
  return [
    ...state("bridge", "network", nic.network),
    ...state("model", "model", nic.model),
    ...state("macaddr", "mac", nic.mac),
    ...state("tag", "vlan", nic.vlan === 0 ? "" : nic.vlan),
    ...state("mtu", "mtu", nic.mtu),
    ...state("firewall", "firewall", nic.firewall),
    ...state("ip", "ipv4", nic.ipv4),
    ...state("gw", "gateway4", nic.gateway4 ?? noGatewayBeside(nic.ipv4)),
    ...state("ip6", "ipv6", nic.ipv6),
    ...state("gw6", "gateway6", nic.gateway6 ?? noGatewayBeside(nic.ipv6)),
    ...extraOptions(nic.extra),
  ];
}

function hostDeviceOptions(device: HostDeviceSpec): Statement[] {
  return [
    ...state("mapping", "mapping", device.mapping ?? ""),
    ...state("host", "host", device.host ?? ""),
    ...state("pcie", "pcie", device.pcie),
    ...state("x-vga", "primaryGpu", device.primaryGpu),
    ...state("rombar", "romBar", device.romBar),
    ...state("mdev", "mdev", device.mdev),
    ...state("usb3", "usb3", device.usb3),
    ...extraOptions(device.extra),
  ];
}

function extraOptions(extra: RawOptions): Statement[] {
  return Object.entries(extra).flatMap(([key, value]) => state(key, `extra.${key}`, value));
}

function cloudInitSource({ spec, live, devices }: VmContext): string {
  if (!usesSeed(spec)) return BUILT_IN;
  const macOf = (name: string): string | undefined =>
    devices.find((each) => each.kind === "nic" && each.name === name)?.mac;
  return seedSource(seedFingerprint({ spec, hostname: spec.name ?? live.name, macOf }) ?? "(to be built)");
}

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
