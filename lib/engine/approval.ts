import { describeStep } from "../kinds/guest/describe";
import { labelOf, type ObservedVm } from "../kinds/guest/observed";
import type { ClusterPlan, VmPlan } from "./plan";
import type { Platform } from "../kinds/guest/rules";
import { isBookkeeping, type Step } from "../kinds/guest/step";

/*
 * What "the reviewed plan" means, for the executor, the gate, saved plans and the bridge.
 * Before the first write, a fresh plan must have the very same terms. From then on our own writes move the values
 * that steps start from, so each fresh step must only stay within what the reviewed ones permit.
 */

/** What approving one step means. */
interface Terms {
  /** What the step does. */
  readonly does: readonly string[];
  /** What else may turn out to be needed to finish it. */
  readonly implies?: readonly string[];
  /** Its values, less what may move without harm: a free id or slot that was taken since, and others' volumes. */
  readonly values: object;
}

function termsOf(step: Step): Terms {
  const device = "name" in step ? `${"kind" in step ? step.kind : "disk"} ${step.name}` : "";
  const configure = `configure ${device}`;
  switch (step.type) {
    case "create":
      return {
        does: ["create"],
        values: { ...step, id: undefined, record: undefined, template: step.template?.name },
      };
    case "record":
      return { does: step.claims ?? [], values: { reasons: step.reasons } };
    case "set":
      return { does: [`set ${step.key}`], values: step };
    case "add-disk":
      return {
        does: [`make ${device}`],
        implies: [`attach ${device}`, `grow ${device}`, configure],
        values: { ...step, slot: undefined, entry: undefined },
      };
    case "attach-disk":
    case "add-device":
      return { does: [`attach ${device}`], implies: [configure], values: { ...step, slot: undefined } };
    case "update-device":
      return { does: [configure], values: step };
    case "grow-disk":
      return { does: [`grow ${device}`], implies: [configure], values: step };
    case "move-disk":
      return {
        does: [`move ${device} from ${step.before} to ${step.after}`],
        implies: [configure],
        values: step,
      };
    case "detach-disk":
    case "remove-device":
      return { does: [`take off ${device}`], values: step };
    case "erase-disk":
      return { does: [`erase ${step.volume} as ${device}`], values: { ...step, id: undefined } };
    case "erase-file":
      return { does: [`erase ${labelOf(step)}`], values: step };
    case "destroy": {
      const erases = [...step.volumes.map(({ volume }) => volume), ...step.files.map(labelOf)].toSorted();
      return { does: ["destroy", ...erases.map((each) => `erase ${each}`)], values: { erases } };
    }
    case "tidy":
      return { does: [], values: step };
    case "migrate":
    case "shutdown":
    case "start":
      return { does: [step.type], values: step };
  }
}

const permissions = new WeakMap<VmPlan, ReadonlySet<string>>();

function permissionsOf(plan: VmPlan): ReadonlySet<string> {
  const known =
    permissions.get(plan) ??
    new Set(plan.steps.map(termsOf).flatMap(({ does, implies = [] }) => [...does, ...implies]));
  permissions.set(plan, known);
  return known;
}

/** Whether approving `reviewed` permits this step on the VM as it is now. */
export function isApproved(reviewed: VmPlan, step: Step, live: ObservedVm | undefined): boolean {
  const permitted = permissionsOf(reviewed);
  if (termsOf(step).does.every((each) => permitted.has(each))) return true;
  // A new VM's plan is a forecast, and the VM holds nothing yet.
  const isNew = !live || live.record?.creatingOn !== undefined;
  if (isNew && step.hazard === undefined && step.type !== "erase-file") return true;
  return permitted.has("migrate") && reviewed.steps.some((each) => isSameAfterMigration(each, step));
}

/** A migration renames volumes, and may put them on another storage. */
function isSameAfterMigration(reviewed: Step, step: Step): boolean {
  if (reviewed.type === "move-disk" && step.type === "move-disk")
    return reviewed.name === step.name && reviewed.after === step.after;
  if (reviewed.type === "erase-disk" && step.type === "erase-disk")
    return step.id !== undefined && reviewed.id === step.id;
  // It also takes local media out.
  return step.type === "update-device" && step.kind === "cdrom";
}

