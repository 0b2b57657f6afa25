import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { Lab, Sandbox, stackWith } from "./sandbox";

const stack = (more = "") =>
  stackWith(`const role = new Role(pve, "CSI", { privileges: ["VM.Audit"] });
const user = new User(pve, "csi-user", { name: "csi@pve", email: "csi@example.com" });
new Grant(pve, "csi-grant", { role, user, path: "/" });
const token = new ApiToken(pve, "csi", { user, secretFile: "secrets/csi.token" });
new TerraformOutput(stack, "token", { value: token.tokenId });
${more}`).replace("{ CloudImage,", "{ ApiToken, Grant, Role, User,");

const secretIn = (lab: Sandbox) => lab.read("secrets/csi.token").trim().split("=")[1];

function filesWith({ folder }: Sandbox, text: string) {
  const has = (name) =>
    statSync(join(folder, name)).isFile() && readFileSync(join(folder, name), "utf8").includes(text);
  return readdirSync(folder, { recursive: true }).filter(has);
}

test("every command shows settings beside VMs, and none shows a secret", async () => {
  const lab = await Lab.start();
  lab.write("package.json", "{}");
  lab.write("infra/main.ts", stack('new Vm(pve, "db");'));
  const plan = await lab.succeeds("plan infra/main.ts --out next.json");
  expect(plan).toContain(`+ csi-user (user csi@pve): create
    create the user "csi@pve"
    email: csi@example.com
`);
  expect(plan).toContain("issue a new secret (version 1, into secrets/csi.token)");
  expect(await lab.fails("apply --plan next.json")).toContain("add --yes");

  const applied = await lab.run("apply --plan next.json --yes --json");
  const { clusters, results } = JSON.parse(applied.stdout);
  expect(clusters[0].resources.find(({ key }) => key === "CSI")).toMatchObject({
    kind: "role",
    steps: [{ type: "create" }, { type: "set", key: "privileges", after: "VM.Audit" }],
  });
  expect(results[0].resources).toContainEqual(expect.objectContaining({ kind: "grant", status: "done" }));
  const output = await lab.json("output infra/main.ts");
  expect(output).toMatchObject({
    resources: { CSI: { kind: "role", id: "CSI", fields: { privileges: "VM.Audit" } } },
    outputs: { token: "csi@pve!csi" },
  });
  expect(JSON.stringify([applied, output])).not.toContain(secretIn(lab));
  expect(filesWith(lab, secretIn(lab))).toEqual(["secrets/csi.token"]);

  const status = await lab.succeeds("status infra/main.ts");
  expect(status).toMatch(/^VM +ID +NODE.*\ndb .*\n\nRESOURCE +KIND +ID +STATE\n/);
  expect(status).toMatch(/^csi-grant +grant +CSI on \/ for csi@pve +up to date$/m);
  expect(await lab.succeeds("destroy infra/main.ts --yes --only csi")).toContain("Done: 1 resource.");
  expect(await lab.succeeds("destroy infra/main.ts --yes")).toContain("Done: 4 resources.");
});

test("--simulate leaves the real file alone", async () => {
  const sandbox = new Sandbox();
  sandbox.write("main.ts", stack());
  sandbox.write("secrets/csi.token", "csi@pve!csi=real\n");
  await sandbox.succeeds("apply main.ts --yes --simulate");
  expect(secretIn(sandbox)).toBe("real");
  expect(sandbox.read(".slotwise/secrets/secrets%2Fcsi.token")).toMatch(/^csi@pve!csi=[\w-]{36}\n$/);
});

