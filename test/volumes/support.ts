import { Vm, Volume } from "slotwise";
import { expect, onTestFinished } from "vitest";
import { simulatorLab } from "../support/proxmox-bed";

export const ON_CEPH = { size: "10G", storage: "ceph" };

/** A VM's `has` lists the keys of its Volumes, or gives them by the name of the disk. */
export const stackOf =
  (vms, volumes = { data: ON_CEPH }) =>
  (pve) => {
    const made = Object.fromEntries(
      Object.entries(volumes).map(([key, props]) => [key, new Volume(pve, key, props)]),
    );
    const declared = {};
    for (const [key, { has = [], after, ...props }] of Object.entries(vms)) {
      const named = Array.isArray(has) ? has.map((each) => [each, each]) : Object.entries(has);
      const disks = named.map(([name, volume]) => ({ name, volume: made[volume] }));
      const dependsOn = after && [declared[after]];
      declared[key] = new Vm(pve, key, { bootDisk: { size: "1G" }, disks, dependsOn, ...props });
    }
  };

const guestNamed = ({ bed }, name) => bed.controls.survey().guests.find(({ config }) => config.name === name);

export const idOf = (lab, name) => guestNamed(lab, name)?.vmid;

export const holderOf = (lab, key = "data") => idOf(lab, `slotwise-volume-${key}`);

/** Each that is filed under the Volume's holder. */
export const volumesOf = (lab, key = "data") =>
  lab.bed.controls.volumes().filter(({ volid }) => volid.includes(`vm-${holderOf(lab, key)}-`));

/** The name of the guest, for each slot that has the volume or is about to. */
const usersOfVolume = (controls, volid) =>
  controls.survey().guests.flatMap(({ config, references }) => {
    const slots = references.filter((each) => each.volid === volid && !each.snapshot).map(({ slot }) => slot);
    return [...new Set(slots)].map(() => config.name);
  });

export const usersOf = (lab, key = "data") => usersOfVolume(lab.bed.controls, volumesOf(lab, key)[0].volid);

/** Its test fails if any volume is in two slots at any time, or if a disk is ever moved. */
export async function volumeLab(options?) {
  const lab = await simulatorLab(options);
  const { controls } = lab.bed;
  const doubled = new Set();
  const look = () => {
    const uses = controls
      .survey()
      .guests.flatMap(({ vmid, references }) =>
        references
          .filter(({ snapshot, volid }) => !snapshot && /:(?:\d+\/)?vm-/.test(volid))
          .map((each) => ({ vmid, ...each })),
      );
    for (const { vmid, slot, volid } of uses)
      if (uses.some((each) => each.volid === volid && (each.vmid !== vmid || each.slot !== slot)))
        doubled.add(volid);
  };
  const stopWatching = controls.intercept(({ method }) => {
    // Only a write can end such a state.
    if (method !== "GET") look();
  });
  onTestFinished(() => {
    look();
    expect([...doubled]).toEqual([]);
    expect(controls.requests.filter(({ path }) => path.endsWith("/move_disk"))).toEqual([]);
  });
  return Object.assign(lab, { controls, stopWatching });
}
