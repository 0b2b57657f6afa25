import { randomBytes } from "node:crypto";
import { gunzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { GiB } from "../../lib/spec/size";
import { textOf } from "../support/lab";
import { startLab, TEMPLATE } from "./support/lab";

const db = (props = {}) => ({ db: { template: TEMPLATE, ...props } });
const disk = (name: string, size: string, more = {}) => ({ name, size, ...more });

test("missing privileges are named at plan, each where it is needed, and only those that the plan needs", async () => {
  const { lab, admin, vcenter, proxy } = await startLab();
  const stack = db({ cloudInit: {}, nics: [{ name: "lan", network: "DC0_DVPG0" }] });
  const lacking = async (privilege: string, tried = stack) => {
    vcenter.denied.add(privilege);
    const refusal = await lab.refusal(tried);
    vcenter.denied.clear();
    return /lacks (.*?)\.\s/.exec(refusal)?.[1];
  };
  for (const [privilege, where] of [
    ["VirtualMachine.Config.AdvancedConfig", 'the folder "/"'],
    ["VirtualMachine.Provisioning.DeployTemplate", `the template "${TEMPLATE}"`],
    ["Resource.AssignVMToPool", 'the resource pool "Resources"'],
    ["Datastore.AllocateSpace", 'the datastore "LocalDS_0"'],
    ["Network.Assign", 'the port group "DC0_DVPG0"'],
  ])
    expect(await lacking(privilege)).toBe(`${privilege} on ${where}`);
  const onFolderAlone = `${(await admin.find("Folder", "vm")).text} VirtualMachine.Interact.PowerOn`;
  for (const privilege of ["VApp.ApplicationConfig", "VirtualMachine.Inventory.Delete", onFolderAlone])
    expect(await lacking(privilege)).toBeUndefined();

  await lab.apply(stack);
  expect(proxy.requests.join()).not.toContain("vAppConfigRemoved");
  vcenter.denied.add("VirtualMachine.Inventory.Delete");
  expect(await lab.refusal({})).toMatch(/Inventory.Delete on the VM.*--allow unchecked-privileges/s);
  await lab.apply({}, { allow: ["unchecked-privileges"] });
});

test("free space is held against the whole plan, and thin disks may overbook it", async () => {
  const { lab, warningsOf, vcenter } = await startLab();
  vcenter.freeSpace.set("LocalDS_0", 20 * GiB);
  const two = (more) => db({ disks: [disk("a", "15G", more), disk("b", "15G", more)] });
  expect(await lab.refusal(two({ thin: false }))).toMatch(
    /needs 33G of "LocalDS_0".* 20G .*--allow overcommit/s,
  );
  expect(await lab.refusal(two({ thin: false, storage: "LocalDS_1" }))).toBe("");
  expect([await lab.refusal(two({})), await warningsOf(two({}))]).toEqual([
    "",
    expect.stringContaining("33G"),
  ]);
  await lab.apply(db());
  const grown = db({ bootDisk: { size: "30G" } });
  expect(await lab.refusal(grown)).toContain("bootDisk.size: The plan needs 27G");
  await lab.apply(grown, { allow: ["overcommit"] });
});

test("a new VM goes to a host that has its port group, and no plan puts it on another", async () => {
  const { lab, admin, vcenter } = await startLab();
  const dmz = (await admin.find("DistributedVirtualPortgroup", "DC0_DVPG1")).text;
  for (const host of ["DC0_C0_H0", "DC0_C0_H1"])
    vcenter.lacksNetwork.set((await admin.find("HostSystem", host)).text, dmz);
  const on = (node?: string) => db({ node, nics: [{ name: "lan", network: "DC0_DVPG1" }] });
  const words = /DC0_C0_H0 does not have the port group "DC0_DVPG1".*DC0_C0_H2.*--allow unchecked-bridges/s;
  expect(await lab.refusal(on("DC0_C0_H0"))).toMatch(words);
  await lab.apply(on());
  expect((await admin.vm("db")).host).toBe("DC0_C0_H2");
  expect(await lab.refusal(on("DC0_C0_H0"))).toMatch(words);
});

test.each([
  [{ vsphere: { guestId: "ubuntu64guest" } }, /guestId: .* Did you mean "ubuntu64Guest"/s],
  [{ nics: [{ name: "lan", mac: "00:0c:29:00:00:01" }] }, /nics\[lan\].mac: ESXi generates/],
  [{ bootDisk: { extra: { sharing: "sharingMultiWriter" } } }, /State `eagerZeroed: true`/],
  [{ disks: [disk("a", "1G", { thin: true, extra: { sharing: "sharingMultiWriter" } })] }, /eager-zeroed/],
  [
    { cloudInit: { userData: `#!/bin/sh\n# ${randomBytes(760_000).toString("base64")}` } },
    /userData: Even compressed/,
  ],
])("a value that vSphere would fail on is refused, with an override (%#)", async (props, words) => {
  const { lab } = await startLab();
  expect(await lab.refusal(db(props))).toMatch(words);
  const allowed = await lab.plan(db(props), { allow: ["unchecked-config"] });
  expect([textOf(allowed), textOf(allowed, "warning")]).toEqual(["", expect.stringMatching(/\w/)]);
});

test("a disk for several writers is made eager-zeroed, and a thin one cannot become one", async () => {
  const { lab, admin } = await startLab();
  const shared = { extra: { sharing: "sharingMultiWriter" } };
  await lab.apply(db({ disks: [disk("a", "1G", shared), disk("b", "1G")] }));
  expect((await admin.vm("db")).disks["scsi0:1"]).toMatchObject({ isThin: false, isEagerZeroed: true });
  expect(
    await lab.refusal(db({ restart: "auto", disks: [disk("a", "1G", shared), disk("b", "1G", shared)] })),
  ).toContain("disks[b]");
});

test("long first-boot data is compressed", async () => {
  const { lab, admin } = await startLab();
  const userData = `#!/bin/sh\n${"echo a line\n".repeat(80_000)}`;
  await lab.apply(db({ cloudInit: { userData } }));
  const { extraConfig } = await admin.vm("db");
  expect(extraConfig["guestinfo.userdata.encoding"]).toBe("gzip+base64");
  expect(gunzipSync(Buffer.from(extraConfig["guestinfo.userdata"], "base64")).toString() === userData).toBe(
    true,
  );
});
