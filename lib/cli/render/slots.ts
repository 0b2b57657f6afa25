import type { Step } from "../../kinds/guest/step";
import type { SlotRow, VmPlan } from "../../kinds/guest/vm-plan";
import { formatSize } from "../../spec/size";
import { type Line, type Row, table, type Tone } from "./text";

/** A run of rows that are alike is folded when it is longer than this. */
const LONGEST_RUN = 5;

const REMARKS: Readonly<Record<SlotRow["status"], string>> = {
  ours: "",
  kept: "kept: detached, data intact",
  removed: "removed",
  foreign: "foreign: left alone",
  inherited: "inherited",
  stray: "stray: left alone",
};

type Mark = "+" | "~" | "-" | " ";
const TONES: Readonly<Record<Mark, Tone>> = { "+": "green", "~": "yellow", "-": "red", " ": "dim" };

interface MarkedRow {
  readonly row: SlotRow;
  readonly mark: Mark;
}

/** The VM's slots as they will be, with a mark on each that the plan touches. */
export function slotTable(vm: VmPlan): Line[] {
  const marked = vm.slots.map((row): MarkedRow => ({ row, mark: markOf(row, vm) }));
  return table(splitIntoRuns(marked).flatMap(foldRun));
}

function markOf(row: SlotRow, vm: VmPlan): Mark {
  if (vm.action === "create" && row.status === "ours") return "+";
  const marks = new Set(vm.steps.filter((step) => touches(step, row)).map(markOfStep));
  if (marks.has("+") && marks.has("-")) return "~";
  return (["+", "-", "~"] as const).find((mark) => marks.has(mark)) ?? " ";
}

function touches(step: Step, row: SlotRow): boolean {
  if (step.type === "erase-disk") return step.volume === row.volume;
  return "slot" in step && step.name === row.name && ("kind" in step ? step.kind : "disk") === row.kind;
}

function markOfStep({ type }: Step): Mark {
  if (type === "add-disk" || type === "attach-disk" || type === "add-device") return "+";
  return type === "detach-disk" || type === "remove-device" || type === "erase-disk" ? "-" : "~";
}

function splitIntoRuns(rows: readonly MarkedRow[]): MarkedRow[][] {
  const runs: MarkedRow[][] = [];
  for (const each of rows) {
    const run = runs.at(-1);
    const last = run?.at(-1);
    const isAlike =
      last?.mark === each.mark && last.row.kind === each.row.kind && last.row.status === each.row.status;
    if (run && isAlike && each.mark === " ") run.push(each);
    else runs.push([each]);
  }
  return runs;
}

function foldRun(run: readonly MarkedRow[]): Row[] {
  const rows = run.map(toRow);
  if (rows.length <= LONGEST_RUN) return rows;
  const fold: Row = { cells: [" ", `… ${rows.length - 2} more, unchanged`], tone: "dim" };
  return [...rows.slice(0, 1), fold, ...rows.slice(-1)];
}

function toRow({ row, mark }: MarkedRow): Row {
  const size = row.sizeBytes === undefined ? undefined : formatSize(row.sizeBytes);
  const where = row.volume ?? row.storage ?? [row.address, row.mac].filter(Boolean).join("  ");
  // The slot of a device that is gone is only held for it.
  const slot = row.status === "kept" || row.status === "removed" ? `(${row.slot ?? "none"})` : row.slot;
  return {
    cells: [
      mark,
      slot,
      row.name,
      size ?? row.network,
      [where, row.path].filter(Boolean).join(" at "),
      REMARKS[row.status],
    ],
    tone: TONES[mark],
  };
}
