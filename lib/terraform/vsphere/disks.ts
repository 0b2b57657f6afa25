import { isBootDisk } from "../../kinds/guest/declared";
import { formatSize, GiB } from "../../spec/size";
import { isToken } from "../../spec/token";
import { describeValue, suggest } from "../../spec/wording";
import { type ControllerKind, driveAddress, SCSI_CONTROLLER_UNIT } from "../../vsphere/vm/slots";
import { keepForeignSlots } from "../native/hazards";
import { type Body, expression } from "../native/json";
import { devicesOf, type NativeDevice, type NativeVm, type Part } from "../native/provider";
import { homeOf, isPod } from "./features";
import { idOf, ofTemplate } from "./inventory";

/** The provider numbers the units of all controllers of a kind in one run. */
const UNITS_PER_CONTROLLER: Readonly<Record<ControllerKind, number>> = {
  scsi: 15,
  sata: 30,
  nvme: 64,
  ide: 2,
};

const MAX_DISKS = 60;
/** The provider sorts disks by unit alone. Its sort keeps the order of two equal ones only up to this many. */
const STABLY_SORTED = 12;

/** What the provider takes for each of a disk's raw keys. */
const DISK_CHOICES: Readonly<Record<string, readonly string[]>> = {
  diskMode: "persistent nonpersistent undoable independent_persistent independent_nonpersistent append".split(
    " ",
  ),
  sharing: ["sharingNone", "sharingMultiWriter"],
};

function unitNumberOf(slot: string): number {
  const { kind, busNumber, unitNumber } = driveAddress(slot);
  const skipped = kind === "scsi" && unitNumber > SCSI_CONTROLLER_UNIT ? 1 : 0;
  return busNumber * UNITS_PER_CONTROLLER[kind] + unitNumber - skipped;
}

const thinOf = (device: NativeDevice | undefined): boolean | undefined =>
  device?.disk?.options.eagerZeroed ? false : device?.disk?.thin;

export function disks(vm: NativeVm): Part {
  const all = devicesOf(vm, "disk");
  const bootDisk = all.find(isBootDisk);
  const ordered = bootDisk ? [bootDisk, ...all.filter((disk) => disk !== bootDisk)] : all;
  checkFirstUnit(vm, all);
  if (all.length > MAX_DISKS) vm.report.unsupported("disks", `takes at most ${MAX_DISKS} disks`);

  // Removed disks count, so that no controller is taken away together with its last disk.
  const slots = [...all, ...vm.removed.filter(({ kind }) => kind === "disk")].map(({ slot }) => slot);
  const controllers = (kind: ControllerKind): number =>
    Math.max(
      kind === "scsi" ? 1 : 0,
      ...slots.map(driveAddress).map((address) => (address.kind === kind ? address.busNumber + 1 : 0)),
    );
  const inheritsSize = bootDisk !== undefined && bootDisk.disk?.sizeBytes === undefined;
  // The provider fails on a change of these, which a template that is made anew would bring.
  const inheritsKind = vm.spec.source.kind === "template" && thinOf(bootDisk) === undefined;
  return {
    attributes: {
      ...homeOf(vm, ordered),
      scsi_controller_count: controllers("scsi"),
      sata_controller_count: controllers("sata") || undefined,
      nvme_controller_count: controllers("nvme") || undefined,
      disk: ordered.map((disk) => diskBlock(vm, disk)),
    },
    ignored: [
      ...(inheritsSize ? ["disk[0].size"] : []),
      ...(inheritsKind ? ["disk[0].thin_provisioned", "disk[0].eagerly_scrub"] : []),
    ],
    lifecycle: { ...templateCheck(vm, bootDisk), ...foreignDisks(vm, controllers) },
    madeWith: { foreignSlots: lockedForeignSlots(vm) },
  };
}

function lockedForeignSlots(vm: NativeVm): string | undefined {
  const slots = keepForeignSlots(vm, "detach any volume there, or delete it with the VM");
  // The first release did not lock them, and a frozen lock of that release must still pass.
  return vm.isLockFrozen && vm.before?.madeWith?.foreignSlots === undefined ? undefined : slots;
}

function checkFirstUnit({ spec, report }: NativeVm, all: readonly NativeDevice[]): void {
  const bootDisk = all.find(isBootDisk);
  const first = all.filter(({ slot }) => unitNumberOf(slot) === 0);
  const rival = first.find((disk) => disk !== bootDisk);
  if (!bootDisk || spec.source.kind !== "template") {
    const fix = "State `bootDisk`, or keep that disk.";
    if (first.length === 0) report.unsupported("bootDisk", "needs a disk at unit 0, such as scsi0:0", fix);
  } else if (!first.includes(bootDisk)) {
    const reason = `gives the template's disk to the lowest unit, which ${bootDisk.slot} is not`;
    report.unsupported("bootDisk.slot", reason, "Remove the pin.");
  } else if (rival && (driveAddress(bootDisk.slot).kind !== "scsi" || all.length > STABLY_SORTED)) {
    const reason = `sorts disks by unit alone, and could take ${rival.slot} for the template's disk`;
    report.unsupported(rival.prop, reason, "Pin it to a unit above 0.");
  }
}

