import type { StepOf } from "../../plan/step";
import { ProxmoxError } from "../client";
import { eraseLooseVolume } from "./disks";
import { isHaManaged, waitUntil } from "./power";
import { deleteSeeds } from "./seed";
import type { VmWork } from "./work";

/** Long enough for most guests to unmount the volumes that outlive them. */
const GRACE_SECONDS = 20;

export async function destroy(work: VmWork, step: StepOf<"destroy">): Promise<void> {
  // Asked twice, so that a VM which may not be destroyed is not stopped either.
  if (work.live.running) await work.job.permit([step], work.live);
  const stopped = work.live.running ? await stop(work, step.survivors.length > 0) : work;
  // Destroy takes no digest, so the gate's look at what it would erase is the last word.
  const permit = await work.job.permit([step], stopped.live);
  // Before the VM, since afterwards nothing would lead to them.
  for (const { volume, reference } of stopped.live.spareVolumes)
    if (reference === undefined) await eraseLooseVolume(stopped, permit, volume);
  await deleteSeeds(work.session, permit, step.files);
  await stopped.destroy(permit);
}

async function stop(work: VmWork, isGentle: boolean): Promise<VmWork> {
  if (isGentle && !isHaManaged(work.live)) {
    try {
      await work.call("POST", "/status/shutdown", { timeout: GRACE_SECONDS });
      return await work.reread();
    } catch (cause) {
      if (!(cause instanceof ProxmoxError && cause.kind === "failed")) throw cause;
    }
  }
  await work.call("POST", "/status/stop");
  if (isHaManaged(work.live)) await waitUntil(work, "stopped", (live) => !live.running);
  return work.reread();
}
