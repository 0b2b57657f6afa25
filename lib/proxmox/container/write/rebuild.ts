import { randomUUID } from "node:crypto";
import * as z from "zod";
import { PlatformError } from "../../../engine/faults";
import { isBootDisk } from "../../../kinds/guest/declared";
import { aSlot } from "../../../kinds/guest/gate/erasures";
import type { ObservedVm } from "../../../kinds/guest/observed";
import { DEFAULT_ROOT_BYTES } from "../../../kinds/guest/plan/create";
import type { Values, VmRecord } from "../../../kinds/guest/record";
import type { StepOf } from "../../../kinds/guest/step";
import { numberedBus } from "../../../slots/bus";
import { isSlotwiseError } from "../../../spec/diagnostic";
import { printNotes } from "../../codec/notes";
import { parseBoolean, toList } from "../../codec/property-string";
import { diskAt } from "../../vm/codec/devices";
import { ownFieldsOf, withOwnFields } from "../../vm/codec/own-fields";
import { definedOnly } from "../../vm/codec/vm";
import { withDisks } from "../../vm/write/allocate";
import { conflict, requireStorage, VmEditor } from "../../vm/write/editor";
import { notesFor, noteStagingId, removeStagingClone } from "../../vm/write/staging-clone";
import { encodeMount, NEXT_ROOT, ROOT_SLOT, UNFINISHED_ROOT } from "../codec";
import { accessMark } from "../rules/wanted";
import { unpackTemplate } from "./create";
import { allocateMount } from "./mounts";

/*
 * Proxmox unpacks a template only into a new container. So the next root disk is made as a mount of the real one,
 * filled by a scratch container that does not own it, and then swapped in. Unpacking keeps the files that it finds,
 * so whatever an earlier attempt has left is thrown away first.
 */

const UNUSED_KEYS = numberedBus("unused", 256).slots;

export async function replaceRoot(
  planned: VmEditor,
  step: StepOf<"add-disk">,
  archive: string,
): Promise<void> {
  const clean = await clearRebuild(planned);
  const storage = requireStorage(step.storage);
  const sizeBytes = step.sizeBytes ?? (diskAt(clean.live, ROOT_SLOT)?.sizeBytes || DEFAULT_ROOT_BYTES);
  const mount = { slot: NEXT_ROOT.slot, storage, sizeBytes, options: { path: NEXT_ROOT.path } };
  // Another run may throw this attempt away, and get the same name for its own, blank volume.
  const attempt = `attempt ${randomUUID().slice(0, 8)}`;
  const reread = async (): Promise<VmEditor> => {
    const next = await clean.reread();
    if (ownFieldsOf(next.record).nextRoot === attempt) return next;
    throw conflict("Another run has taken its rebuild over.");
  };
  await allocateMount(clean, mount, withOwnFields(clean.record, { nextRoot: attempt }));

  const allocated = await reread();
  const volume = allocated.live.systemVolumes[0]?.volume;
  if (volume === undefined) throw conflict("Its next root disk has gone.");
  const { ostype, arch } = await fill(allocated, volume, archive);
  await removeStagingClone(await reread());
  const editor = await reread();
  const { live, record, job } = editor;
  if (live.running || live.traits.nextRootKey !== NEXT_ROOT.slot || live.systemVolumes[0]?.volume !== volume)
    throw conflict(`Container ${live.id} has changed while its next root disk was made.`);

  const entry = { ...step.entry, volume, sizeBytes };
  const system = definedOnly({
    ostype: live.settings.ostype,
    arch: live.settings.arch,
    access: ownFieldsOf(record).access,
  });
  const replaced = record.replaced && { ...record.replaced, others: { ...record.replaced.others, system } };
  const swapped = withOwnFields(withDisks({ ...record, replaced }, [entry]), {
    nextRoot: undefined,
    access: job.spec && accessMark(job.spec),
  });
  const permit = await job.permit([step], live);
  await editor.erasingEdit(
    { permit, things: [aSlot(ROOT_SLOT)] },
    {
      [ROOT_SLOT]: encodeMount(ROOT_SLOT, entry, step.options),
      [NEXT_ROOT.slot]: undefined,
      ...keepingRoot(live),
      ...definedOnly({ ostype, arch }),
      description: printNotes(swapped, live.traits.notes ?? ""),
    },
  );
}

