import type { Job } from "../../apply/driver";
import { PlatformError } from "../../apply/faults";
import { isSameSize } from "../../plan/evidence";
import type { ObservedVm } from "../../plan/observed";
import type { Batch, BootSource, StepOf } from "../../plan/step";
import type { ImageSpec } from "../../spec/cluster";
import { SlotwiseError } from "../../spec/diagnostic";
import { formatSize } from "../../spec/size";
import { ProxmoxError } from "../client";
import { declaredImage, ImageStore, type StoredImage } from "../images";
import { isNotHere } from "../read/reader";
import { SEED_BOOT_ENTRY } from "../read/seed-shelf";
import type { Session } from "../session";
import { allocateDisks } from "./allocate";
import { bringTemplateDisk, removeCourier } from "./courier";
import { Creator } from "./create";
import { destroy } from "./destroy";
import { removeDevices, writeDevices } from "./devices";
import { attachDisks, eraseDisks, growDisk, importDisk, moveDisk } from "./disks";
import { migrate } from "./migrate";
import { shutdown, start } from "./power";
import { deleteSeeds } from "./seed";
import { writeSettings } from "./settings";
import { conflict, requireStorage, VmWork } from "./work";

type Change = Exclude<Batch, { type: "create" }>;

/** Turns steps into Proxmox calls. */
export class Writer {
  private readonly creator: Creator;
  private readonly images: ImageStore;

  constructor(private readonly session: Session) {
    this.creator = new Creator(session);
    this.images = new ImageStore(session.client, session.options);
  }

  /** So that a bad image fails before the VM is made, or shut down. */
  async prepare(job: Job): Promise<void> {
    const { steps, node = "" } = job.plan;
    const step = steps.find((each) => each.type === "add-disk" && each.source);
    if (step?.type !== "add-disk" || !step.source) return;
    const target = steps.find((each) => each.type === "migrate")?.after ?? node;
    if (step.source.kind === "template") {
      const live = await this.session.reader.read(job.plan.id ?? "");
      if (live) await this.volumeOf(step, step.source, new VmWork(this.session, live, job), target);
      return;
    }
    const { sizeBytes } = await this.fetch(step.source.image, target, job);
    if (step.sizeBytes === undefined || step.sizeBytes >= sizeBytes || isSameSize(step.sizeBytes, sizeBytes))
      return;
    const summary = `The image holds a disk of ${formatSize(sizeBytes)}, which does not fit in ${formatSize(step.sizeBytes)}.`;
    throw new SlotwiseError({
      code: "disk-shrink",
      prop: "bootDisk.size",
      summary,
      fix: "State that size or more.",
    });
  }

  create(step: StepOf<"create">, job: Job): Promise<string> {
    return this.creator.create(step, job);
  }

  async perform(batch: Change, live: ObservedVm, job: Job): Promise<void> {
    try {
      await this.dispatch(batch, new VmWork(this.session, live, job));
    } catch (cause) {
      if (cause instanceof PlatformError && cause.kind !== "failed") this.session.reader.unsettle(live.id);
      throw reinterpret(cause);
    }
  }

  close(): Promise<void> {
    return this.images.dispose();
  }

  private async dispatch(batch: Change, work: VmWork): Promise<void> {
    switch (batch.type) {
      case "record":
        return work.writeRecord(batch.steps[0].record);
      case "set":
        return writeSettings(work, batch.steps);
      case "add-disk":
        return this.addDisks(work, batch.steps);
      case "attach-disk":
        return attachDisks(work, batch.steps);
      case "detach-disk":
      case "remove-device":
        return removeDevices(work, batch.steps);
      case "grow-disk":
        return growDisk(work, batch.steps[0]);
      case "move-disk":
        return moveDisk(work, batch.steps[0]);
      case "erase-disk":
        return eraseDisks(work, batch.steps);
      case "add-device":
      case "update-device":
        return writeDevices(work, batch.steps);
      case "migrate":
        return migrate(work, batch.steps[0]);
      case "shutdown":
        return shutdown(work);
      case "start":
        return start(work);
      case "tidy":
        if (batch.steps[0].files.includes(SEED_BOOT_ENTRY)) return work.revert(["boot"]);
        await removeCourier(work);
        return;
      case "erase-file":
        return deleteSeeds(this.session, await work.job.permit(batch.steps, work.live), batch.steps);
      case "destroy":
        return destroy(await removeCourier(work), batch.steps[0]);
    }
  }

  private async addDisks(work: VmWork, steps: readonly StepOf<"add-disk">[]): Promise<void> {
    const boot = steps.find((step) => step.source);
    if (!boot?.source) return allocateDisks(work, steps);
    await importDisk(work, boot, await this.volumeOf(boot, boot.source, work, work.live.node));
  }

  private async volumeOf(
    { storage }: StepOf<"add-disk">,
    source: BootSource,
    work: VmWork,
    node: string,
  ): Promise<string> {
    if (source.kind === "image") return (await this.fetch(source.image, node, work.job)).volid;
    const volume =
      source.node === node ? source.disk?.volume : await bringTemplateDisk(work, source, { node, storage });
    if (volume !== undefined) return volume;
    throw new SlotwiseError({
      code: "disk-source",
      prop: "template",
      summary: `Template ${source.name} has no disk to copy.`,
    });
  }

  private async fetch(image: ImageSpec, node: string, job: Job): Promise<StoredImage> {
    const { catalog } = this.session;
    const found = await (image.storage === undefined
      ? catalog.storageFor(node, "import")
      : catalog.storage(node, image.storage));
    return this.images.ensure(
      declaredImage(this.session.spec, image),
      { node, storage: requireStorage(found?.storage), shared: found?.shared ?? false },
      job.progress,
    );
  }
}

/** Refusals that only mean that the VM is no longer as it was read, and one that deserves advice. */
function reinterpret(cause: unknown): unknown {
  if (!(cause instanceof ProxmoxError) || cause.kind !== "failed") return cause;
  if (
    isNotHere(cause) ||
    /VM \d+ (?:is )?(?:already|not) running|is running - destroy failed/.test(cause.reason)
  )
    return conflict(cause.message, cause);
  if (!cause.reason.includes("hot-unplugging")) return cause;
  const fix =
    "The removal stays staged and the device holds its slot. Free it in the guest and apply again, or restart the VM.";
  return new SlotwiseError({ code: "unplug-failed", summary: cause.message, fix }, { cause });
}
