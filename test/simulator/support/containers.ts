import type { SimulatorOptions, StorageDescription } from "../../../lib/simulator";
import { simulate } from "./api";

export const TEMPLATE = "local:vztmpl/debian-12-standard_12.7-1_amd64.tar.zst";

export const lxc = (vmid: number, node = "pve1") => `/nodes/${node}/lxc/${vmid}`;

const TYPES: StorageDescription["type"][] = [
  "dir",
  "nfs",
  "btrfs",
  "lvm",
  "lvmthin",
  "zfspool",
  "rbd",
  "drbd",
];

/** The default world, with one more storage of each type, named after it. */
export async function simulateContainers(options?: SimulatorOptions) {
  const bed = await simulate(options);
  for (const type of TYPES) bed.controls.setStorage(type, { type, content: ["images", "rootdir"] });
  const create = (vmid: number, params: object = {}) =>
    bed.task("POST /nodes/pve1/lxc", { vmid, ostemplate: TEMPLATE, rootfs: "local-lvm:1", ...params });
  const volumesOf = (vmid: number) => bed.controls.survey().volumes.filter(({ owner }) => owner === vmid);
  const marksOf = (vmid: number) =>
    volumesOf(vmid)
      .map(({ mark }) => mark)
      .toSorted();
  return { ...bed, create, volumesOf, marksOf };
}
