import { fail } from "../errors";
import { each } from "../records";
import { CPU_FLAGS, isCpuModelOf } from "./cpu-models";
import { DRIVE_SLOTS, driveShape, UNUSED_SLOTS } from "./drive-options";
import {
  aliasOf,
  decimal,
  defaultKey,
  flag,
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
  type Field,
  type Shape,
} from "./field";
import * as formats from "./formats";
import { propertyString, type Properties } from "./property-string";

const NIC_MODELS = `e1000 e1000-82540em e1000-82544gc e1000-82545em e1000e i82551 i82557b i82559er
  ne2k_isa ne2k_pci pcnet rtl8139 virtio vmxnet3`;

const UUID = "[a-fA-F0-9]{8}(-[a-fA-F0-9]{4}){3}-[a-fA-F0-9]{12}";
const PCI_ID = "([a-f0-9]{4,}:)?[a-f0-9]{2}:[a-f0-9]{2}(\\.[a-f0-9])?";
const ranges = matching(/^\d+(-\d+)?(;\d+(-\d+)?)*$/);

export const NET: Shape = {
  model: required(defaultKey(oneOf(NIC_MODELS))),
  ...each(words(NIC_MODELS), { ...aliasOf("macaddr"), nameGoesTo: "model" }),
  macaddr: formats.macAddress,
  bridge: formats.bridgeId,
  firewall: flag,
  link_down: flag,
  mtu: integer(1, 65520),
  queues: integer(0, 64),
  rate: decimal(0),
  tag: integer(1, 4094),
  trunks: ranges,
};

export const IPCONFIG: Shape = {
  ip: formats.ipv4Config,
  gw: { ...formats.ipv4, requires: "ip" },
  ip6: formats.ipv6Config,
  gw6: { ...formats.ipv6, requires: "ip6" },
};

export const AGENT: Shape = {
  enabled: required(defaultKey(flag)),
  fstrim_cloned_disks: flag,
  "freeze-fs-on-backup": flag,
  ...each(["freeze-fs", "guest-fsfreeze"], onlyIn(9, flag)),
  type: oneOf("virtio isa"),
};

export const BOOT: Shape = {
  legacy: defaultKey(matching(/^[acdn]{1,4}$/)),
  order: listOf(
    formats.pattern(
      /^(ide|sata|scsi|virtio|net|usb|hostpci)\d+$/,
      (device) => `invalid boot device '${device}'`,
    ),
  ),
};

export const MACHINE: Shape = {
  type: defaultKey(matching(/^(pc|q35|virt|(pc|pc-i440fx|pc-q35|virt)-\d+(\.\d+)+(\+pve\d+)?(\.pxe)?)$/)),
  viommu: oneOf("intel virtio"),
  "aw-bits": onlyIn(9, decimal(32, 64)),
  "enable-s3": flag,
  "enable-s4": flag,
};

export const MEMORY: Shape = { current: required(defaultKey(integer(16))) };

export const CICUSTOM: Shape = each(words("meta network user vendor"), formats.volumeId);

export const HOSTPCI: Shape = {
  host: defaultKey(matching(new RegExp(`^${PCI_ID}(;${PCI_ID})*$`, "i"))),
  mapping: formats.configId,
  ...each(words("legacy-igd pcie rombar x-vga"), flag),
  ...each(words("device-id vendor-id sub-device-id sub-vendor-id"), matching(/^0x[0-9a-fA-F]{4}$/)),
  driver: onlyIn(9, oneOf("vfio keep")),
  mdev: matching(/^[^/.:]+$/),
  romfile: matching(/^[^,;]+$/),
};

export const USB: Shape = {
  host: defaultKey(matching(/^((0x)?[0-9a-f]{4}:(0x)?[0-9a-f]{4}|\d+-\d+(\.\d+)*|spice)$/i)),
  mapping: formats.configId,
  usb3: flag,
};

export const SMBIOS: Shape = {
  uuid: matching(new RegExp(`^${UUID}$`)),
  base64: flag,
  ...each(words("family manufacturer product serial sku version"), matching(/^[A-Za-z0-9+/]+={0,2}$/)),
};

/** Whether a custom model exists is checked later, where the cluster is known. */
function checkCpu({ cputype, flags, "reported-model": reported }: Properties): void {
  if (!cputype) fail("CPU is missing cputype");
  if (!cputype.startsWith("custom-") && !isCpuModelOf("x86_64", cputype) && !isCpuModelOf("aarch64", cputype))
    fail(`Built-in cputype '${cputype}' is not defined (missing 'custom-' prefix?)`);
  if (flags?.split(";").some((item) => !CPU_FLAGS.includes(item.slice(1))))
    fail(`VM-specific CPU flags must be a subset of: ${CPU_FLAGS.join(", ")}`);
  if (reported) fail("Property 'reported-model' not allowed in VM-specific CPU config.");
}

export const CPU: Shape = {
  cputype: defaultKey(text),
  flags: matching(/^[+-][\w.-]+(;[+-][\w.-]+)*$/),
  hidden: flag,
  "guest-phys-bits": integer(32, 64),
  "hv-vendor-id": matching(/^[a-zA-Z0-9]{1,12}$/),
  "phys-bits": matching(/^(\d+|host)$/),
  "reported-model": text,
};

