import { diskProp } from "../../plan/declared";
import type { ObservedVm } from "../../plan/observed";
import type { Step } from "../../plan/step";
import { type Diagnostic, error, note } from "../../spec/diagnostic";
import type { VmSpec } from "../../spec/vm";

export function review(steps: readonly Step[], live: ObservedVm, spec?: VmSpec): Diagnostic[] {
  const found = steps.flatMap((step) => [...blockedBySnapshots(step, live), ...firstBootNotes(step, live)]);
  return found.map((diagnostic) => ({ path: spec?.path ?? live.name, ...diagnostic }));
}

/** A snapshot goes on referring to the disks that the VM had, and vSphere deletes them with it. */
function blockedBySnapshots(step: Step, { traits }: ObservedVm): Diagnostic[] {
  if (traits.hasSnapshots !== "true") return [];
  const refuse = (what: string, prop?: string): Diagnostic[] => [
    error({
      code: "vm-has-snapshots",
      prop,
      summary: `While the VM has snapshots, ${what}.`,
      fix: "Delete the snapshots first.",
    }),
  ];
  if (step.type === "grow-disk") return refuse("vSphere cannot grow a disk", diskProp(step.name));
  if (step.type === "detach-disk") return refuse("a disk cannot be detached safely", diskProp(step.name));
  if (step.type === "erase-disk") return refuse("a disk cannot be erased safely", diskProp(step.name));
  if (step.type === "destroy" && step.survivors.length > 0) {
    return refuse(`destroying it could erase ${step.survivors.map(({ volume }) => volume).join(", ")}`);
  }
  return [];
}

const FIRST_BOOT_NOTES: Readonly<Record<string, string>> = {
  cloudInit: "At its next boot cloud-init will redo its first-boot work, such as making new SSH host keys.",
  ignition: "Ignition runs only at a VM's first boot, so this takes effect when the VM is rebuilt.",
  customize: "At its next boot the guest will be customized again, and restart once more.",
};

function firstBootNotes(step: Step, { record }: ObservedVm): Diagnostic[] {
  if (step.type !== "set" || step.after === undefined || !record || record.creatingOn !== undefined)
    return [];
  const summary = FIRST_BOOT_NOTES[step.key];
  return summary ? [note({ code: "first-boot-again", prop: step.prop, summary })] : [];
}
