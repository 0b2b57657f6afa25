import type { StepOf } from "../../plan/step";
import { ProxmoxError } from "../client";
import { eraseLooseVolume } from "./disks";
import { isHaManaged, waitUntil } from "./power";
import { deleteSeeds } from "./seed";
import { conflict, type VmWork } from "./work";

/** Long enough for most guests to unmount the volumes that outlive them. */
const GRACE_SECONDS = 20;

export async function destroy(work: VmWork, step: StepOf<"destroy">): Promise<void> {
  const stopped = work.live.running ? await stop(work, step.survivors.length > 0) : work;
  const { live, session } = stopped;
  // Destroy takes no digest, so the last word is a look at what it would erase.
  const doomed = [...live.disks, ...live.spareVolumes, ...live.systemVolumes].filter(({ owned }) => owned);
  const unplanned = doomed.find(({ volume }) => !step.volumes.some((planned) => planned.volume === volume));
  if (unplanned) throw conflict(`VM ${live.id} has gained the volume ${unplanned.volume}.`);

  // Before the VM, since afterwards nothing would lead to them.
  for (const { volume, reference } of live.spareVolumes)
    if (reference === undefined) await eraseLooseVolume(stopped, volume);
  await deleteSeeds(session, session.seeds.filesOf(live.id));
  // `purge` takes it out of HA and backup jobs, and erases nothing more.
  await stopped.call("DELETE", "", { purge: true });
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
