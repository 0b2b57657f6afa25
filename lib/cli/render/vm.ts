import { brief, describeStep } from "../../kinds/guest/describe";
import { labelOf } from "../../kinds/guest/observed";
import type { VmAction, VmPlan } from "../../engine/plan";
import { isBookkeeping, type Step } from "../../kinds/guest/step";
import { formatSize } from "../../spec/size";
import { slotTable } from "./slots";
import { BLANK, indent, type Line, line, type Tone } from "./text";

const HEADINGS: Readonly<Record<VmAction, { symbol: string; words: string; tone: Tone }>> = {
  create: { symbol: "+", words: "create", tone: "green" },
  adopt: { symbol: ">", words: "adopt", tone: "cyan" },
  update: { symbol: "~", words: "update in place", tone: "yellow" },
  rebuild: { symbol: "±", words: "rebuild the boot disk", tone: "red" },
  destroy: { symbol: "-", words: "destroy", tone: "red" },
  none: { symbol: "=", words: "no change", tone: "dim" },
  blocked: { symbol: "!", words: "blocked", tone: "red" },
};

/** The options by which a disk carries its id. */
const IDENTITY_OPTIONS = new Set(["serial", "wwn", "uuid"]);

const LIST_WIDTH = 90;

/** `db (VM 100 on pve1)`. */
export function vmLabel({ key, id, node }: Pick<VmPlan, "key" | "id" | "node">): string {
  const place = [id && `VM ${id}`, node && `on ${node}`].filter(Boolean).join(" ");
  return place ? `${key} (${place})` : key;
}

export function changedVmLines(vm: VmPlan): Line[] {
  const { symbol, words, tone } = HEADINGS[vm.action];
  const steps = vm.steps.filter((step) => !isBookkeeping(step) && !isShownInTable(step, vm));
  const slots = vm.action === "destroy" ? [] : slotTable(vm);
  return [
    line(`${symbol} ${vmLabel(vm)}: ${words}`, tone),
    ...indent(vm.action === "create" ? creationLines(steps) : steps.flatMap(stepLines), 4),
    ...(steps.length > 0 && slots.length > 0 ? [BLANK] : []),
    ...indent(slots, 4),
  ];
}

/** A new VM has no old values worth showing, so its settings are one list. */
function creationLines(steps: readonly Step[]): Line[] {
  const [create, ...others] = steps.filter((step) => step.type !== "set");
  const settings = steps
    .filter((step) => step.type === "set")
    .filter(({ prop }) => prop !== "owner")
    .map(({ key, prop, after }) => `${prop === "tags" ? "tag" : key} ${brief(after)}`);
  const rows: string[] = [];
  for (const setting of settings) {
    const last = rows.at(-1);
    if (last === undefined || last.length + setting.length > LIST_WIDTH) rows.push(setting);
    else rows.splice(-1, 1, `${last}, ${setting}`);
  }
  return [
    ...(create ? stepLines(create) : []),
    ...rows.map((row) => line(row)),
    ...others.flatMap(stepLines),
  ];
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

function describeFully(step: Step): string {
  const options = optionsOf(step);
  return describeStep(step) + (options.length > 0 ? ` (${options.join(", ")})` : "");
}

function stepLines(step: Step): Line[] {
  const marks = [
    step.effect === "staged" && "at the next restart",
    step.effect === "offline" && "needs a restart",
    step.hazard === "downtime" && "downtime",
    step.hazard === "data-loss" && "data loss",
  ].filter(Boolean);
  const tone = step.hazard === "data-loss" ? "red" : marks.length > 0 ? "yellow" : undefined;
  const headline = line(describeFully(step) + (marks.length > 0 ? `  [${marks.join(", ")}]` : ""), tone);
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
