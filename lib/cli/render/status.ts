import { type ClusterPlan, isChanged, type ResourceAction, type ResourcePlan } from "../../engine/plan";
import { isVmPlan, type VmPlan } from "../../kinds/guest/vm-plan";
import { remarkSections } from "./plan";
import { line, paragraphs, print, type RenderOptions, type Row, table } from "./text";

const STATES: Readonly<Record<ResourceAction, string>> = {
  create: "not created",
  adopt: "not adopted",
  update: "differs from the stack",
  rebuild: "being rebuilt",
  destroy: "no longer declared",
  none: "up to date",
  blocked: "blocked",
};

const HEADER: Row = { cells: ["VM", "ID", "NODE", "POWER", "DISKS", "STATE"], tone: "bold" };

export function renderStatus(plans: readonly ClusterPlan[], options: RenderOptions): string {
  const sections = plans.flatMap((plan) => [
    [
      ...(plans.length > 1 ? [line(`Cluster ${plan.path}`, "bold")] : []),
      ...(plan.resources.length > 0 ? table([HEADER, ...plan.resources.map(toRow)]) : [line("No VMs.")]),
    ],
    ...remarkSections(plan),
  ]);
  return print(paragraphs(sections), options);
}

function toRow(vm: ResourcePlan): Row {
  const state = isVmPlan(vm)
    ? [vm.running ? "running" : "stopped", diskCounts(vm)]
    : [vm.blocked ? "unknown" : "-", "-"];
  // A new VM's id, node and disks are only a forecast.
  const facts = vm.action === "create" ? ["-", "-", "-", "-"] : [vm.id ?? "-", vm.node ?? "-", ...state];
  const words =
    (vm.vanished ? "vanished" : STATES[vm.action]) + (vm.waiting.length > 0 ? ", waiting for a restart" : "");
  const needsAttention = isChanged(vm) || vm.waiting.length > 0;
  return {
    cells: [vm.key, ...facts, words],
    tone: vm.blocked ? "red" : needsAttention ? "yellow" : undefined,
  };
}

/** `3 + 1 kept + 2 foreign`. */
function diskCounts({ slots }: VmPlan): string {
  const disks = slots.filter((row) => row.kind === "disk");
  const counts = (["ours", "inherited", "kept", "foreign", "stray"] as const).flatMap((status) => {
    const count = disks.filter((row) => row.status === status).length;
    return count === 0 ? [] : status === "ours" ? `${count}` : `${count} ${status}`;
  });
  return counts.join(" + ") || "-";
}
