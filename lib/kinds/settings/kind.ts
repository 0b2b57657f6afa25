import type * as z from "zod";
import type { Terms } from "../../engine/approval";
import type { Erasure, Intent } from "../../engine/gate/erasure";
import type { Kind } from "../../engine/kind";
import type { Located } from "../../engine/observed";
import { knows } from "../../slots/incarnation";
import { findClashes } from "../../spec/clashes";
import type { Finding } from "../../spec/diagnostic";
import { brief } from "../guest/describe";
import type { ShownProp } from "../guest/platform";
import type { ObservedSettings, SettingsRules, SettingsSpec, SettingsStep, SettingsTypes } from "./model";
import { parseKind } from "./parse";
import { planSettings } from "./plan";

/** What its permit covers, and what its driver's `findUses` is asked about. */
export const targetOf = (noun: string, id: string): Located => ({ volume: `The ${noun} "${id}"`, node: id });

export function settingsKind<Shape extends z.ZodRawShape>(
  rules: SettingsRules<Shape>,
): Kind<SettingsTypes<z.output<z.ZodObject<Shape>>>> {
  const { name, noun, usedBy } = rules;
  return {
    name,
    noun,
    usedBy,
    watches: rules.watches,
    isSettings: true,
    parse: (declaration) =>
      parseKind(
        declaration,
        name,
        () => rules.shape(),
        (head) => ({ ...head, defaultName: rules.idOf(head.props, head.key) }),
      ),
    validate: (spec) => rules.validate?.(spec) ?? [],
    checkTogether: (specs, cluster) => [
      ...findClashes(specs, ({ defaultName }) => [
        { code: "name-clash", words: `The ${noun} "${defaultName}"` },
      ]),
      ...(rules.checkTogether?.(specs, cluster) ?? []),
    ],
    idOf: ({ defaultName }) => defaultName,
    isProtected: ({ preventDestroy }) => preventDestroy === true,
    plan: ({ goal, intent }, live) => {
      const { key, spec } = intent;
      if (goal === "declared" && spec) return planSettings(rules, { ...intent, spec }, live);
      const type = intent.mode === "release" ? "release" : "destroy";
      const steps: SettingsStep[] = goal === "destroy" && live ? [{ type, effect: "live", id: live.id }] : [];
      const action = steps.length > 0 ? type : "none";
      return {
        plan: {
          kind: name,
          key,
          action,
          id: live?.id,
          name: live?.name,
          revision: live?.record?.revision,
          steps,
          waiting: [],
        },
        diagnostics: [],
      };
    },
    erasures: (steps, live, { intent }) =>
      steps.flatMap((step) => (step.type === "destroy" ? erasureOf(noun, step, live, intent) : [])),
    isRemoval: (step) => step.type === "set" && step.after === undefined,
    describe: (step) => describe(noun, step),
    ...(rules.inProps && {
      show: (step) => describe(noun, step, step.type === "set" ? rules.inProps?.(step.key) : undefined),
    }),
    termsOf,
  };
}

function erasureOf(
  noun: string,
  step: SettingsStep,
  { id, record }: ObservedSettings,
  intent: Intent<SettingsSpec>,
): Erasure[] {
  if (!record) return [];
  const target = targetOf(noun, id);
  const stray: Finding = {
    code: `stray-${intent.kind}`,
    summary: `${target.volume} has this key, but is not the one that the lock knows.`,
    fix: "Pull the branch that made it.",
  };
  const prevented: Finding = {
    code: "prevent-destroy",
    summary: `${target.volume} is marked preventDestroy.`,
    fix: "Declare it with `preventDestroy: false` and apply, then remove it.",
  };
  return [
    {
      steps: [step],
      record,
      eraser: { id: target.volume, isDestroyed: true },
      targets: [target],
      things: [target.volume],
      files: [],
      isRemoval: true,
      isOptional: false,
      needsConsent: false,
      protections: record.preventDestroy || intent.spec?.preventDestroy ? [prevented] : [],
      doubts: knows(intent.locked, record.incarnation) ? [] : [stray],
      prematurity: [],
    },
  ];
}

function describe(noun: string, step: SettingsStep, inProps?: ShownProp): string {
  switch (step.type) {
    case "create":
      return `create the ${noun} "${step.id}"`;
    case "record":
      return step.reasons.join("; ") || "update the record";
    case "set": {
      const { key, before, after, words } = step;
      const shown = (text?: string): string | undefined => text && (inProps?.show(text) ?? text);
      return `${inProps?.prop ?? key}: ${brief(shown(before) ?? before, key)} → ${shown(words) ?? brief(shown(after), key)}`;
    }
    case "release":
      return `release the ${noun}: remove slotwise's record, and nothing else`;
    case "destroy":
      return `remove the ${noun} "${step.id}"`;
  }
}

function termsOf(step: SettingsStep): Terms {
  if (step.type === "record") return { does: step.reasons, values: { reasons: step.reasons } };
  if (step.type === "set")
    return { does: [`set ${step.key}`], values: { ...step, after: step.words ?? step.after } };
  return { does: [`${step.type} ${step.id}`], values: { type: step.type, id: step.id } };
}
