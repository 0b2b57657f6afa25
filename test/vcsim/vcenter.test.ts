// What a real vCenter does and vcsim does not, as the proxy plays it.
import { describe, expect, test } from "vitest";
import { decodeRecord, encodeRecord } from "../../lib/kinds/guest/record-format";
import { memoryLock } from "../../lib/slots/lock-file";
import { RECORD_KEY } from "../../lib/vsphere/vm/keys";
import { startLab, TEMPLATE } from "./support/lab";
import { Refusal, typed } from "./support/xml";

const db = (props = {}) => ({ db: { template: TEMPLATE, ...props } });
const cd = (iso?: string) => db({ cdroms: [{ name: "cd", iso }] });
const OFF = { connectable: { startConnected: false, allowGuestControl: true, connected: false } };

describe("on vSAN", () => {
  test("an ISO is known under its folder's UUID, and a namesake in another folder is still a change", async () => {
    const { lab, admin, vcenter, datastores } = await startLab();
    vcenter.vsan.datastores.add("LocalDS_0");
    for (const iso of ["[LocalDS_0] old/debian.iso", "[LocalDS_0] new/debian.iso"]) {
      datastores.write(iso, "");
      await lab.apply(cd(iso));
      const { cdroms, isOn } = await admin.vm("db");
      expect([cdroms["sata0:0"], isOn]).toEqual([iso, true]);
    }
  });

  test("disks are made, rebuilt, kept and erased in a folder that only its manager can make", async () => {
    const { lab, admin, vcenter, datastores } = await startLab();
    vcenter.vsan.datastores.add("LocalDS_0").add("LocalDS_1");
    const disks = ["a", "b"].map((name) => ({ name, size: "1G", storage: "LocalDS_1" }));
    await lab.apply(db({ disks }));
    const moved = db({ disks: disks.slice(1), bootDisk: { storage: "LocalDS_1" } });
    await lab.apply(moved, { rebuild: ["db"] });
    expect((await admin.vm("db")).disks["scsi0:0"].file).toMatch(/^\[LocalDS_1\] db\/boot_/);
    expect(datastores.disks()).toHaveLength(4);
    await lab.apply({});
    expect(datastores.disks()).toHaveLength(1);
  });
});

describe("NICs", () => {
  const nics = (...more: object[]) => db({ restart: "auto", nics: [{ name: "lan" }, ...more] });

  test("a MAC that vSphere gave out is never sent back as a manual one", async () => {
    const { lab, admin } = await startLab();
    await lab.apply(nics({ name: "san" }));
    const { mac } = (await admin.vm("db")).nics.ethernet1;
    await lab.apply(nics());
    for (const model of ["vmxnet3", "e1000e"]) {
      await lab.apply(nics({ name: "san", model }));
      expect((await admin.vm("db")).nics.ethernet1).toMatchObject({ mac, addressType: "assigned" });
    }
  });

  test("if vSphere replaces a returning NIC's MAC, the run says so, and the guest's config follows", async () => {
    const { lab, admin, vcenter } = await startLab();
    const san = { name: "san", ipv4: "dhcp" };
    await lab.apply(nics(san));
    await lab.apply(nics());
    vcenter.machines.replacesMacs = true;
    const { result } = await lab.apply(nics(san));
    const { nics: found, extraConfig } = await admin.vm("db");
    expect(result.resources[0].warnings).toEqual([
      expect.stringContaining(found.ethernet1.mac.toUpperCase()),
    ]);
    expect(atob(extraConfig["guestinfo.metadata"])).toContain(found.ethernet1.mac);
  });

  test("a declared NIC is connected, whatever its template had, and again if someone disconnects it", async () => {
    const { lab, admin, proxy } = await startLab();
    await admin.addVm("base");
    await admin.editNic("base", 7, OFF);
    const stack = db({ template: "base", nics: [{ name: "lan" }] });
    const isConnected = async () => (await admin.vm("db")).nics.ethernet0.startsConnected;
    await lab.apply(stack);
    expect(await isConnected()).toBe(true);
    await admin.editNic("db", 7, OFF);
    expect((await lab.apply(stack)).changes).toEqual(['NIC "lan" connected: false → true']);
    expect([await isConnected(), proxy.named("ShutdownGuest")]).toEqual([true, []]);
    expect(
      await lab.changes({ ...stack, base: { adopt: true, nics: [{ name: "lan", slot: "ethernet0" }] } }),
    ).toEqual([expect.stringMatching(/^adopt the VM/)]);
  });

  test("an inherited NIC is connected once it is declared, and one of the first release's records is left off", async () => {
    const { lab, admin } = await startLab();
    await admin.addVm("base");
    await admin.editNic("base", 7, OFF);
    await lab.apply(db({ template: "base" }));
    const stack = db({ template: "base", nics: [{ name: "lan" }] });
    await lab.apply(stack);
    const { nics: before, extraConfig } = await admin.vm("db");
    expect(before.ethernet0.startsConnected).toBe(true);

    const { record } = decodeRecord(extraConfig[RECORD_KEY]);
    const value = encodeRecord({
      ...record,
      devices: record.devices.map((each) => ({ ...each, managed: [] })),
    });
    await admin.reconfigure("db", { extraConfig: { key: RECORD_KEY, value: typed("xsd:string", value) } });
    await admin.editNic("db", 7, OFF);
    expect(await lab.changes(stack)).toEqual([]);
  });

  test("an edit keeps a field of vSphere 8 in its place", async () => {
    const { lab, proxy, vcenter } = await startLab();
    vcenter.addsNumaNode = true;
    await lab.apply(db({ nics: [{ name: "lan", network: "DC0_DVPG0" }], bootDisk: { size: "4G" } }));
    expect(proxy.named("ReconfigVM_Task").join()).toContain("</unitNumber><numaNode>");
  });
});

