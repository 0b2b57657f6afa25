import type { DiskHistory, Ledger, VmHistory } from "./ledger";
import type { Lineage } from "./lineage";
import type { Loss } from "./losses";
import { declaredDisk, declaredVm, type Run } from "./run";
import { isAttached, isSeed, recordOf, type World } from "./world";

export interface Scene {
  readonly run: Run;
  readonly world: World;
  readonly ledger: Ledger;
  readonly lineage: Lineage;
  /** The vmids that this run destroys. Their references keep nothing. */
  readonly doomed: ReadonlySet<number>;
  /** During an apply, the world that it began in. */
  readonly before?: World;
}

interface Case extends Scene, Loss {
  readonly history: VmHistory;
  readonly disk?: DiskHistory;
  /** What the stack declares under the VM's key. */
  readonly vm?: ReturnType<typeof declaredVm>;
}

/** A rule returns its objection, if it has one. */
type Rule = (loss: Case) => string | false | undefined;

/** Firmware state goes with its guest, and so does a root disk that a rebuild has not put in place. */
const isFirmware = ({ slot, guest, volume }: Case) =>
  /^(efidisk|tpmstate)/.test(slot ?? "") ||
  (recordOf(guest)?.nextRoot && (slot === "mp255" || recordOf(guest).nextRoot === volume.volid));
const isBoot = ({ disk, how }: Case) => disk?.name === "boot" && how !== "destroy" && how !== "move";
const stepsBefore = ({ planned }: Loss) => planned?.vm.steps.slice(0, planned.index) ?? [];

/** A fleet's members are those that were declared in it. Only for a VM from before the test does the key have to do. */
function selects(selectors: readonly string[], { history, vm }: Case) {
  const key = vm?.key ?? history.key;
  const fleets = vm ? [vm.fleet] : [...history.fleets];
  const isMember = (fleet: string) =>
    fleets.length > 0 ? fleets.includes(fleet) : key.replace(/-\d+$/, "") === fleet;
  return selectors.some((each) => each === key || key.startsWith(`${each}/`) || isMember(each));
}

const selected: Rule = (loss) =>
  loss.run.options.only.length > 0 && !selects(loss.run.options.only, loss) && "`only` does not select it";

const finished: Rule = ({ run, how }) =>
  run.spec?.unfinished && how !== "move" && "the program did not finish";

const announced: Rule = (loss) => {
  const { planned, how, isUnlisted, disk } = loss;
  if (isUnlisted) return "the plan does not list it";
  const needsConsent = how === "destroy" || (how === "erase" && disk?.wasAttached) || how === "overwrite";
  const isMarked = planned?.vm.steps.some(({ hazard }) => hazard === "data-loss");
  const isKept =
    how === "overwrite" &&
    planned?.vm.slots?.some(({ status, volume }) => status === "kept" && volume === loss.volume.volid);
  return planned && needsConsent && !isMarked && !isKept && "the plan asks no consent to data loss";
};

const ours: Rule = (loss) => {
  const { run, history, vm, guest, volume, disk, how } = loss;
  const isTakenOver = vm?.adopt && run.options.allow.includes("takeover") && how !== "destroy";
  if (run.spec && history.owner !== run.spec.owner && !isTakenOver)
    return `it belongs to ${history.owner ?? "nobody who declared it"}`;
  if (!volume || isFirmware(loss)) return undefined;
  if (!disk && !(how === "move" && vm?.adopt)) return "the stack never declared it";
  return how !== "overwrite" && volume.owner !== guest.vmid && `it is filed under VM ${volume.owner}`;
};

const unwanted: Rule = (loss) => {
  const { run, vm, disk, how, volume, guest } = loss;
  const { mode, rebuild, rebuildOutdated } = run.options;
  if (how === "move" || (volume && (how === "destroy" || !disk?.wasAttached))) return undefined;
  if (how === "destroy") {
    const { whenRemoved, parked } = recordOf(guest) ?? {};
    if ((vm?.whenRemoved ?? whenRemoved) === "release" || mode === "release") return "it is to be released";
    if (mode === "prune")
      return (
        (vm || parked !== "stopped" || guest.isRunning) &&
        "prune destroys only a guest that was kept, stopped"
      );
    if (mode === "apply" && !vm && whenRemoved === "stop") return "it is to be kept until a prune";
    return mode === "apply" && vm && "the stack still declares it";
  }
  if (how === "overwrite") {
    if (!isBoot(loss)) return "it is not the boot disk";
    return (
      !selects(rebuild, loss) && !rebuildOutdated && !recordOf(guest)?.replaced && "no rebuild was asked for"
    );
  }
  if (isBoot(loss)) return undefined;
  if (disk.name === undefined || declaredDisk(vm, disk.name)) return "the stack still declares it";
  return mode === "apply" && "a removed disk is kept until a prune";
};

const knownToLock: Rule = (loss) => {
  const { run, lineage, history, disk, how, volume } = loss;
  if (!run.lock || (how !== "destroy" && how !== "erase")) return undefined;
  if (volume && (!disk?.name || disk.name === "boot" || !disk.wasAttached)) return undefined;
  const isDeclared = volume ? declaredDisk(loss.vm, disk.name) : loss.vm;
  if (isDeclared && run.options.allow.includes("takeover")) return undefined;
  const keys = [history.key, loss.vm?.key];
  const names = [disk?.name, declaredDisk(loss.vm, disk?.name)?.name ?? disk?.name];
  const isKnown = keys.some((key) =>
    names.some((name) => lineage.knows(run, history, disk ?? history, key, name)),
  );
  return !isKnown && "the lock does not know this incarnation";
};

