import { applyChanges } from "../../kinds/guest/diff";
import type { Values } from "../../kinds/guest/record";
import type { Change } from "../../kinds/guest/step";
import { type Diagnostic, warning } from "../../spec/diagnostic";
import { parseRule, printRule } from "./rule";
import { othersIn, rulesIn } from "./rule-fields";

const withoutComment = (text: string): string => printRule({ ...parseRule(text), comment: undefined });

/** Editing a rule's comment in Proxmox takes our stamp off. It is made again, and the old one would outlast it unseen. */
export function twinWarnings(before: Values, changes: readonly Change[], list: string): Diagnostic[] {
  const after = applyChanges(before, changes);
  const claimed = changes.flatMap((change) => (change.prop === "owner" ? change.after : []));
  const others = new Set(
    othersIn(after).flatMap((text) => (claimed.includes(text) ? [] : withoutComment(text))),
  );
  const twins = [...rulesIn(before), ...rulesIn(after)].filter(({ text }) =>
    others.has(withoutComment(text)),
  );
  return [...new Map(twins.map(({ name, text }) => [name, withoutComment(text)]))].map(([name, text]) =>
    warning({
      code: "rule-twin",
      prop: `${list}[${name}]`,
      summary: `A rule without slotwise's stamp also says "${text}", and stays in force whatever becomes of this one.`,
      fix: "If it is this rule with an edited comment, delete it in Proxmox after the apply.",
    }),
  );
}
