import type { LockedVm } from "../../../slots/lock";
import type { ClusterSpec } from "../../../spec/cluster";
import { type Diagnostic, error, note, warning } from "../../../spec/diagnostic";
import type { VmSpec } from "../spec";
import { protectedDisks } from "../gate";
import type { PlanOptions, VmPlan } from "../../../engine/plan";
import type { Platform } from "../rules";

/* What to say of a VM that comes or goes in a way that the user may not expect. */

const wasSeen = (locked: LockedVm | undefined): boolean => locked?.id !== undefined && !locked.unmade;

export function wasProtected(spec: VmSpec, locked: LockedVm | undefined, platform: Platform): boolean {
  const isStated =
    spec.preventDestroy || protectedDisks(spec).length > 0 || platform.guardingProp(spec) !== undefined;
  return wasSeen(locked) && (locked?.protected === true || isStated);
}

/** For a declared VM that is not there. Making a protected one again would take the id that its restore needs. */
export function vanishing(
  spec: VmSpec,
  locked: LockedVm | undefined,
  { platform, options: { allow } }: { readonly platform: Platform; readonly options: PlanOptions },
): Diagnostic | undefined {
  // A name that has left the stack and come back may have been destroyed under a frozen lock.
  if (!wasSeen(locked) || (locked?.removed && !locked.protected)) return undefined;
  const vanished = { code: "vm-vanished", path: spec.path };
  const what = `It was VM ${locked?.id}, and has vanished`;
  if (!wasProtected(spec, locked, platform) || allow.includes("recreate"))
    return warning({ ...vanished, summary: `${what}. It is made again, and its disks will be blank.` });
  return error({
    ...vanished,
    summary: `${what} although it is protected.`,
    fix: "Restore it from a backup. To make it again with blank disks, add --allow recreate.",
  });
}

export function strayNote(path: string, id: string): Diagnostic {
  return note({
    code: "stray-vm",
    path,
    summary: `The lock knows another VM of this key than VM ${id}, which is left alone.`,
    fix: "Pull the branch that made it. To remove it, declare it, apply, and take it out again.",
  });
}

/** A lock of version 1 does not say which fleet a VM was in, and a key is no proof. */
export function membershipHint(
  key: string,
  path: string,
  { incarnations, fleet }: LockedVm,
  { spec, options }: { readonly spec: ClusterSpec; readonly options: PlanOptions },
): Diagnostic[] {
  const named = options.only.find(
    (each) => key.startsWith(`${each}-`) && spec.vms.some((vm) => vm.fleet === each),
  );
  if (incarnations || fleet !== undefined || named === undefined) return [];
  const summary = `It has left the stack, and the lock does not say whether it was in the fleet "${named}".`;
  return [note({ code: "fleet-unknown", path, summary, fix: `To include it, add --only ${key}.` })];
}

export function renameHint(vms: readonly VmPlan[], path: string): Diagnostic[] {
  const [gone, added] = (["destroy", "create"] as const).map((action) =>
    vms.find((vm) => vm.action === action),
  );
  if (!gone || !added) return [];
  const summary = `"${gone.key}" is destroyed, and "${added.key}" is new.`;
  return [
    note({
      code: "rename-hint",
      path,
      summary,
      fix: `If that is a rename, add formerly: "${gone.key}" to it.`,
    }),
  ];
}