/** Proxmox would drop the root disk that is written over from the config, so it is listed as unused by hand. */
function keepingRoot(live: ObservedVm): Values {
  const key = UNUSED_KEYS.findLast((each) => !toList(live.traits.unusedKeys).includes(each)) ?? "";
  return definedOnly({ [key]: diskAt(live, ROOT_SLOT)?.volume });
}

const systemOfRoot = z
  .object({ ostype: z.string().optional(), arch: z.string().optional(), access: z.string().optional() })
  .catch({});

/** For a rollback. What the old root disk holds was noted with it, when it was put aside. */
export function restoreRoot(editor: VmEditor, { volume, options }: StepOf<"attach-disk">): Promise<void> {
  const { live, record } = editor;
  const { access, ...system } = systemOfRoot.parse(record.disks.find(isBootDisk)?.others?.system);
  const spare = live.spareVolumes.find((each) => each.volume === volume) ?? { volume };
  return editor.swap({
    [ROOT_SLOT]: encodeMount(ROOT_SLOT, spare, options),
    ...keepingRoot(live),
    ...definedOnly(system),
    description: printNotes(withOwnFields(record, { access }), live.traits.notes ?? ""),
  });
}

/** Returns the scratch container's settings, which say what system the template holds. */
async function fill(editor: VmEditor, volume: string, archive: string): Promise<Values> {
  const { context, live, job } = editor;
  const { spec } = job;
  if (!spec) throw new Error("Cannot rebuild a container that is not declared");
  const id = await noteStagingId(editor);
  const params = {
    vmid: id,
    hostname: `slotwise-courier-${live.id}`,
    description: notesFor(editor),
    ostemplate: archive,
    rootfs: volume,
    unprivileged: live.settings.unprivileged !== undefined,
    ostype: spec.proxmox?.extra?.ostype,
  };
  await unpackTemplate(context, { node: live.node, spec }, params);
  const scratch = await context.reader.read(id);
  if (!scratch) throw conflict(`Container ${id}, which unpacked its template, has disappeared.`);
  return scratch.settings;
}

/** Removes the scratch container and the root disk of a rebuild that did not get to its swap. */
export async function clearRebuild(first: VmEditor): Promise<VmEditor> {
  const editor = await removeStagingClone(first);
  const { live, record, job } = editor;
  if (!live.leftovers.includes(UNFINISHED_ROOT)) return editor;
  const { nextRootKey: key, notes = "" } = live.traits;
  const [found] = live.systemVolumes;
  const noted = (nextRoot?: string): VmRecord => withOwnFields(record, { nextRoot });
  if (!found || key === undefined) return editor.withRecord(noted());
  const { volume, storage } = found;
  // A volume that holds nothing must not hold the container up.
  const leave = (why: string): Promise<VmEditor> => {
    job.warn(
      `${volume} (${key}) is left from a rebuild that did not finish, and can be removed by hand. ${why}`,
    );
    return editor.withRecord(noted());
  };
  if (parseBoolean(live.settings.protection)) return leave("Proxmox's protection is on.");
  if (key === NEXT_ROOT.slot) {
    await editor.edit({ [key]: undefined, description: printNotes(noted(volume), notes) });
    return live.running ? editor.reread() : clearRebuild(await editor.reread());
  }
  const permit = await job.permitScrap({ kind: "unfinished", vm: live, volume }).catch((cause: unknown) => {
    if (!isSlotwiseError(cause) || cause instanceof PlatformError) throw cause;
    return cause.diagnostics[0]?.summary ?? "";
  });
  if (typeof permit === "string") return leave(permit);
  await editor.erasingEdit(
    { permit, things: [volume] },
    { [key]: undefined, description: printNotes(noted(), notes) },
    { frees: [storage] },
  );
  return editor.reread();
}
