import { expect, test } from "vitest";
import { runImport, SourceLab } from "../import/support";
import { startLab, TEMPLATE } from "./support/lab";

async function startImport() {
  const world = await startLab();
  const { admin, vcenter } = world;
  const lab = new SourceLab(world.lab.bed);
  return {
    ...world,
    lab,
    keys: async (...args: string[]) => lab.keysOf((await lab.import(...args)).stdout),
    moveToNewFolder: async (name: string, folder: string) => {
      await vcenter.vcsim.call("CreateFolder", await admin.find("Folder", "vm"), { name: folder });
      const list = await admin.find("VirtualMachine", name);
      await admin.task("MoveIntoFolder_Task", await admin.find("Folder", folder), { list });
    },
  };
}

test("a VM adopts with no change but the record, and its foreign disk is left out", async () => {
  const { lab, admin } = await startImport();
  const annotation = 'Ask "ops" <first>.\n*/ `${x}`';
  const userData = "c2VjcmV0LXVzZXItZGF0YQ==";
  await admin.addVm(
    "Shop DB",
    { numCPUs: 4, firmware: "efi", annotation },
    { "guestinfo.userdata": userData },
  );
  await admin.attachForeignDisk("Shop DB", "scsi0:2", "[LocalDS_0] Shop DB/second.vmdk");
  await admin.attachForeignDisk("Shop DB", "scsi0:1");
  await admin.snapshot("Shop DB");
  await admin.onVm("Shop DB", "PowerOnVM_Task");
  const stateOf = async () => {
    const { config: _config, extraConfig, ...rest } = await admin.vm("Shop DB");
    return { ...rest, others: Object.entries(extraConfig).filter(([key]) => !key.startsWith("slotwise.")) };
  };
  const before = await stateOf();

  const { stdout } = await lab.import("Shop DB");
  expect(stdout).not.toContain(userData);
  expect(lab.specOf(stdout).resources).toMatchObject([
    {
      key: "shop-db",
      name: "Shop DB",
      description: annotation,
      cores: 4,
      firmware: "uefi",
      bootDisk: { pin: "scsi0:0", sizeBytes: 3 * 2 ** 30, storage: "LocalDS_0" },
      disks: [{ name: "data", pin: "scsi0:2" }],
      nics: [{ name: "vm-network", pin: "ethernet0", mac: before.nics.ethernet0.mac.toUpperCase() }],
      cdroms: [{ pin: "ide1:0" }],
      foreignSlots: ["scsi0:1"],
    },
  ]);
  expect((await lab.apply(stdout)).changes).toEqual([expect.stringMatching(/^adopt the VM/)]);
  expect(await stateOf()).toEqual(before);
  expect((await lab.import("Shop DB")).stdout).toBe(stdout);
});

test("VMs are chosen by name, instance UUID or folder, or all but the templates", async () => {
  const { lab, admin, keys, moveToNewFolder } = await startImport();
  for (const name of ["a", "b"]) await admin.addVm(name);
  await moveToNewFolder("b", "prod");
  expect(await keys((await admin.vm("a")).config.value("instanceUuid"))).toEqual(["a"]);
  expect(await keys("--folder", "prod")).toEqual(["b"]);

  const { stdout, stderr } = await lab.import("--all", "--datacenter", "DC0");
  expect(lab.keysOf(stdout)).toEqual(["a", "b"]);
  expect(stdout).toContain('datacenter: "DC0"');
  expect(stderr).toMatch(/Left out. It is a template/);
  await lab.apply(stdout);

  const refused = { [TEMPLATE]: /It is a template/, c: /There is no VM "c"/, "--tag=a": /has the tag "a"/ };
  for (const [argument, message] of Object.entries(refused)) {
    expect(await runImport(lab.bed.env, argument)).toEqual({
      code: 1,
      stdout: "",
      stderr: expect.stringMatching(message),
    });
  }
});

test("namesakes in two folders adopt as a stack each", async () => {
  const { lab, admin, moveToNewFolder } = await startImport();
  await admin.addVm("other");
  await moveToNewFolder("other", "prod");
  await admin.addVm("web");
  await admin.reconfigure("other", { name: "web" });

  expect((await runImport(lab.bed.env, "web")).stderr).toMatch(/It could mean "\/prod\/web" .* or "\/web"/);
  expect((await lab.import("--all")).stderr).toMatch(/Import it by itself/);
  const ids = new Set();
  for (const path of ["/web", "prod/web"]) {
    const project = new SourceLab(lab.bed);
    ids.add((await project.apply((await project.import(path)).stdout)).plan.resources[0].id);
  }
  expect(ids.size).toBe(2);
});
