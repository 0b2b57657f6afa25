import { error, type Finding, SlotwiseError } from "../../spec/diagnostic";
import { labelOf, type Located } from "../observed";
import { changed, type Erasure, type GateRequest, type Intent, type ScrapErasure } from "./erasure";
import { unintended } from "./intended";
import { type Usage, usesOf } from "./unused";

/*
 * The one place that says whether data may be erased. It is asked at plan, and again on a fresh read just before
 * the call. Every call that can destroy data takes a permit, and nothing outside this file can make one.
 */

class Permit {
  readonly #things: ReadonlySet<string>;

  constructor(things: readonly string[]) {
    this.#things = new Set(things);
  }

  /** `thing`: a volume, a file's label, or a word of the kind's own. */
  covers(thing: string): boolean {
    return this.#things.has(thing);
  }

  /** A call beyond its permit is a bug of ours, and must not be made. */
  demand(things: readonly [string, ...string[]]): void {
    const beyond = things.find((thing) => !this.covers(thing));
    if (beyond !== undefined) throw new Error(`Refusing to erase ${beyond}, for which there is no permit`);
  }
}

export type { Permit };

/** All that these would erase. */
export const targetsOf = (erasures: readonly Erasure[]): Located[] =>
  erasures.flatMap(({ targets, files }) => [...targets, ...files]);

/** Why a plan may not hold these erasures. */
export function objections(request: GateRequest): Finding[] {
  return distinct(request.erasures.flatMap((erasure) => answer(erasure, request)));
}

function answer(erasure: Erasure, request: GateRequest): Finding[] {
  const { kind, live, intent, usage } = request;
  const { record, eraser, targets } = erasure;
  const isOurs = record.owner === intent.owner && record.project === intent.project && record.id === live.id;
  const alien = changed(
    intent,
    `The ${kind.noun} has changed since the plan: it no longer carries our record.`,
  );
  return [
    ...unintended(erasure, request),
    ...erasure.protections,
    ...(isOurs ? erasure.doubts : [alien]),
    ...(usage ? targets.flatMap((target) => usesOf(target, eraser, intent, usage)) : []),
    ...erasure.prematurity,
  ];
}

const distinct = (findings: readonly Finding[]): Finding[] => [
  ...new Map(findings.map((finding) => [finding.summary, finding])).values(),
];

/** Throws every reason against. A file that may not be erased stops nothing: the permit only leaves it out. */
export function permitFor(request: Required<GateRequest>): Permit {
  const { kind, live, intent, usage } = request;
  if (!live.record) refuse([changed(intent, `${kind.noun} ${live.id} has lost its record.`)]);
  return new Permit(
    request.erasures.flatMap((erasure) => {
      const refusals = answer(erasure, request);
      if (refusals.length > 0) return erasure.isOptional ? [] : refuse(refusals);
      const unused = erasure.files.filter((file) => usesOf(file, erasure.eraser, intent, usage).length === 0);
      return [...erasure.things, ...unused.map(labelOf)];
    }),
  );
}

/** Scrap is in no plan and has no record to protect it, so it is only asked whether it is identified and unused. */
export function permitForScrap(
  { doubts, targets, eraser, things }: ScrapErasure,
  intent: Intent,
  usage: Usage,
): Permit {
  const refusals =
    doubts.length > 0 ? doubts : targets.flatMap((target) => usesOf(target, eraser, intent, usage));
  return refusals.length > 0 ? refuse(refusals) : new Permit(things);
}

function refuse(findings: readonly Finding[]): never {
  throw new SlotwiseError(distinct(findings).map(error));
}
