import { Vm } from "slotwise";
import { describe, expect, test } from "vitest";
import { applyVm, debian, idsOf, NODES } from "../day-two/support";
import { textOf } from "../support/lab";
import { labWith, tokenWithout } from "./support";

const extra = (options, more = {}) => ({ ...more, proxmox: { ...more.proxmox, extra: options } });
const nic = (props) => ({ nics: [{ name: "lan", ...props }] });
const drive = (props) => ({ disks: [{ name: "data", size: "1G", ...props }] });
const NUMA = { proxmox: { numa: true } };

test.each([
  [extra({ vcpus: 2 }, { cores: 1 }), "2 vcpus are more than"],
  [{ proxmox: { cpuType: "hots" } }, 'has no CPU type "hots". Did you mean "host"?'],
  [{ proxmox: { cpuType: "custom-gone" } }, "has no CPU type"],
  [extra({ kvm: 0 }, { proxmox: { cpuType: "host" } }), "needs KVM"],
  [{ firmware: "uefi", proxmox: { cpuType: "kvm32" } }, "UEFI needs a 64-bit CPU"],
  [{ proxmox: { machine: "pc-q35-99.0" } }, "does not have the machine"],
  [{ proxmox: { machine: "pc-q35-9.0+pve9" } }, "does not have the machine"],
  [extra({ machine: "pc,viommu=intel" }), "needs a q35 machine"],
  [extra({ vga: "cirrus,memory=5" }), "cannot have 5 MiB"],
  [extra({ vga: "none,clipboard=vnc" }), "needs a display"],
  [extra({ boot: "order=scsi7" }), "names scsi7"],
  [{ memory: "2T" }, "could not start with 2T of memory"],
  [{ proxmox: { hotplug: ["memory"] } }, "needs NUMA"],
  [extra({ hugepages: "2" }), "Huge pages need NUMA"],
  [extra({ hugepages: "1024" }, { ...NUMA, memory: "1536M" }), "no multiple of a huge page"],
  [extra({ numa0: "cpus=0-1,memory=512" }, NUMA), "have 512M together"],
  [extra({ numa0: "cpus=0-1,memory=2048,hostnodes=0" }, NUMA), "lacks its policy"],
  [drive({ aio: "native", cache: "writeback" }), "Native I/O cannot go with"],
  [drive({ extra: { mbps: 10, mbps_rd: 5 } }), "cannot stand beside mbps"],
  [nic({ trunks: [10] }), "need a VLAN-aware bridge"],
  [nic({ mtu: 9000 }), "above that of vmbr0"],
  [nic({ mtu: 500 }), "below IP's least"],
  [{ proxmox: { usb: [{ mapping: "zigbee", slot: "usb5" }] } }, "usb5 needs an osType"],
  [{ proxmox: { pci: [{ mapping: "gpu" }, { name: "again", mapping: "gpu" }] } }, "of which pve1 has 1"],
  [{ proxmox: { pool: "7up" } }, "must start with a letter"],
])("%j is refused at plan, as Proxmox would later", async (props, words) => {
  const lab = await labWith({});
  lab.env = lab.bed.rootLogin;
  const refusal = await lab.refusal({ db: props });
  expect(refusal).toContain(words);
  const allow = [/--allow ([\w-]+)/.exec(refusal)[1]];
  expect((await lab.tryApply({ db: props }, { allow })).result.ok).toBe(false);
});

test.each([
  // QEMU itself refuses the first, which the simulator does not know. The API's schema refuses the others.
  [drive({ extra: { mbps_max: 10 } }), "needs mbps"],
  [extra({ virtiofs0: "share,expose-acl=1", ostype: "win11" }), "Windows cannot mount"],
  [extra({ localtime: "true" }), "Use 1 or 0"],
  [extra({ startdate: "2020-1" }), 'Use "now"'],
  [extra({ arch: "aarch64" }, { proxmox: { cpuType: "host" } }), "has to emulate aarch64"],
  [extra({ cpulimt: 2 }), 'has no option "cpulimt". Did you mean "cpulimit"?'],
  [extra({ cpulimit: 200 }), "from 0 to 128"],
  [extra({ kvm: "maybe" }), "Use 1 or 0"],
  [extra({ watchdog: "i6300esb,action=explode" }), "Use one of reset"],
  [extra({ ostype: "win12" }), 'ostype cannot be "win12"'],
  [drive({ extra: { iops: "many" } }), "Use a number"],
  [nic({ extra: { link_dwn: 1 } }), 'Did you mean "link_down"?'],
  [{ proxmox: { machine: "q35-fast" } }, "has no machine"],
])("%j is refused at plan", async (props, words) => {
  expect(await (await labWith({})).refusal({ db: props })).toContain(words);
});

