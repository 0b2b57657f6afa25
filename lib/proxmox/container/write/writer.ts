import type { Job } from "../../../kinds/guest/driver";
import type { ObservedVm, StagedChange } from "../../../kinds/guest/observed";
import type { Values } from "../../../kinds/guest/record";
import type { Batch, StepOf } from "../../../kinds/guest/step";
import { SlotwiseError } from "../../../spec/diagnostic";
import { waitForVmTasks } from "../../cluster/tasks";
import { printNotes } from "../../codec/notes";
import { printProperties } from "../../codec/property-string";
import { deviceAt, diskAt, isNicKey } from "../../vm/codec/devices";
import { MIGRATION_NOTE, withOwnFields } from "../../vm/codec/own-fields";
import { configKeyOf, joinSetting } from "../../vm/codec/settings";
import type { DriverContext } from "../../vm/context";
import { changeOf } from "../../vm/rules/steps";
import { destroy } from "../../vm/write/destroy";
import { optionsToWrite, removeDevices } from "../../vm/write/devices";
import { type ConfigEdit, conflict, VmEditor } from "../../vm/write/editor";
import { afterFailure } from "../../vm/write/failures";
import { migrate } from "../../vm/write/migrate";
import { shutdown, start } from "../../vm/write/power";
import { configEdit, isPlainSetting, writeSettings } from "../../vm/write/settings";
import { removeStagingClone } from "../../vm/write/staging-clone";
import { encodeInterface, encodeMount, isMountKey } from "../codec";
import { newInterfaceName } from "../rules/effects";
import { ContainerCreator } from "./create";
import { addMount, attachMounts, eraseMount, growMount, moveMount, withoutLostNames } from "./mounts";
import { clearRebuild, replaceRoot } from "./rebuild";

type Change = Exclude<Batch, { type: "create" }>;

/** Turns a container's steps into Proxmox calls. */
export class ContainerWriter {
  readonly creator: ContainerCreator;

  constructor(private readonly context: DriverContext) {
    this.creator = new ContainerCreator(context);
  }

  async perform(batch: Change, live: ObservedVm, job: Job): Promise<void> {
    const editor = new VmEditor(this.context, live, job);
    await dispatch(batch, editor).catch(async (cause: unknown) => {
      throw await afterFailure(editor, cause);
    });
  }
}

async function dispatch(batch: Change, editor: VmEditor): Promise<void> {
  switch (batch.type) {
    case "record":
      return editor.edit({
        ...stagedEdit(editor.live),
        description: printNotes(
          withoutLostNames(batch.steps[0].record, editor.live),
          editor.live.traits.notes ?? "",
        ),
      });
    case "set":
      return setOnContainer(editor, batch.steps);
    case "add-disk": {
      const [step] = batch.steps;
      return step.source?.kind === "archive"
        ? replaceRoot(editor, step, step.source.volume)
        : addMount(editor, step);
    }
    case "attach-disk":
      return attachMounts(editor, batch.steps);
    case "detach-disk":
    case "remove-device":
      return removeDevices(
        await unstage(
          editor,
          batch.steps.map(({ slot }) => slot),
        ),
        batch.steps,
      );
    case "grow-disk":
      return growMount(editor, batch.steps[0]);
    case "move-disk":
      return moveMount(editor, batch.steps[0]);
    case "erase-disk":
      return eraseMount(editor, batch.steps[0]);
    case "add-device":
    case "update-device":
      return writeDevices(editor, batch.steps);
    case "migrate":
      return migrate(await clearRebuild(editor), batch.steps[0]);
    case "shutdown":
      return shutdown(editor);
    case "start":
      return start(await clearRebuild(editor));
    case "tidy":
      if (batch.steps[0].files.includes(MIGRATION_NOTE))
        return editor.writeRecord(withOwnFields(editor.record, { migrating: undefined }));
      await clearRebuild(editor);
      return;
    case "erase-file":
      throw new Error("A container has no files");
    case "destroy":
      return destroy(await removeStagingClone(editor), batch.steps[0]);
  }
}

/** Proxmox plugs the NICs of one call in any order, so one that takes another's name is left to the next call. */
function writeDevices(
  editor: VmEditor,
  steps: readonly StepOf<"add-device" | "update-device">[],
): Promise<void> {
  const { live } = editor;
  const held = new Set(live.running ? live.devices.flatMap(({ options }) => options.name ?? []) : []);
  const ready = steps.filter((step, index) => index === 0 || !held.has(newInterfaceName(step) ?? ""));
  return editor.edit(
    Object.fromEntries(
      ready.map((step) => [step.slot, encodeSlot(live, step.slot, optionsToWrite(editor, step))]),
    ),
  );
}

async function setOnContainer(editor: VmEditor, steps: readonly StepOf<"set">[]): Promise<void> {
  const edit = configEdit(editor.live.settings, steps.filter(isPlainSetting), () => "");
  const deleted = Object.keys(edit).filter((key) => edit[key] === undefined);
  // Protection would keep an unfinished root disk from being taken off.
  const cleared = changeOf(steps, "protection")?.after === "1" ? await clearRebuild(editor) : editor;
  await writeSettings(await unstage(cleared, deleted), steps);
  if (changeOf(steps, "template")) await awaitTemplate(editor);
}

/** Deleting a key leaves the value that is staged for it, which would then bring it back. */
async function unstage(editor: VmEditor, keys: readonly string[]): Promise<VmEditor> {
  const { live } = editor;
  const staged = keys.filter((key) =>
    live.staged.some((each) => configKeyOf(each.key) === key && each.after !== undefined),
  );
  if (staged.length === 0) return editor;
  await editor.revert(staged);
  const next = await editor.reread();
  if (staged.some((slot) => diskAt(next.live, slot)?.volume !== diskAt(live, slot)?.volume))
    throw conflict("A mount has changed since it was read.");
  return next;
}

function encodeSlot(live: ObservedVm, slot: string, options: Values): string {
  if (!isMountKey(slot)) return isNicKey(slot) ? encodeInterface(options) : printProperties(options, "path");
  const disk = diskAt(live, slot);
  if (!disk) throw conflict(`${slot} is empty.`);
  return encodeMount(slot, disk, options);
}

/** A write to a stopped container applies only the keys that it names, so it names what is still staged. */
function stagedEdit(live: ObservedVm): ConfigEdit {
  const staged = live.running ? [] : live.staged.filter(({ erases }) => !erases);
  const valueOf = ({ key, after }: StagedChange): string | undefined =>
    deviceAt(live, key) ? after : joinSetting(configKeyOf(key), live.settings);
  return Object.fromEntries(staged.map((change) => [configKeyOf(change.key), valueOf(change)]));
}

/** The call returns no task, yet works in the background. */
async function awaitTemplate(editor: VmEditor): Promise<void> {
  const { context, live } = editor;
  await waitForVmTasks(context.client, live.node, live.id);
  if ((await editor.reread()).live.isTemplate) return;
  const summary = "Proxmox has not made a template of it.";
  throw new SlotwiseError({
    code: "is-template",
    prop: "proxmox.isTemplate",
    summary,
    fix: "Its task log says why.",
  });
}
