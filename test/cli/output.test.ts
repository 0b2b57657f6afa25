import { expect, test } from "vitest";
import { parse } from "yaml";
import { Lab, vm } from "./sandbox";

const STACK = `const db = new Vm(pve, "db", {
    template: "debian-12", tags: ["prod-db", "all"], cloudInit: { user: "ops" },
    disks: [{ name: "data", size: "1G" }], nics: [{ name: "lan", ipv4: "192.0.2.10/24" }],
  });
  new Vm(pve, "later");
  new TerraformOutput(stack, "where", { value: { text: \`VM \${db.vmid}\` } });
  new TerraformOutput(stack, "private", { value: "planted-secret", sensitive: true });`;

test("output gives VMs and resolved outputs as JSON, or an Ansible inventory", async () => {
  const lab = await Lab.start();
  lab.declare(STACK);
  const applied = await lab.json("apply main.ts --yes --only db");
  expect(applied).toMatchObject({
    ok: true,
    changes: true,
    results: [{ vms: [{ key: "db", status: "done" }] }],
  });
  const [{ vmid }] = await lab.vms();

  expect(JSON.parse(await lab.succeeds("output main.ts"))).toMatchObject({
    vms: {
      db: {
        name: "db",
        vmid,
        node: "pve1",
        nics: { lan: { slot: "net0" } },
        disks: { data: { slot: "scsi1" } },
      },
    },
    outputs: { where: { text: `VM ${vmid}` }, private: "<sensitive>" },
    diagnostics: [{ code: "vm-absent", path: "later" }],
  });

  const { all } = parse(await lab.succeeds("output main.ts --format ansible"));
  expect(all.hosts).toMatchObject({ db: { ansible_host: "192.0.2.10", ansible_user: "ops" } });
  expect(all.children).toEqual({ prod_db: { hosts: { db: {} } }, tag_all: { hosts: { db: {} } } });
});

test("an Ansible inventory marks text that Ansible would evaluate, and keeps it out of names", async () => {
  const lab = await Lab.start();
  const users = ["{{ 7*7 }}", "a{% if true %}b{% endif %}", "a{# note #}b"];
  lab.declare(
    ...users.map((user, index) => vm(`vm${index}`, { template: "debian-12", cloudInit: { user } })),
    // A host goes by its key where two VMs have one name.
    ...["{{7*7}}", "__7_7__", "web[1:3]", "db:22"].map((key, index) =>
      vm(key, { name: `twin${index}`, vmid: 200 + index }),
    ),
    vm("tagged", { tags: ["__ansible_vault"], nics: [{ name: "__ansible_unsafe" }] }),
  );
  await lab.succeeds("apply main.ts --yes");
  for (const vmid of [200, 201, 202, 203]) lab.simulator.controls.editConfig(vmid, { name: "twin" });
  const { all } = JSON.parse(await lab.succeeds("output main.ts --format ansible"));

  expect(users.map((_, index) => all.hosts[`vm${index}`].ansible_user)).toEqual(
    users.map((user) => ({ __ansible_unsafe: user })),
  );
  expect(all.hosts).toMatchObject({
    __7_7___: { slotwise_key: { __ansible_unsafe: "{{7*7}}" }, slotwise_name: "twin" },
    __7_7__: { slotwise_key: "__7_7__" },
    web_1_3_: { slotwise_key: "web[1:3]" },
    db_22: { slotwise_key: "db:22" },
    tagged: { slotwise_nics: { ___ansible_unsafe: { slot: "net0" } } },
  });
  expect(Object.keys(all.children)).toEqual(["tag___ansible_vault"]);
});