test("a running VM is not given what would fail its next start, but keeps what it already had", async () => {
  const lab = await labWith({});
  const { id } = await applyVm(lab, debian({ cores: 4 }));
  await lab.bed.edit(String(id), { vcpus: 3 });
  expect(await lab.refusal({ db: debian({ cores: 2 }) })).toContain("3 vcpus are more than");
  await lab.bed.edit(String(id), { vcpus: 8 });
  await applyVm(lab, debian({ cores: 4, tags: ["web"] }));
});

test("a template whose ISO was deleted is refused for a clone that would start", async () => {
  const lab = await labWith({});
  lab.controls.editConfig(9000, { ide0: "local:iso/win11.iso,media=cdrom" });
  await fetch(
    `${lab.bed.simulator.endpoint}/api2/json/nodes/pve1/storage/local/content/local:iso%2Fwin11.iso`,
    {
      method: "DELETE",
      headers: { Authorization: `PVEAPIToken=${lab.bed.simulator.apiToken}` },
    },
  );
  expect(await lab.refusal({ db: debian() })).toContain("has no ISO image local:iso/win11.iso");
  await applyVm(lab, debian({ power: "stopped" }));
});

test("a bridge that Proxmox does not list works with its override", async () => {
  const lab = await labWith({}, { world: { bridges: ["vmbr0", { name: "vmbr9", unlisted: true }] } });
  expect(await lab.refusal({ db: nic({ network: "vmbr9" }) })).toContain("add --allow unchecked-bridges");
  const { id } = await applyVm(lab, nic({ network: "vmbr9" }), { allow: ["unchecked-bridges"] });
  expect(lab.controls.isRunning(id)).toBe(true);
});

describe("pools", () => {
  test("a nested one is made with its parents", async () => {
    const lab = await labWith({});
    await applyVm(lab, { proxmox: { pool: "lab/team/a" } });
    expect((await lab.bed.get("/pools")).map(({ poolid }) => poolid).toSorted()).toEqual([
      "lab",
      "lab/team",
      "lab/team/a",
    ]);
  });

  test.each([{}, debian()])("a token with no Pool.Allocate makes %j in its pool", async (props) => {
    const lab = await labWith({}, { world: { pools: ["team"] } });
    const ofVms = Object.keys((await lab.bed.get("/access/permissions", { path: "/" }))["/"]).filter((each) =>
      each.startsWith("VM."),
    );
    await tokenWithout(lab, /^(?:VM|Pool|Sys)\./, {
      "/pool/team": [...ofVms, "Pool.Audit"],
      "/vms/9000": ["VM.Audit", "VM.Clone"],
    });
    expect((await applyVm(lab, { ...props, proxmox: { pool: "team" } })).config.tags).toContain("slotwise");
  });
});

describe("a datacenter that restricts tags", () => {
  const options = { world: { options: { "user-tag-access": "user-allow=list,user-allow-list=web" } } };

  test.each([{}, debian()])(
    "gets %j without our own, whether or not the login can see the rule",
    async (props) => {
      const lab = await labWith({}, options);
      await tokenWithout(lab, /^Sys\./);
      expect((await applyVm(lab, { ...props, tags: ["web"] })).config.tags).toBe("web");
      await lab.apply({}, { mode: "destroy" });
      expect(lab.controls.vmids()).toEqual([9000]);
    },
  );

  test("refuses a stated tag at plan, with the setting to change", async () => {
    const lab = await labWith({}, options);
    await tokenWithout(lab, /^Sys\.Modify/);
    expect(await lab.refusal({ db: { tags: ["db"] } })).toContain(
      'user-tag-access keeps this login from setting or removing the tag "db"',
    );
  });
});

