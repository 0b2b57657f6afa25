import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { DEBIAN } from "../containers/support";
import { BINARIES, cluster, createProject, DATA_LOSS, deployed, fails, SLOW, succeeds } from "./project";

const DB = 'new Vm(pve, "db", { startOnBoot: true, disks: [{ name: "data", size: "2G" }] });';
const WEB = 'new Vm(pve, "web");';
const LIFETIME = "null_resource.slotwise_lab-pve_lifetime";
const APPLY = "null_resource.slotwise_lab-pve_apply";

// These rest on how Terraform itself behaves.
describe.for(BINARIES)("%s", SLOW, (binary) => {
  test("tokens go both ways, between resources and clusters", async () => {
    const project = await createProject(binary);
    const { bed } = project;
    // Each end of the chain notes which VMs exist when it is made and destroyed.
    const listVms = `curl -sf -H "Authorization: PVEAPIToken=$PROXMOX_VE_API_TOKEN" "$PROXMOX_VE_ENDPOINT/api2/json/cluster/resources?type=vm"`;
    await project.synth(`
      const variable = (id, config) => new TerraformVariable(stack, id, config);
      const witness = (id, config) => new resource.Resource(stack, id, {
        ...config,
        provisioners: ["create", "destroy"].map((when) => ({
          type: "local-exec", when, command: ${JSON.stringify(listVms)} + \` > \${id}.\${when}\`,
        })),
      });
      const first = witness("first");
      const pve = new ProxmoxCluster(stack, "pve", { defaults, endpoint: variable("endpoint", {}).stringValue });
      const db = new Vm(pve, "db", {
        cores: variable("cores", { default: 3 }).numberValue,
        memory: variable("memory", { default: "3G", sensitive: true }).stringValue,
        startOnBoot: variable("boot", { default: false }).booleanValue,
        tags: variable("tags", { default: ["a", "b"] }).listValue,
        name: variable("name", { default: Token.nullValue(), type: "string" }).stringValue,
        description: "\${typed} " + new resource.Resource(stack, "unknown").id,
        nics: [{ name: "lan", ipv4: "dhcp" }],
        waitFor: "addresses",
        dependsOn: [first],
      });
      new Vm(new ProxmoxCluster(stack, "second", { defaults }), "web", { description: db.nic("lan").address });
      witness("last", { dependsOn: [db] });
      output("db", { id: db.vmid, node: db.nodeName, address: db.nic("lan").address, boot: db.disk("boot").slot });`);
    const variables = [`-var=endpoint=${bed.env.PROXMOX_VE_ENDPOINT}`, "-var=name=db"];
    await succeeds(project.apply(variables.slice(0, 1)));

    const { db } = await project.outputs();
    expect(db).toEqual({
      id: await project.idOf("db"),
      node: "pve1",
      address: expect.stringMatching(/^\d+\./),
      boot: "scsi0",
    });
    expect(await bed.config(db.id)).toMatchObject({
      cores: "3",
      memory: "3072",
      onboot: "0",
      tags: expect.stringContaining("a;b"),
      description: expect.stringMatching(/\$\{typed\} \d+/),
    });
    expect((await bed.config(await project.idOf("web"))).description).toContain(db.address);
    await project.expectNoChanges(variables.slice(0, 1));
    expect(await fails(project.apply([...variables, "-var=cores=0"]))).toContain(
      "lab/pve/db cores: 0 is not",
    );

    await succeeds(project.terraform(["destroy", "-auto-approve", ...variables]));
    expect(await project.vmNames()).toEqual([]);
    const sawDb = (name) =>
      readFileSync(project.path(`cdktf.out/stacks/lab/${name}`), "utf8").includes('"db"');
    expect(["first.create", "last.create", "last.destroy", "first.destroy"].map(sawDb)).toEqual([
      false,
      true,
      true,
      false,
    ]);
  });

  test("a container takes a variable, gives its address, and goes with the destroy", async () => {
    const project = await deployed(
      binary,
      cluster(`
        const cores = new TerraformVariable(stack, "cores", { type: "number", default: 3 }).numberValue;
        const dns = new Container(pve, "dns", {
          template: "${DEBIAN}",
          cores,
          mounts: [{ name: "data", path: "/srv", size: "1G" }],
          nics: [{ name: "lan", ipv4: "dhcp" }],
          waitFor: "addresses",
        });
        output("address", dns.nic("lan").address);`),
    );
    expect(project.bed.controls.config(100)).toMatchObject({
      cores: "3",
      mp0: expect.stringContaining("mp=/srv"),
    });
    expect((await project.terraform(["output", "-raw", "address"])).stdout).toMatch(/^\d+(?:\.\d+){3}$/);
    await project.expectNoChanges();
    await succeeds(project.terraform(["destroy", "-auto-approve"]));
    expect(project.bed.controls.vmids()).toEqual([9000]);
  });

  test("no taint, replacement or edit destroys a VM", async () => {
    const project = await deployed(binary, cluster(DB));
    const writes = project.bed.writeCount();
    for (const address of [LIFETIME, APPLY]) await succeeds(project.terraform(["taint", address]));
    await succeeds(project.apply());
    await succeeds(project.apply([`-replace=${LIFETIME}`, `-replace=${APPLY}`]));

    await succeeds(project.terraform(["plan", `-replace=${LIFETIME}`, "-out=plan"]));
    await succeeds(project.apply(["plan"], DATA_LOSS));

    const endpoint = JSON.stringify(`${project.bed.env.PROXMOX_VE_ENDPOINT}/api2/json`);
    await project.synth(
      `const pve = new ProxmoxCluster(stack, "moved", { defaults, owner: "lab-pve", endpoint: ${endpoint} }); ${DB}`,
    );
    await succeeds(project.apply());
    await project.synth("");
    await succeeds(project.apply());
    expect(project.bed.writeCount()).toBe(writes);
    expect(await project.vmNames()).toEqual(["db"]);
  });

  test("a plan's error stops a deploy, but not a destroy", async () => {
    const project = await deployed(binary, cluster(`${DB} output("id", new Vm(pve, "web").vmid);`));
    await project.synth(cluster(`${DB.replace("2G", "1G")} output("id", new Vm(pve, "web").vmid);`));
    expect(await fails(project.apply())).toMatch(/cannot plan lab\/pve[^]*disks\[data\]/);
    await succeeds(project.terraform(["destroy", "-auto-approve"]));
    expect(await project.vmNames()).toEqual([]);
  });

  test("a change to a VM leaves alone what is built on values that stay", async () => {
    const stackWith = (memory: string) =>
      cluster(`
        const db = new Vm(pve, "db", { memory: "${memory}", nics: [{ name: "lan", ipv4: "dhcp" }], waitFor: "addresses" });
        new resource.Resource(stack, "dns", { triggers: { id: db.vmid, address: db.nic("lan").address } });`);
    const project = await deployed(binary, stackWith("1G"));
    await project.synth(stackWith("2G"));
    const output = await succeeds(project.apply());
    expect(output).toContain("Resources: 1 added, 1 changed, 1 destroyed.");
    expect(output).not.toContain("null_resource.dns must be replaced");
  });
});

