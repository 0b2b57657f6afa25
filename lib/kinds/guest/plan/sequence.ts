import type { Effect } from "../../../engine/plan";
import { type Diagnostic, error, note } from "../../../spec/diagnostic";
import { describeStep } from "../describe";
import { showChange, showStep } from "../in-props";
import type { ObservedVm, StagedChange } from "../observed";
import type { VmRecord } from "../record";
import { BOOT_DISK, type VmSpec } from "../spec";
import { type Action, isArrival, isDeparture, type Step } from "../step";
import { bootNounOf } from "../words";
import type { PlanVmInput } from "./input";

export interface Sequence {
  readonly steps: readonly Step[];
  readonly waiting: readonly string[];
  readonly waitingInProps?: readonly string[];
  readonly isPostponed?: true;
  /** The VM is shut down on the way, or already was, and must be started again. */
  readonly resumes: boolean;
}

export interface SequenceInput {
  readonly input: PlanVmInput;
  readonly live: ObservedVm;
  readonly record: VmRecord;
  readonly actions: readonly Action[];
  /** What we staged earlier. */
  readonly staged: readonly StagedChange[];
}

/** Puts a VM's actions in a safe order, around the shutdown and start that they need. */
export function sequence({ input, live, record, actions, staged }: SequenceInput): Sequence {
  const { spec, platform, mayRestart } = input;
  const power = wantedPower(spec, record, live);
  const isLast = (action: Action): boolean => action.type === "set" && platform.phaseOf(action) === "last";
  const ordered = actions.toSorted((a, b) => rank(a, input, live) - rank(b, input, live));
  const now = (action: Action): Step => ({ ...action, effect: "live" });
  const [work, last] = [ordered.filter((action) => !isLast(action)), ordered.filter(isLast).map(now)];
  const start = now({ type: "start" });

  // A guest that has not come back from a rebuild may well answer no request.
  const force = record.rollingBack ? { mayStop: true } : {};
  if (!live.running) {
    const resumes = record.resume === true && power !== "stopped";
    const starting = power === "running" || resumes ? [start] : [];
    return { steps: [...work.map(now), ...starting, ...last], waiting: [], resumes };
  }
  if (power === "stopped") {
    const stop = { ...shutdownStep("its power is to be stopped"), ...force };
    return { steps: [stop, ...work.map(now), ...last], waiting: [], resumes: false };
  }

  // A removal that is already staged is no longer a change.
  const steps = withEffects(work, input, live).filter(
    (step) => step.effect !== "staged" || !isStagedRemoval(step, live),
  );
  const online = steps.filter((step) => step.effect !== "offline");
  const offline = steps.filter((step) => step.effect === "offline");
  const rebuilds =
    record.rollingBack === true || offline.some((step) => step.type === "add-disk" && step.source);
  const stillStaged = staged.filter(({ key }) => !steps.some((step) => touches(step, key)));
  const needsRestart = stillStaged.length > 0 || steps.some((step) => step.effect !== "live");

  if (needsRestart && (mayRestart || rebuilds)) {
    const reason = rebuilds ? `its ${bootNounOf(spec)} is replaced` : "changes need a restart";
    return {
      steps: [...online, { ...shutdownStep(reason), ...force }, ...offline, start, ...last],
      waiting: [],
      resumes: true,
    };
  }
  return {
    steps: [...online, ...last],
    waiting: [...stillStaged.map(describeStaged), ...offline.map((step) => describeStep(step, live))],
    waitingInProps: [
      ...stillStaged.map((change) =>
        platform.inProps(change.key) ? showChange(change, platform) : describeStaged(change),
      ),
      ...offline.map((step) => showStep(step, platform) || describeStep(step, live)),
    ],
    isPostponed: offline.length > 0 || undefined,
    resumes: false,
  };
}

export function wantedPower(spec: VmSpec, record: VmRecord, live: ObservedVm): NonNullable<VmSpec["power"]> {
  if (spec.power) return spec.power;
  if (spec.isTemplate || live.isTemplate) return "stopped";
  return record.adopted ? "unmanaged" : "running";
}

export const shutdownStep = (reason: string): Step => ({
  type: "shutdown",
  reason,
  effect: "live",
  hazard: "downtime",
});

