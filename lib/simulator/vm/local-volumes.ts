import { volumesIn } from "../container/mount";
import type { Cluster } from "../model/cluster";
import type { Vm } from "../model/state";
import type { Location } from "../model/storages";
import { isUnusedSlot, newDiskRequest, type Drive } from "./drive";

/** A volume, host path or host CD drive that another node cannot reach. */
export interface LocalVolume {
  /** Of the first place that names it: the config, then what is pending, then the snapshots. */
  readonly slot: string;
  readonly drive: Drive;
  /** Absent for what is on no storage. */
  readonly location?: Location;
  readonly isAttached: boolean;
  isPending: boolean;
  readonly snapshots: string[];
}

export function localVolumesOf(cluster: Cluster, vm: Vm): LocalVolume[] {
  const byVolid = new Map<string, LocalVolume>();
  const sections = [
    { name: undefined, config: vm.config },
    { name: undefined, config: vm.pending },
    ...vm.snapshots,
  ];
  for (const { name, config } of sections) {
    for (const [slot, drive] of volumesIn(vm, config)) {
      // A container allocates what is pending only when it stops.
      if (newDiskRequest(drive)) continue;
      const location = cluster.storages.locate(vm.node, drive.file);
      // `shared=1` is believed of a host path only.
      if (location ? location.store.storage.shared : drive.file === "none" || drive.shared === "1") continue;
      const isAttached = config === vm.config && !isUnusedSlot(slot);
      const local = byVolid.get(drive.file) ?? {
        slot,
        drive,
        location,
        isAttached,
        isPending: false,
        snapshots: [],
      };
      if (name) local.snapshots.push(name);
      if (config === vm.pending) local.isPending = true;
      byVolid.set(drive.file, local);
    }
  }
  return [...byVolid.values()];
}