describe("names that repeat", () => {
  test("a stack declares a template of one name on each node, and a VM takes that of its own", async () => {
    const lab = await labWith({});
    const templates = (cluster, nodes) =>
      nodes.map(
        (node) =>
          new Vm(cluster, `gold-${node}`, {
            name: "gold",
            node,
            bootDisk: { size: "1G" },
            proxmox: { isTemplate: true },
          }),
      );
    await lab.apply((cluster) => templates(cluster, ["pve1"]));
    const ids = idsOf((await lab.apply((cluster) => templates(cluster, ["pve1", "pve2"]))).next);
    const withVm = (node) => (cluster) => [
      templates(cluster, ["pve1", "pve2"]),
      new Vm(cluster, "db", { template: "gold", node }),
    ];
    expect(await lab.refusal(withVm(NODES[2]))).toContain('are each named "gold"');
    await lab.apply(withVm("pve2"));
    expect(
      lab.bed
        .writes()
        .filter(({ path }) => /clone|migrate/.test(path))
        .map(({ path }) => path),
    ).toEqual([`/nodes/pve2/qemu/${ids["gold-pve2"]}/clone`]);
  });

  test("someone else's VM of the same name is only a warning for one with a vmid of its own", async () => {
    const lab = await labWith({});
    lab.controls.addVm("pve1", 300, { name: "db" });
    expect(await lab.refusal({ db: {} })).toContain("already exists");
    expect(textOf((await applyVm(lab, { vmid: 301 })).plan, "warning")).toContain(
      'VM 300 is also named "db"',
    );
  });
});

test("a clone that would start is refused if its template's snippet is missing", async () => {
  const lab = await labWith({ files: { type: "dir", content: ["snippets"] } });
  lab.controls.editConfig(9000, { cicustom: "vendor=files:snippets/base.yaml" });
  expect(await lab.refusal({ db: debian() })).toContain("pve1 has no snippet files:snippets/base.yaml");
  lab.controls.addVolume("pve1", "files:snippets/base.yaml", 10);
  expect(lab.controls.isRunning((await applyVm(lab, debian())).id)).toBe(true);
});

test("a VLAN on a VNet that is not VLAN-aware is refused", async () => {
  const lab = await labWith({}, { world: { bridges: ["vmbr0", { name: "blue", zone: "lab" }] } });
  expect(await lab.refusal({ db: nic({ network: "blue", vlan: 5 }) })).toContain("is not VLAN-aware");
  await applyVm(lab, nic({ network: "blue" }));
});

test("a VM starts with a NIC that it already had, on a bridge that Proxmox does not list", async () => {
  const lab = await labWith({}, { world: { bridges: ["vmbr0", { name: "vmbr9", unlisted: true }] } });
  const { id } = await applyVm(lab, { power: "stopped" });
  lab.controls.editConfig(id, { net1: "virtio=BC:24:11:00:00:09,bridge=vmbr9" });
  expect(textOf((await applyVm(lab, {})).plan, "warning")).toContain('no bridge "vmbr9"');
  expect(lab.controls.isRunning(id)).toBe(true);
});

test.each([
  [{ usb0: "host=1-2" }, "has usb0 by its host address"],
  [{ scsi1: "/dev/sdb,size=1G" }, "has a host disk at scsi1"],
])("a template with %j is refused", async (config, words) => {
  const lab = await labWith({});
  lab.controls.editConfig(9000, config);
  expect(await lab.refusal({ db: debian() })).toContain(words);
});

test("a live migration is refused if a NIC's old bridge is not on the new node", async () => {
  const bridges = NODES.map((node) => ({ name: `on${node}`, nodes: [node] }));
  const lab = await labWith({}, { world: { bridges: ["vmbr0", ...bridges] } });
  const on = (node, power?) => ({ node, power, ...nic({ network: `on${node}` }) });
  await applyVm(lab, on("pve1"));
  expect(await lab.refusal({ db: on("pve2") })).toContain('still on "onpve1"');
  await applyVm(lab, on("pve2", "stopped"));
});

test("a migration waits for the restart that takes a drive with a local ISO off", async () => {
  const lab = await labWith({});
  const { id } = await applyVm(lab, { node: "pve1", cdroms: [{ name: "cd", iso: "local:iso/win11.iso" }] });
  await applyVm(lab, { node: "pve2" });
  expect(lab.controls.nodeOf(id)).toBe("pve1");
  const { plan } = await applyVm(lab, { node: "pve2" }, { allow: ["restart"] });
  expect([lab.controls.nodeOf(id), textOf(plan, "note")]).toEqual(["pve2", ""]);
});

test("a clone on another network does not keep its template's gateway", async () => {
  const lab = await labWith({});
  lab.controls.editConfig(9000, { ipconfig0: "ip=10.0.0.5/24,gw=10.0.0.1" });
  expect((await applyVm(lab, debian(nic({ ipv4: "192.0.2.5/24" })))).config.ipconfig0).toBe(
    "ip=192.0.2.5/24",
  );
});