function checkOptions({ spec, report }: NativeVm, device: NativeDevice): void {
  const { prop, disk } = device;
  for (const [key, value] of Object.entries(disk?.extra ?? {})) {
    const choices = DISK_CHOICES[key];
    if (!choices || isToken(value) || choices.includes(String(value))) continue;
    report.unsupported(
      `${prop}.extra[${key}]`,
      `cannot take ${describeValue(value)}`,
      suggest(String(value), choices),
    );
  }
  if (!isBootDisk(device) || spec.source.kind !== "template") return;
  if (isPod(device.place) && thinOf(device) !== undefined) {
    const fix = "Leave `thin` and `eagerZeroed` out of `bootDisk`, or name a datastore.";
    report.unsupported("bootDisk", "clones a disk into a datastore cluster only as the template has it", fix);
  }
  if (spec.source.linked && (disk?.sizeBytes ?? disk?.thin) !== undefined) {
    const fix = "Leave `size` and `thin` out of `bootDisk`, or make a full clone.";
    report.unsupported("clone", "takes a linked clone's disk only as the template has it", fix);
  }
}

function diskBlock(vm: NativeVm, device: NativeDevice): Body {
  const { report } = vm;
  const { prop, slot, place, disk, before } = device;
  const { kind } = driveAddress(slot);
  const isBoot = isBootDisk(device);
  const sizeBytes = disk?.sizeBytes ?? before?.sizeBytes;
  if (kind === "ide")
    report.unsupported(`${prop}.bus`, "puts CD drives on IDE wherever it likes", "Use another bus.");
  if (place === undefined)
    report.missing(`${prop}.storage`, "the datastore", "State `defaults.storage` on the cluster.");
  if (sizeBytes === undefined && vm.spec.source.kind !== "template")
    report.missing(
      `${prop}.size`,
      "the size of a disk that has no template",
      "State it, or `template` again.",
    );
  if (sizeBytes !== undefined && sizeBytes % GiB !== 0) {
    const fix = `Use ${Math.ceil(sizeBytes / GiB)}G.`;
    report.unsupported(`${prop}.size`, `takes whole GiB, and not ${formatSize(sizeBytes)}`, fix);
  }
  checkOptions(vm, device);
  const inherited = (attribute: string): unknown =>
    isBoot && thinOf(device) === undefined ? ofTemplate(vm, `disks[0].${attribute}`) : undefined;
  return {
    // The provider deletes a disk whose label changes. A disk can be renamed, but here it cannot move.
    label: slot,
    controller_type: kind,
    unit_number: unitNumberOf(slot),
    size: sizeBytes === undefined ? ofTemplate(vm, "disks[0].size") : sizeBytes / GiB,
    datastore_id: place === undefined || isPod(place) ? undefined : idOf(vm, "datastore", place),
    thin_provisioned: thinOf(device) ?? inherited("thin_provisioned"),
    eagerly_scrub: disk?.options.eagerZeroed || inherited("eagerly_scrub"),
    disk_mode: disk?.extra.diskMode,
    disk_sharing: disk?.extra.sharing,
    // It counts only if it was applied before the removal, so a data disk has it from the start.
    keep_on_remove: !isBoot,
  };
}

/**
 * The provider pairs a template's disks with ours in order, so a second one would become a data disk.
 * It overlooks one on a controller that the stack has no disk on, and makes an empty boot disk beside it.
 */
function templateCheck(vm: NativeVm, bootDisk: NativeDevice | undefined): Body {
  if (!bootDisk || vm.spec.source.kind !== "template") return {};
  const { kind } = driveAddress(bootDisk.slot);
  const hasOneDisk = (message: string, bus?: ControllerKind): Body => ({
    condition: expression(`length(${ofTemplate(vm, "disks", bus)?.source}) == 1`),
    error_message: message,
  });
  return {
    precondition: [
      hasOneDisk(
        "The template must have exactly one disk: the provider cannot leave any other to the clone.",
      ),
      hasOneDisk(
        `The template's disk must be on the controller ${kind}0. If it is on another bus, state that as bootDisk.bus.`,
        kind,
      ),
    ],
  };
}

function foreignDisks({ spec, report }: NativeVm, controllers: (kind: ControllerKind) => number): Body {
  if (spec.foreignSlots.length === 0) return {};
  const isManaged = (slot: string): boolean => {
    const address = slot.includes(":") ? driveAddress(slot) : undefined;
    return !address || address.kind === "ide" || address.busNumber < controllers(address.kind);
  };
  const managed = spec.foreignSlots.find(isManaged);
  if (managed !== undefined) {
    const fix = 'Keep foreign disks on controllers above ours, such as "scsi3:0-scsi3:15".';
    report.unsupported("foreignSlots", `would detach a foreign device at ${managed}`, fix);
  }
  if (spec.preventDestroy === false) {
    report.differs("foreignSlots", "deletes foreign disks with the VM", "Detach them before destroying it.");
    return {};
  }
  const fix = "To destroy it, detach them and state preventDestroy: false.";
  report.differs("foreignSlots", "would delete foreign disks with the VM, so it gets prevent_destroy", fix);
  return { prevent_destroy: true };
}
