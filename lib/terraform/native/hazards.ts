import { deviceLabel } from "../../slots/bus";
import type { LockedCluster } from "../../slots/lock";
import { LOCK_FILE_NAME } from "../../slots/lock-file";
import { formatSize } from "../../spec/size";
import { unlessToken } from "./devices";
import type { NativeDevice, NativeVm } from "./provider";

/* Edits that either provider would answer by losing data. They show only against the lock. */

/** The lock learns of a synth, and not of whether it was deployed. */
export const ifNeverDeployed = (edit: string): string =>
  `If that was never deployed, ${edit} in ${LOCK_FILE_NAME}.`;

export function checkDevices(vm: NativeVm): void {
  for (const device of vm.devices) {
    checkSlot(vm, device);
    checkPlace(vm, device);
    if (device.disk) checkVolume(vm, device);
    if (device.disk?.bindTo !== undefined)
      vm.report.unsupported(`${device.prop}.bindTo`, "knows a disk by its slot alone", "Take it out.");
  }
}

/** The defaults move nothing, which would puzzle someone who has just corrected a typo in them. */
function checkPlace({ spec, report }: NativeVm, device: NativeDevice): void {
  const { name, prop, disk, nic, place, implicit } = device;
  const key = disk ? "storage" : "network";
  const current = unlessToken(spec.placement[key]);
  const isStated = (disk?.storage ?? nic?.network) !== undefined;
  if (isStated || place === undefined || current === undefined || place === current) return;
  report.warn({
    code: "native-place-kept",
    prop,
    summary: `"${name}" stays on ${place}: defaults.${key}, now ${current}, places only new devices.`,
    fix: `State its \`${key}\`. ${ifNeverDeployed(`delete ${implicit ? "the VM's" : "its"} line`)}`,
  });
}

function checkSlot({ report, removed, devices }: NativeVm, device: NativeDevice): void {
  const { kind, prop, slot, pin, before } = device;
  const mustStay = kind === "disk" || (kind === "nic" && pin === undefined);
  // A merge locked its slot twice, and a pin says which was deployed. The slot guard stops a wrong answer.
  const givesWay = devices.some(
    (other) =>
      other !== device &&
      other.pin === before?.slot &&
      other.pin !== undefined &&
      other.before?.slot === other.pin,
  );
  if (mustStay && before && !before.removed && before.slot !== slot && !givesWay) {
    const outcome =
      kind === "disk" ? "the provider would put an empty disk there" : "another device wants its slot";
    report.refuse({
      code: "native-slot-moved",
      prop,
      summary: `The lock has ${deviceLabel(device)} at ${before.slot}, and it cannot move to ${slot}: ${outcome}.`,
      fix: `Undo the change of \`slot\`, \`bus\` or \`foreignSlots\`. ${ifNeverDeployed("delete its line")}`,
    });
  }

  const earlier = removed.find((entry) => entry.kind === "disk" && entry.slot === slot);
  // After a merge, the lock may have both there.
  if (earlier && (before?.slot !== slot || earlier.sizeBytes !== undefined)) {
    report.refuse({
      code: "native-slot-reused",
      prop,
      summary: `${slot} belonged to ${deviceLabel(earlier)}, and the provider would hand its volume to ${deviceLabel(device)}.`,
      fix:
        `To rename it, state formerly: "${earlier.name}". To reuse the slot, deploy the removal first, ` +
        `and then delete the line of "${earlier.name}" in ${LOCK_FILE_NAME}.`,
    });
  }
}

function checkVolume({ report }: NativeVm, { prop, name, disk, before }: NativeDevice): void {
  if (before?.sizeBytes === undefined) return;
  if (disk?.sizeBytes !== undefined && disk.sizeBytes < before.sizeBytes) {
    report.refuse({
      code: "native-disk-shrinks",
      prop: `${prop}.size`,
      summary: `A disk cannot shrink: "${name}" was ${formatSize(before.sizeBytes)}, and is now the smaller ${formatSize(disk.sizeBytes)}.`,
      fix: `Restore the size, or add a disk under a new name. ${ifNeverDeployed("correct its sizeBytes")}`,
    });
  } else if (disk?.device !== undefined) {
    report.refuse({
      code: "native-disk-replaced",
      prop: `${prop}.device`,
      summary: `"${name}" is a volume, which the provider would detach to make room for the host disk.`,
      fix: "Give the host disk a new name.",
    });
  } else if (before.removed) {
    report.warn({
      code: "native-disk-returns",
      prop,
      summary: `"${name}" was removed earlier. If that was deployed, it comes back as a new, empty disk.`,
      fix: `To get its data back, attach the kept volume at ${before.slot} by hand before deploying.`,
    });
  }
}

/** The template that the VM was made from, which no later edit changes. Empty for a blank VM. */
export function keepTemplate({ spec: { source }, before, report }: NativeVm): string {
  const stated = source.kind === "template" ? (unlessToken(source.template) ?? "a token") : "";
  const first = before?.madeWith?.template ?? stated;
  if (first !== stated) {
    const origin = first === "" ? "as a blank VM" : `from "${first}"`;
    report.differs(
      "template",
      `would replace a VM to change its template, so this one stays as it was made, ${origin}`,
      "Only `terraform apply -replace` rebuilds it, and that erases its disks.",
    );
  }
  return first;
}

/** Terraform moves nothing to an address that is taken. It destroys the VM that was to move, even a protected one. */
export function checkRename({ spec: { key, formerly }, report }: NativeVm, locked?: LockedCluster): void {
  if (formerly === undefined || !locked?.resources.has(formerly) || !locked.resources.has(key)) return;
  report.refuse({
    code: "duplicate-key",
    prop: "formerly",
    summary: `The lock has both "${key}" and "${formerly}". If both are deployed, Terraform would destroy "${formerly}".`,
    fix:
      `If \`terraform state list\` has only one of them, delete the other's lines in ${LOCK_FILE_NAME}. ` +
      `If it has both, first deploy the stack with "${formerly}" alone, which destroys "${key}", and then delete its lines.`,
  });
}

/** For the lock. `outcome` is what the provider would do to a volume in a slot that is given up. */
export function keepForeignSlots({ spec, before, report }: NativeVm, outcome: string): string | undefined {
  const released = before?.madeWith?.foreignSlots
    ?.split(",")
    .filter((slot) => !spec.foreignSlots.includes(slot));
  if (released?.length) {
    report.refuse({
      code: "native-foreign-released",
      prop: "foreignSlots",
      summary: `It no longer has ${released.join(", ")}, so the provider would ${outcome}.`,
      fix: `Restore it. If those slots are empty, delete "foreignSlots" from the VM's line in ${LOCK_FILE_NAME}.`,
    });
  }
  return spec.foreignSlots.join() || undefined;
}
