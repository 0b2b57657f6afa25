import {
  erasesOldBootDisk,
  type Intent,
  needsAnswer,
  type Permit,
  permitFor,
  permitForScrap,
  type Review,
  type Scrap,
  scrapTargets,
  targetsOf,
  type Usage,
} from "../kinds/guest/gate";
import { labelOf, type Located, type ObservedVm } from "../kinds/guest/observed";
import type { Step } from "../kinds/guest/step";
import type { Driver } from "../kinds/guest/driver";
import { PlatformError } from "./faults";
import { guestAnswers } from "../kinds/guest/apply/answers";

const NO_USAGE: Usage = { uses: new Map(), unreadable: [] };

/** Gathers fresh evidence for the gate, for one VM. */
export class Permits {
  /** The reviewed files, less those that the gate has since refused. */
  private readonly erasableFiles: Set<string>;

  constructor(
    private readonly driver: Driver,
    private readonly intent: Intent,
    private readonly review: Review,
    /** The guests that this run destroys too, and that used nothing of another's at plan. */
    private readonly leaving: ReadonlySet<string>,
  ) {
    this.erasableFiles = new Set(review.plan.steps.flatMap(filesOf).map(labelOf));
  }

  readonly mayEraseFile = (file: Located): boolean => this.erasableFiles.has(labelOf(file));

  readonly forSteps = async (steps: readonly Step[], planned: ObservedVm): Promise<Permit> => {
    const { driver, intent, review } = this;
    const targets = planned.record ? targetsOf(steps, planned, planned.record) : [];
    const skip = steps.some(({ type }) => type === "destroy") ? this.leaving : undefined;
    const usage = targets.length > 0 ? await driver.findUses(targets, skip) : NO_USAGE;
    const { record } = planned;
    const isAsked =
      record && steps.some((step) => erasesOldBootDisk(step, record)) && needsAnswer(planned, record, intent);
    const answers = Boolean(isAsked) && (await guestAnswers(driver, planned.id)) === "yes";
    // The search takes a while, so the VM itself is read after it.
    const live = targets.length > 0 ? await driver.read(planned.id) : planned;
    if (!live || stateOf(live) !== stateOf(planned)) {
      throw new PlatformError("conflict", {
        code: "vm-changed",
        summary: `VM ${planned.id} has changed since it was read.`,
      });
    }
    const permit = permitFor({ steps, live, intent, usage, review, guestAnswers: answers });
    for (const file of steps.flatMap(filesOf).map(labelOf))
      if (!permit.covers(file)) this.erasableFiles.delete(file);
    return permit;
  };

  readonly forScrap = async (scrap: Scrap): Promise<Permit> => {
    const targets = scrapTargets(scrap);
    return permitForScrap(
      scrap,
      this.intent,
      targets.length > 0 ? await this.driver.findUses(targets) : NO_USAGE,
    );
  };
}

/** A killed run's task may free a volume before it writes the config, so the version alone does not show it. */
const stateOf = ({ version, node, spareVolumes }: ObservedVm): string =>
  [version, node, ...spareVolumes.map(({ volume }) => volume).toSorted()].join();

function filesOf(step: Step): readonly Located[] {
  if (step.type === "destroy") return step.files;
  return step.type === "erase-file" ? [step] : [];
}