describe("the engine", SLOW, () => {
  const binary = "terraform";

  test("a VM that left the stack is erased only with consent", async () => {
    const project = await deployed(binary, cluster(DB + WEB));
    await project.synth(cluster(`${DB} new Vm(pve, "new");`));
    expect(await fails(project.apply())).toContain("SLOTWISE_ALLOW=data-loss");
    expect(await project.vmNames()).toEqual(["db", "web"]);
    await succeeds(project.apply([], DATA_LOSS));
    expect(await project.vmNames()).toEqual(["db", "new"]);
    await project.expectNoChanges();
  });

  test("an apply does no more than the reviewed plan, in whichever checkout", async () => {
    // By default, cdktf gives the state an absolute path.
    const backend = 'new LocalBackend(stack, { path: "state.tfstate" });';
    const project = await deployed(binary, cluster(backend + DB));
    const db = await project.idOf("db");
    await project.synth(cluster(backend + DB + WEB));
    await succeeds(project.terraform(["plan", "-out=plan"]));
    await project.bed.edit(db, { onboot: 0 });
    const writes = project.bed.writeCount();
    expect(await fails(project.apply(["plan"]))).toMatch(/no\s+longer\s+the\s+one/);
    expect(project.bed.writeCount()).toBe(writes);

    await succeeds(project.terraform(["plan", "-out=plan"]));
    project.move();
    await succeeds(project.apply(["plan"]));
    expect(await project.vmNames()).toEqual(["db", "web"]);
  });

  test("the direct route and the bridge take turns, and neither redoes the other's work", async () => {
    const project = await deployed(binary, cluster(DB));
    await succeeds(project.slotwise(["plan", "--detailed-exitcode"]));

    project.write(cluster(DB + WEB));
    await succeeds(project.slotwise(["apply", "--yes"]));
    await project.synth(cluster(DB));
    await succeeds(project.apply([], DATA_LOSS));
    expect(await project.vmNames()).toEqual(["db"]);

    project.write(cluster(DB.replace("2G", "3G")));
    await succeeds(project.slotwise(["apply", "--yes"]));
    const writes = project.bed.writeCount();
    await project.synth(cluster(DB.replace("2G", "3G")));
    await succeeds(project.apply());
    expect(project.bed.writeCount()).toBe(writes);
    await project.expectNoChanges();
  });
});
