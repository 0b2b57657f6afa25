import { provider, resource } from "@cdktf/provider-null";
import { Fn, TerraformOutput, TerraformStack, TerraformVariable, Testing } from "cdktf";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { ProxmoxCluster, Secret, Vm, VmFleet } from "slotwise";
import { describe, expect, test } from "vitest";
import { platformOf } from "../../lib/platforms";
import { parseCluster } from "../../lib/spec/parse-cluster";
import { GiB } from "../../lib/spec/size";
import { fillInputs } from "../../lib/terraform/bridge-file";
import { lab } from "./support";

const configOf = (stack) => JSON.parse(Testing.synth(stack, true));
const synthesized = (app, name, stack = "lab") =>
  readFileSync(join(app.outdir, "stacks", stack, name), "utf8");

describe("the blocks", () => {
  test("are the same few for any VMs", () => {
    const [one, many] = [lab(), lab()];
    new Vm(one.pve, "db", { description: "${not.terraform}" });
    new VmFleet(many.pve, "worker", { count: 1000 });
    expect(configOf(many.stack)).toEqual(configOf(one.stack));
  });

  test("erase only from a resource that nothing can replace", () => {
    const { slotwise_lab_pve_lifetime: lifetime, slotwise_lab_pve_apply: apply } = configOf(
      lab({ owner: "lab_pve" }).stack,
    ).resource.null_resource;
    expect(Object.keys(lifetime)).toEqual(["depends_on", "provisioner"]);
    expect(lifetime.provisioner).toMatchObject([{ "local-exec": { when: "destroy" } }]);
    expect(apply.provisioner.map((each) => each["local-exec"].when)).toEqual([undefined]);
  });

  test("carry a token of the connection to the destroy, in place", () => {
    const { stack } = lab();
    const endpoint = new TerraformVariable(stack, "endpoint", {}).stringValue;
    const cores = new TerraformVariable(stack, "cores", {}).numberValue;
    new ProxmoxCluster(stack, "b", { defaults: { cores }, endpoint });
    const config = configOf(stack);
    expect(config.resource.terraform_data["slotwise_lab-b_lifetime"].input).toEqual({
      input0: "${var.endpoint}",
    });
    expect(config.data.external["slotwise_lab-b_plan"].query).toEqual({
      input0: "${var.endpoint}",
      input1: "${var.cores}",
    });
  });

  test("give Terraform a renamed key as text", () => {
    const { stack, pve } = lab();
    new Vm(pve, "db", { formerly: 'a"${b}' });
    const address = "terraform_data.slotwise_lab-pve_resource";
    expect(configOf(stack).moved).toEqual([{ from: `${address}["a\\"$\${b}"]`, to: `${address}["db"]` }]);
  });

  test("change the order of replacement for no resource of the user's", () => {
    const { stack, pve } = lab();
    new Vm(pve, "db", { dependsOn: [new resource.Resource(stack, "dns")] });
    expect(JSON.stringify(configOf(stack))).not.toContain('"create_before_destroy":true');
  });

  test("leave room for the user's own NullProvider", () => {
    const { stack } = lab();
    new provider.NullProvider(stack, "null");
    const config = configOf(stack);
    expect(config.provider.null).toHaveLength(1);
    expect(config.terraform.required_providers.null.version).toBe("~> 3.2");
  });

  test("are not synthesized for a stack with mistakes", () => {
    const { stack, pve } = lab();
    new Vm(pve, "db", { disks: [{ name: "data", size: "1G", count: 32 }] });
    expect(() => Testing.synth(stack)).toThrow("the scsi bus has 31 slots");
  });
});

