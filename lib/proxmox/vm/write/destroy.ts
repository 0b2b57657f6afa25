import type { Permit } from "../../../engine/gate/gate";
import { pollUntil } from "../../../engine/poll";
import { aGuest } from "../../../kinds/guest/gate/erasures";
import { volumesOf } from "../../../kinds/guest/holdings";
import type { StepOf } from "../../../kinds/guest/step";
import { ProxmoxError } from "../../client/errors";
import { apiPath } from "../../client/params";
import { isRefusal, says } from "../../cluster/failures";
import { isCloudInitVolume, ownerOf, storageOf } from "../../codec/volume";
import { cloudInitDrive } from "../codec/devices";
import { vmPath } from "../read/reader";
import { eraseLooseVolume } from "./disks";
import { requireStorage, type VmEditor } from "./editor";
import { isHaManaged, waitUntil, whenHaRests } from "./power";
import { deleteSeeds } from "./seed";

/** Long enough for most guests to unmount the volumes that outlive them. */
const GRACE_SECONDS = 20;
/** A dead holder's lock on a storage lapses after two minutes. */
const LEFTOVER_SECONDS = 180;

export async function destroy(editor: VmEditor, step: StepOf<"destroy">): Promise<void> {
  // Asked twice, so that a VM which may not be destroyed is not stopped either.
  if (editor.live.running) await editor.job.permit([step], editor.live);
  const stopped = editor.live.running
    ? await stop(await whenHaRests(editor), step.survivors.length > 0)
    : editor;
  // Destroy takes no digest, so the gate's look at what it would erase is the last word.
  const permit = await editor.job.permit([step], stopped.live);
  // Before the VM, since afterwards nothing would lead to them.
  for (const { volume, reference } of stopped.live.spareVolumes)
    if (reference === undefined) await eraseLooseVolume(stopped, permit, volume);
  await deleteSeeds(editor.context, permit, step.files);
  await destroyWhole(stopped, permit);
}

/**
 * `purge` takes it out of HA and backup jobs, and erases nothing more. A destroy that cannot get a storage's lock
 * only warns, and leaves the volume with nothing that leads to it.
 */
export async function destroyWhole(editor: VmEditor, permit: Permit): Promise<void> {
  const { live, context, job } = editor;
  const drive = cloudInitDrive(live)?.options.iso ?? "";
  const volumes = [
    ...volumesOf(live).flatMap(({ volume, owned }) => (owned ? volume : [])),
    ...(isCloudInitVolume(drive) && ownerOf(drive) === live.id ? [drive] : []),
  ];
  const { warnings } = await context.client.erase(
    { permit, things: [aGuest(live.id)] },
    "DELETE",
    vmPath(live),
    { purge: true },
    { frees: volumes.map(storageOf) },
  );
  const leftoverIn = (warning: string): string | undefined =>
    volumes.find((volume) => warning.includes(`'${volume}'`));
  for (const warning of warnings) {
    const volume = leftoverIn(warning);
    if (volume === undefined) job.warn(warning);
    else await eraseLeftover(editor, permit, volume);
  }
}

async function eraseLeftover(
  { context: { client, catalog }, live, job }: VmEditor,
  permit: Permit,
  volume: string,
): Promise<void> {
  const storage = requireStorage(storageOf(volume));
  const path = apiPath`/nodes/${live.node}/storage/${storage}/content/${volume}`;
  let reason = "another VM has its vmid now";
  // While the vmid is free, the name can mean no other volume.
  const isOver = async (): Promise<boolean> => {
    try {
      if (await catalog.isTaken(live.id)) return true;
      await client.erase({ permit, things: [aGuest(live.id)] }, "DELETE", path, {}, { frees: [storage] });
      reason = "";
    } catch (cause) {
      if (!(cause instanceof ProxmoxError)) throw cause;
      reason = says(cause, /does not exist|No such file/) ? "" : cause.reason;
      return cause.kind === "failed";
    }
    return true;
  };
  await pollUntil(client, { timeoutSeconds: LEFTOVER_SECONDS }, isOver);
  if (reason)
    job.warn(`The VM is gone, but its volume is left (${reason}). Erase it with "pvesm free ${volume}".`);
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
