import { labelOf } from "../../engine/observed";
import type { Step } from "../../kinds/guest/step";
import type { VmPlan } from "../../kinds/guest/vm-plan";
import { formatSize } from "../../spec/size";
import { slotTable } from "./slots";
import { stepLine } from "./step";
import { indent, type Line, line, paragraphs } from "./text";

const LIST_WIDTH = 90;

/** Empty for a step that is left out. */
type Words = (step: Step) => string;

export function vmLines(vm: VmPlan, words: Words): Line[] {
  return paragraphs([vmStepLines(vm, words), vm.action === "destroy" ? [] : slotTable(vm)]);
}

export function vmStepLines(vm: VmPlan, words: Words): Line[] {
  const steps = vm.steps.filter((step) => words(step) !== "");
  const linesOf = (step: Step): Line[] => [stepLine(step, words(step), vm), ...indent(losses(step))];
  if (vm.action !== "create")
    return steps.length > 0 ? steps.flatMap(linesOf) : [line("restore slotwise's own marks")];
  // The slot table says enough about a new VM's plain disks.
  const isInTable = (step: Step): boolean =>
    step.type === "add-disk" && !step.source && !words(step).endsWith(")");
  const [create, ...others] = steps.filter((step) => step.type !== "set" && !isInTable(step));
  const settings = new Set(steps.filter((step) => step.type === "set").map(words));
  return [...(create ? linesOf(create) : []), ...wrapped([...settings]), ...others.flatMap(linesOf)];
}

export function wrapped(items: readonly string[]): Line[] {
  const rows: string[] = [];
  for (const item of items) {
    const last = rows.at(-1);
    if (last === undefined || last.length + item.length > LIST_WIDTH) rows.push(item);
    else rows.splice(-1, 1, `${last}, ${item}`);
  }
  return rows.map((row) => line(row));
}

export function losses(step: Step): Line[] {
  if (step.type !== "destroy") return [];
  return [
    ...step.volumes.map((each) => line(`erases ${each.label}: ${volumeLabel(each)}`, "red")),
    ...step.files.map((file) => line(`deletes ${labelOf(file)}`)),
    ...step.survivors.map((each) => line(`spares ${volumeLabel(each)}`)),
  ];
}

function volumeLabel({ volume, sizeBytes }: { volume: string; sizeBytes?: number }): string {
  return sizeBytes === undefined ? volume : `${volume} (${formatSize(sizeBytes)})`;
}
