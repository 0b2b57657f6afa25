import { describe, expect, test } from "vitest";
import { startLab, TEMPLATE } from "./support/lab";

const disk = (name: string, more = {}) => ({ name, size: "1G", ...more });
const db = (...disks) => ({ db: { template: TEMPLATE, disks } });

describe("slots", () => {
  test("skip unit 7, and add controllers of the type that the guest already has", async () => {
    const { lab, admin } = await startLab();
    await lab.apply(
      db(
        { name: "data", count: 16, size: "1G" },
        disk("fast", { bus: "nvme" }),
        disk("far", { slot: "scsi3:15" }),
      ),
    );

    const { disks, controllers } = await admin.vm("db");
    const units = [0, 1, 2, 3, 4, 5, 6, 8, 9, 10, 11, 12, 13, 14, 15].map((unit) => `scsi0:${unit}`);
    expect(Object.keys(disks).toSorted()).toEqual(
      [...units, "scsi1:0", "scsi1:1", "scsi3:15", "nvme0:0"].toSorted(),
    );
    expect(["scsi1", "scsi2", "scsi3"].map((bus) => controllers[bus]?.type)).toEqual([
      "VirtualLsiLogicController",
      undefined,
      "VirtualLsiLogicController",
    ]);
  });

  test("a changed pin moves the same file, and waits for a restart", async () => {
    const { lab, admin } = await startLab();
    await lab.apply(db(disk("data")));
    const { file } = (await admin.vm("db")).disks["scsi0:1"];
    const moved = db(disk("data", { slot: "scsi1:2" }));

    expect((await lab.apply(moved)).next.resources[0].waiting).not.toEqual([]);
    await lab.apply(moved, { allow: ["restart"] });
    expect(await admin.vm("db")).toMatchObject({ isOn: true, disks: { "scsi1:2": { file } } });
  });

  test.each([false, true])(
    "devicePath is the UUID's WWN (vSphere draws its own UUIDs: %s)",
    async (draws) => {
      const { lab, admin, vcenter } = await startLab();
      vcenter.machines.ignoresDiskUuids = draws;
      const stack = db(disk("data"));
      const { next } = await lab.apply(stack);

      const { disks, config } = await admin.vm("db");
      const wwn = `/dev/disk/by-id/wwn-0x${disks["scsi0:1"].uuid?.replaceAll("-", "").toLowerCase()}`;
      expect((await lab.vm(stack, "db")).disks.data.devicePath).toBe(wwn);
      expect(wwn).toMatch(/wwn-0x6000c2951075e00000[\da-f]{14}$/);
      expect([config.value("flags.diskUuidEnabled"), next.resources[0].waiting]).toEqual(["true", []]);
    },
  );
});

