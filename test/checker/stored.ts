import type { ClusterPlan } from "../../lib/engine/plan";
import type { SurveyedVolume } from "../../lib/simulator";
import { declaredVm, type Run } from "./run";
import type { World } from "./world";

/* What belongs to no guest: templates, ISO images and Volumes. Their stamps are read by docs/formats.md alone. */

const prefixOf = ({ volid }) =>
  /:(?:iso|vztmpl)\/(slotwise-[\da-f]{12}(?:-[a-z\d-]+)?)-[\da-f]{12}\.[a-z\d.]+$/.exec(volid)?.[1];

function holderRecordOf(world: World, { owner }: SurveyedVolume) {
  const text = /<!-- slotwise-volume (.*) -->/.exec(world.guest(owner)?.config.description ?? "")?.[1];
  return text && JSON.parse(text);
}

export const isStored = (world: World, volume: SurveyedVolume) =>
  Boolean(prefixOf(volume) ?? holderRecordOf(world, volume));

interface Case {
  readonly run: Run;
  readonly world: World;
  readonly volume: SurveyedVolume;
  /** Unknown for the built command. */
  readonly plan?: ClusterPlan;
  /** The vmids whose references the run is to end first. */
  readonly excused?: ReadonlySet<number>;
}

const volidsOf = (step) =>
  step.type === "erase-file"
    ? [step.volume]
    : step.type === "destroy"
      ? (step.volumes ?? []).map(({ volume }) => volume)
      : [];

function whose({ run, world, volume }: Case) {
  const prefix = prefixOf(volume);
  if (!prefix) return holderRecordOf(world, volume);
  const [key, entry] = [...(run.locked?.resources ?? [])].find(([, { id }]) => id === prefix) ?? [];
  return { key, isFile: true, preventDestroy: entry?.protected };
}

export function judgeStored(loss: Case): string[] {
  const { run, world, volume, plan, excused } = loss;
  const { mode, only, allow } = run.options;
  const { key, owner, isFile, preventDestroy, ...record } = whose(loss);
  const declared = declaredVm(run, key);
  const step = plan?.resources
    .flatMap(({ steps }) => steps)
    .find((each) => volidsOf(each).includes(volume.volid));
  const isOldVersion = isFile && declared && mode === "prune";
  const user =
    !run.isRestricted &&
    !allow.includes("unreadable") &&
    world.guests.find(
      ({ vmid, references }) =>
        vmid !== volume.owner &&
        !excused?.has(vmid) &&
        references.some(({ volid }) => volid === volume.volid),
    );
  const isSelected = (each: string) => each === (declared?.key ?? key) || key?.startsWith(`${each}/`);
  return [
    run.spec?.unfinished && "the program did not finish",
    run.locked && !run.locked.resources.has(key) && !declared && "the lock does not know it",
    run.spec && !isFile && owner !== run.spec.owner && `it belongs to ${owner}`,
    !isFile && record.volume !== volume.volid && "its holder's record names another",
    key && only.length > 0 && !only.some(isSelected) && "`only` does not select it",
    declared && mode !== "destroy" && !isOldVersion && "the stack still declares it",
    !isFile && mode === "apply" && "a removed Volume is kept until a prune",
    !isOldVersion && (preventDestroy || declared?.preventDestroy) && "it is protected",
    plan && !step && "the reviewed plan does not list it",
    step && !isFile && step.hazard !== "data-loss" && "the plan asks no consent to data loss",
    user && `guest ${user.vmid} names it`,
  ]
    .filter(Boolean)
    .map((objection) => `erase ${volume.volid}: ${objection}`);
}

/** Whether a guest that the plan changes is done with it in time is left to the audit of the apply. */
export function reviewStored(run: Run, plan: ClusterPlan, world: World): string[] {
  const excused = new Set(plan.resources.filter(({ steps }) => steps.length > 0).map(({ id }) => Number(id)));
  const volids = new Set(plan.resources.flatMap(({ steps }) => steps.flatMap(volidsOf)));
  return world.volumes
    .filter((volume) => volids.has(volume.volid) && isStored(world, volume))
    .flatMap((volume) => judgeStored({ run, world, volume, plan, excused }));
}
