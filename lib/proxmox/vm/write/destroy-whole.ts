import type { Permit } from "../../../engine/gate/gate";
import { pollUntil } from "../../../engine/poll";
import { aGuest } from "../../../kinds/guest/gate/erasures";
import { volumesOf } from "../../../kinds/guest/holdings";
import { nounOf } from "../../../kinds/guest/words";
import { isSlotwiseError, SlotwiseError } from "../../../spec/diagnostic";
import { ProxmoxError } from "../../client/errors";
import { apiPath } from "../../client/params";
import { says, unlessRefused } from "../../cluster/failures";
import { waitForVmTasks } from "../../cluster/tasks";
import { isCloudInitVolume, ownerOf, storageOf } from "../../codec/volume";
import { cloudInitDrive } from "../codec/devices";
import { vmPath } from "../read/reader";
import { requireStorage, type VmEditor } from "./editor";

/** A dead holder's lock on a storage lapses after two minutes. */
const LEFTOVER_SECONDS = 180;

/**
 * `purge` takes it out of HA and backup jobs, and erases nothing more. A destroy that cannot get a storage's lock
 * only warns, and leaves the volume with nothing that leads to it.
 */
export async function destroyWhole(editor: VmEditor, permit: Permit, purge = true): Promise<void> {
  const { live, context, job } = editor;
  const drive = cloudInitDrive(live)?.options.iso ?? "";
  const volumes = [
    ...volumesOf(live).flatMap(({ volume, owned }) => (owned ? volume : [])),
    ...(isCloudInitVolume(drive) && ownerOf(drive) === live.id ? [drive] : []),
  ];
  const leftovers = await context.client
    .erase(
      { permit, things: [aGuest(live.id)] },
      "DELETE",
      vmPath(live),
      { purge },
      { frees: volumes.map(storageOf) },
    )
    .then(
      ({ warnings }) =>
        warnings.flatMap((warning) => {
          const volume = volumes.find((each) => warning.includes(`'${each}'`));
          if (volume === undefined) job.warn(warning);
          return volume ?? [];
        }),
      (cause: unknown) => leftAfter(cause, editor, volumes),
    );
  for (const volume of leftovers) await eraseLeftover(editor, permit, volume);
}

/** With the reply, the task's warnings are lost too. If the VM is gone all the same, the storages tell. */
async function leftAfter(
  cause: unknown,
  { live, context }: VmEditor,
  volumes: readonly string[],
): Promise<string[]> {
  const { client, catalog } = context;
  if (!(cause instanceof ProxmoxError) || cause.kind !== "uncertain") throw cause;
  await waitForVmTasks(client, live.node, live.id);
  if (await catalog.isTaken(live.id)) throw cause;
  const listings = await Promise.all(
    [...new Set(volumes.map(storageOf))].map((storage = "") =>
      catalog.content(live.node, storage, { content: "images", vmid: live.id }).catch(unlessRefused),
    ),
  );
  return volumes.filter((volume) => listings.some((listing) => listing?.has(volume)));
}

async function eraseLeftover(
  { context: { client, catalog }, live, job }: VmEditor,
  permit: Permit,
  volume: string,
): Promise<void> {
  const storage = requireStorage(storageOf(volume));
  const path = apiPath`/nodes/${live.node}/storage/${storage}/content/${volume}`;
  const lastLook = async (): Promise<void> => {
    await job.permitScrap({ kind: "remains", vm: live, volume });
    // While the vmid is free, the name can mean no other volume.
    if (await catalog.isTaken(live.id))
      throw new SlotwiseError({ code: "vm-changed", summary: "Another guest has its vmid now." });
  };
  let remark: string | undefined;
  await pollUntil(client, { timeoutSeconds: LEFTOVER_SECONDS }, async () => {
    try {
      remark = undefined;
      await client.erase(
        { permit, things: [aGuest(live.id)] },
        "DELETE",
        path,
        {},
        { frees: [storage], lastLook },
      );
    } catch (cause) {
      if (!isSlotwiseError(cause)) throw cause;
      if (says(cause, /does not exist|No such file/)) return true;
      const isProxmox = cause instanceof ProxmoxError;
      remark = isProxmox
        ? `Proxmox says: ${cause.reason}. Erase it with "pvesm free ${volume}".`
        : cause.diagnostics[0]?.summary;
      return !isProxmox || cause.kind === "failed";
    }
    return true;
  });
  if (remark !== undefined)
    job.warn(`The ${nounOf(live)} is gone, but its volume ${volume} is left. ${remark}`);
}