describe("data", () => {
  test("a removed disk is kept, comes back with its data, and only prune erases it", async () => {
    const { lab, admin, datastores } = await startLab();
    await lab.apply(db(disk("a"), disk("b", { size: "2G" }), disk("c")));
    const { file } = (await admin.vm("db")).disks["scsi0:2"];
    datastores.setData(file, "precious");

    await lab.apply(db(disk("a"), disk("c"), disk("d")));
    expect(Object.keys((await admin.vm("db")).disks).toSorted()).toEqual([
      "scsi0:0",
      "scsi0:1",
      "scsi0:3",
      "scsi0:4",
    ]);
    await lab.apply(db(disk("b", { size: "3G" }), disk("a"), disk("c"), disk("d")));
    expect((await admin.vm("db")).disks["scsi0:2"]).toMatchObject({ file, gib: 3 });
    expect(datastores.dataOf(file)).toBe("precious");

    await lab.apply(db(disk("a")));
    expect(datastores.exists(file)).toBe(true);
    await lab.apply(db(disk("a")), { mode: "prune" });
    expect(datastores.disks()).toHaveLength(3);
  });

  test("a kept disk that another VM uses is neither erased nor attached", async () => {
    const { lab, admin } = await startLab();
    await lab.apply(db(disk("data")));
    const { file } = (await admin.vm("db")).disks["scsi0:1"];
    await lab.apply(db());
    await admin.addVm("rescue");
    await admin.attachForeignDisk("rescue", "scsi0:1", file);

    expect(await lab.refusal(db(), { mode: "prune" })).toContain("in use by the VM rescue");
    expect(await lab.refusal(db(), { mode: "destroy" })).toContain("in use by the VM rescue");
    expect(await lab.refusal(db(disk("data")))).toContain("in use by the VM rescue");
  });

  test("nor is one that a VM comes to use after the review, or that an orphaned VM may use", async () => {
    const { lab, admin, vcenter, datastores } = await startLab();
    await lab.apply(db(disk("data")));
    const { file } = (await admin.vm("db")).disks["scsi0:1"];
    await lab.apply(db());
    vcenter.connectionStates.set((await admin.addVm("forgotten")).text, "orphaned");
    expect(await lab.refusal(db(), { mode: "prune" })).toMatch(/forgotten.*--allow unreadable/);

    const between = async () => {
      await admin.addVm("rescue");
      await admin.attachForeignDisk("rescue", "scsi0:1", file);
    };
    const { problems } = await lab.tryApply(db(), { mode: "prune", allow: ["unreadable"], between });
    expect(problems).toContain("in use by the VM rescue");
    expect(datastores.exists(file)).toBe(true);
  });

  test("a vCenter is known by its own id", async () => {
    const { lab } = await startLab();
    const { marks } = await lab.withRun(db(), (run) => run.identify());
    expect(marks).toEqual([expect.stringMatching(/^[0-9a-f-]{36}$/)]);
  });

  test("a disk moves to another datastore while the VM runs, and foreign disks stay", async () => {
    const { lab, admin, datastores, proxy } = await startLab();
    await lab.apply(db(disk("data"), disk("logs", { storage: "LocalDS_1", thin: false })));
    const foreign = await admin.attachForeignDisk("db", "scsi0:5");
    datastores.setData((await admin.vm("db")).disks["scsi0:1"].file, "precious");
    await lab.apply(db(disk("data", { storage: "LocalDS_1" }), disk("logs")));

    const { disks } = await admin.vm("db");
    expect(disks["scsi0:1"]).toMatchObject({ file: expect.stringContaining("[LocalDS_1]"), isThin: true });
    expect(disks["scsi0:2"]).toMatchObject({
      file: expect.stringContaining("[LocalDS_1] db/logs_"),
      isThin: false,
    });
    expect([datastores.dataOf(disks["scsi0:1"].file), disks["scsi0:5"].file]).toEqual(["precious", foreign]);
    expect(proxy.named("ShutdownGuest")).toEqual([]);
  });

  test("an adopted disk is still known after someone else's Storage vMotion has renamed it", async () => {
    const { lab, admin, datastores } = await startLab();
    await admin.addVm("old");
    const stack = { old: { adopt: true, bootDisk: { size: "3G" } } };
    await lab.apply(stack);
    const before = (await admin.vm("old")).disks["scsi0:0"];
    const datastore = await admin.find("Datastore", "LocalDS_1");
    await admin.onVm("old", "RelocateVM_Task", { spec: { disk: { diskId: before.key, datastore } } });

    expect(await lab.changes(stack)).toEqual([]);
    await lab.apply({ old: { adopt: true, bootDisk: { size: "4G" } } });
    expect((await admin.vm("old")).disks["scsi0:0"]).toMatchObject({ gib: 4, uuid: before.uuid });
    await lab.apply(stack, { mode: "destroy" });
    expect(datastores.disks()).toHaveLength(1);
  });

  test("a rebuild swaps the boot disk, and keeps the id, the MAC and the data", async () => {
    const { lab, admin, datastores } = await startLab();
    const stack = { db: { ...db(disk("data")).db, bootDisk: { size: "8G" } } };
    await lab.apply(stack);
    const before = await admin.vm("db");
    datastores.setData((await admin.vm(TEMPLATE)).disks["scsi0:0"].file, "a newer system");
    await lab.apply(stack, { rebuild: ["db"] });

    const after = await admin.vm("db");
    expect(after).toMatchObject({
      isOn: true,
      nics: before.nics,
      disks: { "scsi0:0": { gib: 8 }, "scsi0:1": before.disks["scsi0:1"] },
    });
    expect(datastores.dataOf(after.disks["scsi0:0"].file)).toBe("a newer system");
    expect(datastores.exists(before.disks["scsi0:0"].file)).toBe(false);
  });

  test("a disk's mode is set through extra, and goes back when it is no longer stated", async () => {
    const { lab, admin } = await startLab();
    await lab.apply(
      db(disk("data", { extra: { diskMode: "independent_persistent", sharing: "sharingNone" } })),
    );
    expect((await admin.vm("db")).disks["scsi0:1"].mode).toBe("independent_persistent");
    await lab.apply(db(disk("data")), { allow: ["restart"] });
    expect((await admin.vm("db")).disks["scsi0:1"].mode).toBe("persistent");
  });

  test("snapshots and linked clones refuse at plan what vSphere would refuse later", async () => {
    const { lab, admin } = await startLab();
    const linked = { template: TEMPLATE, clone: "linked" as const };
    const grown = { web: { ...linked, bootDisk: { size: "9G" } } };
    expect(await lab.refusal(grown)).toContain("cannot grow a disk of a linked clone");
    await lab.apply({ web: linked, ...db(disk("data")) });
    expect((await admin.vm("web")).disks["scsi0:0"].parent).toContain(TEMPLATE);
    expect(await lab.refusal({ ...grown, ...db(disk("data")) })).toContain(
      "cannot grow a disk of a linked clone",
    );

    await admin.snapshot("db");
    expect(await lab.refusal({ web: linked, ...db(disk("data", { size: "2G" })) })).toContain(
      "snapshots, vSphere cannot grow",
    );
    expect(await lab.refusal({ web: linked, ...db() })).toContain("cannot be detached safely");
  });
});

