import type { Values } from "../../../kinds/guest/record";
import type { DeviceKind } from "../../../slots/bus";
import { parseBoolean, toList } from "../../codec/property-string";

/*
 * The types and defaults of Proxmox's schema, by flat key. A property string has been taken apart by then,
 * so each of its options compares by itself. `N` stands for a key's index, and `*` for any option.
 */

type IsSame = (wanted: string, actual: string) => boolean;

export const NUMBER = /^[+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?$/i;

const COMPARISONS = {
  text: (a, b) => a === b,
  caseless: (a, b) => a.toLowerCase() === b.toLowerCase(),
  boolean: (a, b) => parseBoolean(a) !== undefined && parseBoolean(a) === parseBoolean(b),
  number: (a, b) => NUMBER.test(a) && NUMBER.test(b) && Number(a) === Number(b),
  list: (a, b) => toList(a).join() === toList(b).join(),
  ranges: (a, b) => mergedRanges(a) === mergedRanges(b),
} satisfies Record<string, IsSame>;

type ValueType = keyof typeof COMPARISONS;
type KeysByType = Partial<Record<ValueType, string>>;

const SETTINGS: KeysByType = {
  boolean: `acpi agent agent.freeze-fs agent.freeze-fs-on-backup agent.fstrim_cloned_disks allow-ksm
    amd-sev.allow-smt amd-sev.kernel-hashes amd-sev.no-debug amd-sev.no-key-sharing autostart ciupgrade cpu.hidden
    efidiskN.pre-enrolled-keys freeze intel-tdx.attestation keephugepages kvm localtime machine.enable-s3
    machine.enable-s4 numa onboot protection reboot smbiosN.base64 spice_enhancements.foldersharing tablet tdf
    template virtiofsN.direct-io virtiofsN.expose-acl virtiofsN.expose-xattr`,
  number: `balloon cores cpu.guest-phys-bits cpulimit cpuunits ha.max_relocate ha.max_restart
    intel-tdx.vsock-cid intel-tdx.vsock-port ivshmem.size machine.aw-bits memory migrate_downtime migrate_speed
    numaN.memory rngN.max_bytes rngN.period shares smp sockets startup.* vcpus vga.memory`,
  list: "boot.order nameserver searchdomain",
  ranges: "affinity numaN.cpus numaN.hostnodes",
  caseless: "smbiosN.uuid tags.* vmgenid",
  text: `agent.type amd-sev arch args audioN audioN.driver bios boot bootdisk cicustom.* cipassword citype ciuser
    cpu cpu.flags cpu.phys-bits cpu.hv-vendor-id cpu.reported-model description efidiskN efidiskN.* ha ha.group hookscript hotplug
    hugepages intel-tdx ipconfigN.* ivshmem.name keyboard machine machine.viommu name numaN.policy ostype parallelN
    pool rngN scsihw serialN smbiosN.* spice_enhancements.videostreaming sshkeys startdate tpmstateN tpmstateN.*
    vga vga.clipboard virtiofsN virtiofsN.cache vmstatestorage watchdog watchdog.action`,
};

const THROTTLES = ["bps", "mbps", "iops"].flatMap((unit) =>
  ["", "_rd", "_wr"].flatMap((way) => ["", "_max", "_max_length"].map((part) => unit + way + part)),
);

const DRIVE: KeysByType = {
  boolean: "backup detect_zeroes iothread replicate ro scsiblock shared snapshot ssd",
  number: `queues ${THROTTLES.join(" ")}`,
  caseless: "wwn",
  text: "aio cache discard format iso model product rerror serial source vendor werror",
};

const TYPES = {
  setting: byKey(SETTINGS),
  disk: byKey(DRIVE),
  cdrom: byKey(DRIVE),
  nic: byKey({
    boolean: "firewall host-tunnel link_down",
    number: "mtu queues rate tag",
    ranges: "trunks",
    caseless: "gw6 ip6 macaddr",
    text: "bridge gw ip model",
  }),
  pci: byKey({
    boolean: "legacy-igd pcie rombar x-vga",
    caseless: "device-id sub-device-id sub-vendor-id vendor-id",
    list: "host",
    text: "driver mapping mdev romfile",
  }),
  usb: byKey({ boolean: "usb3", text: "host mapping" }),
  device: byKey({}),
};

/** Those that no prop's row has. A default that depends on the storage, the host or the guest is left out. */
export const SCHEMA_DEFAULTS: Readonly<Record<DeviceKind | "setting", Values>> = {
  setting: {
    acpi: "1",
    "agent.freeze-fs": "1",
    "agent.freeze-fs-on-backup": "1",
    "agent.type": "virtio",
    "allow-ksm": "1",
    "audio0.driver": "spice",
    autostart: "0",
    "cpu.hidden": "0",
    cpulimit: "0",
    freeze: "0",
    hotplug: "network,disk,usb",
    keephugepages: "0",
    kvm: "1",
    migrate_downtime: "0.1",
    migrate_speed: "0",
    reboot: "1",
    "rng0.max_bytes": "1024",
    "rng0.period": "1000",
    shares: "1000",
    smp: "1",
    "spice_enhancements.foldersharing": "0",
    "spice_enhancements.videostreaming": "off",
    startdate: "now",
    tdf: "0",
  },
  disk: { detect_zeroes: "1", scsiblock: "0", shared: "0", snapshot: "0" },
  cdrom: {},
  nic: { link_down: "0" },
  pci: { driver: "vfio", "legacy-igd": "0" },
  usb: {},
  device: {},
};

/** The key as the tables have it. */
export const generalKey = (key: string, kind?: DeviceKind): string =>
  kind ? key : key.replace(/^([a-z]+)\d+/, "$1N");

/** Undefined for a key that Proxmox VE 9.2 does not have. */
export function typeOfKey(key: string, kind?: DeviceKind): ValueType | undefined {
  const [types, general] = [TYPES[kind ?? "setting"], generalKey(key, kind)];
  return types.get(general) ?? types.get(general.replace(/\..*/s, ".*"));
}

export const keysOf = (kind?: DeviceKind): string[] => [...TYPES[kind ?? "setting"].keys()];

export function isSameByType(key: string, wanted: string, actual: string, kind?: DeviceKind): boolean {
  const type = typeOfKey(key, kind);
  // Proxmox respells booleans and numbers, so a key of a later release would never settle as text.
  return (type ? [type] : (["boolean", "number"] as const)).some((each) => COMPARISONS[each](wanted, actual));
}

function byKey(keys: KeysByType): ReadonlyMap<string, ValueType> {
  const types = ["text", "caseless", "boolean", "number", "list", "ranges"] as const;
  return new Map(types.flatMap((type) => toList(keys[type]).map((key) => [key, type] as const)));
}

/** One spelling for each set of numbers: `3,0-1,2` is `0-3`. */
function mergedRanges(text: string): string {
  const items = toList(text);
  if (!items.every((item) => /^\d+(?:-\d+)?$/.test(item))) return text;
  const merged: [first: number, last: number][] = [];
  const ranges = items.map((item) => item.split("-").map(Number));
  for (const [first = 0, last = first] of ranges.toSorted(([a = 0], [b = 0]) => a - b)) {
    const before = merged.at(-1);
    if (before && first <= before[1] + 1) before[1] = Math.max(before[1], last);
    else merged.push([first, last]);
  }
  return merged.map((range) => range.join("-")).join();
}
