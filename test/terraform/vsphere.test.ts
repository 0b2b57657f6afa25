import { TerraformOutput, TerraformVariable } from "cdktf";
import { Secret, Vm } from "slotwise";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { disks, nativeProject, nics } from "./native-support";

const CLONE = { template: "debian-12" };
const TEMPLATE = "data.vsphere_virtual_machine.lab-c_debian-12";
const db = (props, clusterProps = {}) => nativeProject("vsphere").db(props, clusterProps);
const guestinfo = (vm, key) => Buffer.from(vm.extra_config[`guestinfo.${key}`], "base64").toString();

test("a clone inherits from its template, and names become data sources", () => {
  const { vm, json } = db(
    { ...CLONE, cores: 4, vsphere: { cluster: "main", resourcePool: "prod" } },
    { datacenter: "dc1" },
  );
  expect(vm).toMatchObject({
    clone: { template_uuid: `\${${TEMPLATE}.id}` },
    num_cpus: 4,
    memory: `\${${TEMPLATE}.memory}`,
    guest_id: `\${${TEMPLATE}.guest_id}`,
    disk: [{ unit_number: 0, size: `\${${TEMPLATE}.disks[0].size}`, keep_on_remove: false }],
    wait_for_guest_net_timeout: 0,
    cpu_hot_add_enabled: `\${${TEMPLATE}.cpu_hot_add_enabled}`,
    dynamic: { vtpm: { for_each: `\${${TEMPLATE}.vtpm ? [1] : []}` } },
  });
  expect(Object.values(json.data.vsphere_resource_pool)).toEqual([
    {
      name: "main/Resources/prod",
      datacenter_id: "${data.vsphere_datacenter.lab-c_dc1.id}",
      provider: "vsphere.lab-c",
    },
  ]);
  for (const [, type, name] of JSON.stringify(json).matchAll(/data\.(\w+)\.([\w-]+)/g)) {
    expect(json.data[type]).toHaveProperty([name]);
  }
});

test("the SCSI type is read from the first controller alone, and the disks are counted on all", () => {
  const { vm, json } = db({ ...CLONE, bootDisk: { bus: "sata" } });
  const scansOf = (expression) => {
    const source = json.data.vsphere_virtual_machine[/machine\.([\w-]+)/.exec(expression)[1]];
    return ["scsi", "sata", "nvme"].map((bus) => source[`${bus}_controller_scan_count`]).join();
  };
  expect(scansOf(vm.scsi_type)).toBe("1,0,0");
  expect(vm.lifecycle.precondition.map(({ condition }) => scansOf(condition))).toEqual(["4,4,4", "0,1,0"]);
});

test("a balloon's floor without leave to restart is warned of", () => {
  const props = { ...CLONE, memory: "4G", balloon: "1G" };
  expect(db(props).warnings).toContain("together with its balloon's limit");
  expect(db({ ...props, restart: "auto" }).warnings).toBe("");
});

test("names go as vSphere stores them", () => {
  const { vm, json } = db({ ...CLONE, name: "db 100%", nics: [{ name: "lan", network: "10.0.0.0/24" }] });
  expect(vm.name).toBe("db 100%25");
  expect(Object.values(json.data.vsphere_network)).toMatchObject([{ name: "10.0.0.0%2f24" }]);
});

test("a stated field is not ignored, and one that is left to the template is", () => {
  const { vm } = db({ ...CLONE, vsphere: { extra: { cpuHotAddEnabled: false, diskUuidEnabled: false } } });
  expect(vm).toMatchObject({ cpu_hot_add_enabled: false, enable_disk_uuid: false });
  expect(vm.lifecycle.ignore_changes.filter((path) => path.includes("hot"))).toEqual([
    "memory_hot_add_enabled",
  ]);
});

test("dropping `template` is refused while only that tells the boot disk's size", () => {
  const project = nativeProject("vsphere");
  const props = { disks: [{ name: "data", size: "1G", bus: "sata" }] };
  project.db({ ...CLONE, ...props });
  expect(() => project.db(props)).toThrow("bootDisk.size: The vSphere provider must be told");
});

test("disks keep their labels and units through a removal and a rename, and their files are kept", () => {
  const project = nativeProject("vsphere");
  const [boot, , b, c] = project.db({ ...CLONE, disks: disks("a", "b", "c") }).vm.disk;
  const { vm } = project.db({
    ...CLONE,
    disks: [{ name: "new", formerly: "c", size: "10G" }, ...disks("b")],
  });
  expect(vm.disk).toEqual([boot, b, c]);
  expect(c).toMatchObject({ label: "scsi0:3", unit_number: 3, size: 10, keep_on_remove: true });
});

test("units skip the controller's own, and controllers are added but never taken away", () => {
  const project = nativeProject("vsphere");
  const pinned = ["scsi0:6", "scsi0:8", "scsi2:0", "sata1:2"].map((slot, index) => ({
    name: `d${index}`,
    size: "1G",
    slot,
  }));
  const { vm } = project.db({ ...CLONE, disks: pinned });
  expect(vm.disk.map((disk) => `${disk.controller_type} ${disk.unit_number}`)).toEqual([
    "scsi 0",
    "sata 32",
    "scsi 6",
    "scsi 7",
    "scsi 30",
  ]);
  expect(project.db(CLONE).vm).toMatchObject({ scsi_controller_count: 3, sata_controller_count: 2 });
});

