import { isBootDisk } from "../../kinds/guest/declared";
import type { DiskSpec } from "../../kinds/guest/spec";
import { busOf, CLOUD_INIT, EMPTY_DRIVE, isDriveKey } from "../../proxmox/vm/codec/devices";
import { OPTIONS } from "../../proxmox/vm/props/devices";
import { DISK_BUSES } from "../../proxmox/vm/rules/buses";
import { LOCK_FILE_NAME } from "../../slots/lock-file";
import { formatSize, MiB } from "../../spec/size";
import { isToken } from "../../spec/token";
import { unlessToken } from "../native/devices";
import { keepForeignSlots } from "../native/hazards";
import { type Body, type Entry, unlessEmpty } from "../native/json";
import { devicesOf, type NativeDevice, type NativeVm, type Part } from "../native/provider";
import { type ExtraKeys, numberThat, translateExtra } from "./extra";
import { isClone } from "./origin";
import { emitRows } from "./rows";

const TOO_SMALL_BYTES = 4 * MiB;
const IGNORED = { ignore: true };

const SECONDS = numberThat("a whole number", Number.isInteger);
const IOPS = numberThat(
  "0, or a whole number from 10",
  (iops) => Number.isInteger(iops) && (iops === 0 || iops >= 10),
);
// It keeps two decimals in a 32-bit float, so any other fraction comes back as a change.
const MBPS = numberThat(
  "0, or from 1 in steps of 0.25",
  (mbps) => Number.isInteger(mbps * 4) && (mbps === 0 || mbps >= 1),
);

const DISK_KEYS: ExtraKeys = {
  iops_rd: ["iops_r_concurrent", IOPS],
  iops_rd_max: ["iops_r_burst", IOPS],
  iops_rd_max_length: ["iops_r_burst_length", SECONDS],
  iops_wr: ["iops_wr_concurrent", IOPS],
  iops_wr_max: ["iops_wr_burst", IOPS],
  iops_wr_max_length: ["iops_wr_burst_length", SECONDS],
  mbps_rd: ["mbps_r_concurrent", MBPS],
  mbps_rd_max: ["mbps_r_burst", MBPS],
  mbps_wr: ["mbps_wr_concurrent", MBPS],
  mbps_wr_max: ["mbps_wr_burst", MBPS],
};

export function drives(vm: NativeVm): Part {
  const blocks = new Map<string, Body>(slotsToLeaveAlone(vm).map((slot) => [slot, IGNORED]));
  for (const device of vm.devices) {
    if (device.disk) blocks.set(device.slot, diskBlock(vm, device, device.disk));
    else if (device.kind === "cdrom") blocks.set(device.slot, cdromBlock(vm, device));
  }
  const buses = DISK_BUSES.map(({ name, slots }) => ({
    name,
    slots: slots.filter((slot) => blocks.has(slot)),
  })).filter(({ slots }) => slots.length > 0);
  const disks = buses.map(({ name, slots }): Entry => [
    name,
    Object.fromEntries(slots.map((slot) => [slot, blocks.get(slot)])),
  ]);

  // The provider forgets the flags of a bus that has no drive, and would then plan them for ever.
  const flagsOnly = buses.filter(({ slots }) => slots.every((slot) => blocks.get(slot) === IGNORED));
  const idle = flagsOnly.filter(({ name }) => !mustKeepFlags(vm, name) && !awaitsRemoval(vm, name));
  return {
    attributes: { disks: unlessEmpty(Object.fromEntries(disks)), boot: bootOrder(vm) },
    ignored: idle.map(({ name }) => `disks[0].${name}`),
    madeWith: { foreignSlots: keepForeignSlots(vm, "detach or take over any volume there") },
  };
}

/** The provider detaches whatever the JSON does not mention, and a template may have a drive in any slot. */
function slotsToLeaveAlone(vm: NativeVm): string[] {
  const { spec, removed, report } = vm;
  const nicSlots = spec.foreignSlots.filter((slot) => !isDriveKey(slot));
  if (nicSlots.length > 0) {
    const reason = `deletes every NIC that it does not know, also at ${nicSlots.join(", ")}`;
    report.unsupported("foreignSlots", reason);
  }
  const inheritable = isClone(vm) ? DISK_BUSES.flatMap(({ slots }) => slots) : [];
  return [
    ...spec.foreignSlots,
    ...inheritable.filter((slot) => !removed.some((entry) => entry.slot === slot)),
  ];
}