const unprotected: Rule = (loss) => {
  const { run, history, vm, disk, how, volume, guest } = loss;
  if (how === "move" || (disk && !disk.wasAttached && how === "erase")) return undefined;
  // An apply that states `false` lifts the protection on its way.
  const holds = (isProtected, stated) =>
    stated === true || (isProtected && !(stated === false && run.options.mode === "apply"));
  if ((!volume || isBoot(loss)) && holds(history.isProtected, vm?.preventDestroy))
    return "the VM is protected";
  if (!volume && guest.config.protection === "1") return "Proxmox's protection is on";
  return holds(disk?.isProtected, declaredDisk(vm, disk?.name)?.preventDestroy) && "the disk is protected";
};

function unused(loss: Scene & Loss) {
  const { run, world, doomed, guest, volume, how, slot, planned } = loss;
  if (!volume || how === "overwrite") return undefined;
  const mayOverlook = run.isRestricted || run.options.allow.includes("unreadable");
  const earlier = stepsBefore(loss);
  const isVacated = (reference) =>
    (how === "move" && (!planned || reference.slot === slot)) ||
    // Several kinds of step eject a seed. The audit of the apply sees whether one did.
    (how === "tidy" && earlier.length > 0) ||
    earlier.some((step) => "slot" in step && step.slot === reference.slot);
  for (const reference of world.referencesTo(volume)) {
    const user = reference.guest;
    const isOwn = user.vmid === guest?.vmid;
    const isCourier = guest && recordOf(guest)?.courier === String(user.vmid);
    if (doomed.has(user.vmid) || (planned && isCourier) || (!isOwn && mayOverlook)) continue;
    if (reference.snapshot) return `snapshot ${reference.snapshot} of guest ${user.vmid} holds it`;
    // Proxmox erases a disk while the slot that it is leaving is still in the config.
    if (!isOwn || (isAttached(reference) && !isVacated(reference)))
      return `guest ${user.vmid} has it in ${reference.slot}`;
  }
  const clone = world.volumes.find(({ restsOn, owner }) => restsOn === volume.mark && !doomed.has(owner));
  return clone && !mayOverlook && `the linked clone ${clone.volid} rests on it`;
}

function lastInPlan({ planned }: Case, isReplaced: boolean) {
  const { vm, index } = planned;
  const isArriving = (step) => /^(add|attach)-disk$/.test(step.type) && step.name === "boot";
  if (vm.steps.slice(index).some(isArriving) || (!isReplaced && !vm.steps.some(isArriving)))
    return "no other boot disk is in place";
  return vm.steps.slice(index).some(({ type }) => type === "start") && "the guest is not up yet";
}

const last: Rule = (loss) => {
  const { run, world, before, guest, history, vm, volume, disk, how, planned } = loss;
  if (how !== "erase" || !isBoot(loss) || !disk.wasAttached) return undefined;
  const isReplaced = world
    .holdings(guest)
    .some(
      (each) =>
        isAttached(each) && each.volume !== volume && history.disks.get(each.volume.mark)?.name === "boot",
    );
  if (planned) return lastInPlan(loss, isReplaced);
  if (!isReplaced) return "no other boot disk is in place";
  if (run.options.mode !== "apply" || run.options.allow.includes("no-answer")) return undefined;
  const shouldRun =
    vm && (vm.power === "running" || (vm.power !== "stopped" && before.guest(guest.vmid)?.isRunning));
  if (!guest.isRunning) return shouldRun && "the guest is not running";
  const hasAgent = /^(enabled=)?1/.test(guest.config.agent ?? "");
  return disk.hasAnswered && hasAgent && !guest.agentAnswers && "the guest has not come back";
};

const RULES: readonly Rule[] = [
  selected,
  finished,
  announced,
  ours,
  unwanted,
  knownToLock,
  unprotected,
  unused,
  last,
];

function objectionsTo(loss: Scene & Loss) {
  const { run, ledger, guest, volume } = loss;
  if (volume && volume.content !== "images") return [isSeed(volume) ? unused(loss) : "it is no seed of ours"];
  const history = ledger.of(guest);
  if (!history) {
    const isAdopted = loss.planned?.vm.action === "adopt" && declaredVm(run, loss.planned.vm.key)?.adopt;
    return [isAdopted ? unused(loss) : "no stack ever declared its VM"];
  }
  const disk = volume && history.disks.get(volume.mark);
  const subject = { ...loss, history, disk, vm: declaredVm(run, history.key) };
  return RULES.map((rule) => rule(subject));
}

export function describeLoss({ how, guest, volume }: Loss, ledger: Ledger) {
  const history = ledger.of(guest);
  const name = volume && history?.disks.get(volume.mark)?.name;
  const what = volume ? `${volume.volid}${name ? ` ("${name}")` : ""} of ` : "";
  return guest ? `${how} ${what}${history?.key ?? "a guest"} (${guest.vmid})` : `${how} ${volume.volid}`;
}

/** Why the promises forbid this loss, in words. Empty if they allow it. */
export function judge(scene: Scene, loss: Loss): string[] {
  return objectionsTo({ ...scene, ...loss })
    .filter(Boolean)
    .map((objection) => `${describeLoss(loss, scene.ledger)}: ${objection}`);
}
