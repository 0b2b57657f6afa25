import { describe, expect, test, vi } from "vitest";
import { isDisk } from "../vcsim/support/machines";
import { startWorld } from "../vcsim/support/world";
import { deployment, sized, SLOW } from "./deployment";
import { serveProvider } from "./vcenter";

const CLONE = { template: "debian-12" };

/** A vCenter with one template, and a stack that reaches it through VMware's provider. */
async function vsphereDeployment(template = {}) {
  const { vcenter, admin, datastores } = await startWorld();
  await admin.addTemplate(CLONE.template, template);
  const cluster = { defaults: { storage: "LocalDS_0", network: "VM Network" } };
  return {
    ...deployment("vsphere", { env: await serveProvider(vcenter), cluster }),
    vcenter,
    admin,
    datastores,
  };
}

describe("VMware's provider", SLOW, () => {
  test("a clone is made from a template with one controller, and inherits from it", async () => {
    const site = await vsphereDeployment({ numCPUs: 4, numCoresPerSocket: 2, cpuHotAddEnabled: true });
    await site.deploy({ db: CLONE });
    const vm = await site.admin.vm("db");
    expect(vm).toMatchObject({ isOn: true, cores: 4, disks: { "scsi0:0": { gib: 3 } } });
    expect(vm.controllers.scsi0.type).toBe("VirtualLsiLogicController");
    expect(vm.config.value("hardware.numCoresPerSocket")).toBe("2");
    expect(vm.config.value("cpuHotAddEnabled")).toBe("true");
  });

  test("takes each kind of prop, on a clone and on a blank VM, and then plans no change", async () => {
    const site = await vsphereDeployment();
    const clone = {
      ...CLONE,
      name: "db 100%",
      description: "a ${b}",
      node: "DC0_C0_H1",
      cores: 4,
      memory: "2G",
      balloon: "1G",
      restart: "auto",
      bootDisk: { size: "8G" },
      disks: [
        { name: "a", size: "1G", bus: "sata", thin: false, storage: "LocalDS_1" },
        { name: "b", size: "1G", slot: "scsi1:8", extra: { diskMode: "independent_persistent" } },
        { name: "c", size: "1G", bus: "nvme" },
      ],
      nics: [{ name: "a", ipv4: "192.0.2.1/24", model: "e1000e" }],
      cloudInit: { user: "ops" },
      vsphere: { resourcePool: "DC0_C0_RP1", extra: { "a.b": true, numCoresPerSocket: 2 } },
    };
    await site.deploy({ clone });
    const cdroms = [{ name: "a", iso: "[LocalDS_0] a.iso" }, { name: "b" }];
    await site.deploy({ clone, blank: { bootDisk: { size: "4G" }, secureBoot: true, cdroms } });
    expect(Object.values((await site.admin.vm("blank")).cdroms)).toContain("[LocalDS_0] a.iso");

    await site.deploy({ clone: { ...clone, memory: "4G" } });
    expect(await site.admin.vm("db 100%25")).toMatchObject({
      isOn: true,
      memoryMb: 4096,
      annotation: "a ${b}",
      pool: "DC0_C0_RP1",
      extraConfig: { "a.b": "TRUE", "sched.mem.maxmemctl": "3072" },
      disks: {
        "scsi0:0": { gib: 8 },
        "sata0:0": { isThin: false, file: expect.stringContaining("[LocalDS_1]") },
        "scsi1:8": { mode: "independent_persistent" },
        "nvme0:0": { gib: 1 },
      },
    });
  });

  test("takes tags, allocations, nested virtualization and eager zeroing", async () => {
    const site = await vsphereDeployment();
    await site.vcenter.rest.addCategory("env", ["prod", "test"]);
    const vsphere = { nestedVirtualization: true, cpuReservationMhz: 500, memoryLimit: "2G" };
    const db = { ...CLONE, vsphere, disks: [{ name: "a", size: "1G", eagerZeroed: true }] };
    await site.deploy({ db: { ...db, tags: ["env/test"] } });
    await site.deploy({ db: { ...db, tags: ["env/prod"] } });
    const { ref, config, disks } = await site.admin.vm("db");
    const values = ["nestedHVEnabled", "cpuAllocation.reservation", "memoryAllocation.limit"].map((path) =>
      config.value(path),
    );
    expect([await site.vcenter.rest.tags(ref), values, disks["scsi0:1"].isEagerZeroed]).toEqual([
      ["env/prod"],
      ["true", "500", "2048"],
      true,
    ]);
  });

  test("disks keep their slots and files while others are removed, added, grown and reordered", async () => {
    const site = await vsphereDeployment();
    await site.deploy({ db: { ...CLONE, disks: sized({ a: "1G", b: "2G", c: "3G" }) } });
    const before = (await site.admin.vm("db")).disks;
    const files = ["scsi0:1", "scsi0:2", "scsi0:3"].map((slot) => before[slot].file);
    for (const file of files) site.datastores.setData(file, file);

    await site.deploy({ db: { ...CLONE, disks: sized({ d: "4G", c: "5G", b: "2G" }) } });
    expect((await site.admin.vm("db")).disks).toEqual({
      "scsi0:0": before["scsi0:0"],
      "scsi0:2": before["scsi0:2"],
      "scsi0:3": { ...before["scsi0:3"], gib: 5 },
      "scsi0:4": expect.objectContaining({ gib: 4 }),
    });

    expect(files.map((file) => site.datastores.dataOf(file))).toEqual(files);

    // vSphere erases only the disks that are attached. vcsim takes the whole folder, so they are seen just before.
    const erased: string[] = [];
    const { vcsim } = site.vcenter;
    const task = vcsim.task.bind(vcsim);
    vi.spyOn(vcsim, "task").mockImplementation(async (method, vm, args) => {
      if (method === "Destroy_Task") {
        const { devices } = await site.vcenter.machines.hardwareOf(vm);
        erased.push(...devices.filter(isDisk).map((disk) => disk.get("backing.fileName").text));
        erased.push(...files.filter((file) => !site.datastores.exists(file)));
      }
      return task(method, vm, args);
    });
    await site.terraform("destroy", "-auto-approve");
    expect(erased).toEqual([before["scsi0:0"].file]);
  });

  test("NICs keep their MACs and networks when the list is reordered, and the last one goes", async () => {
    const site = await vsphereDeployment();
    await site.admin.addNetwork("10.0.0.0%2f24");
    const [a, b, c] = [
      { name: "a" },
      { name: "b", network: "10.0.0.0/24" },
      { name: "c", network: "DC0_DVPG0" },
    ];
    await site.deploy({ db: { ...CLONE, nics: [a, b, c] } });
    const before = Object.values((await site.admin.vm("db")).nics);
    expect(before.map(({ network }) => network)).toEqual(["VM Network", "10.0.0.0%2f24", undefined]);

    await site.deploy({ db: { ...CLONE, nics: [b, a] } });
    expect(Object.values((await site.admin.vm("db")).nics)).toEqual(before.slice(0, 2));
  });

  test("CSI volumes on a controller above ours are untouched, and stop a destroy", async () => {
    const site = await vsphereDeployment();
    const db = { ...CLONE, foreignSlots: "scsi1:0-scsi1:15" };
    await site.deploy({ db: { ...db, disks: sized({ a: "1G" }) } });
    const device = { $type: "ParaVirtualSCSIController", key: -1, busNumber: 1, sharedBus: "noSharing" };
    await site.admin.reconfigure("db", { deviceChange: { operation: "add", device } });
    const files = [await site.admin.attachForeignDisk("db", "scsi1:0")];
    await site.expectNoChanges();

    await site.deploy({ db: { ...db, memory: "2G", disks: sized({ a: "2G", b: "1G" }) } }, async () =>
      files.push(await site.admin.attachForeignDisk("db", "scsi1:1")),
    );
    const { disks, memoryMb } = await site.admin.vm("db");
    expect([disks["scsi1:0"].file, disks["scsi1:1"].file, memoryMb]).toEqual([...files, 2048]);
    await expect(site.terraform("plan", "-destroy")).rejects.toThrow("prevent_destroy");
  });

  test("renames move nothing, and do not get a lost lock past the slot guard", async () => {
    const site = await vsphereDeployment();
    await site.deploy({ db: { ...CLONE, disks: sized({ a: "1G", b: "1G", c: "1G" }) } });
    const before = await site.admin.vm("db");
    const disks = [...sized({ a: "1G", c: "1G" }), { name: "log", formerly: "b", size: "1G" }];
    await site.deploy({ pg: { ...CLONE, formerly: "db", disks } });
    expect(await site.admin.vm("db")).toMatchObject({ disks: before.disks, nics: before.nics });

    site.loseLock();
    expect(
      await site.refusal({ sql: { ...CLONE, formerly: "pg", disks: sized({ log: "1G", c: "1G" }) } }),
    ).toContain("The disk log was deployed at scsi0:2, and would now be at scsi0:1.");
  });
});
