import { expect, it } from "vitest";
import { qemu, simulate } from "./support/api";

const NIC = "node=pve1,path=0000:03:00.0,id=8086:1533";
const WHOLE_NIC = `${NIC},iommugroup=16,subsystem-id=8086:0001`;
const WHOLE_GPU = "node=pve1,path=0000:01:00,id=10de:2204,iommugroup=14,subsystem-id=10de:1454";

it("the nodes list the devices that the default mappings name", async () => {
  const { data } = await simulate();
  expect(await data("GET /nodes/pve2/hardware/pci")).toContainEqual(
    expect.objectContaining({
      id: "0000:01:00.0",
      vendor: "0x10de",
      subsystem_device: "0x1454",
      iommugroup: 14,
    }),
  );
  expect(await data("GET /nodes/pve2/hardware/usb")).toMatchObject([{ vendid: "10c4" }, { usbpath: "2" }]);
  expect(await data("GET /cluster/mapping/pci", { "check-node": "pve2" })).toMatchObject([
    { checks: [] },
    { checks: [] },
  ]);
});

it.each([
  ["pci", { map: WHOLE_NIC }, "OK"],
  ["pci", { map: NIC }, "missing expected property 'iommugroup'"],
  ["pci", { map: `${NIC},iommugroup=16` }, "missing expected property 'subsystem-id'"],
  ["pci", { map: WHOLE_NIC.replace("=16", "=17") }, "'iommugroup' does not match for 'mine' (16 != 17)"],
  ["pci", { map: WHOLE_NIC.replace("1533", "1534") }, "'id' does not match"],
  ["pci", { map: WHOLE_NIC, mdev: 1 }, "'mdev' does not match"],
  ["pci", { map: WHOLE_NIC.replace("pve1", "pve2") }, "mapping not found"],
  ["usb", { map: "node=pve1,id=0781:5581,path=1-2" }, "OK"],
  ["usb", { map: "node=pve1,id=0781:5581,path=1-1" }, "'id' does not match"],
  ["usb", { map: ["node=pve1,id=0781:5581", "node=pve1,id=10c4:ea60"] }, "More than one"],
])("a start with the %s mapping %j ends: %s", async (kind, params, outcome) => {
  const { data, task, controls } = await simulate();
  await data(`POST /cluster/mapping/${kind}`, { id: "mine", ...params });
  controls.addVm("pve1", 100, { [kind === "pci" ? "hostpci0" : "usb0"]: "mapping=mine" });
  expect(await task(`POST ${qemu(100)}/status/start`)).toContain(outcome);
});

it("each VM takes a free device of a mapping, whichever mapping holds the others", async () => {
  const { data, task, controls } = await simulate();
  await data("POST /cluster/mapping/pci", { id: "any", map: [WHOLE_GPU, WHOLE_NIC] });
  controls.addVm("pve1", 100, { hostpci0: "mapping=gpu" });
  for (const vmid of [101, 102]) controls.addVm("pve1", vmid, { hostpci0: "mapping=any" });
  const outcomes: string[] = [];
  for (const vmid of [100, 101, 102]) outcomes.push(await task(`POST ${qemu(vmid)}/status/start`));
  expect(outcomes).toEqual(["OK", "OK", "could not find a free device for 'hostpci0'"]);
});

it("every mapping that a world names works, until its device is pulled", async () => {
  const { task, controls } = await simulate({
    world: { hardware: { pci: [] }, pciMappings: ["one", "two"] },
  });
  controls.addVm("pve1", 100, { hostpci0: "mapping=one", hostpci1: "mapping=two" });
  controls.addVm("pve1", 101, { usb0: "mapping=zigbee" });
  controls.setHardware("pve1", { usb: [] });
  expect(await task(`POST ${qemu(100)}/status/start`)).toBe("OK");
  expect(await task(`POST ${qemu(101)}/status/start`)).toContain("usb device '10c4:ea60' not found");
});

it("an update must restate the map, and each entry must be whole", async () => {
  const { call } = await simulate();
  const update = (params: object) => call("PUT /cluster/mapping/pci/gpu", params);
  expect((await update({ description: "x" })).reason).toContain("missing value for required option 'map'");
  expect(Object.keys((await update({ map: [NIC, "node=pve1"] })).body.errors)).toEqual(["map[1]"]);
});