test("the bridge applies them, and a frozen lock cannot take on a role", async () => {
  const lab = await Lab.start();
  lab.write("main.ts", stack());
  await lab.succeeds("synth main.ts");
  expect(await lab.fails("apply main.ts --yes --frozen")).toContain(
    "Only the lock can say that this is ours",
  );

  const planned = JSON.parse(await lab.bridge("plan"));
  const printed = await lab.bridge("apply", { SLOTWISE_TICKET: planned.ticket });
  expect(JSON.parse(await lab.bridge("plan"))).toMatchObject({ status: "quiet", revision: planned.revision });
  expect(printed).not.toContain(secretIn(lab));
  expect(filesWith(lab, secretIn(lab))).toEqual(["secrets/csi.token"]);

  lab.write("main.ts", stack().replace("VM.Audit", "Sys.Audit"));
  await lab.apply("--frozen");
  // No Terraform is above it, so nothing shows that a whole destroy was meant.
  await expect(lab.bridge("destroy")).rejects.toThrow(/all that the stack has.*SLOTWISE_ALLOW=data-loss/s);
  expect(await lab.bridge("destroy", { SLOTWISE_ALLOW: "data-loss" })).toContain("Done: 4 resources.");
});

test("import --kind prints a stack that adopts them and changes only the stamps", async () => {
  const lab = await Lab.start();
  await lab.api("POST", "/access/groups", { groupid: "ops" });
  await lab.api("POST", "/access/roles", { roleid: "Ops", privs: "VM.Audit,VM.Console" });
  await lab.api("POST", "/access/roles", { roleid: "Empty" });
  await lab.api("POST", "/access/roles", { roleid: "7" });
  const ann = {
    userid: "ann@pve",
    groups: "ops",
    enable: "0",
    expire: "4000000001",
    lastname: '"${x}\\',
    comment: "two\nlines",
  };
  await lab.api("POST", "/access/users", ann);
  await lab.api("POST", "/access/users/ann@pve/token/ci", { privsep: "0", comment: "secret: hunter2" });
  await lab.api("PUT", "/access/acl", { path: "/vms", roles: "Ops", groups: "ops", propagate: "0" });

  const { stdout, stderr, code } = await lab.run(
    "import --kind grant --kind role --kind user --kind api-token",
  );
  expect([code, stderr]).toEqual([0, expect.stringMatching(/role "7": Left out/)]);
  expect(stderr).toContain("user-ann-pve comment:");
  expect(stdout).toContain(
    'new Role(pve, "role-ops", {\n  adopt: true,\n  name: "Ops",\n  privileges: ["VM.Audit", "VM.Console"],',
  );
  expect(stdout).not.toContain("hunter2");
  lab.write("main.ts", stdout);
  const { resources } = (await lab.json("plan main.ts")).clusters[0];
  expect(resources.length).toBeGreaterThanOrEqual(5);
  expect(new Set(resources.flatMap(({ steps }) => steps.map(({ type }) => type)))).toEqual(
    new Set(["record"]),
  );
  await lab.apply();
  expect(await lab.api("GET", "/access/users/ann@pve")).toMatchObject({
    comment: expect.stringMatching(/^two\nlines slotwise:/),
  });

  expect(await lab.fails("import --kind user")).toContain("slotwise already manages it");
  expect(await lab.json("import --kind user ann@pve bob@pve")).toMatchObject({
    ok: false,
    resources: [{ kind: "user", id: "ann@pve" }],
    diagnostics: [{ code: "no-match" }, {}, { code: "already-managed" }],
  });
  expect(await lab.fails("import --kind roles")).toContain('Did you mean "role"?');
});

test("a second import of roles gets a stack of its own, and so removes none of the first", async () => {
  const lab = await Lab.start();
  for (const roleid of ["Ops", "Dev"]) {
    await lab.api("POST", "/access/roles", { roleid, privs: "VM.Audit" });
    lab.write("main.ts", (await lab.run(`import --kind role ${roleid}`)).stdout);
    await lab.apply();
  }
  expect((await lab.api("GET", "/access/roles")).map(({ roleid }) => roleid)).toContain("Ops");
  expect((await lab.run("import --kind role Ops")).stdout).toContain('"imported-role"');
});
