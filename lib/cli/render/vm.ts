import { labelOf } from "../../engine/observed";
import { isBookkeeping } from "../../engine/plan";
import { brief, describeStep } from "../../kinds/guest/describe";
import type { Step } from "../../kinds/guest/step";
import type { VmPlan } from "../../kinds/guest/vm-plan";
import { formatSize } from "../../spec/size";
import { slotTable } from "./slots";
import { stepLine } from "./step";
import { indent, type Line, line, paragraphs } from "./text";

/** The options by which a disk carries its id. */
const IDENTITY_OPTIONS = new Set(["serial", "wwn", "uuid"]);

const LIST_WIDTH = 90;

export function vmLines(vm: VmPlan): Line[] {
  const steps = vm.steps.filter((step) => !isBookkeeping(step) && !isShownInTable(step, vm));
  const slots = vm.action === "destroy" ? [] : slotTable(vm);
  return paragraphs([
    vm.action === "create" ? creationLines(steps, vm) : steps.flatMap((step) => stepLines(step, vm)),
    slots,
  ]);
}

/** A new VM has no old values worth showing, so its settings are one list. */
function creationLines(steps: readonly Step[], vm: VmPlan): Line[] {
  const [create, ...others] = steps.filter((step) => step.type !== "set");
  const settings = steps
    .filter((step) => step.type === "set")
    .filter(({ prop }) => prop !== "owner")
    .map(({ key, prop, after }) => `${prop === "tags" ? "tag" : key} ${brief(after, key)}`);
  const rows: string[] = [];
  for (const setting of settings) {
    const last = rows.at(-1);
    if (last === undefined || last.length + setting.length > LIST_WIDTH) rows.push(setting);
    else rows.splice(-1, 1, `${last}, ${setting}`);
  }
  const origin = create ? stepLines(create, vm) : [];
  return [...origin, ...rows.map((row) => line(row)), ...others.flatMap((step) => stepLines(step, vm))];
}

/** The slot table says enough about a new VM's plain disks. */
function isShownInTable(step: Step, vm: VmPlan): boolean {
  if (vm.action !== "create") return false;
  if (step.type === "update-device") return step.changes.every(({ key }) => IDENTITY_OPTIONS.has(key));
  return step.type === "add-disk" && !step.source && optionsOf(step).length === 0;
}

function optionsOf(step: Step): string[] {
  if (step.type !== "add-disk" && step.type !== "add-device") return [];
  const stated = Object.entries(step.options).filter(([key]) => !IDENTITY_OPTIONS.has(key));
  return stated.map(([key, value]) => `${key}=${value}`);
}

function stepLines(step: Step, { kind, action }: VmPlan): Line[] {
  const options = optionsOf(step).join(", ");
  const words = describeStep(step, { isContainer: kind === "container" });
  const headline = stepLine(
    step,
    (action === "create" ? words.replaceAll(": unset → ", " ") : words) + (options ? ` (${options})` : ""),
  );
  if (step.type !== "destroy") return [headline];
  const volumes = [
    ...step.volumes.map((each) => line(`erases ${each.label}: ${volumeLabel(each)}`, "red")),
    ...step.files.map((file) => line(`deletes ${labelOf(file)}`)),
    ...step.survivors.map((each) => line(`spares ${volumeLabel(each)}`)),
  ];
  return [headline, ...indent(volumes)];
}

function volumeLabel({ volume, sizeBytes }: { volume: string; sizeBytes?: number }): string {
  return sizeBytes === undefined ? volume : `${volume} (${formatSize(sizeBytes)})`;
}
