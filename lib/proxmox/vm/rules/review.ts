import { diskProp } from "../../../kinds/guest/declared";
import { applyChanges } from "../../../kinds/guest/diff";
import type { ObservedVm } from "../../../kinds/guest/observed";
import type { VmSpec } from "../../../kinds/guest/spec";
import type { Step } from "../../../kinds/guest/step";
import type { Code } from "../../../spec/codes";
import { type Diagnostic, error, note } from "../../../spec/diagnostic";
import { formatSize, GiB, MiB, parseSize } from "../../../spec/size";
import { DESCRIPTION_LIMIT, printNotes, replaceMarked } from "../../codec/notes";
import { parseBoolean } from "../../codec/property-string";
import { parseSeedVolume } from "../../codec/volume";
import { ADDRESS_KEYS, BUILT_IN, CLOUD_INIT, seedSource } from "../codec/devices";
import { hotplugFlags } from "../props/hotplug";
import { CLOUD_INIT_KEYS } from "./effects";
import { IMPLIED_SETTINGS } from "./settings";

/** Room for the volume names and marks that the record gains while the plan is applied. */
const RECORD_GROWTH_PER_DISK = 110;
const RECORD_GROWTH = 120;

export function review(steps: readonly Step[], live: ObservedVm, spec?: VmSpec): Diagnostic[] {
  if (steps.length === 0) return spec ? foreignVolumeHint(live, spec) : [];
  return [
    ...steps.flatMap((step) => refusalsOf(step, live)),
    ...protectionRefusal(steps, live),
    ...balloonRefusal(steps, live),
    ...memoryHotplugRefusal(steps, live),
    ...expressRefusal(steps, live),
    ...overflowRefusal(steps, live),
    ...cloudInitNote(steps, live),
    ...(spec ? foreignVolumeHint(live, spec) : []),
  ];
}

function settingAfter(key: string, steps: readonly Step[], live: ObservedVm): string | undefined {
  const step = steps.find((each) => each.type === "set" && each.key === key);
  return step?.type === "set" ? step.after : live.settings[key];
}

function refusalsOf(step: Step, live: ObservedVm): Diagnostic[] {
  const refuse = (code: Code, prop: string | undefined, summary: string, fix: string): Diagnostic[] => [
    error({ code, prop, summary, fix }),
  ];
  if (step.type === "set") {
    if (step.key === "tpmstate0" && step.after === undefined) {
      const fix = "Leave `tpm` out, or remove the TPM in Proxmox yourself.";
      return refuse(
        "state-volume",
        step.prop,
        "The VM has a TPM, and removing it would discard the keys that it holds.",
        fix,
      );
    }
    const isRemake = step.key === "efidisk0.pre-enrolled-keys" && live.settings.efidisk0 !== undefined;
    if (isRemake && (step.before ?? "0") !== (step.after ?? "0")) {
      const summary =
        "Secure Boot keys are enrolled when the EFI disk is made, and an EFI disk is never remade.";
      const fix =
        "Leave `secureBoot` out and change it in the VM's firmware menu, or remove the EFI disk in Proxmox yourself.";
      return refuse("state-volume", step.prop, summary, fix);
    }
    if (step.key === "template" && step.after === undefined) {
      return refuse(
        "is-template",
        step.prop,
        "A template cannot become a VM again.",
        "Declare a clone of it.",
      );
    }
  }
  if (step.type === "start" && live.isTemplate)
    return refuse("is-template", "power", "A template cannot run.", "Declare a clone of it.");

  const freesOldVolume =
    step.type === "move-disk" || (step.type === "add-disk" && step.source && !live.record?.creatingOn);
  if (freesOldVolume && live.traits.snapshot !== undefined) {
    const summary = `The old volume could not be freed, because the VM has snapshots (such as "${live.traits.snapshot}").`;
    return refuse("has-snapshots", diskProp(step.name), summary, "Delete them first.");
  }
  return [];
}

function protectionRefusal(steps: readonly Step[], live: ObservedVm): Diagnostic[] {
  const removes = (step: Step): boolean =>
    ["destroy", "detach-disk", "erase-disk"].includes(step.type) ||
    (step.type === "remove-device" && step.kind === "cdrom");
  // The flag is set after drives are taken off, but before an old boot disk is erased.
  const comesInTime =
    parseBoolean(live.settings.protection) || steps.some(({ hazard }) => hazard === "data-loss");
  const isProtected = comesInTime && parseBoolean(settingAfter("protection", steps, live));
  if (!isProtected || !steps.some(removes)) return [];
  const summary = "Proxmox's protection flag is on, which forbids removing the VM or any of its drives.";
  return [
    error({
      code: "protected",
      prop: "proxmox.protection",
      summary,
      fix: "Apply `protection: false` first.",
    }),
  ];
}

function balloonRefusal(steps: readonly Step[], live: ObservedVm): Diagnostic[] {
  // Proxmox compares the two only when one of them is written.
  if (!steps.some((step) => step.type === "set" && ["balloon", "memory"].includes(step.key))) return [];
  const floor = parseSize(settingAfter("balloon", steps, live) ?? "");
  const memory = parseSize(settingAfter("memory", steps, live) ?? IMPLIED_SETTINGS.memory ?? "");
  if (floor === undefined || memory === undefined || floor <= memory) return [];
  const summary = `The balloon floor, ${formatSize(floor)}, would be above the memory, ${formatSize(memory)}.`;
  return [
    error({
      code: "balloon-above-memory",
      prop: "balloon",
      summary,
      fix: "State a smaller `balloon`, or more `memory`.",
    }),
  ];
}