test.for([
  ["no disk at unit 0", {}, "needs a disk at unit 0"],
  ["a template's disk at another unit", { ...CLONE, bootDisk: { slot: "scsi0:2" } }, "lowest unit"],
  ["a fraction of a GiB", { ...CLONE, disks: [{ name: "a", size: "1.5G" }] }, "Use 2G"],
  [
    "a linked clone's size",
    { ...CLONE, clone: "linked", bootDisk: { size: "8G" } },
    "as the template has it",
  ],
  ["two disks at unit 0", { ...CLONE, bootDisk: { bus: "sata" }, disks: disks("a") }, "could take scsi0:0"],
  [
    "an unknown disk mode",
    { ...CLONE, disks: [{ name: "a", size: "1G", extra: { diskMode: "persistant" } }] },
    'Did you mean "persistent"?',
  ],
  ["a number for a flag", { ...CLONE, vsphere: { extra: { cpuHotAddEnabled: 1 } } }, "true or false"],
  ["an empty advanced setting", { ...CLONE, vsphere: { extra: { a: "" } } }, "for ever"],
  [
    "a time zone with a space",
    { ...CLONE, vsphere: { customize: { os: "linux", timeZone: "a b" } } },
    "cannot take",
  ],
  ["no NIC", { ...CLONE, nics: [] }, "at least one NIC"],
  ["foreign slots on our controller", { ...CLONE, foreignSlots: "scsi0:4" }, "would detach"],
  ["a cloud-init password", { ...CLONE, cloudInit: { password: Secret.fromEnv("P") } }, "hash in the JSON"],
])("%s is refused", ([, props, reason]) => {
  expect(() => db(props)).toThrow(reason);
});

test("the last NIC can go, but one in the middle cannot", () => {
  const project = nativeProject("vsphere");
  const before = project.db({ ...CLONE, nics: nics("a", "b", "c") }).vm.network_interface;
  expect(before[0]).toMatchObject({
    use_static_mac: true,
    mac_address: expect.stringMatching(/^00:50:56:[0-3]/),
  });
  expect(() => project.db({ ...CLONE, nics: nics("a", "c") })).toThrow('Keep "b" declared');
  expect(project.db({ ...CLONE, nics: nics("b", "a") }).vm.network_interface).toEqual(before.slice(0, 2));
});

test("foreign disks keep the VM from being destroyed", () => {
  const props = { ...CLONE, foreignSlots: "scsi3:0-scsi3:15" };
  expect(db(props).vm.lifecycle.prevent_destroy).toBe(true);
  expect(db({ ...props, preventDestroy: false }).vm.lifecycle).not.toHaveProperty("prevent_destroy");
});

test("cloud-init gets the user's text as typed, and addresses by MAC", () => {
  const userData = "#!/bin/sh\necho ${HOME} %{ if }\n";
  const lan = { name: "lan", ipv4: "192.0.2.10/24" };
  const { vm } = db({ ...CLONE, cloudInit: { userData }, nics: [lan], balloon: false });
  const metadata = parse(guestinfo(vm, "metadata"));
  expect(guestinfo(vm, "userdata")).toBe(userData);
  expect(metadata.network.ethernets.lan).toEqual({
    match: { macaddress: vm.network_interface[0].mac_address },
    addresses: ["192.0.2.10/24"],
  });
  expect(vm.extra_config["sched.mem.maxmemctl"]).toBe("0");

  const moved = db({ ...CLONE, cloudInit: { userData }, nics: [{ ...lan, ipv4: "192.0.2.11/24" }] }).vm;
  expect(parse(guestinfo(moved, "metadata"))["instance-id"]).not.toBe(metadata["instance-id"]);
});

test("renaming the key leaves the guest's first-boot data alone", () => {
  const project = nativeProject("vsphere");
  const props = { ...CLONE, cloudInit: { user: "ops" } };
  const before = project.db(props).vm;
  const { vms } = project.synth((cluster) => new Vm(cluster, "pg", { ...props, formerly: "db" }));
  expect(vms["lab-c_pg"].extra_config).toEqual(before.extra_config);
});

test("a token in first-boot data is refused by name", () => {
  const declare = (cluster, stack) => {
    const ipv4 = new TerraformVariable(stack, "cidr", {}).stringValue;
    new Vm(cluster, "db", { ...CLONE, nics: [{ name: "lan", ipv4 }] });
  };
  expect(() => nativeProject("vsphere").synth(declare)).toThrow("nics[lan].ipv4: This holds a token");
});

test("customization has one entry for each NIC, in their order", () => {
  const { vm } = db({
    ...CLONE,
    nics: [{ name: "a" }, { name: "b", ipv4: "192.0.2.10/24", gateway4: "192.0.2.1" }],
    vsphere: { customize: { os: "windows", adminPassword: Secret.fromEnv("ADMIN") } },
  });
  expect(vm.clone.customize).toEqual({
    windows_options: { computer_name: "db", admin_password: "${var.slotwise_ADMIN}", workgroup: "WORKGROUP" },
    ipv4_gateway: "192.0.2.1",
    network_interface: [{}, { ipv4_address: "192.0.2.10", ipv4_netmask: 24 }],
  });
});

test("reading an address makes the provider wait for one", () => {
  const { outputs, vms } = nativeProject("vsphere").synth((cluster, stack) => {
    const vm = new Vm(cluster, "db", { ...CLONE, nics: [{ name: "lan", ipv4: "dhcp" }] });
    new TerraformOutput(stack, "address", { value: vm.nic("lan").address });
  });
  expect(outputs.address).toBe("${vsphere_virtual_machine.lab-c_db.default_ip_address}");
  expect(vms["lab-c_db"]).not.toHaveProperty("wait_for_guest_net_timeout");
});
