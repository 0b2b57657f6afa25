import { randomUUID } from "node:crypto";
import { fail } from "../errors";
import { asRoot } from "../model/call";
import type { Cluster } from "../model/cluster";
import type { Vm } from "../model/state";
import { volidOf } from "../model/volume-name";
import { numbered } from "../schema/field";
import { bytesOf } from "../setup/seed";
import { mergedConfig } from "../vm/config";
import { Update } from "../vm/update";

export interface CsiVolumeRequest {
  /** The lowest empty one of scsi1 to scsi29 unless stated. A stated slot is overwritten. */
  readonly slot?: string;
  /** `local-lvm` unless stated. */
  readonly storage?: string;
  /** `1G` unless stated. */
  readonly size?: string;
}

const CSI_OWNER = 9999;
const CSI_SLOTS = numbered("scsi", 30).slice(1);

/** As proxmox-csi-plugin does it: a volume of VM 9999, attached without a digest. */
export function attachCsiVolume(
  cluster: Cluster,
  vm: Vm,
  request: CsiVolumeRequest,
): { slot: string; volid: string } {
  const config = mergedConfig(vm);
  const slot =
    request.slot ?? CSI_SLOTS.find((candidate) => !(candidate in config)) ?? fail("no free lun found");
  const store = cluster.storages.forDisks(vm.node, request.storage ?? "local-lvm");
  const volume = store.allocate({
    owner: CSI_OWNER,
    stem: `vm-${CSI_OWNER}-pvc-${randomUUID()}`,
    size: bytesOf(request.size ?? "1G"),
  });
  const volid = volidOf(volume);
  const wwn = Buffer.from(`PVC-ID${slot.replace(/\D/g, "").padStart(2, "0")}`).toString("hex");
  try {
    new Update(asRoot(cluster, vm), {
      set: { [slot]: `${volid},backup=0,iothread=1,wwn=0x${wwn}` },
      remove: [],
    }).run();
  } catch (error) {
    if (!vm.pending[slot]?.startsWith(volid) && !vm.config[slot]?.startsWith(volid)) store.remove(volume);
    throw error;
  }
  return { slot, volid };
}