test.each(["whole", "broken"])("a rebuild that was killed with a %s copy is finished", async (copy) => {
  const { lab, problemsOf, proxy, datastores } = await startLab();
  await lab.apply(db());
  proxy.intercept("CopyVirtualDisk_Task", {
    task: async (work) => {
      await work();
      throw new Refusal("SystemError", "The run ends here");
    },
  });
  expect(await problemsOf(db(), { rebuild: ["db"] })).toContain("The run ends here");
  const left = proxy.named("CopyVirtualDisk_Task")[0].get("destName").text;
  if (copy === "broken") datastores.write(left, "broken");
  const { result } = await lab.apply(db());
  expect(result.resources[0].warnings).toEqual(copy === "broken" ? [expect.stringContaining(left)] : []);
  expect(datastores.disks()).toHaveLength(copy === "broken" ? 3 : 2);
});

test("a VM's own files move with its boot disk, and no disk moves while there are snapshots", async () => {
  const { lab, admin, vcenter } = await startLab();
  const on = (boot: string, data: string) =>
    db({ bootDisk: { storage: boot }, disks: [{ name: "data", size: "1G", storage: data }] });
  const movedTo = async () => vcenter.machines.keptOf((await admin.vm("db")).ref).movedTo;
  await lab.apply(on("LocalDS_0", "LocalDS_0"));
  await lab.apply(on("LocalDS_0", "LocalDS_1"));
  expect(await movedTo()).toBeUndefined();
  await lab.apply(on("LocalDS_1", "LocalDS_1"));
  expect(await movedTo()).toBe("LocalDS_1");
  await admin.snapshot("db");
  expect(await lab.refusal(on("LocalDS_1", "LocalDS_0"))).toContain("a disk cannot be moved");
});

describe("a running VM", () => {
  test("grows past its hot-add limit only by a restart", async () => {
    const { lab, admin, proxy } = await startLab();
    const sized = (memory: string) => db({ memory, vsphere: { extra: { memoryHotAddEnabled: true } } });
    await lab.apply(sized("2G"));
    await lab.apply(sized("3G"));
    expect((await lab.plan(sized("4G"))).resources[0].waiting).toEqual(["memoryMB: 3072 → 4096"]);
    await lab.apply(sized("4G"), { allow: ["restart"] });
    await lab.apply(sized("8G"));
    expect([(await admin.vm("db")).memoryMb, proxy.named("ShutdownGuest").length]).toEqual([8192, 1]);
  });

  test("gives up a CD that its guest has locked", async () => {
    const { lab, admin, guests, datastores } = await startLab();
    datastores.write("[LocalDS_0] a.iso", "");
    guests.script("db", { locksCd: true });
    await lab.apply(cd("[LocalDS_0] a.iso"));
    await lab.apply(cd());
    expect((await admin.vm("db")).cdroms["sata0:0"]).toBeUndefined();
  });

  test("has any other question reported, and not answered", async () => {
    const { problemsOf, guests, proxy } = await startLab();
    guests.script("db", { asksAtStart: "Was it moved or copied?" });
    expect(await problemsOf(db())).toContain("waits for an answer to this question: Was it moved or copied?");
    expect(proxy.named("AnswerVM")).toEqual([]);
  });
});

