import { describe, expect, test } from "vitest";
import { GiB } from "../../lib/spec/size";
import { SourceLab } from "../import/support";
import { startLab, TEMPLATE } from "./support/lab";
import { Refusal } from "./support/xml";

const db = (props = {}) => ({ db: { template: TEMPLATE, ...props } });
const disk = (name: string, more = {}) => ({ name, size: "1G", ...more });
const ALLOCATED = { cpuReservationMhz: 500, cpuLimitMhz: 2000, memoryReservation: "512M", memoryLimit: "2G" };

describe("a content library", () => {
  async function startLibrary(name = "Images") {
    const world = await startLab();
    const { admin, rest } = world;
    await rest.addLibrary(
      name,
      await admin.find("Datastore", "LocalDS_1"),
      await admin.find("VirtualMachine", TEMPLATE),
    );
    return world;
  }
  const from = (item: string, props = {}) =>
    db({ template: `library:Images/${item}`, disks: [disk("data")], ...props });

  test("has VM templates, which are cloned and rebuilt from like any other", async () => {
    const { lab, proxy } = await startLibrary();
    await lab.apply(from("golden"));
    await lab.apply(from("golden"), { rebuild: ["db"] });
    expect(proxy.named("CopyVirtualDisk_Task")[0].value("sourceName")).toContain(TEMPLATE);
  });

  test("that does not say which template is behind an item means the one of its name", async () => {
    const { lab, admin, rest } = await startLibrary();
    rest.namesTemplates = false;
    expect(await lab.refusal(from("golden"))).toContain("does not find it");
    await admin.addTemplate("golden", { numCPUs: 3 });
    await lab.apply(from("golden"));
    expect((await admin.vm("db")).cores).toBe(3);
  });

  test("has OVF packages, which are deployed and then brought in line", async () => {
    const { lab, admin, datastores } = await startLibrary();
    const stack = from("package", {
      cores: 2,
      bootDisk: { size: "5G" },
      nics: [{ name: "lan", ipv4: "dhcp" }, { name: "san" }],
    });
    await lab.apply(stack);
    expect(await admin.vm("db")).toMatchObject({
      isOn: true,
      annotation: "",
      cores: 2,
      memoryMb: 1024,
      disks: { "scsi0:0": { gib: 5 }, "scsi0:1": { gib: 1 } },
      nics: { ethernet0: { network: "VM Network" }, ethernet1: {} },
    });
    expect(await lab.refusal(stack, { rebuild: ["db"] })).toContain("cannot be rebuilt from one");
    await lab.apply({});
    expect([await admin.vmNames(), datastores.disks().length]).toEqual([[TEMPLATE], 1]);
  });

  test("deploys once, though the reply is lost and the run dies before the record; and takes no one else's VM", async () => {
    const { lab, problemsOf, warningsOf, admin, rest, proxy } = await startLibrary();
    rest.losesReply = /=deploy$/;
    proxy.intercept("ReconfigVM_Task", { fault: new Refusal("SystemError", "The run ends here") });
    expect(await problemsOf(from("package"))).toContain("The run ends here");
    expect(await lab.refusal({ other: { name: "db", template: "library:Images/package" } })).toContain(
      "adopt",
    );
    expect(await warningsOf(from("package"))).toContain("was cut short");
    expect(await problemsOf(db())).toContain("left from an unfinished deployment");
    await lab.apply(from("package"));
    expect([rest.requests.filter((each) => each.endsWith("=deploy")).length, await admin.vmNames()]).toEqual([
      1,
      ["db", TEMPLATE],
    ]);
  });

  test("may have a slash in its name", async () => {
    const { lab, admin } = await startLibrary("A/B");
    await lab.apply(db({ template: "library:A/B/golden" }));
    expect(await admin.vmNames()).toContain("db");
  });

  test("names what is wrong with an item, unless no VM needs it", async () => {
    const { lab } = await startLibrary();
    expect(await lab.refusal(from("goldn"))).toMatch(/no template "goldn".*golden/s);
    expect(await lab.refusal(db({ template: "library:Imags/golden" }))).toMatch(
      /no library "Imags".*Images/s,
    );
    expect(await lab.refusal(from("installer"))).toContain('of the type "iso"');
    expect(await lab.refusal(from("package", { clone: "linked" }))).toContain("an OVF package has none");
    await lab.apply(from("golden"));
    expect(await lab.changes(from("deleted"))).toEqual([]);
  });
});

