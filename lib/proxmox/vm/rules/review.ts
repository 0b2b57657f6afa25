import { diskProp } from "../../../kinds/guest/declared";
import { applyChanges } from "../../../kinds/guest/diff";
import type { ObservedVm } from "../../../kinds/guest/observed";
import type { Values, VmRecord } from "../../../kinds/guest/record";
import type { VmSpec } from "../../../kinds/guest/spec";
import type { Change, Step } from "../../../kinds/guest/step";
import { nounOf } from "../../../kinds/guest/words";
import { type Diagnostic, error, type Finding, note, warning } from "../../../spec/diagnostic";
import { formatSize, parseSize } from "../../../spec/size";
import { DESCRIPTION_LIMIT, printNotes, replaceMarked } from "../../codec/notes";
import { parseBoolean, toList } from "../../codec/property-string";
import { ADDRESS_KEYS, BUILT_IN, CLOUD_INIT, cloudInitDrive, loadedSource } from "../codec/devices";
import { reviewFirewall } from "../../firewall/guest";
import { CLOUD_INIT_KEYS } from "./effects";
import { reviewGuest, statesInstanceId } from "./guest-review";
import { hardwareAfter } from "./hardware";
import { IMPLIED_SETTINGS } from "./settings";
import { startRefusals } from "./start";
import { changeOf, optionsAfter } from "./steps";

/** Room for the volume names and marks that the record gains while the plan is applied. */
const RECORD_GROWTH_PER_DISK = 110;
const RECORD_GROWTH = 120;

export interface Outlook {
  readonly steps: readonly Step[];
  readonly live: ObservedVm;
  /** The VM's settings once the steps are done. */
  readonly after: Values;
}

export function review(steps: readonly Step[], live: ObservedVm, spec?: VmSpec): Diagnostic[] {
  const hint = spec && foreignVolumeHint(live, spec);
  const ofFirewall = reviewFirewall(steps, live, spec);
  if (steps.length === 0) return hint ? [...ofFirewall, note(hint)] : ofFirewall;
  const changes = steps.filter((step) => step.type === "set");
  const outlook = { steps, live, after: applyChanges(live.settings, changes) };
  const refusals = [
    ...steps.map((step) => stepRefusal(step, live)),
    protectionRefusal(outlook),
    balloonRefusal(outlook),
    bootOrderRefusal(outlook),
    ...startRefusals(live, steps),
    overflowRefusal(outlook),
  ];
  const notes = [statesInstanceId(spec) ? undefined : cloudInitNote(outlook), hint];
  return [
    ...refusals.flatMap((each) => (each ? error(each) : [])),
    ...(spec ? reviewGuest({ ...outlook, spec }) : []),
    ...lsiWarning(outlook),
    ...ofFirewall,
    ...notes.flatMap((each) => (each ? note(each) : [])),
  ];
}

export function stepRefusal(step: Step, live: ObservedVm): Finding | undefined {
  if (step.type === "set") return settingRefusal(step, live);
  if (step.type === "start" && live.isTemplate) return templateRefusal("power", "A template cannot run.");
  if (step.type !== "move-disk" || live.traits.snapshot === undefined) return undefined;
  const summary = `The old volume could not be freed, because the ${nounOf(live)} has snapshots (such as "${live.traits.snapshot}").`;
  return { code: "has-snapshots", prop: diskProp(step.name), summary, fix: "Delete them first." };
}

function settingRefusal({ key, prop, before, after }: Change, live: ObservedVm): Finding | undefined {
  if (key === "template" && after === undefined)
    return templateRefusal(prop, `A template cannot become a ${nounOf(live)} again.`);
  if (key === "tpmstate0" && after === undefined) {
    const summary = "The VM has a TPM, and removing it would discard the keys that it holds.";
    const fix = "Leave `tpm` out, or remove the TPM in Proxmox yourself.";
    return { code: "state-volume", prop, summary, fix };
  }
  const isRemake = key === "efidisk0.pre-enrolled-keys" && live.settings.efidisk0 !== undefined;
  if (!isRemake || (before ?? "0") === (after ?? "0")) return undefined;
  const summary = "Secure Boot keys are enrolled when the EFI disk is made, and an EFI disk is never remade.";
  const fix =
    "Leave `secureBoot` out and change it in the VM's firmware menu, or remove the EFI disk in Proxmox yourself.";
  return { code: "state-volume", prop, summary, fix };
}

function templateRefusal(prop: string | undefined, summary: string): Finding {
  return { code: "is-template", prop, summary, fix: "Declare a clone of it." };
}

function protectionRefusal({ steps, live, after }: Outlook): Finding | undefined {
  const removes = (step: Step): boolean =>
    ["destroy", "detach-disk", "erase-disk"].includes(step.type) ||
    (step.type === "remove-device" && step.kind === "cdrom");
  // The flag is set after drives are taken off, but before an old boot disk is erased.
  const comesInTime =
    parseBoolean(live.settings.protection) || steps.some(({ hazard }) => hazard === "data-loss");
  if (!comesInTime || !parseBoolean(after.protection) || !steps.some(removes)) return undefined;
  const summary = "Proxmox's protection flag is on, which forbids removing the VM or any of its drives.";
  return { code: "protected", prop: "proxmox.protection", summary, fix: "Apply `protection: false` first." };
}

const memoryOf = ({ memory = IMPLIED_SETTINGS.memory }: Values): number | undefined =>
  parseSize(memory ?? "");

