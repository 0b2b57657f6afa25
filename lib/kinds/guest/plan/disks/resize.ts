import type { Diagnostic } from "../../../../spec/diagnostic";
import { formatSize } from "../../../../spec/size";
import { diskProp, isBootDisk } from "../../declared";
import { isSameSize } from "../../evidence";
import type { ObservedVolume } from "../../observed";
import type { Action } from "../../step";
import { bootNounOf, diskNounOf } from "../../words";
import { type PlanDiskInput, problem } from "./input";

export interface Resizing {
  readonly actions: readonly Action[];
  readonly diagnostics: readonly Diagnostic[];
}

/** Brings a volume to its storage and size. It moves first, while there is less to copy. */
export function planResizing(
  input: PlanDiskInput,
  actual: Pick<ObservedVolume, "storage" | "storageGroups" | "sizeBytes">,
): Resizing {
  const { storage, sizeBytes: wanted, device, lent } = input.disk;
  const { name, slot } = input.entry;
  const { sizeBytes } = actual;
  if (device !== undefined && !lent) return { actions: [], diagnostics: [] };

  const moves: Action[] =
    storage === undefined || storage === actual.storage || actual.storageGroups?.includes(storage)
      ? []
      : [{ type: "move-disk", name, slot, before: actual.storage, after: storage, sizeBytes }];
  if (wanted === undefined) return { actions: moves, diagnostics: [] };
  if (sizeBytes === undefined || sizeBytes < wanted) {
    const grow: Action = { type: "grow-disk", name, slot, beforeBytes: sizeBytes, afterBytes: wanted };
    return { actions: [...moves, grow], diagnostics: [] };
  }
  return {
    actions: moves,
    diagnostics: lent || isSameSize(sizeBytes, wanted) ? [] : [shrinking(input, sizeBytes, wanted)],
  };
}

function shrinking(input: PlanDiskInput, has: number, wanted: number): Diagnostic {
  const { spec } = input.vm;
  const noun = spec.isContainer && isBootDisk(input.entry) ? bootNounOf(spec) : diskNounOf(spec);
  return problem(input, {
    code: "disk-shrink",
    prop: `${diskProp(input.entry.name)}.size`,
    summary: `The ${noun} has ${formatSize(has)} and the stack asks for ${formatSize(wanted)}, but shrinking would cut off data.`,
    fix: `State "${formatSize(has)}" or more, or add a smaller ${diskNounOf(spec)} under another name and copy the data.`,
  });
}