/** The first of a VM's fresh steps that its reviewed plan does not permit. A CSI attach in between stops nothing. */
export function unapprovedStep(
  reviewed: VmPlan,
  fresh: VmPlan,
  live: ObservedVm | undefined,
  platform: Platform,
): Step | undefined {
  // Adding or removing a device can edit the boot order.
  const isSideEffect = (step: Step): boolean =>
    step.type === "set" && platform.phaseOf(step) === "after-devices";
  return fresh.steps.find((step) => !isSideEffect(step) && !isApproved(reviewed, step, live));
}

/** The terms of one VM's changes, each with its step. */
function changesOf(vm: VmPlan | undefined): Map<string, Step> {
  const steps = vm?.steps.filter((step) => !isBookkeeping(step)) ?? [];
  return new Map(steps.map((step) => [JSON.stringify(termsOf(step).values, inOrder), step]));
}

/** Which VM the changes are made to. A new one takes any id that is free. */
const identityOf = ({ action, id, uuid }: VmPlan): (string | undefined)[] =>
  action === "create" ? [] : [id, uuid];

/** Equal for two plans exactly if neither differs from the other, for where the reviewed one cannot be kept whole. */
export function termsText({ vms }: ClusterPlan): string {
  const changed = vms
    .map((vm) => [vm, [...changesOf(vm).keys()].toSorted()] as const)
    .filter(([, all]) => all.length > 0);
  return JSON.stringify(changed.map(([vm, changes]) => [vm.key, identityOf(vm), changes]));
}

/** How a fresh plan differs from the reviewed one before anything is written, in words. Empty if that still stands. */
export function differences(reviewed: ClusterPlan, fresh: ClusterPlan): string[] {
  const before = new Map(reviewed.vms.map((vm) => [vm.key, vm]));
  const after = new Map(fresh.vms.map((vm) => [vm.key, vm]));
  return [...new Set([...before.keys(), ...after.keys()])].flatMap((key) => {
    const [was, is] = [before.get(key), after.get(key)];
    const [planned, needed] = [changesOf(was), changesOf(is)];
    const lacking = (from: typeof planned, among: typeof planned): string[] =>
      [...from].filter(([terms]) => !among.has(terms)).map(([, step]) => describeStep(step));
    const isAnother = planned.size > 0 && was && is && identityOf(was).join() !== identityOf(is).join();
    return [
      ...(isAnother
        ? [is.id === was.id ? `VM ${is.id} is now another VM` : `it is now VM ${is.id}, not ${was.id}`]
        : []),
      ...lacking(needed, planned).map((step) => `now needs "${step}"`),
      ...lacking(planned, needed).map((step) => `no longer needs "${step}"`),
    ].map((difference) => `${key}: ${difference}`);
  });
}

/** A server lists keys in any order. */
function inOrder(name: string, value: unknown): unknown {
  if (name === "changes" && Array.isArray(value))
    return value.map((each) => JSON.stringify(each, inOrder)).toSorted();
  if (typeof value !== "object" || value === null || Array.isArray(value)) return value;
  return Object.fromEntries(Object.entries(value).toSorted(([a], [b]) => (a < b ? -1 : 1)));
}

/** The cluster itself, which an address does not name: a proxy or a DNS record can lead to another tomorrow. */
export interface ClusterIdentity {
  readonly endpoint: string;
  /** Of its nodes' certificates, or its own id. Nodes come and go, so one in common is enough. */
  readonly marks: readonly string[];
}

/** Why a plan that was made against one may not be applied to the other. */
export function clusterDifference(reviewed: ClusterIdentity, fresh: ClusterIdentity): string | undefined {
  if (reviewed.endpoint !== fresh.endpoint)
    return `It was made against ${reviewed.endpoint}, not ${fresh.endpoint}.`;
  if (reviewed.marks.length === 0 || reviewed.marks.some((mark) => fresh.marks.includes(mark)))
    return undefined;
  return `It was made against another cluster than the one that now answers at ${fresh.endpoint}.`;
}
