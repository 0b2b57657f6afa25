import type { StepOf } from "../../../kinds/guest/step";
import { leaveHaUnpurged, mayPurge } from "../../backup/guests";
import { isRefusal } from "../../cluster/failures";
import { sidOf } from "../../cluster/guest-type";
import { destroyWhole } from "./destroy-whole";
import { eraseLooseVolume } from "./disks";
import type { VmEditor } from "./editor";
import { isHaManaged, waitUntil, whenHaRests } from "./power";
import { deleteSeeds } from "./seed";

/** Long enough for most guests to unmount the volumes that outlive them. */
const GRACE_SECONDS = 20;

export async function destroy(editor: VmEditor, step: StepOf<"destroy">): Promise<void> {
  // Asked twice, so that a VM which may not be destroyed is not stopped either.
  if (editor.live.running) await editor.job.permit([step], editor.live);
  const stopped = editor.live.running
    ? await stop(await whenHaRests(editor), step.survivors.length > 0)
    : editor;
  const purge = await mayPurge(editor.context, editor.live.id);
  // Destroy takes no digest, so the gate's look at what it would erase is the last word.
  const permit = await editor.job.permit([step], stopped.live);
  // Before the VM, since afterwards nothing would lead to them.
  for (const { volume, reference } of stopped.live.spareVolumes)
    if (reference === undefined) await eraseLooseVolume(stopped, permit, volume);
  await deleteSeeds(editor.context, permit, step.files);
  if (!purge) await leaveHaUnpurged(editor.context, sidOf(editor.live));
  await destroyWhole(stopped, permit, purge);
}

async function stop(editor: VmEditor, isGentle: boolean): Promise<VmEditor> {
  if (isGentle && !isHaManaged(editor.live)) {
    try {
      await editor.call("POST", "/status/shutdown", { timeout: GRACE_SECONDS });
      return await editor.reread();
    } catch (cause) {
      if (!isRefusal(cause)) throw cause;
    }
  }
  await editor.call("POST", "/status/stop");
  if (isHaManaged(editor.live)) await waitUntil(editor, "stopped", (live) => !live.running);
  return editor.reread();
}
