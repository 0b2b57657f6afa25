import { BOOT_DISK } from "../../../kinds/guest/spec";
import type { StepOf } from "../../../kinds/guest/step";
import { VmEditor } from "./editor";

/** The old boot disk's step, where it goes straight into the slot of the one that is put aside. */
export function returningBootDisk(
  { job, live }: VmEditor,
  steps: readonly { readonly name: string; readonly slot: string }[],
): StepOf<"attach-disk"> | undefined {
  const slot = live.record?.rollingBack ? steps.find(({ name }) => name === BOOT_DISK)?.slot : undefined;
  return job.plan.steps
    .filter((step) => step.type === "attach-disk")
    .find((step) => step.name === BOOT_DISK && step.slot === slot);
}
