import { PciMapping, UsbMapping, Vm } from "slotwise";
import { expect, test } from "vitest";
import { tokenWithout } from "../cluster/support";
import { simulatorLab } from "../support/proxmox-bed";
import { refusalOf, requestsOfPlan, SHARED_DISK } from "./support";

const BARE = { world: { pciMappings: [], usbMappings: [] } };
const GPU = { node: "pve1", path: "01:00" };
const mapOf = async (lab, bus = "pci") =>
  (await lab.bed.get(`/cluster/mapping/${bus}`)).flatMap(({ map }) => map);

const gpu =
  (props = {}, vm?) =>
  (pve) => {
    const mapping = new PciMapping(pve, "gpu", { devices: [GPU], ...props });
    if (vm) new Vm(pve, "db", { vmid: 100, disks: [SHARED_DISK], proxmox: { pci: [{ mapping }] }, ...vm });
  };

test("a VM starts with mappings of the same run, and they go after it", async () => {
  const lab = await simulatorLab(BARE);
  const stack = (pve) => {
    const card = new PciMapping(pve, "card", {
      name: "gpu",
      devices: [GPU, { ...GPU, node: "pve2" }],
      description: "a, b=c",
    });
    const stick = new UsbMapping(pve, "stick", {
      devices: [
        { node: "pve1", path: "1-1" },
        { node: "pve2", id: "AAAA:0001" },
      ],
    });
    new Vm(pve, "db", { vmid: 100, proxmox: { pci: [{ mapping: card }], usb: [{ mapping: stick }] } });
  };
  await lab.apply(stack);
  expect(lab.bed.controls.config(100)).toMatchObject({ hostpci0: "mapping=gpu", usb0: "mapping=stick" });
  expect(lab.bed.controls.isRunning(100)).toBe(true);
  expect(await mapOf(lab, "usb")).toEqual(["node=pve1,path=1-1,id=10c4:ea60", "node=pve2,id=aaaa:0001"]);
  await lab.apply(stack, { mode: "destroy" });
  expect([...(await mapOf(lab)), ...(await mapOf(lab, "usb"))]).toEqual([]);
});

test("a mapping is adopted from its draft, and naming it by reference changes no VM", async () => {
  const lab = await simulatorLab();
  const vm = { vmid: 100, disks: [SHARED_DISK], proxmox: { pci: [{ mapping: "gpu" }] } };
  await lab.apply({ db: vm });
  const before = await mapOf(lab);
  const { props } = await lab.withRun({}, async (_, driver) => {
    const { store } = (await driver.load("pci-mapping")).driver;
    return store.draft(await store.read("gpu"));
  });
  expect(await lab.refusal(gpu(props, {}))).toContain("adopt: true");
  expect((await lab.apply(gpu({ ...props, adopt: true }, {}))).changes).toEqual(["adopt the PCI mapping"]);
  expect(await mapOf(lab)).toEqual(before);
});

test("a VM moves with its mapping, which cannot leave it behind", async () => {
  const lab = await simulatorLab(BARE);
  await lab.apply(gpu({}, { node: "pve1" }));
  const moved = { devices: [{ ...GPU, node: "pve2" }] };
  expect(await lab.refusal(gpu(moved, { node: "pve1" }))).toContain(
    'Its device on pve1 is in use by VM 100 ("db")',
  );
  expect(await lab.refusal(gpu({}, { node: "pve2", restart: "auto" }))).toContain("has no device on pve2");
  await lab.apply(gpu(moved, { node: "pve2", restart: "auto" }));
  expect([lab.bed.controls.nodeOf(100), lab.bed.controls.isRunning(100)]).toEqual(["pve2", true]);
});

test("another card in a device's place is not taken until the stack says so", async () => {
  const lab = await simulatorLab(BARE);
  await lab.apply(gpu());
  lab.bed.controls.setHardware("pve1", { pci: [{ path: "0000:01:00.0", id: "1000:0097", iommuGroup: 3 }] });
  await lab.apply(gpu({ devices: [GPU, { ...GPU, node: "pve2" }], description: "two" }));
  expect((await mapOf(lab))[0]).toContain("id=10de:2204");
  await lab.apply(gpu({ devices: [{ ...GPU, id: "1000:0097" }] }));
  expect(await mapOf(lab)).toEqual(["node=pve1,path=0000:01:00,id=1000:0097,iommugroup=3"]);
});

