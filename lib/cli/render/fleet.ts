import type { Step } from "../../kinds/guest/step";
import type { VmPlan } from "../../kinds/guest/vm-plan";
import { slotTable } from "./slots";
import { type Line, paragraphs } from "./text";
import { vmStepLines } from "./vm";

/* A member's change without what is its own, so that those of a fleet can be compared and printed once. */

/** Undefined for one that is always shown by itself: what is destroyed or pruned is listed by name. */
export function sharedLines(vm: VmPlan, words: (step: Step) => string): Line[] | undefined {
  const erases = vm.steps.some(({ hazard }) => hazard === "data-loss");
  if (vm.fleet === undefined || (erases && vm.action !== "rebuild")) return undefined;
  const own = [...ownValues(vm)].toSorted(([a], [b]) => b.length - a.length);
  const masked = (step: Step): string =>
    own.reduce((text, [value, mask]) => replaceWord(text, value, mask), withoutPlace(step, words(step)));
  const slots = vm.slots.map((row) => ({ ...row, address: undefined, mac: undefined }));
  return paragraphs([vmStepLines(vm, masked), vm.action === "create" ? slotTable({ ...vm, slots }) : []]);
}

function ownValues({ key, name, slots, steps }: VmPlan): Map<string, string> {
  const volumes = [...slots, ...steps].flatMap((each) => ("volume" in each && each.volume) || []);
  return new Map([
    ...[key, name ?? key].map((text) => [text, "<member>"] as const),
    ...volumes.map((volume) => [volume, "its volume"] as const),
    ...(steps[0]?.type === "create" ? addressesOf(slots) : []).map((text) => [text, "<address>"] as const),
  ]);
}

export const addressesOf = (slots: VmPlan["slots"]): string[] =>
  slots.flatMap(({ address }) => (address?.includes("/") ? address : []));

function withoutPlace({ type }: Step, words: string): string {
  if (type === "create") return words.replace(/(?: as \w+)? \S+ on [\w.-]+(?= from |$)/, "");
  return type === "record" ? words.replace(/(?<=^|; )(rename from "[^"]*-)\d+"/, '$1N"') : words;
}

function replaceWord(text: string, word: string, mask: string): string {
  const escaped = word.replaceAll(
    /[^\w]/g,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
  return text.replaceAll(new RegExp(`(?<![\\w-])${escaped}(?![\\w-])`, "g"), mask);
}
