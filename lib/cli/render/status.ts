import { type ClusterPlan, isChanged, type ResourceAction, type ResourcePlan } from "../../engine/plan";
import { isVmPlan, type VmPlan } from "../../kinds/guest/vm-plan";
import { kindsOf } from "../../platforms";
import { remarkSections } from "./plan";
import { isSettings } from "./settings";
import { type Line, line, paragraphs, type Row, table } from "./text";

const STATES: Readonly<Record<ResourceAction, string>> = {
  create: "not created",
  adopt: "not adopted",
  update: "differs from the stack",
  rebuild: "being rebuilt",
  rollback: "being rolled back",
  stop: "no longer declared",
  release: "no longer declared",
  destroy: "no longer declared",
  none: "up to date",
  blocked: "blocked",
};

export function statusLines(plans: readonly ClusterPlan[]): Line[] {
  const sections = plans.flatMap((plan) => [
    [
      ...(plans.length > 1 ? [line(`Cluster ${plan.path}`, "bold")] : []),
      ...paragraphs([statusTable(plan), settingsTable(plan)]),
    ],
    ...remarkSections(plan),
  ]);
  return paragraphs(sections);
}

function settingsTable(plan: ClusterPlan): Line[] {
  const rows = plan.resources
    .filter((each) => isSettings(plan, each))
    .map((each): Row => {
      const { cells, tone } = toRow(each);
      const [key, id] = cells;
      return { cells: [key, kindsOf(plan.platform)(each.kind).noun, id, cells.at(-1)], tone };
    });
  return rows.length > 0
    ? table([{ cells: ["RESOURCE", "KIND", "ID", "STATE"], tone: "bold" }, ...rows])
    : [];
}

function statusTable(plan: ClusterPlan): Line[] {
  const resources = plan.resources.filter((each) => !isSettings(plan, each));
  if (resources.length === 0) return plan.resources.length > 0 ? [] : [line("No VMs.")];
  const noun = resources.every(({ kind }) => kind === "vm") ? "VM" : "RESOURCE";
  const header: Row = { cells: [noun, "ID", "NODE", "POWER", "DISKS", "STATE"], tone: "bold" };
  return table([header, ...resources.map(toRow)]);
}

function toRow(resource: ResourcePlan): Row {
  const { key, action, id = "-", node = "-", blocked, waiting } = resource;
  const state = isVmPlan(resource)
    ? [resource.running ? "running" : "stopped", diskCounts(resource)]
    : [blocked ? "unknown" : "-", "-"];
  // A new resource's id, node and disks are only a forecast.
  const facts = action === "create" ? ["-", "-", "-", "-"] : [id, node, ...state];
  const words = stateOf(resource) + (waiting.length > 0 ? ", waiting for a restart" : "");
  const attention = isChanged(resource) || waiting.length > 0 || resource.outdated ? "yellow" : undefined;
  return { cells: [key, ...facts, words], tone: blocked ? "red" : attention };
}

function stateOf(resource: ResourcePlan): string {
  const { action, vanished, outdated } = resource;
  if (vanished) return "vanished";
  if (isVmPlan(resource) && resource.parked) return "kept until a prune";
  if (resource.unfinished && (action === "update" || action === "none")) return "rollout not finished";
  if (!outdated) return STATES[action];
  return action === "none" ? "outdated" : `${STATES[action]}, outdated`;
}

/** `3 + 1 kept + 2 foreign`. */
function diskCounts({ slots }: VmPlan): string {
  const disks = slots.filter((row) => row.kind === "disk");
  const counts = (["ours", "inherited", "kept", "foreign", "stray"] as const).flatMap((status) => {
    const count = disks.filter((row) => row.status === status).length;
    if (count === 0) return [];
    return status === "ours" ? `${count}` : `${count} ${status}`;
  });
  return counts.join(" + ") || "-";
}