export const VGA: Shape = {
  type: defaultKey(
    oneOf("cirrus qxl qxl2 qxl3 qxl4 none serial0 serial1 serial2 serial3 std virtio virtio-gl vmware"),
  ),
  clipboard: oneOf("vnc"),
  memory: integer(4, 512),
};

export const NUMA: Shape = {
  cpus: required(ranges),
  hostnodes: ranges,
  memory: decimal(),
  policy: oneOf("preferred bind interleave"),
};

const VIRTIOFS: Shape = {
  dirid: required(defaultKey(formats.configId)),
  cache: oneOf("auto always metadata never"),
  ...each(words("direct-io expose-acl expose-xattr"), flag),
};

const drive = (slot: string): Field => propertyString(driveShape(slot));

/** Every option that create and update accept. */
export const VM_OPTIONS: Shape = {
  ...Object.fromEntries([...DRIVE_SLOTS, ...UNUSED_SLOTS].map((slot) => [slot, drive(slot)])),
  ...each(numbered("net", 32), propertyString(NET)),
  ...each(numbered("ipconfig", 32), propertyString(IPCONFIG)),
  ...each(numbered("hostpci", 16), propertyString(HOSTPCI)),
  ...each(numbered("usb", 14), propertyString(USB)),
  ...each(numbered("serial", 4), matching(/^(\/dev\/.+|socket)$/)),
  ...each(numbered("parallel", 3), matching(/^\/dev\/(parport|usb\/lp)\d+$/)),
  ...each(numbered("numa", 8), propertyString(NUMA)),
  ...each(numbered("virtiofs", 10), propertyString(VIRTIOFS)),
  ...each(words("acpi autostart ciupgrade freeze keephugepages kvm localtime numa onboot"), flag),
  ...each(words("protection reboot tablet tdf template"), flag),
  ...each(words("amd-sev args cipassword ciuser searchdomain"), text),
  ...each(words("cores smp sockets vcpus"), integer(1)),
  affinity: matching(/^\d+(-\d+)?(,\d+(-\d+)?)*$/),
  agent: propertyString(AGENT),
  "allow-ksm": onlyIn(9, flag),
  arch: oneOf("x86_64 aarch64"),
  audio0: propertyString({
    device: required(oneOf("ich9-intel-hda intel-hda AC97")),
    driver: oneOf("spice none"),
  }),
  balloon: integer(0),
  bios: oneOf("seabios ovmf"),
  boot: propertyString(BOOT),
  bootdisk: matching(/^(ide|sata|scsi|virtio)\d+$/),
  cdrom: drive("ide2"),
  cicustom: propertyString(CICUSTOM),
  citype: oneOf("configdrive2 nocloud opennebula"),
  cpu: propertyString(CPU, checkCpu),
  cpulimit: decimal(0, 128),
  cpuunits: integer(1, 262144),
  description: textUpTo(8192),
  hookscript: formats.volumeId,
  hotplug: listOf(
    formats.pattern(
      /^([01]|network|disk|cpu|memory|usb|cloudinit)$/,
      (name) => `invalid hotplug feature '${name}'`,
    ),
  ),
  hugepages: oneOf("any 2 1024"),
  "intel-tdx": onlyIn(9, text),
  ivshmem: propertyString({ size: required(integer(1)), name: matching(/^[a-zA-Z0-9-]+$/) }),
  keyboard: oneOf(
    "de de-ch da en-gb en-us es fi fr fr-be fr-ca fr-ch hu is it ja lt mk nl no pl pt pt-br sv sl tr",
  ),
  lock: oneOf("backup clone create migrate rollback snapshot snapshot-delete suspending suspended"),
  machine: propertyString(MACHINE),
  memory: propertyString(MEMORY),
  migrate_downtime: decimal(0),
  migrate_speed: integer(0),
  name: formats.dnsName,
  nameserver: formats.addressList,
  ostype: oneOf("other wxp w2k w2k3 w2k8 wvista win7 win8 win10 win11 l24 l26 solaris"),
  rng0: propertyString({
    source: required(defaultKey(oneOf("/dev/urandom /dev/random /dev/hwrng"))),
    max_bytes: integer(),
    period: integer(),
  }),
  scsihw: oneOf("lsi lsi53c810 virtio-scsi-pci virtio-scsi-single megasas pvscsi"),
  shares: integer(0, 50000),
  smbios1: { ...propertyString(SMBIOS), maxLength: 512 },
  spice_enhancements: propertyString({ foldersharing: flag, videostreaming: oneOf("off all filter") }),
  sshkeys: formats.urlEncoded,
  startdate: matching(/^(now|\d{4}-\d{1,2}-\d{1,2}(T\d{1,2}:\d{1,2}:\d{1,2})?)$/),
  startup: propertyString({ order: defaultKey(integer(0)), up: integer(0), down: integer(0) }),
  tags: formats.tagList,
  vga: propertyString(VGA),
  vmgenid: matching(new RegExp(`^(${UUID}|[01])$`)),
  vmstatestorage: formats.storageId,
  watchdog: propertyString({
    model: defaultKey(oneOf("i6300esb ib700")),
    action: oneOf("reset shutdown poweroff pause debug none"),
  }),
};

/** What a config file may hold: the options above, and those that only Proxmox writes. */
export const STORED_OPTIONS: Shape = {
  ...VM_OPTIONS,
  ...each(words("lock meta parent runningcpu runningmachine running-nets-host-mtu snapstate vmstate"), text),
  snaptime: integer(0),
};
