import { fail } from "../../errors";
import type { Cluster } from "../../model/cluster";
import type { Vm } from "../../model/state";
import type { Log } from "../../model/tasks";
import { drivesOf, isCloudInit } from "../drive";
import { checkDrives, checkNics, checkPassthrough } from "./devices";
import { checkCpus, checkDisplay, checkFirmware, checkMachine } from "./machine";
import { checkMemory } from "./memory";

const CHECKS = [
  checkMachine,
  checkFirmware,
  checkPassthrough,
  checkCpus,
  checkDisplay,
  checkMemory,
  checkDrives,
  checkNics,
];

/** Fails as a start on `node` would, for all that is not about volumes. */
export function checkHardware(cluster: Cluster, { vmid, config }: Vm, node: string, log: Log): void {
  for (const check of CHECKS) check({ cluster, host: cluster.node(node), vmid, config, log });
}

export function checkVolumes(cluster: Cluster, { node, config }: Vm): void {
  for (const [, drive] of drivesOf(config)) {
    const location = cluster.storages.locate(node, drive.file);
    if (!location) continue;
    const { id, content } = cluster.storages.active(node, location.store.storage.id).storage;
    if (!content.includes(location.content))
      fail(`storage '${id}' does not support content-type '${location.content}'`);
    if (!isCloudInit(drive)) cluster.storages.existing(node, drive.file);
  }
}

export { reservePciDevices } from "./passthrough";
