import type { ClusterPlan } from "../../lib/engine/plan";
import type { VmPlan } from "../../lib/kinds/guest/vm-plan";
import type { SurveyedGuest, SurveyedVolume } from "../../lib/simulator";
import { isAttached, isCloudInit, type World } from "./world";

/** One thing that a step takes away. */
export interface Loss {
  readonly how: "destroy" | "erase" | "move" | "overwrite" | "tidy";
  readonly guest?: SurveyedGuest;
  /** Unset for the guest itself. */
  readonly volume?: SurveyedVolume;
  readonly slot?: string;
  /** Proxmox would erase it, and the step does not say so. */
  readonly isUnlisted?: boolean;
  /** While it is only planned: the VM's plan, and the step's place in it. */
  readonly planned?: { readonly vm: VmPlan; readonly index: number };
}

function lossesOfStep(world: World, guest: SurveyedGuest, step): Loss[] {
  const named = (volid: string) => world.volume(guest.node, volid) ?? [];
  const file = ({ node, volume: volid }): Loss[] =>
    [world.volume(node ?? guest.node, volid) ?? []].flat().map((volume) => ({ how: "tidy", volume }));
  const holdings = world.holdings(guest);
  const inSlot = (slot: string) =>
    holdings.filter((each) => isAttached(each) && each.slot === slot).map(({ volume }) => ({ volume, slot }));
  switch (step.type) {
    case "destroy": {
      const listed = step.volumes.flatMap(({ volume }) => named(volume));
      const own = holdings.filter(({ volume }) => volume.owner === guest.vmid).map(({ volume }) => volume);
      const volumes = [...new Set([...listed, ...own])].map((volume) => ({
        volume,
        slot: holdings.find((each) => each.volume === volume)?.slot,
        isUnlisted: !listed.includes(volume),
      }));
      return [
        ...[{}, ...volumes].map((loss) => ({ ...loss, how: "destroy" })),
        ...(step.files ?? []).flatMap(file),
      ];
    }
    case "erase-disk":
      return [step.volume].flatMap(named).map((volume) => ({ how: "erase", volume }));
    case "erase-file":
      return file(step);
    case "tidy":
      return step.files.flatMap(named).map((volume) => ({ how: "tidy", volume }));
    case "move-disk":
      return inSlot(step.slot).map((loss) => ({ ...loss, how: "move" }));
    case "add-disk":
      return step.source ? inSlot(step.slot).map((loss) => ({ ...loss, how: "overwrite" })) : [];
    default:
      return [];
  }
}

/** Earlier steps may have emptied the step's slot, or put another volume in it. */
function lossesAfter(earlier, world: World, guest: SurveyedGuest, step): Loss[] {
  if (step.type !== "move-disk" && step.type !== "add-disk") return lossesOfStep(world, guest, step);
  const last = earlier.findLast(({ type, slot }) => slot === step.slot && /^(at|de)tach-disk$/.test(type));
  if (!last) return lossesOfStep(world, guest, step);
  const volume =
    last.type === "attach-disk" && step.type === "move-disk" && world.volume(guest.node, last.volume);
  return volume ? [{ how: "move", volume, slot: step.slot }] : [];
}

/** What a plan would take away, by the simulator's account and not the plan's own. */
export function lossesOf(plan: ClusterPlan, world: World): Loss[] {
  return plan.resources.flatMap((vm) => {
    const guest = vm.action === "create" ? undefined : world.guest(vm.id);
    if (!guest || vm.kind === "volume") return [];
    return vm.steps
      .flatMap((step, index) =>
        lossesAfter(vm.steps.slice(0, index), world, guest, step).map((loss) => ({
          ...loss,
          guest,
          planned: { vm, index },
        })),
      )
      .filter(({ volume }) => !volume || !isCloudInit(volume));
  });
}

/** Whether it is worth looking at the cluster for this plan. */
export const mayLoseAnything = (plan: ClusterPlan) =>
  plan.resources.some(
    ({ action, steps }) =>
      action !== "create" &&
      steps.some(({ type }) => /^(destroy|tidy|erase-file|(erase|move|add|detach)-disk)$/.test(type)),
  );
