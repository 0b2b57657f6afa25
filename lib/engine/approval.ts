import type { KindName } from "../spec/codes";
import type { Located, Observed } from "./observed";
import { type ClusterPlan, isBookkeeping, type PlanStep, type ResourcePlan } from "./plan";

/*
 * What "the reviewed plan" means, for the executor, the gate, saved plans and the bridge.
 * Before the first write, a fresh plan must have the very same terms. From then on our own writes move the values
 * that steps start from, so each fresh step must only stay within what the reviewed ones permit.
 */

/** What approving one step means. */
export interface Terms {
  /** What the step does. */
  readonly does: readonly string[];
  /** What else may turn out to be needed to finish it. */
  readonly implies?: readonly string[];
  /** The files that it erases. */
  readonly files?: readonly Located[];
  /** Its values, less what may move without harm: a free id or slot that was taken since, and others' volumes. */
  readonly values: object;
}

/** What a kind says of its steps. */
export interface StepRules<Step extends PlanStep = PlanStep> {
  /** As a message names one of the kind. */
  readonly noun: string;
  /** One line of plain words, in the platform's keys. Scripts and tests have come to rely on it. */
  describe(step: Step): string;
  /** The same in the stack's props, for plans and progress. Empty: it is not worth showing. */
  show?(step: Step, isNew: boolean): string;
  termsOf(step: Step): Terms;
  /** Whether the reviewed steps cover this one, although their terms do not name it. */
  tolerates?(reviewed: readonly Step[], step: Step, live: Observed | undefined): boolean;
}

export const describeChanges = (rules: StepRules, steps: readonly PlanStep[]): string[] =>
  steps.filter((step) => !isBookkeeping(step)).map((step) => rules.describe(step));

/** What approving one resource's plan permits. */
export class Approval {
  private readonly permitted: ReadonlySet<string>;
  readonly files: readonly Located[];

  constructor(
    readonly rules: StepRules,
    readonly plan: ResourcePlan,
    /** To erasing data. */
    readonly hasConsent: boolean,
  ) {
    const terms = plan.steps.map((step) => rules.termsOf(step));
    this.permitted = new Set(terms.flatMap(({ does, implies = [] }) => [...does, ...implies]));
    this.files = terms.flatMap(({ files = [] }) => files);
  }

  covers(step: PlanStep, live: Observed | undefined): boolean {
    const isListed = this.rules.termsOf(step).does.every((each) => this.permitted.has(each));
    return isListed || this.rules.tolerates?.(this.plan.steps, step, live) === true;
  }
}

type Kinds = (name: KindName) => StepRules;

/** The terms of one resource's changes, each with its words. */
function changesOf(kinds: Kinds, plan: ResourcePlan | undefined): Map<string, string> {
  if (!plan) return new Map();
  const kind = kinds(plan.kind);
  const steps = plan.steps.filter((step) => !isBookkeeping(step));
  return new Map(
    steps.map((step) => [JSON.stringify(kind.termsOf(step).values, inOrder), kind.describe(step)]),
  );
}

/** Which resource the changes are made to. A new one takes any id that is free. */
const identityOf = ({ action, id, uuid }: ResourcePlan): (string | undefined)[] =>
  action === "create" ? [] : [id, uuid];

/** Equal for two plans exactly if neither differs from the other, for where the reviewed one cannot be kept whole. */
export function termsText(kinds: Kinds, { resources }: ClusterPlan): string {
  const changed = resources
    .map((plan) => [plan, [...changesOf(kinds, plan).keys()].toSorted()] as const)
    .filter(([, all]) => all.length > 0);
  return JSON.stringify(changed.map(([plan, changes]) => [plan.key, identityOf(plan), changes]));
}

/** How a fresh plan differs from the reviewed one before anything is written, in words. Empty if that still stands. */
export function differences(kinds: Kinds, reviewed: ClusterPlan, fresh: ClusterPlan): string[] {
  const before = new Map(reviewed.resources.map((plan) => [plan.key, plan]));
  const after = new Map(fresh.resources.map((plan) => [plan.key, plan]));
  return [...new Set([...before.keys(), ...after.keys()])].flatMap((key) => {
    const [was, is] = [before.get(key), after.get(key)];
    const [planned, needed] = [changesOf(kinds, was), changesOf(kinds, is)];
    const lacking = (from: typeof planned, among: typeof planned): string[] =>
      [...from].filter(([terms]) => !among.has(terms)).map(([, words]) => words);
    const isAnother = planned.size > 0 && was && is && identityOf(was).join() !== identityOf(is).join();
    return [
      ...(isAnother ? [replacement(kinds(is.kind).noun, was, is)] : []),
      ...lacking(needed, planned).map((step) => `now needs "${step}"`),
      ...lacking(planned, needed).map((step) => `no longer needs "${step}"`),
    ].map((difference) => `${key}: ${difference}`);
  });
}

const replacement = (noun: string, was: ResourcePlan, { id }: ResourcePlan): string =>
  id === was.id ? `${noun} ${id} is now another ${noun}` : `it is now ${noun} ${id}, not ${was.id}`;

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