const holdsBootDisk = ({ devices }: NativeVm, bus: string): boolean =>
  devices.some((device) => isBootDisk(device) && busOf(device.slot) === bus);

/**
 * Ignoring a bus's changes puts its state in the place of its flags. The provider would then
 * rewrite a foreign volume that the plan saw, and detach one that it did not.
 */
function mustKeepFlags(vm: NativeVm, bus: string): boolean {
  if (!vm.spec.foreignSlots.some((slot) => isDriveKey(slot) && busOf(slot) === bus)) return false;
  if (!holdsBootDisk(vm, bus)) {
    const drive = bus === "virtio" ? "a disk" : "a disk or an empty CD drive";
    vm.report.unsupported(
      "foreignSlots",
      `forgets the foreign slots of a bus that has no drive, and the stack declares none on ${bus}`,
      `Pin ${drive} to another ${bus} slot, or use terraform: "bridge".`,
    );
  }
  return true;
}

/** Ignoring the changes to such a bus would also ignore the removal. */
function awaitsRemoval(vm: NativeVm, bus: string): boolean {
  const entry = vm.removed.find(({ slot }) => busOf(slot) === bus);
  if (entry && !holdsBootDisk(vm, bus)) {
    vm.report.differs(
      entry.kind === "disk" ? "disks" : "cdroms",
      `never shows an empty plan if removing "${entry.name}" leaves the ${bus} bus without a drive`,
      `Once that is deployed, delete the lines of the bus's removed drives in ${LOCK_FILE_NAME}.`,
    );
  }
  return entry !== undefined;
}

/** Undefined for a boot disk that is left as the template has it. */
export const serialOf = ({ disk, id }: NativeDevice): string | undefined =>
  disk?.sizeBytes === undefined ? disk?.serial : id;

function diskBlock(vm: NativeVm, device: NativeDevice, disk: DiskSpec): Body {
  const { report } = vm;
  const { prop, place, format = "raw" } = device;
  const base = {
    serial: serialOf(device),
    replicate: true,
    ...translateExtra(disk.extra, DISK_KEYS, `${prop}.extra`, report),
  };
  const options = emitRows(OPTIONS.disk, disk.options, report, { prefix: `${prop}.`, base }).attributes;
  if (disk.device !== undefined) return { passthrough: { file: disk.device, ...options } };

  if (disk.sizeBytes === undefined) {
    if (disk.storage ?? disk.format ?? Object.keys({ ...disk.options, ...disk.extra })[0]) {
      report.missing(`${prop}.size`, "the size of a disk that it changes", "State at least the template's.");
    }
    return IGNORED;
  }
  if (disk.sizeBytes <= TOO_SMALL_BYTES) {
    const reason = `makes no disk of ${formatSize(TOO_SMALL_BYTES)} or less`;
    report.unsupported(`${prop}.size`, reason, "Enlarge it.");
  }
  if (place === undefined) reportMissingStorage(vm, `${prop}.storage`);
  if (isBootDisk(device)) checkTemplateDisk(vm, device, disk.sizeBytes);
  checkVolumeStays(vm, device);
  return { disk: { storage: place, size: formatSize(disk.sizeBytes), format, ...options } };
}