/** Proxmox accepts these settings, and then cannot start the VM. */
function memoryHotplugRefusal(steps: readonly Step[], live: ObservedVm): Diagnostic[] {
  const after = (key: string): string | undefined => settingAfter(key, steps, live);
  const isTouched = ["hotplug", "numa", "memory"].some((key) => after(key) !== live.settings[key]);
  if (!isTouched || !hotplugFlags(after("hotplug")).includes("memory")) return [];
  const code = "memory-hotplug";
  if (!parseBoolean(after("numa"))) {
    const fix = "Add `numa: true` beside it.";
    const { prop = "proxmox.hotplug" } =
      steps.filter((step) => step.type === "set").find(({ key }) => key === "hotplug") ?? {};
    return [error({ code, prop, summary: "Memory hot-plug needs NUMA.", fix })];
  }
  const memory = parseSize(after("memory") ?? IMPLIED_SETTINGS.memory ?? "") ?? 0;
  const pluggable = roundUpToModules(memory);
  if (memory === pluggable) return [];
  const summary = `With hot-plug, memory comes in modules, which cannot add up to ${formatSize(memory)}.`;
  return [error({ code, prop: "memory", summary, fix: `Use ${formatSize(pluggable)}.` })];
}

/** 1G is fixed. Then come banks of 32 modules, which start at 512M and double with each bank. */
function roundUpToModules(bytes: number): number {
  let total = GiB;
  for (let index = 0; total < bytes; index++) total += 512 * MiB * 2 ** Math.floor(index / 32);
  return total;
}

function expressRefusal(steps: readonly Step[], live: ObservedVm): Diagnostic[] {
  if (settingAfter("machine", steps, live)?.includes("q35")) return [];
  return steps.flatMap((step) => {
    if (step.type !== "add-device" && step.type !== "update-device") return [];
    const { pcie } = step.type === "add-device" ? step.options : applyChanges({}, step.changes);
    if (step.kind !== "pci" || !parseBoolean(pcie)) return [];
    return error({
      code: "needs-q35",
      prop: `proxmox.pci[${step.name}].pcie`,
      summary: "PCI Express needs a q35 machine, and without one the VM would not start.",
      fix: 'State machine: "q35", or leave `pcie` out.',
    });
  });
}

function overflowRefusal(steps: readonly Step[], live: ObservedVm): Diagnostic[] {
  const record = steps.findLast((step) => step.type === "record")?.record ?? live.record;
  if (!record || steps.some((step) => step.type === "destroy")) return [];
  const text = replaceMarked(
    live.traits.notes ?? "",
    live.record?.marks.description,
    settingAfter("description", steps, live),
  );
  const newDisks = steps.filter((step) => step.type === "add-disk").length;
  const length = printNotes(record, text).length + newDisks * RECORD_GROWTH_PER_DISK + RECORD_GROWTH;
  if (length <= DESCRIPTION_LIMIT) return [];
  return [
    error({
      code: "record-overflow",
      prop: "description",
      summary: `The VM's Notes and our record would need about ${length} characters, and Proxmox keeps ${DESCRIPTION_LIMIT}.`,
      fix: "Shorten the description or the Notes, or prune kept disks.",
    }),
  ];
}

function cloudInitNote(steps: readonly Step[], live: ObservedVm): Diagnostic[] {
  const drive = live.devices.find((device) => device.role === CLOUD_INIT);
  // A new boot disk does all first-boot work anyway.
  const isFresh =
    live.record?.creatingOn !== undefined || steps.some((step) => step.type === "add-disk" && step.source);
  if (!drive || isFresh) return [];
  const before = drive.options.source;
  const { source: after } = applyChanges(
    drive.options,
    steps.flatMap((step) => (step.type === "update-device" && step.slot === drive.slot ? step.changes : [])),
  );
  if (before !== BUILT_IN && after !== BUILT_IN) {
    // A seed that is only put back holds nothing new.
    if (after === before || after === seedSource(parseSeedVolume(drive.options.iso ?? "")?.fingerprint ?? ""))
      return [];
    const summary =
      "The cloud-init data changes, but the instance is the same, so new keys, addresses and user-data do not reach the guest by themselves.";
    const fix = "Run `cloud-init clean` in the guest and reboot it, or use --rebuild.";
    return [note({ code: "cloud-init-same-instance", summary, fix })];
  }
  const summary =
    "The cloud-init data changes, so the next boot reruns first-boot work, such as making new SSH host keys.";
  return after !== before || steps.some(changesInstanceId)
    ? [note({ code: "cloud-init-rerun", summary })]
    : [];
}

export function changesInstanceId(step: Step): boolean {
  if (step.type === "set") return CLOUD_INIT_KEYS.has(step.key) || step.key === "name";
  if (step.type === "add-device") return ADDRESS_KEYS.some((key) => key in step.options);
  if (step.type === "update-device")
    return step.changes.some(({ key }) => ADDRESS_KEYS.includes(key) || key === "macaddr");
  return step.type === "remove-device" && step.kind === "nic";
}

function foreignVolumeHint(live: ObservedVm, spec: VmSpec): Diagnostic[] {
  const isExposed = live.disks.some(
    (disk) =>
      !disk.owned &&
      !disk.hostDisk &&
      /[:/]vm-\d+-/.test(disk.volume) &&
      !spec.foreignSlots.includes(disk.slot),
  );
  if (!isExposed) return [];
  return [
    note({
      code: "foreign-volumes",
      prop: "foreignSlots",
      summary:
        "Someone else attaches volumes to this VM. They are left alone, but may overwrite a slot that we have just filled.",
      fix: 'Reserve their slots, such as foreignSlots: "scsi1-scsi24" for proxmox-csi-plugin.',
    }),
  ];
}