describe("the file beside them", () => {
  test("holds text as typed, references to secrets, and no absolute path", () => {
    const { app, pve } = lab({ credentials: { apiToken: Secret.fromEnv("TOKEN") } });
    new Vm(pve, "db", { description: "${a} %{b} $${c}" });
    app.synth();
    const file = JSON.parse(synthesized(app, "slotwise/lab-pve.json"));
    const { spec } = parseCluster(file.declaration, platformOf("proxmox"));
    expect(spec.resources[0].description).toBe("${a} %{b} $${c}");
    expect(spec.connection.credentials).toEqual({ apiToken: { from: "env", name: "TOKEN" } });
    expect(file.workingDir).toMatch(/^\.\.\//);
    expect(synthesized(app, "slotwise/bridge.mjs")).toMatch(/import\("\.\/\.\.\/.*dist\/cli\/bridge\.mjs"\)/);
  });

  test("takes tokens of every kind, which Terraform fills in", () => {
    const { app, pve, stack } = lab();
    const variable = (name) => new TerraformVariable(stack, name, {});
    const cores = variable("cores").numberValue;
    new Vm(pve, "db", {
      cores,
      memory: `${cores}G`,
      agent: variable("agent").booleanValue,
      tags: variable("tags").listValue,
      description: `\${typed} ${variable("note").stringValue}`,
      name: variable("null").stringValue,
      disks: [{ name: "data", size: variable("size").stringValue }],
    });
    app.synth();

    const values = {
      "${var.cores}": "4",
      "${jsonencode(var.agent)}": "false",
      "${jsonencode(var.tags)}": '["a","b"]',
      "${var.note}": "${x}",
      "${var.size}": "3G",
    };
    const { query } = JSON.parse(synthesized(app, "cdk.tf.json")).data.external["slotwise_lab-pve_plan"];
    const inputs = Object.fromEntries(
      Object.entries(query).map(([name, expression]) => [name, values[expression]]),
    );
    const { declaration } = JSON.parse(synthesized(app, "slotwise/lab-pve.json"));
    const { spec, diagnostics } = parseCluster(fillInputs(declaration, inputs), platformOf("proxmox"));
    expect(diagnostics).toEqual([]);
    expect(spec.resources[0].name).toBeUndefined();
    expect(spec.resources[0]).toMatchObject({
      cores: 4,
      memoryBytes: 4 * GiB,
      agent: false,
      tags: ["a", "b"],
      description: "${typed} ${x}",
      disks: [{ sizeBytes: 3 * GiB }],
    });
  });

  test("refuses a token where the lock needs a value", () => {
    const { pve, stack } = lab();
    new Vm(pve, "db", { disks: [{ name: new TerraformVariable(stack, "x", {}).stringValue, size: "1G" }] });
    expect(() => configOf(stack)).toThrow("disks[0].name: This must be known at synth");
  });
});

describe("references", () => {
  test("to a VM come from a data source that waits for the apply", () => {
    const { pve, stack } = lab();
    const db = new Vm(pve, "db");
    new TerraformOutput(stack, "id", { value: db.vmid });
    new resource.Resource(stack, "after", { dependsOn: [db] });
    const config = configOf(stack);
    expect(config.output.id.value).toMatch(/^\$\{local\.slotwise_lab-pve_outputs\.vm_db_vmid_\w+\}$/);
    expect(config.data.external["slotwise_lab-pve_outputs"].depends_on).toEqual([
      "null_resource.slotwise_lab-pve_apply",
    ]);
    expect(config.resource.null_resource.after.depends_on).toEqual(["null_resource.slotwise_lab-pve_apply"]);
  });

  test("across stacks order the stacks", () => {
    const { app, pve, stack } = lab();
    const [before, after] = ["before", "after"].map((id) => new TerraformStack(app, id));
    for (const each of [before, after]) new provider.NullProvider(each, "null");
    const db = new Vm(pve, "db", { dependsOn: [new resource.Resource(before, "network")] });
    new resource.Resource(after, "dns", { dependsOn: [db], triggers: { id: db.vmid } });
    app.synth();
    expect([stack.dependencies, after.dependencies]).toEqual([[before], [stack]]);
    const { dns } = JSON.parse(synthesized(app, "cdk.tf.json", "after")).resource.null_resource;
    expect(dns.depends_on).toEqual(["data.terraform_remote_state.cross-stack-reference-input-lab"]);
    expect(dns.triggers.id).toContain("terraform_remote_state");
  });

  test("from a VM to another of its cluster are refused, by their prop", () => {
    const { pve, stack } = lab();
    new Vm(pve, "web", { description: `db is ${new Vm(pve, "db").vmid}` });
    expect(() => configOf(stack)).toThrow('lab/pve/web description: This uses the vmid of "db"');
  });

  test.each([
    ["a function", (db) => ({ description: Fn.upper(db.vmid) })],
    [
      "a resource",
      (db, stack) => ({ dependsOn: [new resource.Resource(stack, "dns", { dependsOn: [db] })] }),
    ],
  ])("that lead back to the cluster through %s are refused too", (_what, propsFor) => {
    const { pve, stack } = lab();
    new Vm(pve, "web", propsFor(new Vm(pve, "db"), stack));
    expect(() => configOf(stack)).toThrow(/itself needs this cluster's VMs: .*second cluster/);
  });

  test("between clusters are fine, and a missing wait is pointed out", () => {
    const { app, pve, stack } = lab();
    const db = new Vm(pve, "db", { nics: [{ name: "lan", ipv4: "dhcp" }] });
    new Vm(new ProxmoxCluster(stack, "second"), "web", { description: db.nic("lan").address });
    app.synth();
    expect(app.manifest.stacks.lab.annotations).toMatchObject([
      { message: expect.stringContaining("State waitFor") },
    ]);
  });
});
