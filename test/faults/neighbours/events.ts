import { isAttached } from "../../checker/world";
import type { Site } from "./site";

export const pick = (list, n: number) => list[n % list.length];

const BORROWER = 400;
const CONTAINER = 401;

/** The volume of a named disk, or else of the boot disk. */
function diskOf(vm, name: string) {
  const entry = vm.record.disks.find((each) => each.name === name) ?? vm.record.disks[0];
  const current = vm.references.filter(({ snapshot }) => !snapshot);
  return (
    current.find(({ serial }) => serial === entry?.id) ?? current.find(({ volid }) => volid === entry?.volid)
  );
}

const hasUnused = ({ config }) => Object.keys(config).some((key) => key.startsWith("unused"));

/** What people do by hand. Each is given the simulator's controls and a managed VM that exists. */
export const EVENTS = {
  "someone lends the disk to another guest"(controls, vm, { disk, n }) {
    const volid = diskOf(vm, disk)?.volid;
    if (!volid) return;
    if (n % 3 === 2) return controls.addContainer(vm.node, CONTAINER, { mp0: `${volid},mp=/srv` });
    if (!controls.vmids().includes(BORROWER)) controls.addVm(vm.node, BORROWER, { name: "borrower" });
    const slot = controls.attachVolume(BORROWER, volid);
    if (n % 3 === 0) return;
    controls.snapshot(BORROWER, `with-${slot}`);
    controls.editConfig(BORROWER, {}, [slot]);
  },
  "someone swaps the volumes' names": (controls, { vmid }) =>
    controls.swapVolumeNames(vmid, "scsi1", "scsi2"),
  "someone moves the disk"(controls, vm, { disk, n }) {
    const held = diskOf(vm, disk);
    if (held && isAttached(held))
      controls.moveDisk(vm.vmid, held.slot, pick(["ceph", "local-lvm", "linstor"], n));
  },
  "someone detaches the disk"(controls, vm, { disk }) {
    // Two equal volumes that have both lost their serials could be told apart by nobody.
    const held = diskOf(vm, disk);
    if (held && isAttached(held) && !hasUnused(vm)) controls.editConfig(vm.vmid, {}, [held.slot]);
  },
  "someone erases the disk, and adds their own under its volume name"(controls, vm, { disk }) {
    const held = diskOf(vm, disk);
    if (!held) return;
    if (isAttached(held)) controls.editConfig(vm.vmid, {}, [held.slot]);
    const unused = Object.entries(controls.config(vm.vmid)).find(([, value]) => value === held.volid)?.[0];
    if (!unused) return;
    controls.editConfig(vm.vmid, {}, [unused]);
    controls.addVolume(vm.node, held.volid, 7 * 2 ** 30);
    controls.editConfig(vm.vmid, {
      [isAttached(held) ? held.slot : "scsi20"]: `${held.volid},serial=theirs`,
    });
  },
  "someone adds a disk": (controls, { vmid }, { n }) =>
    controls.editConfig(vmid, { scsi21: `${pick(["local-lvm", "ceph", "linstor"], n)}:5,serial=added` }),
  "someone pastes older Notes back"(controls, vm, { n }, site: Site) {
    const { vmid } = vm;
    const older = site.notes.get(vmid).slice(0, -1).toReversed();
    if (older.length === 0) return;
    controls.editConfig(vmid, { description: pick(older, n) });
    site.checker.lineage.forget(site.checker.ledger.of(vm));
  },
  "someone deletes the VM": (controls, { vmid }) => controls.deleteVm(vmid),
  "someone takes a snapshot": (controls, { vmid }, { n }) => controls.snapshot(vmid, `snap${n}`),
  "someone rolls back": (controls, { vmid }) => controls.rollback(vmid),
  "someone restores a backup": (controls, { vmid }) => controls.backupAndRestore(vmid),
  "someone clones the VM": (controls, { vmid, config }, { n }) =>
    controls.cloneByHand(vmid, 500 + n, { linked: config.template === "1" }),
};