/** Synth cannot see the template, and the provider takes whatever differs from it for a change. */
function checkTemplateDisk(
  { spec: { source }, report }: NativeVm,
  device: NativeDevice,
  sizeBytes: number,
): void {
  const { prop, slot, place, format, before } = device;
  if (source.kind !== "template") return;
  // One that the lock knows with a size is left to go on as raw.
  if (source.linked && format === undefined && before?.sizeBytes === undefined) {
    const fix =
      'State bootDisk.format: "qcow2" on a directory, NFS or CIFS, even for a raw template, and "raw" on any other storage.';
    report.missing(
      "clone",
      "the format of a linked clone's disk to grow it, and that depends on the storage",
      fix,
    );
    return;
  }
  const storage = unlessToken(place) ?? "that storage";
  const where = source.linked
    ? `on ${storage}, where a linked clone must be ${format ?? "raw"} (on a directory it is qcow2),`
    : `${format ?? "raw"}, on ${storage}`;
  report.differs(
    prop,
    "swaps the template's disk for an empty one if it is stated smaller, and fails on another storage or format",
    `Check that the template's disk is at ${slot}, ${where} and no larger than ${formatSize(sizeBytes)}.`,
  );
}

function checkVolumeStays({ report }: NativeVm, { prop, before, place, format = "raw" }: NativeDevice): void {
  if (before?.sizeBytes === undefined || before.removed) return;
  const changes = [
    { key: "storage", field: "place", was: before.place, now: unlessToken(place) },
    { key: "format", field: "format", was: before.format ?? "raw", now: format },
  ];
  for (const { key, field, was, now } of changes) {
    if (was === undefined || now === undefined || was === now) continue;
    report.refuse({
      code: "native-disk-moved",
      prop: `${prop}.${key}`,
      summary: `It was ${was}, and the provider fails halfway when it changes a disk's ${key}, here to ${now}.`,
      fix: `Move the disk in Proxmox, and then set "${field}" in its line in ${LOCK_FILE_NAME}. If it was never deployed, that edit is enough.`,
    });
  }
}

function reportMissingStorage({ report }: NativeVm, prop: string): void {
  report.missing(prop, "the storage", "State `defaults.storage` on the cluster.");
}

/** For the small volumes of cloud-init, UEFI and the TPM: beside the first disk. */
export function storageFor(vm: NativeVm, prop: string): string | undefined {
  const disks = devicesOf(vm, "disk").filter(({ place }) => place !== undefined);
  const storage = disks.find(isBootDisk)?.place ?? vm.spec.placement.storage ?? disks[0]?.place;
  if (storage === undefined) reportMissingStorage(vm, prop);
  return storage;
}

function cdromBlock(vm: NativeVm, { name, prop }: NativeDevice): Body {
  const { spec, report } = vm;
  if (name === CLOUD_INIT) {
    return { cloudinit: { storage: spec.cloudInit?.storage ?? storageFor(vm, "cloudInit.storage") } };
  }
  const iso = spec.cdroms.find((cdrom) => cdrom.name === name)?.iso ?? EMPTY_DRIVE;
  if (iso === EMPTY_DRIVE || iso === "cdrom") return { cdrom: { passthrough: iso === "cdrom" } };
  // It reads any other file back as a cloud-init drive, or as a disk.
  if (!/^[^:]+:iso\/[^/]+\.iso$/.test(iso) && !isToken(iso)) {
    report.unsupported(
      `${prop}.iso`,
      'takes only files that end in ".iso"',
      'Write it as "storage:iso/name.iso".',
    );
  }
  return { cdrom: { iso } };
}

/** Always stated: an order that Proxmox made up may name a disk, whose removal would then fail halfway. */
function bootOrder(vm: NativeVm): string | undefined {
  const { spec, devices, report } = vm;
  if (spec.bootOrder?.length === 0) report.unsupported("bootOrder", "cannot write an empty boot order");
  const stated = spec.bootOrder?.map((name) => devices.find((each) => !each.implicit && each.name === name));
  const [firstDisk] = devicesOf(vm, "disk");
  const bootDisk = devices.find(isBootDisk);
  const cdroms = devicesOf(vm, "cdrom").filter(({ implicit }) => !implicit);
  const [nic] = devicesOf(vm, "nic");
  // A disk in the order cannot be unplugged, so a data disk joins it only as an installer's target, or alone.
  const disk = bootDisk ?? (cdroms.length > 0 || !nic ? firstDisk : undefined);
  const order = stated ?? (isClone(vm) ? [bootDisk] : [disk, ...cdroms, nic]);
  const slots = order.flatMap((device) => device?.slot ?? []);
  return slots.length > 0 ? `order=${slots.join(";")}` : undefined;
}
