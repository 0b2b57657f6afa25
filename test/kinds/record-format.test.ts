import { describe, expect, test } from "vitest";
import { decodeRecord, encodeRecord } from "../../lib/kinds/guest/record-format";
import { GiB } from "../../lib/spec/size";
import { simulatorLab } from "../support/proxmox-bed";

/** A version 1 record with every field. It is on users' VMs, so it must open in every later release. */
const VERSION_1 =
  '{"v":1,"project":"0123456789abcdef","owner":"lab-pve","key":"apps/db","id":"100",' +
  '"disks":[["boot","0123456789abcd","scsi0","","",0,{"isNew":true}],' +
  '["data","0123456789abce","scsi1","ceph:vm-100-disk-123456","10G",1,{"held":{"mbps":"5"},"unstamped":true,"preventDestroy":true}],' +
  '["tank","0123456789abcf","scsi2","/dev/sdb","513B",0,{"hostDisk":true}]],' +
  '"devices":[["cdrom","cloud-init","ide2","",0],["nic","lan","net0","BC:24:11:00:00:01",0,{"held":{"queues":"2"},"off":true}]],' +
  '"options":[[],["discard","ssd"]],"inherited":[["net1"],["scsi3","ceph:vm-100-disk-1"]],"managed":["cores"],' +
  '"marks":{"cipassword":"(secret)"},"origin":"template debian-12","adopted":true,"preventDestroy":true,"revision":"r1",' +
  '"creatingOn":"pve2","resume":true,"moving":["scsi3"],"replaced":{"volume":"ceph:vm-100-disk-0","sizeBytes":1024}}';

test("a version 1 record opens whole, and is written back as it was", () => {
  const { record } = decodeRecord(VERSION_1);
  expect(record.disks[1]).toEqual({
    kind: "disk",
    name: "data",
    id: "0123456789abce",
    slot: "scsi1",
    volume: "ceph:vm-100-disk-123456",
    sizeBytes: 10 * GiB,
    managed: ["discard", "ssd"],
    held: { mbps: "5" },
    unstamped: true,
    preventDestroy: true,
  });
  expect(encodeRecord(record)).toBe(VERSION_1);
});

test.each([
  [VERSION_1.slice(0, 80), "record-damaged", "not valid JSON"],
  [VERSION_1.replace('"id":"100",', ""), "record-damaged", '"id" is missing'],
  [VERSION_1.replace('"tank"', '"data"'), "record-damaged", "names a device twice"],
  [VERSION_1.replace("abcf", "abce"), "record-damaged", "share an id"],
  ['{"v":2,"shape":"new"}', "record-too-new", "version 2"],
])("a bad record is no record: %#", (text, code, words) => {
  expect(decodeRecord(text)).toEqual({
    damage: expect.objectContaining({ code, summary: expect.stringContaining(words) }),
  });
});

describe("fields that a later release has added", () => {
  const later = JSON.parse(VERSION_1);
  later.hooks = { ready: [], off: false };
  later.disks[1][6].tier = 0;
  later.devices[0].push({ bootable: true });
  later.inherited[1].push({ pool: "" });
  later.replaced.keptUntil = "never";

  test("are written back, wherever they stand", () => {
    expect(JSON.parse(encodeRecord(decodeRecord(JSON.stringify(later)).record))).toEqual(later);
  });

  test("cannot pass for ours", () => {
    const text = VERSION_1.replace(
      '"v":1',
      '"v":1,"others":{"vm":{"id":"7"}},"__proto__":{"resume":false}',
    ).replace('"unstamped":true', '"unstamped":true,"volume":"x"');
    const { record } = decodeRecord(text);
    expect([record.id, record.resume, record.disks[1].volume]).toEqual([
      "100",
      true,
      "ceph:vm-100-disk-123456",
    ]);
    expect(decodeRecord(encodeRecord(record)).record).toMatchObject({ id: "100" });
  });

  test("stay on a VM through its changes, and make no plan", async () => {
    const lab = await simulatorLab();
    const db = (disk, nic) => ({ db: { disks: [{ size: "1G", ...disk }], nics: [nic] } });
    const { id } = (await lab.apply(db({ name: "a" }, { name: "lan" }))).next.resources[0];
    const stored = () =>
      JSON.parse(/slotwise (.*) -->/.exec(lab.bed.controls.config(Number(id)).description)[1]);
    const record = { ...stored(), hooks: ["x"] };
    for (const [device, at] of [
      [record.disks[0], 6],
      [record.devices[0], 5],
    ])
      device[at] = { ...device[at], tier: 1 };
    await lab.bed.edit(id, { description: `<!-- slotwise ${JSON.stringify(record)} -->` });

    expect((await lab.plan(db({ name: "a" }, { name: "lan" }))).resources[0].steps).toEqual([]);
    await lab.apply(db({ name: "b", formerly: "a", size: "2G" }, { name: "wan", formerly: "lan", vlan: 5 }));
    const { hooks, disks, devices } = stored();
    expect([hooks, disks[0][0], disks[0][6], devices[0][1], devices[0][5]]).toEqual([
      ["x"],
      "b",
      { tier: 1 },
      "wan",
      { tier: 1 },
    ]);
  });
});
