import type { LockedResource } from "../slots/lock";
import type { ClusterSpec, ResourceSpec } from "../spec/cluster";
import { type Diagnostic, error, note, warning } from "../spec/diagnostic";
import type { Intent } from "./gate/erasure";
import type { Kind } from "./kind";
import type { ResourcePlan } from "./plan";

/* What to say of a resource that comes or goes in a way that the user may not expect. */

const wasSeen = (locked: LockedResource | undefined): boolean => locked?.id !== undefined && !locked.unmade;

/** `isStated`: the stack protects it. */
export const wasProtected = (locked: LockedResource | undefined, isStated: boolean): boolean =>
  wasSeen(locked) && (locked?.protected === true || isStated);

/** For one that is declared and not there. Making a protected one again would take the id that its restore needs. */
export function vanishing(kind: Kind, spec: ResourceSpec, { locked, allow }: Intent): Diagnostic | undefined {
  // A name that has left the stack and come back may have been destroyed under a frozen lock.
  if (!wasSeen(locked) || (locked?.removed && !locked.protected)) return undefined;
  const vanished = { code: `${kind.name}-vanished`, path: spec.path } as const;
  const what = `It was ${kind.noun} ${locked?.id}, and has vanished`;
  if (kind.holds === "only-data" && !allow.includes("recreate")) {
    const fix = "Restore it from a backup. To make a blank one in its place, add --allow recreate.";
    return error({ ...vanished, summary: `${what}.`, fix });
  }
  const blank = kind.isSettings || kind.holds === "no-data" ? "" : ", and its disks will be blank";
  if (!wasProtected(locked, kind.isProtected(spec)) || allow.includes("recreate"))
    return warning({ ...vanished, summary: `${what}. It is made again${blank}.` });
  const fix = `Restore it from a backup. To make it again${blank && " with blank disks"}, add --allow recreate.`;
  return error({ ...vanished, summary: `${what} although it is protected.`, fix });
}

export function strayNote({ name, noun }: Kind, path: string, id: string): Diagnostic {
  const summary = `The lock knows another ${noun} of this key than ${noun} ${id}, which is left alone.`;
  const fix = "Pull the branch that made it. To remove it, declare it, apply, and take it out again.";
  return note({ code: `stray-${name}`, path, summary, fix });
}

/** A lock of version 1 does not say which fleet something was in, and a key is no proof. */
export function membershipHint(
  { key, path, locked }: Intent,
  { resources }: ClusterSpec,
  only: readonly string[],
): Diagnostic[] {
  const named = only.find(
    (each) => key.startsWith(`${each}-`) && resources.some(({ fleet }) => fleet === each),
  );
  if (locked?.incarnations || locked?.fleet !== undefined || named === undefined) return [];
  const summary = `It has left the stack, and the lock does not say whether it was in the fleet "${named}".`;
  return [note({ code: "fleet-unknown", path, summary, fix: `To include it, add --only ${key}.` })];
}

export function renameHint(kind: Kind, all: readonly ResourcePlan[], path: string): Diagnostic[] {
  const plans = kind.isImplied ? [] : all.filter((plan) => plan.kind === kind.name);
  const [gone, added] = ["destroy", "create"].map((action) => plans.find((plan) => plan.action === action));
  if (!gone || !added) return [];
  const summary = `"${gone.key}" is destroyed, and "${added.key}" is new.`;
  const fix = `If that is a rename, add formerly: "${gone.key}" to it.`;
  return [note({ code: "rename-hint", path, summary, fix })];
}
