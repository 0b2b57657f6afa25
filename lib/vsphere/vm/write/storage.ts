import { GiB } from "../../../spec/size";
import { decode, fields, list, ref, type VsphereClient, VsphereError } from "../../client";
import { data, type Ref } from "../../data";
import type { Entity, Site } from "../read/site";
import { DeviceChanges } from "./device-changes";
import { NO_HARDWARE } from "../read/hardware";

/** What is to be put on a storage. */
export interface Placing {
  readonly bytes: number;
  /** How much of that this call settles, if later calls place the rest. */
  readonly bytesNow?: number;
  readonly pool?: Ref;
  readonly folder?: Ref;
  readonly host?: Entity;
  /** The datastore of the VM's own files. Storage DRS too keeps a VM's disks together. */
  readonly beside?: string;
}

const advice = fields({
  recommendations: list(fields({ action: list(fields({ destination: ref.optional() })) })),
});

/** What this run has put on each datastore since its free space was read. */
const placed = new WeakMap<Entity, number>();

const roomOn = (datastore: Entity): number =>
  (datastore["summary.freeSpace"] ?? 0) - (placed.get(datastore) ?? 0);

/** In a datastore cluster, the member that Storage DRS advises if this run has left room there, or else the one with the most. */
export async function chooseDatastore(
  client: VsphereClient,
  site: Site,
  storage: string | undefined,
  placing: Placing,
): Promise<Entity> {
  const { pod, members } = site.storage(storage, placing.host);
  if (!pod) return members[0];
  const beside = members.find((each) => each.name === placing.beside && roomOn(each) > placing.bytes);
  const advised = beside ? [] : await askStorageDrs(client, site, pod.ref, placing);
  const chosen =
    beside ??
    advised.flatMap(({ id }) =>
      members.filter((each) => each.ref.id === id && roomOn(each) >= placing.bytes),
    )[0] ??
    members.reduce((a, b) => (roomOn(b) > roomOn(a) ? b : a));
  placed.set(chosen, (placed.get(chosen) ?? 0) + (placing.bytesNow ?? placing.bytes));
  return chosen;
}

/** Best first. It asks about a VM with one such disk, and applies no advice, which could move other people's disks. */
async function askStorageDrs(
  client: VsphereClient,
  site: Site,
  storagePod: Ref,
  placing: Placing,
): Promise<Ref[]> {
  const { bytes, pool: resourcePool, folder, host } = placing;
  const devices = new DeviceChanges({ hardware: NO_HARDWARE, site, isRunning: false });
  const sizeBytes = bytes || GiB;
  devices.addDisk({ slot: "scsi0:0", file: "", options: {}, sizeBytes, create: { thin: true } });
  const disk = data("PodDiskLocator", { diskId: -devices.list.length });
  const initialVmConfig = data("VmPodConfigForPlacement", { storagePod, disk });
  const storageSpec = data("StoragePlacementSpec", {
    type: "create",
    podSelectionSpec: data("StorageDrsPodSelectionSpec", { initialVmConfig, storagePod }),
    configSpec: data("VirtualMachineConfigSpec", {
      name: "slotwise-placement",
      files: data("VirtualMachineFileInfo", { vmPathName: "" }),
      deviceChange: devices.list,
    }),
    resourcePool,
    host: host?.ref,
    folder,
  });
  const target = (await client.services()).storageResourceManager;
  try {
    const reply =
      target &&
      (await client.call({ method: "RecommendDatastores", target, args: { storageSpec }, isRead: true }));
    const { recommendations } = decode(advice, reply, "a datastore cluster");
    return recommendations.flatMap(({ action }) => action.at(-1)?.destination ?? []);
  } catch (error) {
    if (!(error instanceof VsphereError) || error.kind !== "failed") throw error;
    return [];
  }
}
