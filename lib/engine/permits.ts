import { isDeepStrictEqual } from "node:util";
import { Approval } from "./approval";
import type { Connection } from "./driver";
import { PlatformError } from "./faults";
import type { Erasure, ScrapErasure } from "./gate/erasure";
import { type Permit, permitFor, permitForScrap, targetsOf } from "./gate/gate";
import type { Usage } from "./gate/unused";
import type { Task } from "./kind";
import { labelOf, type Located, type Observed } from "./observed";
import type { PlanStep } from "./plan";
import type { DrivenKind } from "./platform";

const NO_USAGE: Usage = { uses: new Map(), unreadable: [] };

/** Gathers fresh evidence for the gate, for one resource. */
export class Permits {
  /** The reviewed files, less those that the gate has since refused. */
  private readonly erasableFiles: Set<string>;

  constructor(
    private readonly connection: Connection,
    private readonly driven: DrivenKind,
    private readonly task: Task,
    private readonly approval: Approval,
    /** The guests that this run destroys too, and that used nothing of another's at plan. */
    private readonly leaving: ReadonlySet<string>,
  ) {
    this.erasableFiles = new Set(approval.files.map(labelOf));
  }

  readonly mayErase = (file: Located): boolean => this.erasableFiles.has(labelOf(file));

  readonly forSteps = async (steps: readonly PlanStep[], planned: Observed): Promise<Permit> => {
    const { task, approval } = this;
    const { kind, driver } = this.driven;
    const foreseen = kind.erasures(steps, planned, task);
    const targets = targetsOf(foreseen);
    const usage = await this.findUses(
      targets,
      steps.some(({ type }) => type === "destroy") ? this.leaving : undefined,
    );
    const isUp = (await driver.isUp?.(steps, planned, task)) ?? false;
    // The search takes a while, so the resource itself is read after it.
    const live = targets.length > 0 ? await driver.read(planned.id) : planned;
    const erasures = live ? kind.erasures(steps, live, task, { isUp }) : [];
    if (!live || !isDeepStrictEqual(stateOf(live, erasures), stateOf(planned, foreseen))) {
      const summary = `${kind.noun} ${planned.id} has changed since it was read.`;
      throw new PlatformError("conflict", { code: `${kind.name}-changed`, summary });
    }
    const permit = permitFor({ kind, erasures, live, intent: task.intent, usage, approval });
    for (const file of steps.flatMap((step) => kind.termsOf(step).files ?? []).map(labelOf))
      if (!permit.covers(file)) this.erasableFiles.delete(file);
    return permit;
  };

  readonly forScrap = async (scrap: ScrapErasure): Promise<Permit> =>
    permitForScrap(scrap, this.task.intent, await this.findUses(scrap.targets));

  private async findUses(targets: readonly Located[], skip?: ReadonlySet<string>): Promise<Usage> {
    if (targets.length === 0) return NO_USAGE;
    return this.driven.driver.findUses?.(targets) ?? this.connection.findUses(targets, skip);
  }
}

/** A killed run's task may free a volume before it writes the config, so the version alone does not show it. */
const stateOf = ({ version, node }: Observed, erasures: readonly Erasure[]): unknown[] => [
  version,
  node,
  erasures.map(({ things }) => things),
];
