import { randomBytes } from "node:crypto";
import { writeFileSync } from "node:fs";
import { TerraformVariable } from "cdktf";
import { Secret, Vm } from "slotwise";
import { expect, test } from "vitest";
import { nativeProject } from "./native-support";

const db = (props) => nativeProject("vsphere").db({ template: "debian-12", ...props });
const disk = (more) => ({ name: "data", size: "10G", ...more });

test("reservations, limits and nested virtualization are emitted, and left alone where unstated", () => {
  const vsphere = {
    nestedVirtualization: true,
    cpuReservationMhz: 0,
    cpuLimitMhz: false,
    memoryReservation: "1G",
  };
  const { vm } = db({ vsphere });
  expect(vm).toMatchObject({
    nested_hv_enabled: true,
    cpu_reservation: 0,
    cpu_limit: -1,
    memory_reservation: 1024,
  });
  expect(
    vm.lifecycle.ignore_changes.filter((key) => /tags|limit|reserv|nested/.test(key)).toSorted(),
  ).toEqual(["memory_limit", "tags"]);
});

test("what the stack stops stating goes back to none, or a warning says that it stays", () => {
  const project = nativeProject("vsphere");
  const synth = (props) => project.db({ template: "debian-12", ...props });
  const customize = { os: "linux" };
  const vsphere = { customize, nestedVirtualization: true, cpuLimitMhz: 500, memoryReservation: "1G" };
  synth({ tags: ["env/prod"], vsphere });
  expect(synth({ tags: ["env/prod"], vsphere }).warnings).not.toContain("only when it makes the VM");
  expect(synth({ vsphere: { customize: { ...customize, domain: "example.com" } } }).warnings).toMatch(
    /only when it makes the VM[^]*leaves a VM's tags on/,
  );
  const { vm } = synth({});
  expect(vm).toMatchObject({ nested_hv_enabled: false, cpu_limit: -1, memory_reservation: 0 });
  expect(vm.lifecycle.ignore_changes.filter((key) => /tags|limit|reserv|nested/.test(key))).toEqual([
    "tags",
    "cpu_reservation",
    "memory_limit",
  ]);
});

test("foreign slots are not given up, and a frozen lock that lacks them still passes", () => {
  const project = nativeProject("vsphere");
  const synth = (foreignSlots?: string) => project.db({ template: "debian-12", foreignSlots });
  synth("scsi1:0-scsi1:1");
  for (const slots of [undefined, "scsi3:0"])
    expect(() => synth(slots)).toThrow("no longer has scsi1:0, scsi1:1");

  writeFileSync(project.lockPath, project.lockText().replace(/"foreignSlots": ?"[^"]*", ?/, ""));
  expect(project.lockText()).not.toContain("foreignSlots");
  project.freeze();
  expect(synth("scsi1:0-scsi1:1").vm.lifecycle.prevent_destroy).toBe(true);
});

test.each([
  ["net 10.0.0.0/24", "net 10.0.0.0%2f24"],
  ["2001:db8::/64", "2001:db8::%2f64"],
  ["10.0.0.0%2f24", "10.0.0.0%2f24"],
  ["prod1/10.0.0.0/24", "prod1/10.0.0.0%2f24"],
  ["prod/100%", "prod/100%25"],
])("the network %s is looked up as %s", (network, name) => {
  expect(Object.values(db({ nics: [{ name: "lan", network }] }).json.data.vsphere_network)).toMatchObject([
    { name },
  ]);
});

test("tags of one name stay apart if their categories are tokens", () => {
  const { vms } = nativeProject("vsphere").synth((cluster, stack) => {
    const tags = ["a", "b"].map((id) => `${new TerraformVariable(stack, id, {}).stringValue}/prod`);
    return new Vm(cluster, "db", { template: "debian-12", tags });
  });
  expect(new Set(vms["lab-c_db"].tags).size).toBe(2);
});

test("a tag is looked up in its category", () => {
  const { vm, json, warnings } = db({ tags: ["env/prod", "tier/prod"] });
  const follow = (reference: string) => {
    const [, type, label] = /data\.(\w+)\.([\w-]+)\.id/.exec(reference) ?? [];
    return json.data[type][label];
  };
  expect(vm.tags.map(follow).map(({ name, category_id }) => `${follow(category_id).name}/${name}`)).toEqual([
    "env/prod",
    "tier/prod",
  ]);
  expect(warnings).toContain("takes off every tag that the stack does not state");
});

test("an eager-zeroed disk is thick, and a datastore cluster takes the place of every datastore", () => {
  const options = { eagerZeroed: true, storage: "cluster:gold" };
  const { vm, json } = db({
    template: undefined,
    bootDisk: { ...options, size: "10G" },
    disks: [disk(options)],
  });
  const zeroed = { thin_provisioned: false, eagerly_scrub: true };
  expect(vm).toMatchObject({
    datastore_cluster_id: "${data.vsphere_datastore_cluster.lab-c_gold.id}",
    disk: [zeroed, zeroed],
  });
  expect(JSON.stringify(json)).not.toContain("datastore_id");
});

test("a domain's password comes in as a variable, and a blank Administrator password is announced", () => {
  const customize = {
    os: "windows",
    domain: "corp",
    domainUser: "joiner",
    domainPassword: Secret.fromEnv("JOINER"),
  };
  const { vm, warnings } = db({ vsphere: { customize } });
  expect(vm.clone.customize.windows_options).toEqual({
    computer_name: "db",
    join_domain: "corp",
    domain_admin_user: "joiner",
    domain_admin_password: expect.stringMatching(/^\$\{var\./),
  });
  expect(warnings).toContain("gets a blank one");
});

test("first-boot data is compressed only where it would not fit otherwise", () => {
  const encodingOf = (lines: number) =>
    db({ cloudInit: { userData: `#!/bin/sh\n${"echo a line\n".repeat(lines)}` } }).vm.extra_config[
      "guestinfo.userdata.encoding"
    ];
  expect([encodingOf(1000), encodingOf(80_000)]).toEqual(["base64", "gzip+base64"]);
});

test.each([
  [{ tags: ["prod"] }, "only in its category"],
  [{ bootDisk: { storage: "cluster:gold", eagerZeroed: true } }, "only as the template has it"],
  [{ bootDisk: { storage: "cluster:" } }, "the name of the datastore cluster"],
  [{ template: "library:Images/debian" }, "which disks a library's item has"],
  [{ disks: [disk({ storage: "cluster:gold" })] }, "in one datastore cluster, or none"],
  [
    { cloudInit: { userData: `#!/bin/sh\n# ${randomBytes(760_000).toString("base64")}` } },
    "more first-boot data",
  ],
])("what the provider cannot do is refused (%#)", (props, words) => {
  expect(() => db(props)).toThrow(words);
});
