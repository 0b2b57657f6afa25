import { Lab } from "../support/lab";
import { simulatorBed } from "../support/proxmox-bed";

const FILES = ["images", "iso", "import"];

/** One of each kind that people have. */
export const STORAGES = {
  directory: { type: "dir", content: FILES },
  nfs: { type: "nfs", content: FILES },
  cifs: { type: "cifs", content: FILES },
  btrfs: { type: "btrfs" },
  thick: { type: "lvm" },
  chains: { type: "lvm", snapshotAsVolumeChain: true },
  thin: { type: "lvmthin" },
  zfs: { type: "zfspool" },
  rbd: { type: "rbd" },
  plugin: { type: "drbd" },
};

/** The default world, with these storages beside its own. */
export async function labWith(storages, options = {}) {
  const bed = await simulatorBed(options);
  for (const [id, storage] of Object.entries(storages)) bed.controls.setStorage(id, storage);
  return Object.assign(new Lab(bed), { controls: bed.controls });
}

export const disk = (storage, more = {}) => ({ name: "data", size: "1G", storage, ...more });

/** Every privilege but these, and then what `acl` adds. */
export async function tokenWithout(lab, lacking: RegExp, acl = {}) {
  const all = Object.keys((await lab.bed.get("/access/permissions", { path: "/" }))["/"]);
  const token = lab.bed.controls.addToken("limited", {
    "/": all.filter((each) => !lacking.test(each)),
    ...acl,
  });
  lab.env = { PROXMOX_VE_API_TOKEN: token };
}