test("eager-zeroed disks are made so: blank, cloned and rebuilt", async () => {
  const { lab, admin, proxy } = await startLab();
  const stack = db({
    bootDisk: { eagerZeroed: true },
    disks: [disk("a", { eagerZeroed: true }), disk("b")],
  });
  await lab.apply(stack);
  const zeroed = { isThin: false, isEagerZeroed: true };
  expect((await admin.vm("db")).disks).toMatchObject({
    "scsi0:0": zeroed,
    "scsi0:1": zeroed,
    "scsi0:2": { isThin: true, isEagerZeroed: false },
  });
  await lab.apply(stack, { rebuild: ["db"] });
  expect(proxy.named("EagerZeroVirtualDisk_Task").map((each) => each.value("name"))).toEqual([
    (await admin.vm("db")).disks["scsi0:0"].file,
  ]);
});

describe("a datastore cluster", () => {
  const storage = "cluster:gold";
  const storesOf = ({ disks }) =>
    Object.values<{ file: string }>(disks).map(({ file }) => /\[(.*)\]/.exec(file)?.[1]);

  test("takes a VM where Storage DRS advises, and a move within it is no change", async () => {
    const { lab, admin } = await startLab({ cluster: { defaults: { storage, network: "VM Network" } } });
    await admin.addDatastoreCluster("gold", ["LocalDS_1", "LocalDS_0"]);
    const stack = db({ bootDisk: { storage }, disks: [disk("data", { storage: "gold" })] });
    await lab.apply({ ...stack, blank: { bootDisk: { size: "1G" } } });
    const vm = await admin.vm("db");
    expect([...storesOf(vm), ...storesOf(await admin.vm("blank"))]).toEqual([
      "LocalDS_1",
      "LocalDS_1",
      "LocalDS_1",
    ]);

    const moved = { diskId: vm.disks["scsi0:1"].key, datastore: await admin.find("Datastore", "LocalDS_0") };
    await admin.onVm("db", "RelocateVM_Task", { spec: { disk: moved } });
    expect(await lab.changes({ ...stack, blank: { bootDisk: { size: "1G" } } })).toEqual([]);
  });

  test("without Storage DRS, takes each VM where there is the most room", async () => {
    const { lab, admin, vcenter } = await startLab();
    const pod = await admin.addDatastoreCluster("gold", ["LocalDS_0", "LocalDS_1"]);
    const spec = { podConfigSpec: { enabled: false } };
    await vcenter.vcsim.task(
      "ConfigureStorageDrsForPod_Task",
      vcenter.vcsim.content.get("storageResourceManager"),
      { pod, spec, modify: true },
    );
    vcenter.freeSpace.set("LocalDS_0", 50 * GiB).set("LocalDS_1", 60 * GiB);
    await lab.apply(db({ bootDisk: { storage } }));
    expect(storesOf(await admin.vm("db"))).toEqual(["LocalDS_1"]);
  });

  test("keeps a new VM's disks together where they fit", async () => {
    const { lab, admin, vcenter } = await startLab({
      cluster: { defaults: { storage, network: "VM Network" } },
    });
    await admin.addDatastoreCluster("gold", ["LocalDS_0", "LocalDS_1"]);
    vcenter.freeSpace.set("LocalDS_0", 30 * GiB).set("LocalDS_1", 60 * GiB);
    await lab.apply(db({ disks: [disk("data", { size: "40G", thin: false })] }));
    expect(storesOf(await admin.vm("db"))).toEqual(["LocalDS_1", "LocalDS_1"]);
  });

  test("is filled as the plan has reckoned", async () => {
    const { lab, admin, vcenter } = await startLab({
      cluster: { defaults: { storage, network: "VM Network" } },
    });
    await admin.addDatastoreCluster("gold", ["LocalDS_0", "LocalDS_1"]);
    vcenter.freeSpace.set("LocalDS_0", 100 * GiB).set("LocalDS_1", 55 * GiB);
    const thick = (name: string, size: string) => disk(name, { size, thin: false });
    await lab.apply(db({ disks: [thick("a", "45G"), thick("b", "85G")] }));
    const { disks } = await admin.vm("db");
    expect(storesOf({ disks: [disks["scsi0:1"], disks["scsi0:2"]] })).toEqual(["LocalDS_1", "LocalDS_0"]);

    const { db: grown } = db({ bootDisk: { size: "52G", thin: false } });
    await lab.apply({ one: grown, two: grown });
    expect(storesOf(await admin.vm("one"))).not.toEqual(storesOf(await admin.vm("two")));
  });

  test("has no more room for a disk than one member has", async () => {
    const { lab, admin, vcenter } = await startLab();
    await admin.addDatastoreCluster("gold", ["LocalDS_0", "LocalDS_1"]);
    vcenter.freeSpace.set("LocalDS_0", 60 * GiB).set("LocalDS_1", 60 * GiB);
    const thick = (...sizes: string[]) =>
      db({ disks: sizes.map((size, index) => disk(`d${index}`, { size, storage, thin: false })) });
    for (const sizes of [["100G"], ["35G", "35G", "35G"]])
      expect(await lab.refusal(thick(...sizes))).toContain("only 60G of free space");
    await lab.apply(thick("40G", "40G"));
    const { disks } = await admin.vm("db");
    const [first, second] = storesOf({ disks: [disks["scsi0:1"], disks["scsi0:2"]] });
    expect(first).not.toBe(second);
    expect(await lab.refusal(thick("120G", "40G"))).toContain(`needs 80G of "${first}"`);
  });

  test("gets a disk that lies outside it, and is named if it is misspelt", async () => {
    const { lab, admin } = await startLab();
    await admin.addDatastoreCluster("gold", ["LocalDS_1"]);
    await lab.apply(db({ disks: [disk("data")] }));
    expect(await lab.refusal(db({ disks: [disk("data", { storage: "cluster:god" })] }))).toMatch(
      /no datastore cluster "god".*gold/s,
    );
    await lab.apply(db({ disks: [disk("data", { storage })] }));
    expect(storesOf(await admin.vm("db"))).toEqual(["LocalDS_0", "LocalDS_1"]);
  });
});

