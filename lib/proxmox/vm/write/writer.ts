import type { Job } from "../../../kinds/guest/driver";
import { isSameSize } from "../../../kinds/guest/evidence";
import type { ObservedVm } from "../../../kinds/guest/observed";
import type { BootSource, StepOf, WriteBatch } from "../../../kinds/guest/step";
import type { ImageSpec } from "../../../spec/cluster";
import { SlotwiseError } from "../../../spec/diagnostic";
import { formatSize } from "../../../spec/size";
import { declaredImage, ImageStore, type StoredImage } from "../../images";
import { withClaims } from "../../volume/lend";
import { MIGRATION_NOTE, withOwnFields } from "../codec/own-fields";
import type { DriverContext } from "../context";
import { SEED_BOOT_ENTRY } from "../read/seed-index";
import { bootDiskStep } from "../rules/steps";
import { restoreBootOrder, withBootOrderRestored } from "./boot-order";
import { configure, joinableSteps } from "./configure";
import { Creator } from "./create";
import { destroy } from "./destroy";
import { removeDevices, writeDevices } from "./devices";
import { attachDisks, attachEdit, eraseDisks, growDisk, importDisk, moveDisk } from "./disks";
import { conflict, requireStorage, VmEditor } from "./editor";
import { afterFailure } from "./failures";
import { migrate } from "./migrate";
import { shutdown, start } from "./power";
import { release } from "./release";
import { returningBootDisk } from "./rollback";
import { deleteSeeds, refreshSeed } from "./seed";
import { writeSettings } from "./settings";
import { bringTemplateDisk, removeStagingClone } from "./staging-clone";

/** Turns steps into Proxmox calls. */
export class Writer {
  readonly creator: Creator;
  private readonly images: ImageStore;

  constructor(private readonly context: DriverContext) {
    this.creator = new Creator(context);
    this.images = new ImageStore(context.client, context.options);
  }

  /** So that a bad image fails before the VM is made, or shut down. */
  async prepare(job: Job): Promise<void> {
    const { steps, node = "" } = job.plan;
    const step = bootDiskStep(steps);
    if (!step?.source || step.source.kind === "archive") return;
    const target = steps.find((each) => each.type === "migrate")?.after ?? node;
    if (step.source.kind === "template") {
      const live = await this.context.reader.read(job.plan.id ?? "");
      if (live) await this.volumeOf(step, step.source, new VmEditor(this.context, live, job), target);
      return;
    }
    const { sizeBytes } = await this.fetch(step.source.image, target, job);
    if (step.sizeBytes === undefined || step.sizeBytes >= sizeBytes || isSameSize(step.sizeBytes, sizeBytes))
      return;
    const summary = `The image holds a disk of ${formatSize(sizeBytes)}, which does not fit in ${formatSize(step.sizeBytes)}.`;
    const fix = "State that size or more.";
    throw new SlotwiseError({ code: "disk-shrink", prop: "bootDisk.size", summary, fix });
  }

  async perform(batch: WriteBatch, live: ObservedVm, job: Job): Promise<void> {
    const editor = new VmEditor(this.context, live, job);
    const isForeseen = live.traits.foreseen !== undefined;
    try {
      const joined = joinableSteps(editor);
      const made = joined.length > 0 ? await configure(editor, joined) : undefined;
      const starts = batch.type === "start";
      // Any other step may ask the gate, which is given only what has been read.
      if (!made) await this.dispatch(batch, isForeseen && !starts ? await confirmed(editor) : editor);
      if (isForeseen && (made || starts)) this.context.reader.foresee(live.id, { running: starts, made });
    } catch (cause) {
      throw await afterFailure(editor, cause);
    }
  }

  close(): Promise<void> {
    return this.images.dispose();
  }

  private async dispatch(batch: WriteBatch, editor: VmEditor): Promise<void> {
    switch (batch.type) {
      case "record":
        return editor.writeRecord(batch.steps[0].record);
      case "set":
        return writeSettings(editor, batch.steps);
      case "add-disk":
        return this.addDisks(editor, batch.steps);
      case "attach-disk":
        return withClaims(editor, batch.steps, () => attachDisks(editor, batch.steps));
      case "release":
        return release(editor);
      case "detach-disk": {
        // Deleting the slot first would drop it from the boot order.
        const old = returningBootDisk(editor, batch.steps);
        return old ? editor.swap(attachEdit(editor, [old])) : removeDevices(editor, batch.steps);
      }
      case "remove-device":
        return removeDevices(editor, batch.steps);
      case "grow-disk":
        return growDisk(editor, batch.steps[0]);
      case "move-disk":
        return moveDisk(editor, batch.steps[0]);
      case "erase-disk":
        return eraseDisks(editor, batch.steps);
      case "add-device":
      case "update-device":
        return writeDevices(editor, batch.steps);
      case "migrate":
        return migrate(editor, batch.steps[0]);
      case "shutdown":
        return shutdown(await withBootOrderRestored(editor));
      case "start":
        return start(await withBootOrderRestored(editor));
      case "tidy":
        if (batch.steps[0].files.includes(SEED_BOOT_ENTRY)) return restoreBootOrder(editor);
        if (batch.steps[0].files.includes(MIGRATION_NOTE))
          return editor.writeRecord(withOwnFields(editor.record, { migrating: undefined }));
        await removeStagingClone(editor);
        return;
      case "erase-file":
        return deleteSeeds(this.context, await editor.job.permit(batch.steps, editor.live), batch.steps);
      case "destroy":
        return destroy(await removeStagingClone(editor), batch.steps[0]);
    }
  }

  private async addDisks(editor: VmEditor, steps: readonly StepOf<"add-disk">[]): Promise<void> {
    const boot = bootDiskStep(steps);
    if (boot?.source) await refreshSeed(editor);
    if (!boot?.source) await configure(editor, steps);
    else await importDisk(editor, boot, await this.volumeOf(boot, boot.source, editor, editor.live.node));
  }

  private async volumeOf(
    { storage }: StepOf<"add-disk">,
    source: BootSource,
    editor: VmEditor,
    node: string,
  ): Promise<string> {
    if (source.kind === "archive") throw new Error("Only a container is made from an archive");
    if (source.kind === "image") return (await this.fetch(source.image, node, editor.job)).volid;
    const volume =
      source.node === node ? source.disk?.volume : await bringTemplateDisk(editor, source, { node, storage });
    if (volume !== undefined) return volume;
    const summary = `Template ${source.name} has no disk to copy.`;
    throw new SlotwiseError({ code: "disk-source", prop: "template", summary });
  }

  private async fetch(image: ImageSpec, node: string, job: Job): Promise<StoredImage> {
    const found = await this.context.catalog.imageStorage(node, image.storage);
    return this.images.ensure(
      declaredImage(this.context.spec, image),
      { node, storage: requireStorage(found?.storage), shared: found?.shared ?? false },
      job.progress,
    );
  }
}

async function confirmed(foreseen: VmEditor): Promise<VmEditor> {
  const read = await foreseen.reread();
  if (read.live.version === foreseen.live.version && read.live.running === foreseen.live.running) return read;
  throw conflict(`VM ${read.live.id} has changed since it was read.`);
}
