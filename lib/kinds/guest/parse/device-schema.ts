import * as z from "zod";
import { MAX_DISK_COUNT } from "../../../spec/limits";
import {
  deferrable,
  fixed,
  integer,
  matching,
  numeric,
  oneOf,
  optional,
  props,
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

const name = fixed(deviceName);
const placing = {
  slot: fixed(matching(/^\S+$/, 'a slot, such as "scsi5" or "net1"')),
  formerly: name,
};

const volume = {
  storage: line,
  bus: fixed(matching(/^\S+$/, 'a bus, such as "scsi"')),
  format: deferrable(oneOf("raw", "qcow2", "vmdk")),
  thin: flag,
  preventDestroy: flag,
  ssd: flag,
  discard: flag,
  cache: deferrable(oneOf("none", "directsync", "writethrough", "writeback", "unsafe")),
  aio: deferrable(oneOf("native", "threads", "io_uring")),
  iothread: flag,
  backup: flag,
  replicate: flag,
  readOnly: flag,
  extra: rawOptions,
};

const size = deferrable(diskSize);

export const diskGroupShape = {
  count: fixed(integer(0, MAX_DISK_COUNT)),
  omit: z.array(fixed(integer(0, MAX_DISK_COUNT))),
  size,
};

export const diskOptionsSchema = props(optional(volume));
export const bootDiskSchema = props(optional({ size, slot: placing.slot, bindTo: line, ...volume }));
export const diskSchema = props({
  name,
  ...optional({
    ...diskGroupShape,
    ...placing,
    ...volume,
    device: textual(matching(/^\/dev\/\S+$/, 'the path of a host disk, such as "/dev/disk/by-id/ata-…"')),
    serial: line,
    bindTo: line,
  }),
});

export const nicSchema = props({
  name,
  ...optional({
    ...placing,
    network: line,
    vlan: numeric(integer(1, 4094)),
    model: line,
    mac: textual(macAddress),
    mtu: numeric(integer(1, 65_520)),
    firewall: flag,
    ipv4: textual(addressSetting(4, "dhcp")),
    gateway4: textual(ipAddress(4)),
    ipv6: textual(addressSetting(6, "dhcp", "auto")),
    gateway6: textual(ipAddress(6)),
    extra: rawOptions,
  }),
});

export const cdromSchema = props({ name, ...optional({ ...placing, iso: line }) });

const hostDevice = { name, ...placing, mapping: line, host: line, extra: rawOptions };
export const pciSchema = props(
  optional({ ...hostDevice, pcie: flag, primaryGpu: flag, romBar: flag, mdev: line }),
);
export const usbSchema = props(optional({ ...hostDevice, usb3: flag }));

export type DiskProps = z.output<typeof diskSchema>;
export type NicProps = z.output<typeof nicSchema>;
export type HostDeviceProps = z.output<typeof pciSchema> & z.output<typeof usbSchema>;