test("reservations and limits change at once, nested virtualization at a restart, and all go with their props", async () => {
  const { lab, admin, proxy } = await startLab();
  const state = async () => {
    const { config } = await admin.vm("db");
    const paths = ["cpu", "memory"].flatMap((each) => [
      `${each}Allocation.reservation`,
      `${each}Allocation.limit`,
    ]);
    return [...paths, "nestedHVEnabled"].map((path) => config.value(path)).join();
  };
  await lab.apply(db({ vsphere: { ...ALLOCATED, nestedVirtualization: true } }));
  expect(await state()).toBe("500,2000,512,2048,true");
  const { next } = await lab.apply(
    db({ vsphere: { cpuReservationMhz: 500, cpuLimitMhz: false, memoryReservation: "1G" } }),
  );
  expect([await state(), next.resources[0].waiting]).toEqual([
    "500,-1,1024,-1,true",
    ["nestedHVEnabled: true → unset"],
  ]);
  expect(await lab.refusal(db({ vsphere: { memoryReservation: "2G" }, restart: "auto" }))).toContain(
    "a reservation of 2048M",
  );

  await lab.apply(db({ memory: "4G", vsphere: { memoryReservation: "4G" }, restart: "auto" }));
  expect([await state(), proxy.named("ShutdownGuest").length]).toEqual(["0,-1,4096,-1,false", 1]);
});

test("an import states all of these, finds VMs by tag, and adopts with no change", async () => {
  const { lab, admin, rest } = await startLab();
  await admin.addDatastoreCluster("gold", ["LocalDS_1"]);
  await rest.addCategory("env", ["prod"]);
  await admin.addVm("other");
  const props = { tags: ["env/prod", "web"], vsphere: { ...ALLOCATED, nestedVirtualization: true } };
  await lab.apply(
    db({ ...props, whenRemoved: "release", disks: [disk("log", { eagerZeroed: true, storage: "gold" })] }),
  );
  await lab.apply({});

  const project = new SourceLab(lab.bed);
  const { stdout } = await project.import("--tag", "prod");
  expect(project.specOf(stdout).resources).toMatchObject([
    {
      tags: props.tags,
      vsphere: { ...props.vsphere, memoryReservation: GiB / 2, memoryLimit: 2 * GiB },
      disks: [{ storage: "cluster:gold", options: { eagerZeroed: true } }],
    },
  ]);
  expect((await project.apply(stdout)).changes).toEqual([expect.stringMatching(/^adopt the VM/)]);
});
