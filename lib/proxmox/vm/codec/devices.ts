import { othersOf } from "../../../kinds/guest/diff";
import type { ObservedDevice, ObservedDisk, ObservedVm } from "../../../kinds/guest/observed";
import type { Values } from "../../../kinds/guest/record";
import { parseProperties, printProperties } from "../../codec/property-string";
import {
  isCloudInitVolume,
  isHostPath,
  type Owners,
  ownership,
  parseDriveSize,
  parseSeedVolume,
  storageOf,
} from "../../codec/volume";

export type Config = Readonly<Record<string, string>>;

/** The name and role of the CD drive that holds Proxmox's cloud-init data, or our seed image. */
export const CLOUD_INIT = "cloud-init";
/** That drive's `source` option. */
export const BUILT_IN = "built-in";
export const seedSource = (fingerprint: string): string => `seed ${fingerprint}`;

/** The `source` that stands for the seed which the drive holds now. */
export const loadedSource = ({ options }: ObservedDevice): string =>
  seedSource(parseSeedVolume(options.iso ?? "")?.fingerprint ?? "");

export const EMPTY_DRIVE = "none";

/** The NIC options that live in `ipconfigN`. */
export const ADDRESS_KEYS: readonly string[] = ["ip", "gw", "ip6", "gw6"];

export const NIC_MODELS: readonly string[] =
  "virtio e1000 e1000e e1000-82540em e1000-82544gc e1000-82545em i82551 i82557b i82559er ne2k_isa ne2k_pci pcnet rtl8139 vmxnet3".split(
    " ",
  );

export const isDriveKey = (key: string): boolean => /^(?:scsi|virtio|sata|ide)\d+$/.test(key);
export const isNicKey = (key: string): boolean => /^net\d+$/.test(key);
export const isUnusedKey = (key: string): boolean => /^unused\d+$/.test(key);
export const busOf = (slot: string): string => slot.replace(/\d+$/, "");
export const ipconfigKeyOf = (nicSlot: string): string => nicSlot.replace("net", "ipconfig");

export const diskAt = ({ disks }: ObservedVm, slot?: string): ObservedDisk | undefined =>
  disks.find((disk) => disk.slot === slot);
export const deviceAt = (vm: ObservedVm, slot: string): ObservedDevice | undefined =>
  diskAt(vm, slot) ?? vm.devices.find((device) => device.slot === slot);
export const cloudInitDrive = ({ devices }: ObservedVm): ObservedDevice | undefined =>
  devices.find(({ role }) => role === CLOUD_INIT);

export function decodeDevice(
  slot: string,
  config: Config,
  vmid: string,
  owners?: Owners,
): ObservedDevice | ObservedDisk | undefined {
  if (!/\d$/.test(slot)) return undefined;
  const text = config[slot] ?? "";
  if (isDriveKey(slot)) return decodeDrive(slot, text, vmid, owners);
  if (isNicKey(slot)) return decodeNic(slot, text, config[ipconfigKeyOf(slot)] ?? "");
  if (/^hostpci\d+$/.test(slot)) return { kind: "pci", slot, options: parseProperties(text, "host") };
  if (/^usb\d+$/.test(slot)) return { kind: "usb", slot, options: parseProperties(text, "host") };
  return undefined;
}

export function parseDrive(text: string): Pick<ObservedDisk, "volume" | "sizeBytes" | "options"> {
  const { file, volume, size, ...options } = parseProperties(text, "file");
  return { volume: file ?? volume ?? "", sizeBytes: parseDriveSize(size), options };
}

