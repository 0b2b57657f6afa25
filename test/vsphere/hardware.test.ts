// Shapes that a real vCenter has and vcsim never makes.
import { expect, test } from "vitest";
import { readHardware } from "../../lib/vsphere/vm/read/hardware";

const CONTROLLER = { $type: "ParaVirtualSCSIController", key: "1001", busNumber: "1" };

const chain = (fileName: string, ...parents: string[]) => ({
  fileName,
  ...(parents.length > 0 && { parent: chain(parents[0], ...parents.slice(1)) }),
});

function diskWith(fields) {
  const disk = {
    $type: "VirtualDisk",
    key: "2016",
    controllerKey: "1001",
    unitNumber: "0",
    capacityInKB: "1024",
  };
  return readHardware([CONTROLLER, { ...disk, backing: chain("[ds] db/a.vmdk"), ...fields }], "db").disks[0];
}

test("a snapshot does not change which volume a disk is", () => {
  const backing = chain("[ds] db/a-000002.vmdk", "[ds] db/a-000001.vmdk", "[ds] db/a.vmdk");
  expect(diskWith({ backing }).volume).toBe("[ds] db/a.vmdk");
});

test("a linked clone's volume is its own delta, never its template's disk", () => {
  const backing = chain("[ds] db/db-000001.vmdk", "[ds] db/db.vmdk", "[ds] debian/debian.vmdk");
  expect(diskWith({ backing }).volume).toBe("[ds] db/db.vmdk");
});

test("a disk above unit 15, or on an unknown controller, is still seen", () => {
  expect(diskWith({ unitNumber: "40", vDiskId: { id: "x" } })).toMatchObject({
    slot: "scsi1:40",
    isFirstClass: true,
  });
  expect(diskWith({ controllerKey: "9" }).slot).toBe("controller9:0");
});

test("a device that makes no sense is an error, not a device less", () => {
  expect(() => diskWith({ capacityInKB: "many" })).toThrow(
    "a device of db is not as expected, at capacityInKB",
  );
});
