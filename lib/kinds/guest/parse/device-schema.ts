import * as z from "zod";
import type { NicSettings } from "../../../../constructs/props/devices";
import { MAX_DISK_COUNT } from "../../../spec/limits";
import {
  choose,
  deferrable,
  fixed,
  integer,
  matching,
  numeric,
  oneOf,
  optional,
  props,
  type Props,
  type Schema,
  type Shape,
  textual,
} from "../../../spec/props/schema";
import {
  addressSetting,
  deviceName,
  diskSize,
  flag,
  ipAddress,
  line,
  macAddress,
  rawOptions,
} from "../../../spec/props/values";
import { isObject, type Reference } from "../../../spec/declaration";
import { referenceTo } from "../../../spec/references";
import { isToken } from "../../../spec/token";
import type { VmPlatform } from "../platform";

const name = fixed(deviceName);

export const naming = {
  name,
  slot: fixed(matching(/^\S+$/, 'a slot, such as "scsi5" or "net1"')),
  formerly: name,
};

const volume = {
  storage: line,
  bus: fixed(matching(/^\S+$/, 'a bus, such as "scsi"')),
  format: deferrable(oneOf("raw", "qcow2", "vmdk")),
  thin: flag,
  preventDestroy: flag,
  extra: rawOptions,
};

export const diskGroupShape = {
  count: fixed(integer(0, MAX_DISK_COUNT)),
  omit: z.array(fixed(integer(0, MAX_DISK_COUNT))),
  size: deferrable(diskSize),
};

const diskShape = {
  ...optional({
    ...naming,
    ...diskGroupShape,
    ...volume,
    device: textual(matching(/^\/dev\/\S+$/, 'the path of a host disk, such as "/dev/disk/by-id/ata-…"')),
    serial: line,
    volume: fixed(referenceTo("a Volume of this cluster", "volume")),
    bindTo: line,
  }),
  name,
};

export const nicSettings = {
  network: line,
  vlan: numeric(integer(1, 4094)),
  model: line,
  mac: textual(macAddress),
  mtu: numeric(integer(1, 65_520)),
  ipv4: textual(addressSetting(4, "dhcp")),
  gateway4: textual(ipAddress(4)),
  ipv6: textual(addressSetting(6, "dhcp", "auto")),
  gateway6: textual(ipAddress(6)),
} satisfies Shape<NicSettings>;

const nicShape = { ...optional({ ...naming, ...nicSettings, extra: rawOptions }), name };

export type ParsedDisk = Props<typeof diskShape>;
export type ParsedNic = Props<typeof nicShape>;

export interface DeviceSchemas {
  readonly diskOptions: Schema<Partial<ParsedDisk>>;
  readonly bootDisk: Schema<Partial<ParsedDisk>>;
  readonly disks: Schema<ParsedDisk[]>;
  readonly nics: Schema<ParsedNic[]>;
}

export function deviceSchemas({ disk, nic }: VmPlatform["ownProps"]): DeviceSchemas {
  const { size } = diskGroupShape;
  return {
    diskOptions: props(optional(volume), { more: disk }),
    bootDisk: props(optional({ size, slot: naming.slot, bindTo: line, ...volume }), { more: disk }),
    disks: z.array(props(diskShape, { more: disk })),
    nics: z.array(props(nicShape, { more: nic })),
  };
}

const iso = choose<string | Reference | undefined>((value) =>
  isObject(value) && !isToken(value)
    ? fixed(referenceTo("an ISO's volume or an IsoImage of this cluster", "iso-image"))
    : line,
);

export const cdromSchema = props({ ...optional({ ...naming, iso }), name });
