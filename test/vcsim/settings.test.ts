import { describe, expect, test } from "vitest";
import { startLab, TEMPLATE } from "./support/lab";

const web = (props = {}) => ({ web: { template: TEMPLATE, ...props } });
const RESTART = { allow: ["restart" as const] };

describe("a new VM", () => {
  test("blank, it gets the defaults and a paravirtual controller", async () => {
    const { lab, admin } = await startLab();
    await lab.apply({
      web: { bootDisk: { size: "10G" }, firmware: "uefi", secureBoot: true, balloon: false },
    });
    const vm = await admin.vm("web");
    expect(vm).toMatchObject({
      isOn: true,
      cores: 2,
      memoryMb: 2048,
      controllers: { scsi0: { type: "ParaVirtualSCSIController" } },
      disks: { "scsi0:0": { gib: 10 } },
      nics: { ethernet0: { type: "VirtualVmxnet3", network: "VM Network", startsConnected: true } },
      extraConfig: { "sched.mem.maxmemctl": "0" },
    });
    expect([vm.config.value("firmware"), vm.config.value("bootOptions.efiSecureBootEnabled")]).toEqual([
      "efi",
      "true",
    ]);
  });

  test("cloned, it keeps what is not stated, and leaves its template as it was", async () => {
    const { lab, admin } = await startLab();
    await admin.addTemplate("big", {
      numCPUs: 4,
      numCoresPerSocket: 2,
      memoryMB: 4096,
      firmware: "efi",
      annotation: "note",
    });
    const template = await admin.vm("big");
    await lab.apply({ a: { template: "big", bootDisk: { size: "20G" } }, b: { template: "big", cores: 3 } });

    const [a, b] = [await admin.vm("a"), await admin.vm("b")];
    expect(a).toMatchObject({
      cores: 4,
      memoryMb: 4096,
      annotation: "note",
      disks: { "scsi0:0": { gib: 20 } },
    });
    expect([a.config.value("firmware"), b.cores]).toEqual(["efi", 3]);
    expect(a.host).not.toBe(b.host);
    expect((await admin.vm("big")).disks).toEqual(template.disks);
  });

  test("a standalone ESXi host makes blank VMs, and refuses clones at plan", async () => {
    const { lab, admin } = await startLab({ esxi: true });
    expect(await lab.refusal(web())).toContain("only vCenter has cloning");
    await lab.apply({ web: { disks: [{ name: "data", size: "1G" }] } });
    expect((await admin.vm("web")).isOn).toBe(true);
  });

  test.each([
    [{ template: "debian-21" }, 'There is no template "debian-21". Choose one, such as debian-12.'],
    [{ bootDisk: { storage: "LocalDS_9" } }, 'There is no datastore "LocalDS_9"'],
    [
      { nics: [{ name: "lan", network: "VM network" }] },
      'nics[lan].network: There is no network "VM network". Choose one, such as VM Network',
    ],
    [{ node: "esx9" }, 'There is no host "esx9"'],
    [{ vsphere: { cluster: "prod" } }, 'There is no cluster "prod"'],
    [{ vsphere: { resourcePool: "gold" } }, 'There is no resource pool "gold"'],
    [{ cdroms: [{ name: "cd", iso: "[LocalDS_0] none.iso" }] }, "There is no file [LocalDS_0] none.iso"],
  ])("%j is refused at plan", async (props, words) => {
    const { lab } = await startLab();
    expect(await lab.refusal(web(props))).toContain(words);
  });

  test("a wrong datacenter is named", async () => {
    const { lab } = await startLab({ cluster: { datacenter: "DC9" } });
    await expect(lab.plan(web())).rejects.toThrow('There is no datacenter "DC9". Choose one, such as DC0.');
  });
});

