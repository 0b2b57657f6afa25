import { isIP } from "node:net";
import { fail } from "../errors";
import { each } from "../records";
import {
  decimal,
  defaultKey,
  flag,
  formatted,
  integer,
  listOf,
  matching,
  numbered,
  oneOf,
  onlyIn,
  required,
  text,
  textUpTo,
  words,
  type Shape,
} from "./field";
import * as formats from "./formats";
import { propertyString } from "./property-string";
import { VM_OPTIONS } from "./vm-options";

/** In the order in which Proxmox goes through them. */
export const MOUNT_SLOTS: readonly string[] = ["rootfs", ...numbered("mp", 256)];

export const OS_TYPES = words(
  "debian devuan ubuntu centos fedora opensuse archlinux alpine gentoo nixos unmanaged",
);

const several = (item: string): RegExp => new RegExp(`^(${item})(;(${item}))*$`);

const mountPath = formats.pattern(
  /^(?!\.\.\/|.*\/\.\.?(\/|$))/,
  (path) => `${path} contains illegal character sequences`,
);

const ROOTFS: Shape = {
  volume: required(defaultKey(mountPath)),
  size: formats.diskSize,
  ...each(words("acl quota replicate ro shared"), flag),
  mountoptions: matching(several("discard|lazytime|noatime|nodev|noexec|nosuid")),
  idmap: onlyIn(
    9,
    matching(new RegExp(`^passthrough$|${several(String.raw`[ug]:\d+:\d+:[1-9]\d*`).source}`)),
  ),
};

export const MOUNT_POINT: Shape = {
  ...ROOTFS,
  mp: required(mountPath),
  backup: flag,
  keepattrs: onlyIn(9, flag),
};

export const CONTAINER_NET: Shape = {
  name: required(matching(/^[\w.-]+$/)),
  bridge: matching(/^[\w.-]+$/),
  type: oneOf("veth"),
  hwaddr: formats.macAddress,
  ip: formats.ipv4Config,
  gw: formats.ipv4,
  ip6: formats.ipv6Config,
  gw6: formats.ipv6,
  firewall: flag,
  link_down: flag,
  "host-managed": onlyIn(9, flag),
  mtu: integer(64, 65535),
  rate: decimal(),
  tag: integer(1, 4094),
  trunks: matching(several(String.raw`\d+`)),
};

export const FEATURES: Shape = {
  ...each(words("force_rw_sys fuse keyctl mknod nesting"), flag),
  mount: matching(/^[\w; ]+$/),
};

export const DEVICE: Shape = {
  path: defaultKey(
    formats.pattern(/^(?!.*\/\.\.?(\/|$))\/dev\//, (path) => `${path} is not a valid device path`),
  ),
  mode: matching(/^0[0-7]{3}$/),
  uid: integer(0),
  gid: integer(0),
  "deny-write": flag,
};

/** Unlike a VM's, it cannot be a name. */
const nameserver = formatted((address) => {
  if (isIP(address) === 0) fail("value does not look like a valid IP address");
});

const timezone = formatted((timeZone) => {
  try {
    if (timeZone !== "host") Intl.DateTimeFormat("en", { timeZone });
  } catch {
    fail(`invalid time zone '${timeZone}'`);
  }
});

const PRINTABLE = String.raw`[^\x00-\x08\x0a-\x1f\x7f]`;

/** Every option that create and update accept. */
export const CONTAINER_OPTIONS: Shape = {
  rootfs: propertyString(ROOTFS),
  ...each(numbered("mp", 256), propertyString(MOUNT_POINT)),
  ...each(numbered("unused", 256), propertyString({ volume: required(defaultKey(formats.volumeId)) })),
  ...each(numbered("net", 32), propertyString(CONTAINER_NET)),
  ...each(numbered("dev", 256), propertyString(DEVICE)),
  ...each(words("console debug onboot protection template unprivileged"), flag),
  arch: oneOf("amd64 i386 arm64 armhf riscv32 riscv64"),
  cmode: oneOf("shell console tty"),
  cores: integer(1, 8192),
  cpulimit: decimal(0, 8192),
  cpuunits: integer(0, 500_000),
  description: textUpTo(8192),
  entrypoint: onlyIn(9, matching(new RegExp(`^${PRINTABLE}+$`))),
  env: onlyIn(9, matching(new RegExp(String.raw`^\w+=${PRINTABLE}*(\0\w+=${PRINTABLE}*)*$`))),
  features: propertyString(FEATURES),
  hookscript: formats.volumeId,
  hostname: { ...formats.dnsName, maxLength: 255 },
  lock: oneOf("backup create destroyed disk fstrim migrate mounted rollback snapshot snapshot-delete"),
  memory: integer(16),
  nameserver: listOf(nameserver),
  ostype: { ...text, values: OS_TYPES },
  searchdomain: listOf(formats.dnsName),
  startup: VM_OPTIONS.startup ?? text,
  swap: integer(0),
  tags: formats.tagList,
  timezone,
  tty: integer(0, 6),
};

/** What a config file may hold: the options above, and those that only Proxmox writes. */
export const STORED_CONTAINER_OPTIONS: Shape = {
  ...CONTAINER_OPTIONS,
  parent: text,
  snapstate: text,
  snaptime: integer(0),
};
