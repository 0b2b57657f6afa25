import { encodeRecord } from "../../../kinds/guest/record-format";
import type { Step, StepOf, StepType } from "../../../kinds/guest/step";
import type { Sizes } from "../../cluster/catalog";
import { printNotes } from "../../codec/notes";
import { isLoan } from "../../volume/lend";
import { configKeyOf, isStateVolumeKey } from "../codec/settings";
import { phaseOf } from "../rules/effects";
import { allocateDisks, nameDisks, withDisks } from "./allocate";
import { deviceEdit } from "./devices";
import { attachEdit } from "./disks";
import type { VmEditor } from "./editor";
import { configEdit, isPlainSetting } from "./settings";

/**
 * The first steps of a new VM's plan, as many as one config write can do. A write is not atomic, so on any other VM
 * the record goes ahead of a change. A new one holds nothing yet, and its record counts only once the write has ended.
 */
export function joinableSteps({ live, job }: VmEditor): readonly Step[] {
  if (live.record?.creatingOn === undefined || live.running || live.staged.length > 0) return [];
  const { steps } = job.plan;
  const end = steps.findIndex((step, index) => {
    if (step.type === "add-disk") return step.source !== undefined;
    // What follows a new disk may need it, and its volume is made only after the write.
    return !isJoinable(step, steps) || steps[index - 1]?.type === "add-disk";
  });
  return end < 0 ? steps : steps.slice(0, end);
}

function isJoinable(step: Step, all: readonly Step[]): boolean {
  // Settings are checked against each other, so those of one phase are never split.
  if (step.type === "set")
    return all.every((each) => each.type !== "set" || phaseOf(each) !== phaseOf(step) || isSimple(each));
  if (step.type === "update-device") return step.kind !== "cdrom";
  return step.type === "record" || (step.type === "attach-disk" && !isLoan(step));
}

/** It makes no volume, and needs no call of its own. */
const isSimple = (step: StepOf<"set">): boolean =>
  isPlainSetting(step) && !isStateVolumeKey(configKeyOf(step.key)) && step.after !== undefined;

/** Does joinable steps, or adds blank disks to any VM. Returns the volumes that it is sure to have made. */
export async function configure(editor: VmEditor, steps: readonly Step[]): Promise<Sizes> {
  const { live, job } = editor;
  const ofType = <Type extends StepType>(type: Type): StepOf<Type>[] =>
    steps.filter((step): step is StepOf<Type> => step.type === type);
  const entries = await nameDisks(editor, ofType("add-disk"));
  const planned = withDisks(ofType("record")[0]?.record ?? editor.record, entries);
  const finishes = entries.length === 0 && job.plan.steps.slice(steps.length).every(followsCreation);
  const record = finishes ? { ...planned, creatingOn: undefined } : planned;

  if (entries.length < steps.length || encodeRecord(record) !== encodeRecord(editor.record)) {
    await editor.edit({
      ...attachEdit(editor, ofType("attach-disk")),
      ...deviceEdit(editor, ofType("update-device")),
      ...configEdit(live.settings, ofType("set"), () => editor.homeStorage()),
      description: printNotes(record, live.traits.notes ?? ""),
    });
  }
  return allocateDisks(editor, entries);
}

const followsCreation = (step: Step): boolean =>
  ["start", "hook", "await-return"].includes(step.type) || (step.type === "set" && phaseOf(step) === "last");
