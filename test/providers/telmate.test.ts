import { describe, expect, test } from "vitest";
import { sized, SLOW } from "./deployment";
import { telmateDeployment, volumeOf } from "./proxmox";

const CLONE = { template: "debian-12" };

describe("Telmate's provider", SLOW, () => {
  test("disks keep their slots and volumes while others are removed, added, grown and reordered", async () => {
    const site = await telmateDeployment();
    await site.deploy({ db: { ...CLONE, disks: sized({ a: "1G", b: "2G", c: "3G" }) } });
    const before = site.config();

    await site.deploy({ db: { ...CLONE, disks: sized({ d: "4G", c: "5G", b: "2G" }) } });
    const after = site.config();
    expect(after).toMatchObject({
      scsi0: before.scsi0,
      scsi2: before.scsi2,
      unused0: volumeOf(before.scsi1),
    });
    expect(after).not.toHaveProperty("scsi1");
    expect(after.scsi3).toBe(before.scsi3.replace("size=3G", "size=5G"));
    expect(after.scsi4).toContain("size=4G");

    await site.deploy({ db: { ...CLONE, disks: sized({ b: "2G", d: "4G" }) } });
    expect(site.config()).toMatchObject({ scsi2: after.scsi2, scsi4: after.scsi4 });
    expect(site.volumes()).toEqual(expect.arrayContaining([before.scsi1, before.scsi3].map(volumeOf)));
    expect(site.controls.startCount(site.vmidOf("db"))).toBe(1);
  });

  test("NICs keep their slots, MACs and addresses when the middle one goes and the list is reordered", async () => {
    const site = await telmateDeployment();
    const [a, b, c] = ["a", "b", "c"].map((name, index) => ({ name, ipv4: `192.0.2.${index + 1}/24` }));
    await site.deploy({ db: { ...CLONE, restart: "auto", nics: [a, b, c] } });
    const { net0, net2, ipconfig0, ipconfig2 } = site.config();
    expect(ipconfig2).toBe("ip=192.0.2.3/24");

    await site.deploy({ db: { ...CLONE, restart: "auto", nics: [c, a] } });
    expect(site.config()).toMatchObject({ net0, net2, ipconfig0, ipconfig2 });
    expect(Object.keys(site.config()).filter((key) => /^(?:net|ipconfig)1$/.test(key))).toEqual([]);
    expect(site.controls.isRunning(site.vmidOf("db"))).toBe(true);
  });

  test.for([
    ["beside a clone's boot disk", CLONE],
    ["beside a blank VM's boot disk", { bootDisk: { size: "8G" } }],
    [
      "on a bus that has only an empty CD drive",
      { bootDisk: { size: "8G", bus: "virtio" }, cdroms: [{ name: "empty", slot: "scsi30" }] },
    ],
  ] as const)("CSI volumes %s are untouched, and outlive the VM", async ([, origin]) => {
    const site = await telmateDeployment();
    const db = { ...origin, power: "stopped", foreignSlots: "scsi1-scsi24" };
    await site.deploy({ db: { ...db, memory: "2G" } });
    const attach = () => {
      const { slot } = site.controls.attachCsiVolume(site.vmidOf("db"));
      return { [slot]: site.config()[slot] };
    };
    const foreign = attach();
    await site.expectNoChanges();

    await site.deploy({ db: { ...db, memory: "4G" } }, () => Object.assign(foreign, attach()));
    expect(Object.values(foreign)).toEqual([
      expect.stringContaining("wwn="),
      expect.stringContaining("wwn="),
    ]);
    expect(site.config()).toMatchObject({ ...foreign, memory: "4096" });

    await site.deploy({ db: { ...db, memory: "4G", disks: sized({ data: "1G" }) } });
    expect(site.config()).toMatchObject(foreign);

    await site.terraform("destroy", "-auto-approve");
    expect(site.vmidOf("db")).toBeUndefined();
    expect(site.volumes()).toEqual(expect.arrayContaining(Object.values(foreign).map(volumeOf)));
  });

  test("a linked clone of a raw template on a directory is grown", async () => {
    const config = { name: "raw", template: 1, scsi0: "local:3,format=raw", boot: "order=scsi0" };
    const site = await telmateDeployment({ world: { vms: [{ vmid: 9000, config }] } });
    const bootDisk = { size: "8G", storage: "local", format: "qcow2" };
    await site.deploy({ db: { template: "raw", clone: "linked", bootDisk } });
    expect(site.config().scsi0).toMatch(/^local:9000\/base-9000-disk-0\.raw\/.*\.qcow2,.*size=8G/);
  });

  test("renames move nothing, and do not get a lost lock past the slot guard", async () => {
    const site = await telmateDeployment();
    await site.deploy({ db: { ...CLONE, disks: sized({ a: "1G", b: "1G", c: "1G" }) } });
    const before = site.config();
    const renamed = [{ name: "log", formerly: "b", size: "1G" }, ...sized({ c: "1G" })];
    await site.deploy({ pg: { ...CLONE, formerly: "db", disks: renamed } });
    expect(site.config()).toMatchObject({ scsi2: before.scsi2, scsi3: before.scsi3, net0: before.net0 });

    site.loseLock();
    expect(
      await site.refusal({ sql: { ...CLONE, formerly: "pg", disks: sized({ log: "1G", c: "1G" }) } }),
    ).toContain("The disk log was deployed at scsi2, and would now be at scsi1.");
  });
});
