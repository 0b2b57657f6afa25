import { resource } from "@cdktf/provider-null";
import { App, TerraformOutput, TerraformProvider, TerraformStack, TerraformVariable } from "cdktf";
import { Construct } from "constructs";
import { Secret, Vm, VmFleet } from "slotwise";
import { describe, expect, test, vi } from "vitest";
import { blockName } from "../../lib/terraform/native/json";
import { MacPool } from "../../lib/terraform/native/macs";
import { disks, nativeProject, nics } from "./native-support";

const CLONE = { template: "debian-12" };

describe.for([
  {
    route: "telmate",
    type: "proxmox_vm_qemu",
    slot: (n) => `scsi${n}`,
    note: "description",
    cores: (vm) => vm.cpu.cores,
  },
  {
    route: "vsphere",
    type: "vsphere_virtual_machine",
    slot: (n) => `scsi0:${n}`,
    note: "annotation",
    cores: (vm) => vm.num_cpus,
  },
])("$route", ({ route, type, slot, note, cores }) => {
  const macsOf = (vm) => (vm.network ?? vm.network_interface).map((nic) => nic.macaddr ?? nic.mac_address);
  const sized = (size, rest = {}) => ({ ...CLONE, disks: [{ name: "data", size, ...rest }] });

  test("a smaller size is refused with both sizes, and the lock stays as it was", () => {
    const project = nativeProject(route);
    project.db(sized("10G"));
    project.db(sized("30G"));
    const lock = project.lockText();
    for (const attempt of [1, 2]) {
      expect(() => project.db(sized("20G")), `attempt ${attempt}`).toThrow(/disks\[data\]\.size.*30G.*20G/);
    }
    expect(project.lockText()).toBe(lock);
  });

  test("a size is remembered through a removal, a rename of the disk and one of the VM", () => {
    const project = nativeProject(route);
    project.db(sized("30G"));
    project.db(CLONE);
    expect(() => project.db(sized("20G"))).toThrow("cannot shrink");
    expect(project.db(sized("30G")).warnings).toContain("comes back as a new, empty disk");
    expect(() => project.db(sized("20G", { name: "new", formerly: "data" }))).toThrow("cannot shrink");
    const renamed = (cluster) => new Vm(cluster, "pg", { ...sized("20G"), formerly: "db" });
    expect(() => project.synth(renamed)).toThrow("cannot shrink");
  });

  test("a boot disk's size is remembered while it is unstated", () => {
    const project = nativeProject(route);
    project.db({ ...CLONE, bootDisk: { size: "30G" } });
    project.db(CLONE);
    expect(() => project.db({ ...CLONE, bootDisk: { size: "20G" } })).toThrow("cannot shrink");
  });

  test.for([
    ["a new pin", sized("10G", { slot: slot(5) })],
    ["another bus", sized("10G", { bus: "sata" })],
    [
      "another disk's pin",
      { ...CLONE, disks: [...disks("data"), { name: "x", size: "10G", slot: slot(1) }] },
    ],
  ])("a disk is not moved by %s", ([, props]) => {
    const project = nativeProject(route);
    project.db(sized("10G"));
    expect(() => project.db(props)).toThrow(`disk "data" at ${slot(1)}, and it cannot move`);
  });

  test("a removed disk's slot is not handed to another name", () => {
    const project = nativeProject(route);
    project.db(sized("10G"));
    expect(() => project.db(sized("10G", { name: "other", slot: slot(1) }))).toThrow(
      'belonged to disk "data"',
    );
  });

  test("MACs do not depend on the order of VMs, and survive renames", () => {
    const declare = (keys) => (cluster) =>
      keys.map((key) => new Vm(cluster, key, { ...CLONE, nics: nics("a", "b") }));
    const project = nativeProject(route);
    const { vms } = project.synth(declare(["db", "web"]));
    expect(nativeProject(route).synth(declare(["web", "db"])).vms).toEqual(vms);
    expect(new Set(Object.values(vms).flatMap(macsOf)).size).toBe(4);

    const props = { ...CLONE, formerly: "db", nics: [{ name: "b" }, { name: "lan", formerly: "a" }] };
    const renamed = project.synth((cluster) => new Vm(cluster, "pg", props));
    expect(macsOf(renamed.vms["lab-c_pg"])).toEqual(macsOf(vms["lab-c_db"]));
    expect(renamed.json.moved).toContainEqual({ from: `${type}.lab-c_db`, to: `${type}.lab-c_pg` });

    const withoutLock = nativeProject(route).synth((cluster) => new Vm(cluster, "pg", props));
    expect(macsOf(withoutLock.vms["lab-c_pg"])).toEqual(macsOf(vms["lab-c_db"]).toReversed());
  });

  test("a NIC that is added with a rename keeps its MAC through a lost lock", () => {
    const project = nativeProject(route);
    project.db({ ...CLONE, nics: nics("a") });
    const renamed = (cluster) => new Vm(cluster, "pg", { ...CLONE, formerly: "db", nics: nics("a", "b") });
    const macs = ({ synth }) => macsOf(synth(renamed).vms["lab-c_pg"]);
    expect(macs(nativeProject(route))).toEqual(macs(project));
  });

  test("a VM is not renamed to a key that another may still be deployed under", () => {
    const project = nativeProject(route);
    project.synth((cluster) => ["db", "next"].map((key) => new Vm(cluster, key, CLONE)));
    expect(() => project.db({ ...CLONE, formerly: "next" })).toThrow('Terraform would destroy "next"');

    const renamed = (cluster) => new Vm(cluster, "pg", { ...CLONE, formerly: "next" });
    expect(project.synth(renamed).json).toEqual(project.synth(renamed).json);
  });

  test("the first declared NIC takes over the default one's MAC", () => {
    const project = nativeProject(route);
    const before = macsOf(project.db(CLONE).vm);
    expect(macsOf(project.db({ ...CLONE, nics: nics("lan") }).vm)).toEqual(before);
  });

  test("stating a MAC that the lock gave to another NIC is refused", () => {
    const project = nativeProject(route);
    const [mac] = macsOf(project.db({ ...CLONE, nics: nics("a") }).vm);
    expect(() => project.db({ ...CLONE, nics: [{ name: "a" }, { name: "b", mac }] })).toThrow(
      "is also that of",
    );
  });

  test("new defaults move nothing, and say so", () => {
    const project = nativeProject(route);
    const props = { ...sized("10G"), nics: nics("lan") };
    const before = project.db(props).vm;
    const after = project.db(props, { defaults: { ...project.defaults, storage: "new", network: "new" } });
    expect(after.vm).toEqual(before);
    expect(after.warnings).toMatch(/"data" stays on .* defaults.storage, now new/);
  });

  test("another template replaces nothing, and says so", () => {
    const project = nativeProject(route);
    project.db(CLONE);
    const { vm, warnings } = project.db({ template: "debian-13" });
    expect(vm.lifecycle.ignore_changes).toContain("clone");
    expect(warnings).toContain('stays as it was made, from "debian-12"');
  });

  test("preventDestroy holds even when the VM leaves the stack", () => {
    const project = nativeProject(route);
    expect(project.db({ ...CLONE, preventDestroy: true }).vm.lifecycle.prevent_destroy).toBe(true);
    expect(() => project.synth(() => {})).toThrow('"db" has left the stack');
    project.db({ ...CLONE, preventDestroy: false });
    expect(project.synth(() => {}).vms).toEqual({});
  });

  test("synth gives the same bytes twice, with a lock or without", () => {
    const declare = (cluster, stack) => {
      const network = new TerraformVariable(stack, "network", {}).stringValue;
      new VmFleet(cluster, "w", { count: 2, vm: { ...sized("10G"), nics: [{ name: "lan", network }] } });
    };
    const project = nativeProject(route);
    const text = project.synth(declare).textOf("lab");
    const lock = project.lockText();
    expect(project.synth(declare).textOf("lab")).toBe(text);
    expect(project.lockText()).toBe(lock);
    expect(nativeProject(route).synth(declare).textOf("lab")).toBe(text);
  });

  test("text stays text, even around a token", () => {
    const { vms } = nativeProject(route).synth((cluster, stack) => {
      const token = new TerraformVariable(stack, "who", {}).stringValue;
      new Vm(cluster, "db", { ...CLONE, description: `\${A:-${token}} %{ if } 1e5 $${token}` });
    });
    expect(vms["lab-c_db"][note]).toBe('$${A:-${var.who}} %%{ if } 1e5 ${"$"}${var.who}');
  });

  test("a number token passes, and a token for a size is refused by name", () => {
    const withVariable = (propsOf) =>
      nativeProject(route).synth((cluster, stack) => {
        new Vm(cluster, "db", propsOf(new TerraformVariable(stack, "n", {})));
      });
    expect(cores(withVariable((n) => ({ ...CLONE, cores: n.numberValue })).vms["lab-c_db"])).toBe("${var.n}");
    expect(() => withVariable((n) => sized(n.stringValue))).toThrow(/disks\[data\]\.size: This is a token/);
  });

  test("a login's secret comes in as a sensitive variable", () => {
    vi.stubEnv("LOGIN", "hunter2");
    const credentials = { username: "root@pam", password: Secret.fromEnv("LOGIN") };
    const { json, textOf, warnings } = nativeProject(route).db(CLONE, { credentials });
    vi.unstubAllEnvs();
    expect(json.variable).toEqual({ slotwise_LOGIN: { type: "string", sensitive: true } });
    expect(JSON.stringify(json.provider)).toContain("${var.slotwise_LOGIN}");
    expect(textOf("lab")).not.toContain("hunter2");
    expect(warnings).toContain("TF_VAR_slotwise_LOGIN");
  });

  test("dependsOn works in both directions", () => {
    const { json, vms } = nativeProject(route).synth((cluster, stack) => {
      const first = new resource.Resource(stack, "first");
      const db = new Vm(cluster, "db", { ...CLONE, dependsOn: [first] });
      new Vm(cluster, "web", { ...CLONE, dependsOn: [db] });
      new resource.Resource(stack, "last", { dependsOn: [db] });
    });
    expect(vms["lab-c_db"].depends_on).toEqual(["null_resource.lab-c_db_slots", "null_resource.first"]);
    expect(vms["lab-c_web"].depends_on).toEqual(["null_resource.lab-c_web_slots", `${type}.lab-c_db`]);
    expect(json.resource.null_resource.last.depends_on).toEqual([`${type}.lab-c_db`]);
  });

  test("another stack can read a VM's attributes", () => {
    const { outputs, textOf } = nativeProject(route).synth((cluster, stack) => {
      const db = new Vm(cluster, "db", CLONE);
      new TerraformOutput(new TerraformStack(App.of(stack), "dns"), "id", { value: `vm-${db.vmid}` });
    });
    expect(Object.values(outputs)).toEqual([expect.stringContaining(`\${${type}.lab-c_db.`)]);
    expect(JSON.parse(textOf("dns")).output.id.value).toMatch(/^vm-\$\{data\.terraform_remote_state\./);
  });

  test("each cluster has a provider of its own, and addresses follow the key", () => {
    const project = nativeProject(route);
    const { json, vms } = project.synth((cluster, stack) => {
      new Vm(new Construct(cluster, "app"), "db", CLONE);
      const props = { terraform: route, defaults: project.defaults, endpoint: "b.example.com", owner: "b" };
      new Vm(new cluster.constructor(stack, "second", props), "db", CLONE);
    });
    const [[name, providers]] = Object.entries(json.provider);
    expect(providers.map(({ alias }) => alias)).toEqual(["lab-c", "b"]);
    expect(JSON.stringify(providers[1])).toContain("b.example.com");
    expect(Object.entries(vms).map(([key, vm]) => [key, vm.provider])).toEqual([
      ["b_db", `${name}.b`],
      ["lab-c_app_db", `${name}.lab-c`],
    ]);
  });
});

test("another provider called proxmox is refused", () => {
  class Bpg extends TerraformProvider {}
  const declare = (_, stack) =>
    new Bpg(stack, "bpg", { terraformResourceType: "proxmox", terraformProviderSource: "bpg/proxmox" });
  expect(() => nativeProject("telmate").synth(declare)).toThrow('also called "proxmox"');
});

test("keys that read alike get different names, all of them identifiers", () => {
  const parts = [
    ["a", "b/c"],
    ["a", "b_c"],
    ["a_b", "c"],
    ["a", "b c"],
    ["a/b", "c"],
    ["1", "ü"],
  ];
  const names = parts.map((each) => blockName(...each));
  expect(new Set(names).size).toBe(parts.length);
  for (const name of names) expect(name).toMatch(/^[A-Za-z_][\w-]*$/);
});

test("a MAC that is taken is not given out again", () => {
  const pool = new MacPool({ prefix: 0x02_00_00_00_00_00, bits: 2 }, ["02:00:00:00:00:01"]);
  const macs = ["a", "b", "c"].map((name) => pool.take([name]));
  expect(new Set(macs)).toEqual(new Set(["02:00:00:00:00:00", "02:00:00:00:00:02", "02:00:00:00:00:03"]));
});