describe("destroy", () => {
  test("detaches a foreign disk first, and erases ours, kept ones included", async () => {
    const { lab, admin, datastores } = await startLab();
    await lab.apply(db(disk("data"), disk("old", { storage: "LocalDS_1" })));
    await lab.apply(db(disk("data")));
    const foreign = await admin.attachForeignDisk("db", "scsi0:4");
    await lab.apply({});

    expect(await admin.vmNames()).toEqual([TEMPLATE]);
    expect(datastores.disks().filter((file) => !file.includes(TEMPLATE))).toEqual([foreign]);
    expect(datastores.dataOf(foreign)).toBe("someone else's data");
  });

  test.each(["PowerOffVM_Task", "ReconfigVM_Task"])(
    "spares a disk that is attached just before %s",
    async (method) => {
      const { lab, admin, datastores, proxy } = await startLab();
      await lab.apply(db());
      const files = [await admin.attachForeignDisk("db", "scsi0:1")];
      proxy.intercept(method, {
        before: async () => files.push(await admin.attachForeignDisk("db", "scsi0:2")),
      });
      await lab.apply({});
      expect(files.map((file) => datastores.exists(file))).toEqual([true, true]);
    },
  );

  test("spares a disk that is attached while kept ones are being erased", async () => {
    const { lab, admin, datastores, proxy } = await startLab();
    await lab.apply(db(disk("old")));
    await lab.apply(db());
    const file = "[LocalDS_0] fcd/late.vmdk";
    proxy.intercept("DeleteVirtualDisk_Task", {
      before: () => admin.attachForeignDisk("db", "scsi0:2", file),
    });
    await lab.apply({});
    expect(datastores.exists(file)).toBe(true);
  });

  test("is refused while the VM's folder holds a disk that someone else made, attached or not", async () => {
    const { lab, admin, datastores } = await startLab();
    await lab.apply(db());
    datastores.describe("[LocalDS_0] db/loose.vmdk", { capacityKb: 1024, uuid: "" });
    expect(await lab.refusal({})).toContain("could erase [LocalDS_0] db/loose.vmdk");
    await admin.attachForeignDisk("db", "scsi0:1", "[LocalDS_0] db/by-hand.vmdk");
    expect(await lab.refusal({})).toContain("would erase [LocalDS_0] db/by-hand.vmdk");
  });
});