describe("a running VM", () => {
  test("waits for a restart to get fewer cores or no balloon, and is then restarted once", async () => {
    const { lab, admin, proxy } = await startLab();
    await lab.apply(web({ cores: 4, memory: "4G" }));
    const smaller = web({ cores: 2, memory: "4G", balloon: "1G" });
    expect((await lab.apply(smaller)).next.resources[0].waiting).toHaveLength(2);
    expect((await admin.vm("web")).cores).toBe(4);

    await lab.apply(smaller, RESTART);
    expect(await admin.vm("web")).toMatchObject({
      isOn: true,
      cores: 2,
      extraConfig: { "sched.mem.maxmemctl": "3072" },
    });
    expect(proxy.named("ShutdownGuest")).toHaveLength(1);
    await lab.apply(web({ balloon: true }), RESTART);
    expect((await admin.vm("web")).extraConfig).not.toHaveProperty(["sched.mem.maxmemctl"]);
  });

  test("takes more cores and memory at once where hot-add is on", async () => {
    const { lab, admin, proxy } = await startLab();
    const vsphere = { extra: { cpuHotAddEnabled: true, memoryHotAddEnabled: true } };
    await lab.apply(web({ vsphere }));
    await lab.apply(web({ vsphere, cores: 4, memory: "3G", restart: "auto" }));
    expect(await admin.vm("web")).toMatchObject({ cores: 4, memoryMb: 3072 });
    expect(proxy.named("ShutdownGuest")).toEqual([]);
  });

  test.each([
    [{ hasTools: false }, "VMware Tools is not running"],
    [{ ignoresShutdown: true }, "did not shut down within 300 seconds"],
  ])("is never powered off because its guest will not shut down (%j)", async (script, words) => {
    const { lab, problemsOf, admin, guests } = await startLab();
    guests.script("web", script);
    await lab.apply(web());
    expect(await problemsOf(web({ power: "stopped" }))).toContain(words);
    expect((await admin.vm("web")).isOn).toBe(true);
  });

  test("loses the settings that the stack stops stating, and keeps other people's", async () => {
    const { lab, admin } = await startLab();
    await lab.apply(
      web({ description: "ours", cores: 2, vsphere: { extra: { "a.flag": false, "a.zero": 0 } } }),
    );
    expect((await admin.vm("web")).extraConfig).toMatchObject({ "a.flag": "FALSE", "a.zero": "0" });
    await admin.setExtraConfig("web", { "backup.policy": "daily" });
    await lab.apply(web(), RESTART);

    const { extraConfig, annotation, cores } = await admin.vm("web");
    expect(Object.keys(extraConfig).filter((key) => !key.startsWith("slotwise."))).toEqual(["backup.policy"]);
    expect([annotation, cores]).toEqual(["", 2]);
  });

  test("gets CD drives, other media and a boot order", async () => {
    const { lab, admin, datastores } = await startLab();
    const [setup, drivers] = ["[LocalDS_1] iso/Win [x64].iso", "[LocalDS_1] drivers.iso"];
    for (const iso of [setup, drivers]) datastores.write(iso, "");
    await lab.apply(web());
    const cdroms = [
      { name: "setup", iso: setup },
      { name: "drivers", iso: drivers },
    ];
    await lab.apply(web({ cdroms, nics: [{ name: "lan" }], bootOrder: ["setup", "boot", "lan"] }));
    expect(await admin.vm("web")).toMatchObject({
      cdroms: { "sata0:0": setup, "sata0:1": drivers },
      bootOrder: ["cdrom", "scsi0:0", "ethernet0"],
    });

    await lab.apply(web({ cdroms: [{ name: "drivers" }], nics: [{ name: "lan" }] }));
    const { cdroms: left, bootOrder } = await admin.vm("web");
    expect([left, bootOrder]).toStrictEqual([{ "ide1:0": undefined, "sata0:1": undefined }, []]);
  });
});

describe("NICs", () => {
  const nic = (name: string, network: string, more = {}) => ({ name, network, ...more });

  test("keep their units and MACs on both kinds of port group, and a removed one comes back", async () => {
    const { lab, admin } = await startLab();
    await admin.addNetwork("Storage");
    const [lan, dmz, san] = [nic("lan", "VM Network"), nic("dmz", "DC0_DVPG0"), nic("san", "Storage")];
    await lab.apply(web({ nics: [lan, dmz, san] }));
    const { nics } = await admin.vm("web");
    const group = await admin.find("DistributedVirtualPortgroup", "DC0_DVPG0");
    expect([nics.ethernet1.portgroup, nics.ethernet2.network]).toEqual([group.text, "Storage"]);

    await lab.apply(web({ nics: [san, lan] }));
    expect((await admin.vm("web")).nics).toEqual({ ethernet0: nics.ethernet0, ethernet2: nics.ethernet2 });
    await lab.apply(web({ nics: [dmz, san, lan] }));
    expect((await admin.vm("web")).nics).toEqual(nics);
  });

  test("change their port group at once, and their model or MAC at a restart", async () => {
    const { lab, admin } = await startLab();
    await lab.apply(web({ nics: [nic("lan", "VM Network"), nic("dmz", "DC0_DVPG0")] }));
    const { mac } = (await admin.vm("web")).nics.ethernet0;
    await lab.apply(web({ nics: [nic("lan", "DC0_DVPG1"), nic("dmz", "VM Network")] }));
    const portgroup = (await admin.find("DistributedVirtualPortgroup", "DC0_DVPG1")).text;
    expect((await admin.vm("web")).nics).toMatchObject({
      ethernet0: { mac, portgroup },
      ethernet1: { network: "VM Network" },
    });

    const nics = [
      nic("lan", "DC0_DVPG1", { model: "e1000e" }),
      nic("dmz", "VM Network", { mac: "00:50:56:00:00:2A" }),
    ];
    await lab.apply(web({ nics }), RESTART);
    expect((await admin.vm("web")).nics).toMatchObject({
      ethernet0: { mac, portgroup, type: "VirtualE1000e" },
      ethernet1: { mac: "00:50:56:00:00:2a" },
    });
  });

  test("one that vSphere puts in another unit is taken out again, and fails the run", async () => {
    const { lab, problemsOf, admin, proxy } = await startLab();
    await lab.apply(web({ nics: [nic("lan", "VM Network")] }));
    proxy.intercept((request) => request.value("spec.deviceChange.device.unitNumber") === "12", {
      rewrite: (request) => request.get("spec.deviceChange.device").set({ unitNumber: 8 }),
    });
    const nics = [nic("lan", "VM Network"), nic("far", "VM Network", { slot: "ethernet5" })];
    expect(await problemsOf(web({ nics }))).toContain("did not put the new NIC of web in ethernet5");
    expect(Object.keys((await admin.vm("web")).nics)).toEqual(["ethernet0"]);
  });
});

