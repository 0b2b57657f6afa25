import type { BootSource } from "../../../kinds/guest/step";
import { nounOf } from "../../../kinds/guest/words";
import { SlotwiseError } from "../../../spec/diagnostic";
import type { Params } from "../../client";
import { isStub } from "../../cluster/catalog";
import { waitForCreations } from "../../cluster/tasks";
import { CLOUD_INIT, diskAt, EMPTY_DRIVE, encodeCdrom } from "../codec/devices";
import { withOwnFields } from "../codec/own-fields";
import { vmPath } from "../read/reader";
import { travelFormat } from "./create";
import { destroyWhole } from "./destroy-whole";
import { COPY_TIMEOUT_SECONDS } from "./disks";
import { deleting, requireStorage, VmEditor } from "./editor";

/*
 * Proxmox copies a template's disk only on the template's node, even from shared storage. So a rebuild
 * elsewhere takes it from a staging clone, which is brought to the VM's node, never started, and then
 * destroyed. The VM's record names the clone before it is made, so that the next run finds it.
 */

type Template = Extract<BootSource, { kind: "template" }>;

export const notesFor = ({ record, live }: VmEditor): string =>
  `slotwise removes this ${nounOf(live)} once it has rebuilt ${nounOf(live)} ${record.id} of project ${record.project}.`;

const notesOf = (editor: VmEditor, template: Template): string =>
  `${notesFor(editor)} It is a copy of template ${template.id}.`;

/** Returns the clone's system disk, once that is on `node`. */
export async function bringTemplateDisk(
  editor: VmEditor,
  template: Template,
  { node, storage }: { readonly node: string; readonly storage?: string },
): Promise<string | undefined> {
  const earlier = await findStagingClone(editor);
  let clone =
    earlier?.live.traits.notes === notesOf(editor, template)
      ? earlier
      : await makeStagingClone(earlier ? await removeStagingClone(editor) : editor, template, node, storage);
  if (clone.live.node !== node) {
    await strip(clone);
    const params = { target: node, targetstorage: requireStorage(storage) };
    const target = (await editor.reread()).live;
    const permit = await editor.job.permitScrap({ kind: "temporary", vm: clone.live, target });
    await clone.migrate(permit, params, { timeoutSeconds: COPY_TIMEOUT_SECONDS });
    clone = await clone.reread();
  }
  return diskAt(clone.live, clone.live.bootSlot)?.volume;
}

/** Returns the VM as it is afterwards. */
export async function removeStagingClone(editor: VmEditor): Promise<VmEditor> {
  if (editor.live.temporaryVm === undefined) return editor;
  const clone = await findStagingClone(editor);
  if (clone) {
    const permit = await editor.job.permitScrap({ kind: "temporary", vm: clone.live, target: editor.live });
    await strip(clone);
    await destroyWhole(clone, permit);
  }
  return editor.withRecord(withOwnFields(editor.record, { courier: undefined }));
}

/** The recorded vmid may have gone to someone else, so only the notes prove that a VM is the clone. */
async function findStagingClone(editor: VmEditor): Promise<VmEditor | undefined> {
  const { context, job } = editor;
  const id = editor.live.temporaryVm;
  const { client, catalog, reader } = context;
  if (id === undefined) return undefined;
  await Promise.all(catalog.listing.onlineNodes.map((node) => waitForCreations(client, node)));
  if (!(await catalog.refresh()).guests.has(id)) return undefined;
  reader.markBusy(id);
  const live = await reader.read(id);
  const isStagingClone = live?.traits.notes?.startsWith(notesFor(editor)) && !isStub(live.traits);
  return live && isStagingClone ? new VmEditor(context, live, job) : undefined;
}

/** Takes a free vmid, and puts it in the record. */
export async function noteStagingId(editor: VmEditor): Promise<string> {
  const id = await editor.context.vmids.nextFree();
  if (id === undefined) {
    const summary = "This rebuild needs one more vmid for a while, and none is free.";
    throw new SlotwiseError({ code: "no-free-id", summary, fix: "Widen `vmidRange`." });
  }
  await editor.writeRecord(withOwnFields(editor.record, { courier: id }));
  return id;
}

async function makeStagingClone(
  editor: VmEditor,
  template: Template,
  node: string,
  wanted?: string,
): Promise<VmEditor> {
  const { context, job, record } = editor;
  const id = await noteStagingId(editor);
  const storage = (await context.catalog.activeStorage(template.node, wanted))?.storage;
  const params: Params = {
    newid: id,
    name: `slotwise-courier-${record.id}`,
    description: notesOf(editor, template),
    full: true,
    storage,
    format: await travelFormat(context, template.node, node, storage ?? template.disk?.storage, wanted),
    pool: job.spec?.proxmox?.pool || undefined,
  };
  await context.client.write("POST", `${vmPath(template)}/clone`, params, {
    storage: storage ?? template.disk?.storage,
    timeoutSeconds: COPY_TIMEOUT_SECONDS,
  });
  const live = await context.reader.read(id);
  if (live) return new VmEditor(context, live, job);
  throw new SlotwiseError({
    code: "vm-gone",
    summary: `VM ${id}, the copy of its template, has disappeared.`,
    fix: "Apply again.",
  });
}

/** Drops what a clone inherits that would block its migration or its removal, or start it with its node. */
async function strip(clone: VmEditor): Promise<void> {
  const { settings, devices } = clone.live;
  const flags = ["protection", "onboot"].filter((key) => key in settings);
  const passedThrough = devices.filter(({ kind }) => kind === "pci" || kind === "usb");
  const loaded = devices.filter(
    ({ kind, role, options }) => kind === "cdrom" && role !== CLOUD_INIT && options.iso !== EMPTY_DRIVE,
  );
  const edit = {
    ...deleting([...flags, ...passedThrough.map(({ slot }) => slot)]),
    ...Object.fromEntries(loaded.map(({ slot }) => [slot, encodeCdrom(EMPTY_DRIVE, {})])),
  };
  if (Object.keys(edit).length > 0) await clone.edit(edit);
}
