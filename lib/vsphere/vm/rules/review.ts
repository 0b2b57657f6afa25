import { diskProp } from "../../../kinds/guest/declared";
import { applyChanges } from "../../../kinds/guest/diff";
import type { ObservedVm } from "../../../kinds/guest/observed";
import type { Step } from "../../../kinds/guest/step";
import { type Diagnostic, error, note, warning } from "../../../spec/diagnostic";
import type { VmSpec } from "../../../kinds/guest/spec";
import { effectOf } from "./effects";
import { BLANK_PASSWORD, firstBootMark, isRolledBack, mayCustomize } from "./first-boot";

export function review(steps: readonly Step[], live: ObservedVm, spec?: VmSpec): Diagnostic[] {
  const isFirstBoot =
    live.record?.creatingOn !== undefined ||
    live.record?.replaced !== undefined ||
    steps.some((step) => step.type === "add-disk" && step.source);
  return [
    ...steps.flatMap((step) => [...blockedBySnapshots(step, live), ...cannotGrow(step, steps, live, spec)]),
    ...(spec ? secureBootProblems(spec, live) : []),
    ...(spec && live.isBeingSetUp && live.running && !isFirstBoot ? [OUTCOME_OPEN] : []),
    ...overReserved(steps, live),
    ...whileSuspended(steps, live),
    ...blankPassword(steps, live, spec),
    ...(live.isTemplate && steps.some((step) => step.type !== "destroy") ? [IS_TEMPLATE] : []),
    ...(isFirstBoot ? [] : [...steps.flatMap(firstBootNotes), ...lateCustomization(live, spec)]),
  ];
}

const OUTCOME_OPEN = warning({
  code: "customization-failed",
  prop: "vsphere.customize",
  summary: "No run has seen its guest customization succeed.",
  fix: "An apply waits for it, and reports how it went.",
});

const IS_TEMPLATE = error({
  code: "vm-is-template",
  summary: "It is a template, which vSphere does not let anyone change.",
  fix: "Convert it to a virtual machine first.",
});

/** A reservation that the stack leaves unstated counts too. */
function overReserved(steps: readonly Step[], live: ObservedVm): Diagnostic[] {
  const changes = steps
    .filter((step) => step.type === "set")
    .filter(({ key }) => /^memory(?:MB|Allocation)/.test(key));
  const { memoryMB, "memoryAllocation.reservation": reserved } = applyChanges(live.settings, changes);
  if (changes.length === 0 || !(Number(reserved) > Number(memoryMB))) return [];
  const summary = `It would have ${memoryMB}M of memory, and a reservation of ${reserved}M.`;
  const fix = "State a smaller `vsphere.memoryReservation`, or more `memory`.";
  return [error({ code: "value-refused", prop: changes[0]?.prop, summary, fix })];
}

/** Its memory is kept on disk, and fits only the hardware that it had. */
function whileSuspended(steps: readonly Step[], live: ObservedVm): Diagnostic[] {
  const changesHardware = (step: Step): boolean =>
    step.type === "set"
      ? ["numCPUs", "memoryMB"].includes(step.key) || effectOf(step, live) !== "live"
      : "slot" in step && step.type !== "move-disk";
  if (live.traits.isSuspended !== "true" || !steps.some(changesHardware)) return [];
  const summary =
    "It is suspended, so its hardware cannot be changed, and powering it off would lose its memory.";
  return [error({ code: "vm-suspended", summary, fix: "Resume it or power it off, and plan again." })];
}

function blankPassword(steps: readonly Step[], { record }: ObservedVm, spec?: VmSpec): Diagnostic[] {
  const customize = spec?.vsphere?.customize;
  if (customize?.os !== "windows" || customize.adminPassword || (record && isRolledBack(record))) return [];
  return steps.some((step) => step.type === "set" && step.key === "customize")
    ? [warning(BLANK_PASSWORD)]
    : [];
}

/** A snapshot goes on referring to the disks that the VM had, and vSphere deletes them with it. */
function blockedBySnapshots(step: Step, { traits }: ObservedVm): Diagnostic[] {
  if (traits.hasSnapshots !== "true") return [];
  const fix = "Delete the snapshots first.";
  const refuse = (what: string, prop?: string): Diagnostic[] => [
    error({ code: "vm-has-snapshots", prop, summary: `While the VM has snapshots, ${what}.`, fix }),
  ];
  if (step.type === "grow-disk") return refuse("vSphere cannot grow a disk", diskProp(step.name));
  if (step.type === "detach-disk") return refuse("a disk cannot be detached safely", diskProp(step.name));
  if (step.type === "move-disk") return refuse("a disk cannot be moved safely", diskProp(step.name));
  if (step.type === "erase-disk") return refuse("a disk cannot be erased safely", diskProp(step.name));
  if (step.type === "destroy" && step.survivors.length > 0) {
    return refuse(`destroying it could erase ${step.survivors.map(({ volume }) => volume).join(", ")}`);
  }
  return [];
}

function cannotGrow(step: Step, steps: readonly Step[], live: ObservedVm, spec?: VmSpec): Diagnostic[] {
  if (step.type !== "grow-disk") return [];
  const isBeingLinked =
    live.record?.creatingOn !== undefined && spec?.source.kind === "template" && spec.source.linked;
  const isLinked = isBeingLinked || live.traits.linkedSlots?.split(",").includes(step.slot);
  if (!isLinked || steps.some((other) => other.type === "add-disk" && other.slot === step.slot)) return [];
  const summary = "vSphere cannot grow a disk of a linked clone.";
  const fix = 'Leave its size unstated, or use clone: "full".';
  return [error({ code: "disk-is-linked", prop: `${diskProp(step.name)}.size`, summary, fix })];
}

function secureBootProblems({ secureBoot, firmware }: VmSpec, { settings }: ObservedVm): Diagnostic[] {
  const isSecure = secureBoot ?? settings.efiSecureBootEnabled === "true";
  if (!isSecure || (firmware ? firmware === "uefi" : settings.firmware === "efi")) return [];
  const summary = "The VM would have secure boot and a BIOS.";
  const fix = 'State firmware: "uefi", or secureBoot: false.';
  return [error({ code: "secure-boot-needs-uefi", prop: "secureBoot", summary, fix })];
}

function firstBootNotes(step: Step): Diagnostic[] {
  if (step.type !== "set" || step.mark === undefined) return [];
  const summary =
    step.key === "cloudInit"
      ? "At its next boot cloud-init will redo its first-boot work, such as making new SSH host keys."
      : "The guest reads this only at its first boot, so it takes effect when the VM is rebuilt.";
  return [note({ code: "first-boot-again", prop: step.prop, summary })];
}

function lateCustomization(live: ObservedVm, spec?: VmSpec): Diagnostic[] {
  const { record } = live;
  if (!spec?.vsphere?.customize || !record || mayCustomize(record)) return [];
  if (record.marks.customize === firstBootMark({ spec, record, devices: record.devices })) return [];
  const summary =
    "The guest's name, addresses or settings differ from those that it was customized with. A guest is customized only once.";
  const fix = "Make the change in the guest, or start over from the template with --rebuild.";
  return [warning({ code: "customization-outdated", prop: "vsphere.customize", summary, fix })];
}