describe("the inventory", () => {
  test("folders are made once for VMs that share them, and names may repeat between folders", async () => {
    const { lab, admin } = await startLab();
    await admin.addVm("a");
    const member = { template: TEMPLATE, vsphere: { folder: "/prod/web 100%/" } };
    await lab.apply({ a: member, b: member, c: member });
    expect([(await admin.vm("b")).folder, (await admin.vm("c")).folder]).toEqual([
      "prod/web 100%25",
      "prod/web 100%25",
    ]);
    expect(await admin.vmNames()).toEqual(["a", "a", "b", "c", TEMPLATE]);
  });

  test("a VM moves to another folder, pool and host, and a move by DRS is no change", async () => {
    const { lab, admin } = await startLab();
    await lab.apply(web({ node: "DC0_C0_H1", vsphere: { folder: "old", cluster: "DC0_C0" } }));
    await lab.apply(web({ node: "DC0_C0_H2", vsphere: { folder: "new", resourcePool: "DC0_C0_RP1" } }));
    expect(await admin.vm("web")).toMatchObject({
      folder: "new",
      pool: "DC0_C0_RP1",
      host: "DC0_C0_H2",
      isOn: true,
    });

    await admin.onVm("web", "RelocateVM_Task", {
      spec: { host: await admin.find("HostSystem", "DC0_C0_H0") },
    });
    expect(await lab.changes(web())).toEqual([]);
    expect((await lab.apply(web({ vsphere: { folder: "/" } }))).changes).toEqual(["folder: new → /"]);
  });

  test("among several clusters, a VM goes to the one that it states, and moves when that changes", async () => {
    const { lab, admin } = await startLab({ clusters: 2 });
    expect(await lab.refusal({ web: {} })).toContain(
      "vsphere.cluster: No cluster is stated. Choose one, such as DC0_C0, DC0_C1.",
    );
    expect(await lab.refusal(web({ node: "DC0_C0_H0", vsphere: { cluster: "DC0_C1" } }))).toContain(
      "not in the cluster DC0_C1",
    );
    await lab.apply({ web: { vsphere: { cluster: "DC0_C1" } } });
    expect((await admin.vm("web")).host).toBe("DC0_C1_H0");
    await lab.apply({ web: { vsphere: { cluster: "DC0_C0", resourcePool: "DC0_C0_RP1" } } });
    expect(await admin.vm("web")).toMatchObject({ host: "DC0_C0_H0", pool: "DC0_C0_RP1" });
  });

  test("hostile text stays text", async () => {
    const { lab, admin } = await startLab();
    const text = ' </annotation><memoryMB>4</memoryMB> ]]> &amp; "q" %2f\r\n\t😀 007 ';
    await lab.apply(web({ description: text, vsphere: { extra: { "guestinfo.a": text } } }));
    expect(await admin.vm("web")).toMatchObject({
      annotation: text,
      memoryMb: 1024,
      extraConfig: { "guestinfo.a": text },
    });
  });

  test("planning takes the same few requests however many VMs there are", async () => {
    const { lab, proxy, vcenter } = await startLab();
    vcenter.pageSize = 250;
    const requestsFor = async (count: number) => {
      const stack = Object.fromEntries(
        Array.from({ length: count }, (_, index) => [`vm-${index}`, web().web]),
      );
      await lab.apply(stack);
      proxy.requests.length = 0;
      await lab.plan(stack);
      expect(proxy.requests.join()).not.toContain("<pathSet>guest.");
      return proxy.requests.length;
    };
    expect(await requestsFor(1)).toBe(await requestsFor(8));
  });
});
