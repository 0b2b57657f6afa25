import {
  type ClusterPlan,
  hasChanges,
  isChanged,
  type PlanStep,
  type ResourceAction,
  type ResourcePlan,
  type Stray,
} from "../../engine/plan";
import { shownAs } from "../../engine/words";
import type { Step } from "../../kinds/guest/step";
import { isVmPlan } from "../../kinds/guest/vm-plan";
import { bootNounOf } from "../../kinds/guest/words";
import { isVolumePlan, type VolumeStep } from "../../kinds/volume/model";
import { kindsOf } from "../../platforms";
import { type Diagnostic, isError } from "../../spec/diagnostic";
import { groupBy } from "../../spec/group";
import { approximateSize } from "../../spec/size";
import { diagnosticLines } from "./diagnostics";
import { addressesOf, sharedLines } from "./fleet";
import { isSettings, withoutOldValue } from "./settings";
import { outdatedLines, withoutStandingNotes } from "./standing";
import { stepLine } from "./step";
import { countOf, indent, type Line, line, listKeys, paragraphs, plural, type Tone } from "./text";
import { vmLines, wrapped } from "./vm";

const COUNTED: readonly ResourceAction[] = [
  "create",
  "adopt",
  "update",
  "rebuild",
  "rollback",
  "stop",
  "release",
  "destroy",
];

const HEADINGS: Readonly<Record<ResourceAction, { symbol: string; words: string; tone: Tone }>> = {
  create: { symbol: "+", words: "create", tone: "green" },
  adopt: { symbol: ">", words: "adopt", tone: "cyan" },
  update: { symbol: "~", words: "update in place", tone: "yellow" },
  rebuild: { symbol: "±", words: "rebuild the boot disk", tone: "red" },
  rollback: { symbol: "±", words: "put the old boot disk back", tone: "red" },
  stop: { symbol: "-", words: "stop, and keep until prune", tone: "yellow" },
  release: { symbol: "<", words: "release", tone: "cyan" },
  destroy: { symbol: "-", words: "destroy", tone: "red" },
  none: { symbol: "=", words: "no change", tone: "dim" },
  blocked: { symbol: "!", words: "blocked", tone: "red" },
};

/** The plan as a person reads it. Symbols and words carry the meaning; colour only helps. */
export const planLines = (plans: readonly ClusterPlan[]): Line[] =>
  paragraphs([planBody(plans), summaryLines(plans)]);

export function planBody(plans: readonly ClusterPlan[]): Line[] {
  const sections = plans.flatMap((plan) => {
    const body = [
      ...changeSections(plan),
      ...remarkSections(withoutStandingNotes(plan)),
      outdatedLines(plan),
    ];
    const isNamed = plans.length > 1 && body.some((section) => section.length > 0);
    return isNamed ? [[line(`Cluster ${plan.path}`, "bold")], ...body] : body;
  });
  return paragraphs(sections);
}

/** `db (VM 100 on pve1)`. */
function label({ kind, key, id, node }: ResourcePlan | Stray, { platform }: ClusterPlan): string {
  const place = [id && `${kindsOf(platform)(kind).noun} ${id}`, node && `on ${node}`].filter(Boolean);
  return place.length > 0 ? `${key} (${place.join(" ")})` : key;
}

/** One section for each resource, or for the members of a fleet that have the same change. */
function changeSections(plan: ClusterPlan): Line[][] {
  const entries = plan.resources.filter(isChanged).map((resource) => {
    const shared = isVmPlan(resource) ? sharedLines(resource, wordsFor(resource, plan)) : undefined;
    return { resource, shared };
  });
  const groups = groupBy(entries, ({ resource: { key, fleet, action }, shared }) =>
    JSON.stringify(shared ? [fleet, action, shared] : key),
  );
  return [...groups.values()].map((group) => {
    const [{ resource, shared }] = group;
    const { symbol, words: heading, tone } = HEADINGS[resource.action];
    const words = heading.replace("boot disk", bootNounOf({ isContainer: resource.kind === "container" }));
    if (!shared || group.length === 1)
      return [
        line(`${symbol} ${label(resource, plan)}: ${words}`, tone),
        ...indent(bodyOf(resource, plan), 4),
      ];
    const members = group.map(({ resource: each }) =>
      [
        label(each, plan),
        ...(isVmPlan(each) && each.action === "create" ? addressesOf(each.slots) : []),
      ].join(" "),
    );
    const body = paragraphs([wrapped(members), shared]);
    return [
      line(`${symbol} ${group.length} members of ${resource.fleet}: ${words}`, tone),
      ...indent(body, 4),
    ];
  });
}

export const wordsFor =
  (resource: ResourcePlan, plan: ClusterPlan) =>
  (step: PlanStep): string => {
    const isNew = resource.action === "create";
    const words = shownAs(kindsOf(plan.platform)(resource.kind), step, isNew);
    return isNew && isSettings(plan, resource) ? withoutOldValue(words) : words;
  };

function bodyOf(resource: ResourcePlan, plan: ClusterPlan): Line[] {
  const words = wordsFor(resource, plan);
  if (isVmPlan(resource)) return vmLines(resource, words);
  return resource.steps.flatMap((step) => (words(step) ? stepLine(step, words(step), resource) : []));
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

export function waitingSection(
  resources: readonly Pick<ResourcePlan, "key" | "waiting" | "waitingInProps">[],
): Line[] {
  const affected = resources.filter(({ waiting }) => waiting.length > 0);
  const groups = groupBy(affected, ({ waiting, waitingInProps = waiting }) => waitingInProps.join("; "));
  const lines = [...groups].map(([changes, group]) => line(`${listKeys(group)}: ${changes}`, "yellow"));
  const title = "Waiting for a restart (apply with --allow restart, or stop and start them yourself):";
  return titled(title, lines);
}

function blockage({ key, blocked }: ResourcePlan): Diagnostic[] {
  return blocked ? [{ ...blocked, path: blocked.path ?? key }] : [];
}

export function summaryLines(plans: readonly ClusterPlan[]): Line[] {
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
    ...COUNTED.flatMap((action) =>
      tally(byAction.get(action), `to ${action === "rollback" ? "roll back" : action}`),
    ),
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