test("a suspended VM gets no other hardware, and is resumed if it should run", async () => {
  const { lab, admin } = await startLab();
  await lab.apply(db());
  await admin.onVm("db", "SuspendVM_Task");
  for (const props of [{ cores: 4 }, { disks: [{ name: "data", size: "1G" }] }])
    expect(await lab.refusal(db(props))).toMatch(/It is suspended.*Resume it.*--allow unchecked-config/s);
  expect((await lab.apply(db({ description: "notes" }))).changes).toEqual([
    "annotation: unset → notes",
    "start",
  ]);
});

test("secure boot and a boot order both hold, though the server replaces boot options whole", async () => {
  const { lab, admin } = await startLab();
  const stack = (secureBoot) => db({ firmware: "uefi", secureBoot, bootOrder: ["boot"], power: "stopped" });
  await lab.apply(stack(true));
  await lab.apply(stack(false));
  expect((await admin.vm("db")).bootOrder).toEqual(["scsi0:0"]);
});

describe("reading", () => {
  const isOfVms = (request) => request.value("specSet.propSet.type") === "VirtualMachine";

  test("outlasts VMs that are deleted meanwhile", async () => {
    const { lab, admin, proxy } = await startLab();
    await lab.apply(db());
    await admin.addVm("web");
    proxy.intercept(isOfVms, { fault: new Refusal("ManagedObjectNotFound") }, 3);
    proxy.intercept(isOfVms, {});
    proxy.intercept(isOfVms, { before: () => admin.onVm("web", "Destroy_Task") });
    const { resources } = await lab.plan({ ...db(), web: { template: TEMPLATE } });
    expect(resources.map(({ action }) => action)).toEqual(["none", "create"]);
  });

  test("costs under 600 bytes for each VM that is not ours", async () => {
    const { lab, admin, proxy, vcenter } = await startLab();
    await lab.apply(db());
    vcenter.pageSize = 100;
    const cost = async () => {
      proxy.repliedBytes = 0;
      await lab.plan(db({ cores: 2 }));
      return proxy.repliedBytes;
    };
    const alone = await cost();
    for (const index of [1, 2, 3, 4, 5])
      await admin.addVm(`other-${index}`, {}, { "guestinfo.userdata": "x".repeat(5000) });
    expect((await cost()) - alone).toBeLessThan(5 * 600);
  });

  test.each([true, false])(
    "finds a renamed VM without the lock (one setting by its key: %s)",
    async (isKeyed) => {
      const { lab, admin, vcenter } = await startLab();
      vcenter.knowsKeyedPaths = isKeyed;
      await lab.apply(db());
      await admin.reconfigure("db", { name: "renamed" });
      lab.lock = memoryLock();
      expect((await lab.plan(db(), { allow: ["takeover"] })).resources).toMatchObject([{ name: "renamed" }]);
    },
  );
});

test.each([[["HostSystem"]], [["HostSystem", "ClusterComputeResource"]]])(
  "a user who sees no %j makes, changes and destroys VMs",
  async (types) => {
    const { lab, admin, vcenter, proxy } = await startLab();
    for (const type of types) vcenter.unseen.add(type);
    const vsphere = { resourcePool: "DC0_C0_RP1" };
    await lab.apply({ ...db({ vsphere }), blank: { bootDisk: { size: "1G" } } });
    expect(proxy.named("CloneVM_Task")[0].find("spec.location.host")).toBeUndefined();
    expect(await admin.vm("db")).toMatchObject({ pool: "DC0_C0_RP1", isOn: true });
    expect(await lab.refusal(db({ node: "DC0_C0_H1" }))).toContain("can see no host");
    await lab.apply({});
    expect(await admin.vmNames()).toEqual([TEMPLATE]);
  },
);