test("one that our VM has goes only once the VM has really let go of it", async () => {
  const lab = await simulatorLab(BARE);
  await lab.apply(gpu({}, {}));
  const without = { db: { vmid: 100, disks: [SHARED_DISK] } };
  expect(await lab.refusal(without)).toContain('The PCI mapping "gpu" is in use by VM 100');
  await lab.tryApply(gpu({}, { proxmox: {} }));
  expect(await lab.refusal(without)).toContain("is in use by VM 100");
  await lab.apply(without, { allow: ["restart"] });
  expect(await mapOf(lab)).toEqual([]);
});

test("one that someone's VM or snapshot has is not removed, even if it is taken after the plan", async () => {
  const lab = await simulatorLab(BARE);
  const { controls } = lab.bed;
  await lab.apply(gpu());
  const between = () => controls.addVm("pve2", 500, { name: "theirs", hostpci0: "mapping=gpu" });
  expect((await lab.tryApply({}, { between })).problems).toContain('in use by VM 500 ("theirs")');
  controls.snapshot(500, "before");
  controls.editConfig(500, {}, ["hostpci0"]);
  expect(await lab.refusal({})).toContain('the snapshot "before" of VM 500');
  controls.setNodeOnline("pve2", false);
  expect(await lab.refusal({})).toContain("--allow unreadable");
  expect(await mapOf(lab)).toHaveLength(1);
});

test("many change in one run, and cost one request when none does", async () => {
  const lab = await simulatorLab(BARE);
  const stack = (description) => (pve) => {
    for (let index = 0; index < 14; index++)
      new PciMapping(pve, `m${index}`, { devices: [GPU], description });
  };
  const without = await requestsOfPlan(lab, {});
  await lab.apply(stack("one"));
  await lab.apply(stack("two"));
  expect(await requestsOfPlan(lab, stack("two"))).toBe(without + 1);
});

test("bad input is refused, with nothing written", async () => {
  const lab = await simulatorLab(BARE);
  const usb =
    (...devices) =>
    (pve) =>
      new UsbMapping(pve, "stick", { devices });
  const device = (more) => gpu({ devices: [{ ...GPU, ...more }] });
  lab.bed.controls.setNodeOnline("pve3", false);
  for (const [stack, words] of [
    [device({ path: "09:00" }), "pve1 has no PCI device at 0000:09:00. It has 0000:01:00.0 (GPU)"],
    [device({ path: "01:00,node=pve2" }), "is not a PCI address"],
    [device({ path: "01:00.0;02:00.0" }), "not all of one model"],
    [device({ id: "8086:0001" }), "is 10de:2204, not 8086:0001"],
    [device({ node: "pve9" }), 'no node "pve9"'],
    [device({ node: "pve3" }), "Node pve3 is down"],
    [gpu({ devices: [] }), "needs a device"],
    [gpu({ devices: [GPU, GPU] }), "listed twice"],
    [gpu({ mdev: true }), "offers no mediated devices"],
    [gpu({ description: "a\nb" }), "one line"],
    [usb({ node: "pve1" }), "known by its `id`"],
    [usb({ node: "pve1", path: "1-1" }, { node: "pve1", path: "1-2" }), "one device on each node"],
    [
      (pve) =>
        new Vm(pve, "db", { proxmox: { pci: [{ mapping: usb({ node: "pve1", path: "1-1" })(pve) }] } }),
      "a PciMapping of this cluster",
    ],
  ])
    expect(await refusalOf(lab, stack)).toContain(words);
  expect(lab.bed.writes()).toEqual([]);
});

test.each([
  [/Mapping.Modify/, "Mapping.Modify on /mapping/pci"],
  [/Sys.(Audit|Modify)/, "Sys.Audit on /"],
])("a login without %s is refused at plan", async (lacking, words) => {
  const lab = await simulatorLab(BARE);
  await tokenWithout(lab, lacking);
  expect(await lab.refusal(gpu())).toContain(words);
});

test("one that the login cannot see is not taken to be gone", async () => {
  const lab = await simulatorLab(BARE);
  await lab.apply(gpu());
  await tokenWithout(lab, /Mapping/);
  expect(await refusalOf(lab, {})).toContain("Mapping.Modify on /mapping/pci/gpu");
});
