import type * as z from "zod";
import type { Intent } from "../../engine/gate/erasure";
import type { Work } from "../../engine/kind";
import { isOwnedBy } from "../../engine/observed";
import { isBookkeeping, type ResourcePlan } from "../../engine/plan";
import { declaredEntry } from "../../slots/incarnation";
import { type Diagnostic, error } from "../../spec/diagnostic";
import { entriesIn, seenAs } from "../seen";
import type { DeclaredIntent, ObservedSettings, SettingsRecord, SettingsRules, SettingsStep } from "./model";

type SettingsWork = Work<ResourcePlan<SettingsStep>>;

/** The record shares a comment of limited size. */
const MOST_SEEN = 40;

/** Stated fields are set, those no longer stated are removed, and every other is left alone. */
export function planSettings<Props>(
  rules: SettingsRules<z.ZodRawShape, Props>,
  intent: DeclaredIntent<Props>,
  live: ObservedSettings | undefined,
): SettingsWork {
  const { kind, key, owner, project, spec, minted } = intent;
  const id = live?.id ?? spec.defaultName;
  const stored = live && isOwnedBy(live, owner) ? live.record : undefined;
  const fields = live?.fields ?? {};
  const wanted = rules.wanted(intent, live);
  const dropped = stored?.managed.filter((field) => !wanted.has(field) && Object.hasOwn(fields, field)) ?? [];
  const changes = [...wanted.keys(), ...dropped].flatMap((field): SettingsStep[] => {
    const { value: after, prop, words } = wanted.get(field) ?? {};
    const before = Object.hasOwn(fields, field) ? fields[field] : undefined;
    const isMet = before === after || rules.isSame?.(field, after, before);
    return isMet ? [] : [{ type: "set", effect: "live", key: field, prop, before, after, words }];
  });

  const digests = new Map(
    [...wanted].map(([field, { value, words }]) => [field, seenAs(field, words ?? value)]),
  );
  const applied = stored?.seen === undefined ? undefined : entriesIn(stored.seen);
  // Until its last part is written, a failed edit must still read as an edit.
  const isUnderWay = rules.isWrittenInParts && changes.length > 0;
  const inPlace = [...digests.values()].filter((each) => !isUnderWay || applied?.includes(each));
  const entry = declaredEntry(kind, intent.locked, minted, stored?.incarnation);
  const record: SettingsRecord = {
    project,
    owner,
    key,
    id,
    incarnation: entry.incarnations?.at(-1),
    managed: [
      ...wanted.keys(),
      ...dropped.filter((field) => changes.some((step) => "key" in step && step.key === field)),
    ],
    seen: digests.size <= MOST_SEEN ? inPlace.toSorted().join("") : undefined,
    // Protection stays with a takeover.
    preventDestroy: (spec.preventDestroy ?? live?.record?.preventDestroy) || undefined,
  };
  const first: SettingsStep[] = live
    ? recordSteps(rules.noun, live, stored, record)
    : [{ type: "create", effect: "live", id, record }];
  const steps = [...first, ...changes];
  const isChanged = steps.some((step) => !isBookkeeping(step));
  const action = live ? (stored ? (isChanged ? "update" : "none") : "adopt") : "create";
  const diagnostics = [
    ...renaming(rules.noun, spec.defaultName, id),
    ...(rules.review?.(intent, live, steps) ?? []),
  ];
  const revision = stored?.revision;
  // A guest that the run makes again gets another id, which is no one's change to this.
  const isRepair = (step: SettingsStep): boolean =>
    step.type === "set" && !hasNewReferent(intent) && applied?.includes(digests.get(step.key) ?? "") === true;
  const drift = applied && steps.flatMap((step, index) => (isRepair(step) ? index : []));
  return {
    plan: { kind, key, action, id, name: live?.name ?? id, revision, steps, drift, waiting: [] },
    diagnostics: diagnostics.map((each) => ({ path: spec.path, ...each })),
    locked: { ...entry, id, unmade: !live || undefined, protected: record.preventDestroy },
  };
}

const hasNewReferent = ({ referents }: Intent): boolean =>
  [...(referents?.values() ?? [])].some(({ plan }) => plan?.action === "create");

function recordSteps(
  noun: string,
  live: ObservedSettings,
  stored: SettingsRecord | undefined,
  record: SettingsRecord,
): SettingsStep[] {
  const other = live.record?.id === live.id ? live.record.owner : undefined;
  const reasons = stored
    ? [
        stored.project !== record.project && "take it over from another project",
        stored.key !== record.key && `rename from "${stored.key}"`,
      ]
    : [`adopt the ${noun}`, other !== undefined && `take it from its owner "${other}"`];
  if (Boolean(live.record?.preventDestroy) !== Boolean(record.preventDestroy))
    reasons.push(`${record.preventDestroy ? "prevent" : "allow"} destroying it`);
  const told = reasons.filter((reason) => reason !== false);
  const isCurrent =
    stored?.incarnation === record.incarnation &&
    stored?.seen === record.seen &&
    stored?.managed.toSorted().join() === record.managed.toSorted().join();
  return told.length === 0 && isCurrent ? [] : [{ type: "record", effect: "live", record, reasons: told }];
}

function renaming(noun: string, wanted: string, actual: string): Diagnostic[] {
  if (wanted === actual) return [];
  const summary = `The ${noun} exists as "${actual}", and others may know it by that name, so it cannot become "${wanted}".`;
  const fix = `Give it the name "${actual}" again, or declare a new one under another key.`;
  return [error({ code: "name-changed", summary, fix })];
}
