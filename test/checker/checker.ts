import type { ClusterPlan } from "../../lib/engine/plan";
import type { Controls } from "../../lib/simulator";
import { type Apply, Ledger } from "./ledger";
import { Lineage } from "./lineage";
import { type Loss, lossesOf, mayLoseAnything } from "./losses";
import { describeLoss, judge } from "./rules";
import type { Run } from "./run";
import { isCloudInit, recordOf, World } from "./world";

interface Audit extends Apply {
  /** What the reviewed plan takes away. Unknown for the built command. */
  readonly reviewed?: readonly Loss[];
  readonly objections: string[];
  /** Verdicts that wait to see which VMs the run destroys. */
  readonly deferred: ((doomed: Set<number>) => string[])[];
}

const destroyedBy = (losses: readonly Loss[]) =>
  new Set(losses.filter(({ how }) => how === "destroy").map(({ guest }) => guest.vmid));

/** A detached disk is kept, but an unfinished program may remove nothing at all. */
const detachments = (plan: ClusterPlan) =>
  plan.resources.flatMap(({ key, steps }) =>
    steps.flatMap((step) =>
      step.type === "detach-disk" && !step.to
        ? `detach "${step.name}" of ${key}: the program did not finish`
        : [],
    ),
  );

/** A VM that is only a means to an end, and has never held anyone's data: a rebuild's courier, or a bare twin. */
const isScaffolding = (guest) =>
  recordOf(guest)?.creatingOn
    ? !guest.isRunning
    : (guest.config.name ?? guest.config.hostname)?.startsWith("slotwise-courier-");

/**
 * A second opinion on erasing, for one simulator. It knows the promises, the simulator's truth and what the stacks have
 * declared, and shares nothing with the planner. It judges each plan, and again each volume as an apply erases it.
 */
export class Checker {
  readonly ledger = new Ledger();
  readonly lineage = new Lineage();
  private readonly audits = new Set<Audit>();

  constructor(private readonly controls: Controls) {
    controls.onErase((erasure) => this.audit(erasure));
  }

  /** Looks at the cluster, and brings the ledger up to date. */
  look() {
    const world = new World(this.controls.survey());
    this.ledger.update(world, [...this.audits]);
    return world;
  }

  attachedVolumes() {
    return new Set(
      this.controls.survey().guests.flatMap(({ references }) => references.map(({ volid }) => volid)),
    );
  }

  /** The objections to a plan. One with an error does nothing, and so meets none. `attached`: as planning began. */
  review(run: Run, plan: ClusterPlan, attached?: ReadonlySet<string>): string[] {
    if (plan.diagnostics.some(({ severity }) => severity === "error") || !mayLoseAnything(plan)) return [];
    const world = this.look();
    // A killed run's import may fill the slot just after the plan has seen it empty. The audit judges what follows.
    const isLate = ({ how, volume }) => how === "overwrite" && attached?.has(volume.volid) === false;
    const losses = lossesOf(plan, world).filter((loss) => !isLate(loss));
    const scene = { run, world, ledger: this.ledger, lineage: this.lineage, doomed: destroyedBy(losses) };
    return [
      ...losses.flatMap((loss) => judge(scene, loss)),
      ...(run.spec?.unfinished ? detachments(plan) : []),
    ];
  }

  /** Audits an apply. The function that it returns ends that, and gives the objections to what was erased. */
  begin(run: Run, plan?: ClusterPlan) {
    const before = this.look();
    const oldMarks = new Set(before.volumes.map(({ mark }) => mark));
    const audit = {
      ...run,
      before,
      oldMarks,
      reviewed: plan && lossesOf(plan, before),
      objections: [],
      deferred: [],
    };
    this.audits.add(audit);
    return (finishedIds: readonly string[] = []): string[] => {
      const world = this.look();
      this.audits.delete(audit);
      for (const guest of finishedIds.map((id) => world.guest(id))) {
        if (run.options.mode === "apply") this.ledger.noteFinished(audit, guest);
        if (run.options.mode === "prune") this.lineage.notePruned(run, this.ledger.of(guest), before, world);
      }
      this.lineage.noteApplied(run, world, this.ledger);
      const gone = new Set(before.guests.filter(({ vmid }) => !world.guest(vmid)).map(({ vmid }) => vmid));
      return [...audit.objections, ...audit.deferred.flatMap((verdict) => verdict(gone))];
    };
  }

  /** With several applies at once, it is enough that one of them may do it. */
  private audit({ volid, node, withVm }) {
    if (this.audits.size === 0 || isCloudInit({ volid })) return;
    const world = this.look();
    const audits = [...this.audits];
    const verdicts = audits.map((audit) =>
      this.judgeErasure(audit, world, world.volume(node, volid), withVm),
    );
    if (verdicts.every((objections) => objections.length > 0)) audits[0].objections.push(...verdicts[0]);
  }

  private judgeErasure(audit: Audit, world: World, volume, withVm: boolean): string[] {
    const { before, oldMarks, reviewed } = audit;
    const { ledger, lineage } = this;
    const doomed = destroyedBy(reviewed ?? []);
    const scene = { run: audit, world, before, ledger, lineage, doomed };
    if (volume.content !== "images") {
      // A seed goes just before its VM does, and without a plan nothing says yet that the VM will.
      const verdict = (vmids: Set<number>) => judge({ ...scene, doomed: vmids }, { how: "tidy", volume });
      if (reviewed) return verdict(doomed);
      audit.deferred.push(verdict);
      return [];
    }

    // A destroy that misses a storage's lock leaves volumes, which are then erased after their VM.
    const guest = world.guest(volume.owner) ?? before.guest(volume.owner);
    const isKept = (each) => each !== volume && each.mark === volume.mark && each.owner === volume.owner;
    // A volume that no config refers to is erased by a call of its own, just before its VM.
    const isListedWithVm = reviewed?.some(
      (each) => each.how === "destroy" && each.volume?.mark === volume.mark,
    );
    const how = withVm || isListedWithVm ? "destroy" : world.volumes.some(isKept) ? "move" : "erase";
    const slot = guest && world.holdings(guest).find((each) => each.volume === volume)?.slot;
    const loss = { how, guest, volume, slot } as const;
    const isReviewed = reviewed?.some((each) => each.how === how && each.volume?.mark === volume.mark);
    // A container's next root disk holds nothing of the user's until it is in place.
    const isUnfinished =
      guest && recordOf(guest)?.nextRoot === volume.volid && !ledger.of(guest)?.disks.get(volume.mark)?.name;
    if (isUnfinished || !oldMarks.has(volume.mark) || (!isReviewed && guest && isScaffolding(guest)))
      return [];
    if (withVm) doomed.add(guest.vmid);
    return [
      ...(reviewed && !isReviewed
        ? [`${describeLoss(loss, ledger)}: the reviewed plan does not list it`]
        : []),
      ...(withVm ? judge(scene, { how, guest }) : []),
      ...judge(scene, loss),
    ];
  }
}