export function describeStaged({ key, before, after }: StagedChange): string {
  if (after === undefined) return `remove ${key}`;
  return `${key}: ${before ?? "unset"} → ${after}`;
}

const ORDER = [
  "discard",
  "settings",
  "detach-disk",
  "remove-device",
  "media",
  "migrate",
  "add-disk",
  "attach-disk",
  "add-device",
  // Neither of the next two updates a staged drive, so options are staged after them.
  "move-disk",
  "grow-disk",
  "update-device",
  "late migrate",
  "late settings",
];

function rank(action: Action, { platform, spec }: PlanVmInput, live: ObservedVm): number {
  if (action.type === "set")
    return ORDER.indexOf(platform.phaseOf(action) === "before-devices" ? "settings" : "late settings");
  if (action.type === "erase-disk") return ORDER.indexOf("discard");
  const isOfDrive = action.type === "update-device" && action.kind === "cdrom";
  if (isOfDrive && spec.cdroms.some(({ name }) => name === action.name)) return ORDER.indexOf("media");
  if (action.type !== "migrate") return ORDER.indexOf(action.type);
  // A volume that the config does not refer to would be left behind, and a new VM is moved while it is small.
  if (live.spareVolumes.some((spare) => spare.reference === undefined)) return ORDER.indexOf("late migrate");
  return live.record?.creatingOn === undefined ? ORDER.indexOf("migrate") : -1;
}

/** Whatever builds on a step that has to wait for a shutdown waits with it. */
function withEffects(
  actions: readonly Action[],
  { platform, mayRestart }: PlanVmInput,
  live: ObservedVm,
): Step[] {
  const blockedSlots = new Set<string>();
  const effectOf = (action: Action): Effect => {
    if (action.type === "add-disk" && action.source) return "offline";
    if (action.type === "detach-disk" && action.name === BOOT_DISK) return "offline";
    if ("slot" in action && blockedSlots.has(action.slot)) return "offline";
    // Until then it would be in two slots at once.
    const isStillOn = (step: Step): boolean =>
      step.type === "detach-disk" &&
      step.effect !== "live" &&
      "volume" in action &&
      step.volume === action.volume;
    if (action.type === "attach-disk" && steps.some(isStillOn)) return "offline";
    // What it gets may be only on its next node, or keep it from getting there.
    const isMigrated =
      mayRestart && steps.some((step) => step.type === "migrate" && step.effect === "offline");
    if (isMigrated && (isArrival(action) || action.type === "move-disk")) return "offline";
    const followsDevices = action.type === "set" && platform.phaseOf(action) === "after-devices";
    if (followsDevices && steps.some((step) => step.effect === "offline" && isArrival(step)))
      return "offline";
    const isResizing = action.type === "grow-disk" || action.type === "move-disk";
    if (isResizing && steps.some((step) => step.effect === "staged" && touches(step, action.slot)))
      return "offline";
    return platform.effectOf(action, live, steps);
  };
  const steps: Step[] = [];
  for (const action of actions) {
    const effect = effectOf(action);
    if ("slot" in action && (isDeparture(action) ? effect !== "live" : effect === "offline"))
      blockedSlots.add(action.slot);
    if (isDeparture(action) && action.to !== undefined && effect !== "live") blockedSlots.add(action.to);
    steps.push({ ...action, effect });
  }
  return steps;
}

function isStagedRemoval(action: Action, live: ObservedVm): boolean {
  return (
    isDeparture(action) &&
    [...live.disks, ...live.devices].some(({ slot, staged }) => slot === action.slot && staged === "remove")
  );
}

/** Whether the step writes this setting or slot anew, which replaces what is staged for it. */
function touches(action: Action, key: string): boolean {
  if (action.type === "set") return action.key === key;
  return (isArrival(action) || isDeparture(action) || action.type === "update-device") && action.slot === key;
}

export function stagedFinding(change: StagedChange): Diagnostic {
  const what = `what someone else has staged (${describeStaged(change)})`;
  if (!change.erases) return note({ code: "staged-by-others", summary: `This also applies ${what}.` });
  return error({
    code: "staged-erase",
    summary: `Any change now would also apply ${what}, and that erases a volume.`,
    fix: "Revert or apply that change on the platform first.",
  });
}
