import { applyChanges } from "../../../kinds/guest/diff";
import type { ObservedDevice } from "../../../kinds/guest/observed";
import type { Values } from "../../../kinds/guest/record";
import type { Step, StepOf } from "../../../kinds/guest/step";

/** Whether these steps take the CD drive's present ISO out. */
export const ejects = (steps: readonly Step[], slot: string): boolean =>
  steps
    .filter((step) => "kind" in step && step.kind === "cdrom" && step.slot === slot)
    .some(
      (step) =>
        step.type === "remove-device" || ("changes" in step && step.changes.some(({ key }) => key === "iso")),
    );

/** The step that sets this flat key. */
export const changeOf = (steps: readonly Step[], key: string): StepOf<"set"> | undefined =>
  steps.find((step): step is StepOf<"set"> => step.type === "set" && step.key === key);

export function optionsAfter({ slot, options }: ObservedDevice, steps: readonly Step[]): Values {
  const changes = steps.flatMap((step) =>
    step.type === "update-device" && step.slot === slot ? step.changes : [],
  );
  return applyChanges(options, changes);
}

/** The step that copies a boot disk from an image or a template. */
export const bootDiskStep = (steps: readonly Step[]): StepOf<"add-disk"> | undefined =>
  steps.filter((step) => step.type === "add-disk").find(({ source }) => source);
