import { randomBytes } from "node:crypto";
import { Secret } from "slotwise";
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
  const { vm, json } = db({ bootDisk: options, disks: [disk(options)] });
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
  [{ template: "library:Images/debian" }, "which disks a library's item has"],
  [{ disks: [disk({ storage: "cluster:gold" })] }, "in one datastore cluster, or none"],
  [
    { cloudInit: { userData: `#!/bin/sh\n# ${randomBytes(760_000).toString("base64")}` } },
    "more first-boot data",
  ],
])("what the provider cannot do is refused (%#)", (props, words) => {
  expect(() => db(props)).toThrow(words);
});
