import type { ObservedVm, OwnFile } from "../observed";
import type { VmRecord } from "../record";
import type { Step } from "../step";
import type { PlanVmInput } from "./input";

export interface OldFiles {
  readonly steps: readonly Step[];
  readonly recorded: Pick<VmRecord, "oldFiles" | "erasingFiles">;
}

/**
 * Files are erased only along with a change, or to finish one. Otherwise a file that another guest still names
 * would make every plan look for its users.
 */
export function planOldFiles(
  input: PlanVmInput,
  live: ObservedVm,
  record: VmRecord,
  steps: readonly Step[],
): OldFiles {
  const unneeded = (isRestarted: boolean): OwnFile[] => {
    const outdated = input.platform.outdatedFiles(steps, live, isRestarted);
    return live.files.filter((file) => !file.needed || outdated.includes(file));
  };
  const isDue = steps.length > 0 || record.erasingFiles;
  const erased = isDue
    ? unneeded(steps.some(({ type }) => type === "shutdown")).filter(input.mayEraseFile)
    : [];
  const old = [...new Set(unneeded(true).map(({ volume }) => volume))].toSorted();
  return {
    steps: erased.map(({ volume, node }) => ({ type: "erase-file", volume, node, effect: "live" })),
    recorded: {
      oldFiles: isDue ? old : old.filter((volume) => record.oldFiles?.includes(volume)),
      erasingFiles: erased.length > 0,
    },
  };
}