function decodeDrive(
  slot: string,
  text: string,
  vmid: string,
  owners?: Owners,
): ObservedDevice | ObservedDisk {
  const { volume, sizeBytes, options } = parseDrive(text);
  if (options.media === "cdrom" || isCloudInitVolume(volume)) {
    const { media: _media, ...rest } = options;
    const seed = parseSeedVolume(volume);
    const source = seed ? seedSource(seed.vmid === vmid ? seed.fingerprint : `of VM ${seed.vmid}`) : BUILT_IN;
    return seed || isCloudInitVolume(volume)
      ? { kind: "cdrom", slot, role: CLOUD_INIT, options: { ...rest, iso: volume, source } }
      : { kind: "cdrom", slot, options: { ...rest, iso: volume } };
  }
  return {
    kind: "disk",
    slot,
    volume,
    sizeBytes,
    options,
    storage: storageOf(volume),
    ...ownership(volume, vmid, owners),
    hostDisk: isHostPath(volume),
    serial: options.serial ?? options.wwn?.toLowerCase().replace(/^0x50(?=[0-9a-f]{14}$)/, ""),
    devicePath: guestPath(slot, options),
  };
}

/** A serial alone no longer names a SCSI disk from machine version 10 on, so we rely on the wwn. */
export function guestPath(slot: string, { wwn, serial }: Values): string | undefined {
  if (busOf(slot) === "virtio") return serial && `/dev/disk/by-id/virtio-${serial}`;
  if (wwn) return `/dev/disk/by-id/wwn-${wwn.toLowerCase()}`;
  return busOf(slot) === "scsi" && !serial
    ? `/dev/disk/by-id/scsi-0QEMU_QEMU_HARDDISK_drive-${slot}`
    : undefined;
}

function decodeNic(slot: string, text: string, ipconfig: string): ObservedDevice {
  const options: Record<string, string> = {};
  for (const [key, value] of Object.entries(parseProperties(text, "model"))) {
    if (NIC_MODELS.includes(key)) Object.assign(options, { model: key, macaddr: value.toUpperCase() });
    else options[key] = key === "macaddr" ? value.toUpperCase() : value;
  }
  return {
    kind: "nic",
    slot,
    mac: options.macaddr,
    network: options.bridge,
    ...linkOf(options),
    options: { ...options, ...parseProperties(ipconfig) },
  };
}

/** Options that a bus lacks. A disk that moves there leaves them behind. */
export const MISSING_OPTIONS: Readonly<Record<string, readonly string[]>> = {
  scsi: ["model"],
  virtio: ["ssd", "wwn", "model", "queues", "scsiblock", "vendor", "product"],
  sata: ["iothread", "ro", "model", "queues", "scsiblock", "vendor", "product"],
  ide: ["iothread", "ro", "queues", "scsiblock", "vendor", "product"],
};

/** Options that choose the volume. They never come from a stack, nor from a record, which can be edited. */
export const VOLUME_OPTIONS: readonly string[] = ["file", "volume", "size", "import-from", "media"];

export function encodeDisk(slot: string, volume: string, options: Values, allocation: Values = {}): string {
  const dropped = [...VOLUME_OPTIONS, ...(MISSING_OPTIONS[busOf(slot)] ?? [])];
  return printProperties({ file: volume, ...othersOf(options, dropped), ...allocation }, "file");
}

export function encodeCdrom(volume: string, options: Values): string {
  return printProperties(
    { file: volume, media: "cdrom", ...othersOf(options, [...VOLUME_OPTIONS, "iso", "source"]) },
    "file",
  );
}

/** `ipconfig` is undefined for a NIC without addresses. Without a MAC, Proxmox makes up a new one. */
export function encodeNic({ model = "virtio", macaddr, ...options }: Values): {
  net: string;
  ipconfig?: string;
} {
  const addresses = Object.fromEntries(Object.entries(options).filter(([key]) => ADDRESS_KEYS.includes(key)));
  const card = macaddr ? { [model]: macaddr } : { model };
  return {
    net: printProperties({ ...card, ...othersOf(options, ADDRESS_KEYS) }, "model"),
    ipconfig: printProperties(addresses) || undefined,
  };
}

/** A container's NIC has the same option. */
export const linkOf = ({ link_down: isDown = "" }: Values): Pick<ObservedDevice, "isDisconnected"> =>
  /^(?:1|on|yes|true)$/i.test(isDown) ? { isDisconnected: true } : {};
