import { expect, test } from "vitest";
import { parse } from "yaml";
import { Lab } from "./sandbox";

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