function balloonRefusal({ steps, after }: Outlook): Finding | undefined {
  // Proxmox compares the two only when one of them is written.
  if (!steps.some((step) => step.type === "set" && ["balloon", "memory"].includes(step.key)))
    return undefined;
  const [floor, memory] = [parseSize(after.balloon ?? ""), memoryOf(after)];
  if (floor === undefined || memory === undefined || floor <= memory) return undefined;
  const summary = `The balloon floor, ${formatSize(floor)}, would be above the memory, ${formatSize(memory)}.`;
  const fix = "State a smaller `balloon`, or more `memory`.";
  return { code: "balloon-above-memory", prop: "balloon", summary, fix };
}

function bootOrderRefusal({ steps, live }: Outlook): Finding | undefined {
  const { prop, after } = changeOf(steps, "boot.order") ?? {};
  if (prop !== "proxmox.extra.boot") return undefined;
  const { settings, parts } = hardwareAfter(live, steps);
  const missing = toList(after).find(
    (slot) => !(slot in settings) && !parts.some((part) => part.slot === slot),
  );
  const summary = `The boot order names ${missing}, which the VM does not have.`;
  return missing
    ? { code: "value-refused", prop, summary, fix: "Name its devices in `bootOrder`." }
    : undefined;
}

export function overflowRefusal({ steps, live, after }: Outlook): Finding | undefined {
  const record = steps.findLast((step) => step.type === "record")?.record ?? live.record;
  if (!record || steps.some((step) => step.type === "destroy")) return undefined;
  const text = replaceMarked(live.traits.notes ?? "", live.record?.marks.description, after.description);
  const newDisks = steps.filter((step) => step.type === "add-disk").length;
  const length = printNotes(record, text).length + newDisks * RECORD_GROWTH_PER_DISK + RECORD_GROWTH;
  if (length <= DESCRIPTION_LIMIT) return undefined;
  const summary = `The ${nounOf(live)}'s Notes and our record would need about ${length} characters, and Proxmox keeps ${DESCRIPTION_LIMIT}.`;
  const fix = "Shorten the description or the Notes, or prune kept disks.";
  return { code: "record-overflow", prop: "description", summary, fix };
}

/** It counts the old Notes beside the new text, and every disk as yet to be made. */
export function roomFor(record: VmRecord, { traits }: ObservedVm, { description = "" }: VmSpec): number {
  const growth = record.disks.length * RECORD_GROWTH_PER_DISK + 4 * RECORD_GROWTH;
  return DESCRIPTION_LIMIT - printNotes(record, (traits.notes ?? "") + description).length - growth;
}

function cloudInitNote({ steps, live }: Outlook): Finding | undefined {
  const drive = cloudInitDrive(live);
  // A new boot disk does all first-boot work anyway.
  const isFresh =
    live.record?.creatingOn !== undefined || steps.some((step) => step.type === "add-disk" && step.source);
  if (!drive || isFresh) return undefined;
  const before = drive.options.source;
  const after = optionsAfter(drive, steps).source;
  if (before !== BUILT_IN && after !== BUILT_IN) {
    // A seed that is only put back holds nothing new.
    if (after === before || after === loadedSource(drive)) return undefined;
    const summary =
      "The cloud-init data changes, but the instance is the same, so new keys, addresses and user-data do not reach the guest by themselves.";
    const fix = "Run `cloud-init clean` in the guest and reboot it, or use --rebuild.";
    return { code: "cloud-init-same-instance", summary, fix };
  }
  const summary =
    "The cloud-init data changes, so the next boot reruns first-boot work, such as making new SSH host keys.";
  return after !== before || steps.some(changesInstanceId)
    ? { code: "cloud-init-rerun", summary }
    : undefined;
}

export function changesInstanceId(step: Step): boolean {
  if (step.type === "set") return CLOUD_INIT_KEYS.has(step.key) || step.key === "name";
  if (step.type === "add-device") return ADDRESS_KEYS.some((key) => key in step.options);
  if (step.type === "update-device")
    return step.changes.some(({ key }) => ADDRESS_KEYS.includes(key) || key === "macaddr");
  return step.type === "remove-device" && step.kind === "nic";
}

function foreignVolumeHint(live: ObservedVm, spec: VmSpec): Finding | undefined {
  const isLent = (volume: string): boolean =>
    spec.disks.some(({ device }) => device === volume) ||
    (live.record?.disks.some((entry) => entry.hostDisk && entry.volume === volume) ?? false);
  const isExposed = live.disks.some(
    (disk) =>
      !disk.owned &&
      !disk.hostDisk &&
      !isLent(disk.volume) &&
      /[:/]vm-\d+-/.test(disk.volume) &&
      !spec.foreignSlots.includes(disk.slot),
  );
  if (!isExposed) return undefined;
  return {
    code: "foreign-volumes",
    prop: "foreignSlots",
    summary:
      "Someone else attaches volumes to this VM. They are left alone, but may overwrite a slot that we have just filled.",
    fix: 'Reserve their slots, such as foreignSlots: "scsi1-scsi24" for proxmox-csi-plugin.',
  };
}

function lsiWarning({ steps, live }: Outlook): Diagnostic[] {
  const isOnScsi = steps.some(
    (step) => step.type === "add-device" && step.name === CLOUD_INIT && step.slot.startsWith("scsi"),
  );
  if (!isOnScsi || !(hardwareAfter(live, steps).settings.scsihw ?? "lsi").startsWith("lsi")) return [];
  const summary =
    "Its cloud-init drive is on an LSI controller, for which a cloud kernel may have no driver.";
  const fix = 'State scsiController: "virtio-scsi-single", or another `cloudInit.slot`.';
  return [warning({ code: "drive-unread", prop: "proxmox.scsiController", summary, fix })];
}
