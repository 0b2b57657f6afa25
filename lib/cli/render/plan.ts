import {
  type ClusterPlan,
  hasChanges,
  isBookkeeping,
  isChanged,
  type PlanStep,
  type ResourceAction,
  type ResourcePlan,
  type Stray,
} from "../../engine/plan";
import type { Step } from "../../kinds/guest/step";
import { isVmPlan } from "../../kinds/guest/vm-plan";
import { bootNounOf } from "../../kinds/guest/words";
import { isVolumePlan, type VolumeStep } from "../../kinds/volume/model";
import { kindsOf } from "../../platforms";
import { type Diagnostic, isError } from "../../spec/diagnostic";
import { groupBy } from "../../spec/group";
import { approximateSize } from "../../spec/size";
import { diagnosticLines } from "./diagnostics";
import { isSettings, withoutOldValue } from "./settings";
import { stepLine } from "./step";
import { countOf, indent, type Line, line, listKeys, paragraphs, plural, type Tone } from "./text";
import { vmLines } from "./vm";

const COUNTED: readonly ResourceAction[] = ["create", "adopt", "update", "rebuild", "destroy"];

const HEADINGS: Readonly<Record<ResourceAction, { symbol: string; words: string; tone: Tone }>> = {
  create: { symbol: "+", words: "create", tone: "green" },
  adopt: { symbol: ">", words: "adopt", tone: "cyan" },
  update: { symbol: "~", words: "update in place", tone: "yellow" },
  rebuild: { symbol: "±", words: "rebuild", tone: "red" },
  destroy: { symbol: "-", words: "destroy", tone: "red" },
  none: { symbol: "=", words: "no change", tone: "dim" },
  blocked: { symbol: "!", words: "blocked", tone: "red" },
};

/** The plan as a person reads it. Symbols and words carry the meaning; colour only helps. */
export function planLines(plans: readonly ClusterPlan[]): Line[] {
  const sections = plans.flatMap((plan) => {
    const body = [
      ...plan.resources.filter(isChanged).map((each) => changeLines(each, plan)),
      ...remarkSections(plan),
    ];
    const isNamed = plans.length > 1 && body.some((section) => section.length > 0);
    return isNamed ? [[line(`Cluster ${plan.path}`, "bold")], ...body] : body;
  });
  return paragraphs([...sections, summaryLines(plans)]);
}

/** `db (VM 100 on pve1)`. */
function label({ kind, key, id, node }: ResourcePlan | Stray, { platform }: ClusterPlan): string {
  const place = [id && `${kindsOf(platform)(kind).noun} ${id}`, node && `on ${node}`].filter(Boolean);
  return place.length > 0 ? `${key} (${place.join(" ")})` : key;
}

function changeLines(resource: ResourcePlan, plan: ClusterPlan): Line[] {
  const { symbol, words, tone } = HEADINGS[resource.action];
  const what =
    resource.action === "rebuild" ? ` the ${bootNounOf({ isContainer: resource.kind === "container" })}` : "";
  const kind = kindsOf(plan.platform)(resource.kind);
  const changes = resource.steps.filter((step) => !isBookkeeping(step));
  const isNewSettings = resource.action === "create" && isSettings(plan, resource);
  const wordsOf = (step: PlanStep): string =>
    isNewSettings ? withoutOldValue(kind.describe(step)) : kind.describe(step);
  const body = isVmPlan(resource) ? vmLines(resource) : changes.map((step) => stepLine(step, wordsOf(step)));
  return [line(`${symbol} ${label(resource, plan)}: ${words}${what}`, tone), ...indent(body, 4)];
}

/** What is worth knowing besides the changes. */
export function remarkSections(plan: ClusterPlan): Line[][] {
  const strays = plan.strays.map((stray) => line(`? ${label(stray, plan)}`));
  return [
    waitingSection(plan.resources),
    titled("Strays, left alone because the lock does not know them:", strays),
    titled("Blocked, and left as they are:", diagnosticLines(plan.resources.flatMap(blockage))),
    diagnosticLines(plan.diagnostics),
  ];
}

function titled(title: string, lines: readonly Line[]): Line[] {
  return lines.length > 0 ? [line(title, "bold"), ...indent(lines)] : [];
}

export function waitingSection(resources: readonly Pick<ResourcePlan, "key" | "waiting">[]): Line[] {
  const affected = resources.filter(({ waiting }) => waiting.length > 0);
  const groups = groupBy(affected, ({ waiting }) => waiting.join("; "));
  const lines = [...groups].map(([changes, group]) => line(`${listKeys(group)}: ${changes}`, "yellow"));
  const title = "Waiting for a restart (apply with --allow restart, or stop and start them yourself):";
  return titled(title, lines);
}

function blockage({ key, blocked }: ResourcePlan): Diagnostic[] {
  return blocked ? [{ ...blocked, path: blocked.path ?? key }] : [];
}

function summaryLines(plans: readonly ClusterPlan[]): Line[] {
  const resources = plans.flatMap((plan) => plan.resources);
  const errors = plans.flatMap((plan) => plan.diagnostics).filter(isError).length;
  if (errors > 0)
    return [line(`The plan has ${plural(errors, "error")}, so none of it can be applied.`, "red")];

  const blocked = resources.filter((each) => each.blocked);
  if (!plans.some(hasChanges)) {
    return blocked.length > 0
      ? [line(`Nothing to apply, with ${countOf(blocked)} blocked.`, "yellow")]
      : [line("No changes.", "green")];
  }
  const changed = resources.filter(isChanged);
  const unchanged = resources.filter((each) => !isChanged(each) && !each.blocked);
  const byAction = groupBy(changed, ({ action }) => action);
  const counts = [
    ...COUNTED.flatMap((action) => tally(byAction.get(action), `to ${action}`)),
    ...tally(blocked, "blocked"),
    ...tally(unchanged, "unchanged"),
  ];
  return [line(`Plan: ${counts.join(", ")}.`, "bold"), ...hazardLines(changed)];
}

const tally = (resources: readonly ResourcePlan[] | undefined, words: string): string[] =>
  resources?.length ? [`${resources.length} ${words}`] : [];

function hazardLines(resources: readonly ResourcePlan[]): Line[] {
  const keysWith = (hazard: PlanStep["hazard"]): string =>
    listKeys(resources.filter(({ steps }) => steps.some((step) => step.hazard === hazard)));
  const erasing = keysWith("data-loss");
  const stopping = keysWith("downtime");
  const sizes = resources.flatMap((each) =>
    isVmPlan(each) || isVolumePlan(each) ? each.steps.flatMap(erasedSizes) : [],
  );
  const total = sizes.reduce((sum, size) => sum + size, 0);
  const amount = `${plural(sizes.length, "volume")}${total > 0 ? ` (${approximateSize(total)})` : ""}`;
  return [
    ...(erasing ? [line(`Data loss: ${amount} will be erased, on ${erasing}.`, "red")] : []),
    ...(stopping ? [line(`Downtime: ${stopping} will be shut down.`, "yellow")] : []),
  ];
}

function erasedSizes(step: Step | VolumeStep): number[] {
  if (step.type === "destroy") return step.volumes.map((volume) => volume.sizeBytes ?? 0);
  return step.type === "erase-disk" ? [step.sizeBytes ?? 0] : [];
}
