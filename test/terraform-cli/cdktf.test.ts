import { readFileSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { BINARIES, createProject, fails, SLOW, succeeds } from "./project";

const DEPLOY = ["deploy", "--auto-approve"];
const PASSWORD = "planted-guest-password";
const TYPED = "${var.x} %{ if true } $${y} %%{z}";

const stackWith = (more: string) => `
  const pve = new ProxmoxCluster(stack, "pve", { defaults });
  new provider.NullProvider(stack, "null");
  new Vm(pve, "db", {
    description: ${JSON.stringify(TYPED)},
    startOnBoot: true,
    disks: [{ name: "data", size: "1G" }],
    cloudInit: { user: "ops", password: Secret.fromFile("password.txt") },
  });
  ${more}`;

test.for(BINARIES)("a stack's whole life, by cdktf-cli and %s", SLOW, async (binary) => {
  const project = await createProject(binary);
  const { bed, cdktf } = project;
  const said = [];
  project.write(stackWith('new Vm(pve, "web");'));

  const noLogin = { PROXMOX_VE_ENDPOINT: undefined, PROXMOX_VE_API_TOKEN: undefined };
  await succeeds(project.run("cdktf", ["synth"], noLogin));
  const firstSynth = project.writtenFiles();
  await succeeds(project.run("cdktf", ["synth"], noLogin));
  expect(project.writtenFiles()).toEqual(firstSynth);
  expect(bed.controls.requests).toEqual([]);

  writeFileSync(project.path("password.txt"), PASSWORD);
  const refusal = { type: "refuse", status: 403, message: "Permission check failed" };
  const mend = bed.controls.intercept(({ path }) => (path.endsWith("/status/start") ? refusal : undefined));
  said.push(await fails(cdktf(DEPLOY)));
  expect(said[0]).toContain("Plan: 2 to create.");
  expect(said[0]).toContain(refusal.message);
  mend();
  said.push(await succeeds(cdktf(DEPLOY)));
  expect(await project.vmNames()).toEqual(["db", "web"]);
  const db = await project.idOf("db");
  expect((await bed.config(db)).description).toContain(TYPED);
  expect(await succeeds(cdktf(["diff"]))).toContain("No changes.");

  await bed.edit(db, { onboot: 0 });
  const writes = bed.writeCount();
  expect(await succeeds(cdktf(["diff"]))).toMatch(/startOnBoot: false → true[^]*Plan: 1 to update/);
  expect(bed.writeCount()).toBe(writes);
  await succeeds(cdktf(DEPLOY));
  expect((await bed.config(db)).onboot).toBe("1");
  const quiet = await succeeds(cdktf(["diff"]));
  expect(quiet).toContain("No changes.");
  expect(quiet).not.toContain("Warning");

  const token = bed.env.PROXMOX_VE_API_TOKEN.split("=").at(-1);
  for (const secret of [PASSWORD, token])
    expect(JSON.stringify([said, project.writtenFiles()])).not.toContain(secret);

  await succeeds(cdktf(["destroy", "--auto-approve"]));
  expect(await project.vmNames()).toEqual([]);
});

test("a VM's values reach another stack, which comes after it", SLOW, async () => {
  const project = await createProject("terraform");
  project.write(`
    const db = new Vm(new ProxmoxCluster(stack, "pve", { defaults }), "db");
    const shop = new TerraformStack(app, "shop");
    const web = new Vm(new ProxmoxCluster(shop, "pve", { defaults }), "web", { description: "db is " + db.vmid });
    new resource.Resource(shop, "dns", { dependsOn: [db, web] });
    output("db", db.vmid, shop);`);

  await succeeds(project.cdktf([...DEPLOY, "*", "--outputs-file", "outputs.json"]));
  const db = await project.idOf("db");
  expect(JSON.parse(readFileSync(project.path("outputs.json"), "utf8")).shop).toEqual({ db });
  expect((await project.bed.config(await project.idOf("web"))).description).toContain(`db is ${db}`);

  await succeeds(project.cdktf(["destroy", "--auto-approve", "*"]));
  expect(await project.vmNames()).toEqual([]);
});
