import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { describe, expect, it, onTestFinished } from "vitest";
import { clientOf, qemu, simulate } from "./support/api";

const ANN = "/access/users/ann@pve";

/** A user in the group `ops`, with a token that has her privileges and one that is separate. */
async function withAnn(options = {}) {
  const lab = await simulate({ world: { pools: ["lab"] }, ...options });
  await lab.data("POST /access/groups", { groupid: "ops" });
  await lab.data("POST /access/users", { userid: "ann@pve", groups: "ops", password: "long enough" });
  const tokenOf = async (name: string, privsep: number) =>
    `ann@pve!${name}=${(await lab.data(`POST ${ANN}/token/${name}`, { privsep })).value}`;
  const secret = await tokenOf("same", 0);
  return {
    ...lab,
    secret,
    ann: clientOf(lab.simulator, secret),
    separate: clientOf(lab.simulator, await tokenOf("own", 1)),
    grant: (path: string, roles: string, to: object = { users: "ann@pve" }) =>
      lab.data("PUT /access/acl", { path, roles, ...to }),
    heldOn: async (path: string, userid = "ann@pve") =>
      (await lab.data("GET /access/permissions", { path, userid }))[path],
  };
}

describe("privileges", () => {
  it("come from the deepest entry, where a user's own hides a group's", async () => {
    const { grant, heldOn } = await withAnn();
    await grant("/", "PVETemplateUser");
    await grant("/vms", "PVEPoolUser", { groups: "ops" });
    await grant("/vms/100", "Administrator", { groups: "ops" });
    await grant("/vms/100", "PVESDNUser");
    expect(await heldOn("/nodes")).toEqual({ "VM.Audit": 1, "VM.Clone": 1 });
    expect(await heldOn("/vms/101")).toEqual({ "Pool.Audit": 1 });
    expect(await heldOn("/vms/100")).toEqual({ "SDN.Audit": 1, "SDN.Use": 1 });
  });

  it("stay on their path without propagation, and come through a pool unless NoAccess is there", async () => {
    const { data, grant, heldOn } = await withAnn();
    await grant("/vms", "PVEPoolUser", { users: "ann@pve", propagate: 0 });
    expect([await heldOn("/vms"), await heldOn("/vms/9000")]).toEqual([{ "Pool.Audit": 0 }, {}]);
    await data("PUT /pools", { poolid: "lab", vms: 9000 });
    await grant("/pool/lab", "PVETemplateUser");
    expect(await heldOn("/vms/9000")).toEqual({ "VM.Audit": 0, "VM.Clone": 0 });
    await grant("/vms/9000", "NoAccess");
    expect(await heldOn("/vms/9000")).toEqual({});
  });

  it("of a separate token are those that its user has too", async () => {
    const { grant, heldOn, ann, separate } = await withAnn();
    await grant("/", "PVETemplateUser");
    const read = `GET ${qemu(9000)}/config`;
    expect([(await ann.call(read)).status, (await separate.call(read)).status]).toEqual([200, 403]);
    await grant("/", "PVEAuditor", { tokens: "ann@pve!own" });
    expect(await heldOn("/vms", "ann@pve!own")).toEqual({ "VM.Audit": 1 });
    expect((await separate.call(read)).status).toBe(200);
    expect((await separate.call("GET /cluster/backup")).status).toBe(403);
  });

  it("can be handed on without Permissions.Modify only by one who has them", async () => {
    const { grant, ann } = await withAnn();
    await grant("/vms", "PVEVMAdmin");
    const handOn = (roles: string) => ann.call("PUT /access/acl", { path: "/vms/100", roles, groups: "ops" });
    expect((await handOn("PVEAuditor")).body.message).toContain("superset of privileges");
    expect((await handOn("PVEVMUser")).status).toBe(200);
    expect((await ann.call(`POST ${ANN}/token/more`)).status).toBe(403);
  });
});

it.each([
  [`PUT ${ANN}`, { enable: 0 }, 401],
  [`PUT ${ANN}`, { expire: 1 }, 401],
  [`PUT ${ANN}/token/same`, { expire: 1 }, 200],
  [`PUT ${ANN}/token/same`, { regenerate: 1 }, 200],
])("after %s %j the token no longer logs in, and the password gets %i", async (signature, params, status) => {
  const { ann, call, data } = await withAnn();
  expect((await ann.call("GET /version")).status).toBe(200);
  await data(signature, params);
  expect((await ann.call("GET /version")).status).toBe(401);
  expect((await call("POST /access/ticket", { username: "ann@pve", password: "long enough" })).status).toBe(
    status,
  );
});

it("entries go with their token, their group and their guest", async () => {
  const { data, task, grant } = await withAnn();
  await grant("/", "PVEAuditor", { groups: "ops", tokens: "ann@pve!own" });
  await grant("/vms/9000", "PVEAuditor");
  await data(`DELETE ${ANN}/token/own`);
  await data("DELETE /access/groups/ops");
  await task(`DELETE ${qemu(9000)}`);
  expect(await data("GET /access/acl")).toMatchObject([{ ugid: "slotwise@pve" }]);
  expect(await data(`GET ${ANN}`)).toMatchObject({ groups: [] });
});

it("built-in roles are listed, and cannot be changed", async () => {
  const { call, data } = await simulate();
  expect(await data("GET /access/roles")).toContainEqual({
    roleid: "PVESysAdmin",
    privs: "Sys.Audit,Sys.Console,Sys.Syslog",
    special: 1,
  });
  expect(await data("GET /access/roles/PVEAdmin")).not.toHaveProperty(["Sys.Modify"]);
  expect((await call("DELETE /access/roles/NoAccess")).reason).toContain("cannot be deleted");
});

it("a token from the controls is listed with its role, and replaced whole", async () => {
  const { data, controls } = await simulate();
  controls.addToken("ci", { "/": ["Sys.Audit"], "/storage": [] });
  controls.addToken("ci", { "/vms": ["VM.Audit"] });
  const [, entry, ...others] = await data("GET /access/acl");
  expect([entry, others]).toMatchObject([{ path: "/vms", ugid: "slotwise@pve!ci" }, []]);
  expect(await data(`GET /access/roles/${entry.roleid}`)).toEqual({ "VM.Audit": 1 });
  expect((await data("GET /access/users", { full: 1 }))[1].tokens).toMatchObject([
    { tokenid: "simulator", privsep: 0 },
    { tokenid: "ci", privsep: 1 },
  ]);
});

it("a write whose answer is lost has happened, and a refused one has not", async () => {
  const { call, data, controls } = await simulate();
  controls.intercept(({ params }) => {
    if (params.groupid === "lost") return { type: "drop-reply", status: 596 };
    return params.groupid === "refused" ? { type: "refuse", status: 500, message: "no" } : undefined;
  });
  for (const groupid of ["lost", "refused"]) await call("POST /access/groups", { groupid });
  expect(await data("GET /access/groups")).toMatchObject([{ groupid: "lost" }]);
});

describe("the state file", () => {
  function temporaryFile() {
    const folder = mkdtempSync(join(tmpdir(), "slotwise-accounts-"));
    onTestFinished(() => rmSync(folder, { recursive: true }));
    return join(folder, "state.json");
  }

  it("keeps accounts, the firewall, jobs, mappings and HA groups", async () => {
    const options = { stateFile: temporaryFile(), version: 8 as const };
    const first = await withAnn(options);
    await first.grant("/", "PVEAuditor");
    const writes = {
      "/access/roles": { roleid: "Mine", privs: "VM.Monitor" },
      [`${qemu(9000)}/firewall/rules`]: { type: "in", action: "DROP" },
      "/cluster/firewall/ipset": { name: "lan" },
      "/cluster/backup": { schedule: "2199-01-01", all: 1, "exclude-path": "/a,b" },
      "/cluster/mapping/usb": { id: "key", map: "node=pve1,id=1050:0407" },
      "/cluster/ha/groups": { group: "near", nodes: "pve1" },
    };
    for (const [path, params] of Object.entries(writes)) await first.data(`POST ${path}`, params);
    const readAll = ({ data }) => Promise.all(Object.keys(writes).map((path) => data(`GET ${path}`)));
    const before = await readAll(first.ann);
    await first.simulator.close();
    expect(await readAll(clientOf((await simulate(options)).simulator, first.secret))).toEqual(before);
  });

  it("of version 1 keeps a token's limits, and its mappings work", async () => {
    const stateFile = temporaryFile();
    const old = JSON.parse(readFileSync(join(__dirname, "../upgrade/fixtures/simulator.json"), "utf8"));
    old.credentials.tokens.push({ id: "slotwise@pve!old", secret: "secret", acl: { "/vms": ["VM.Audit"] } });
    writeFileSync(stateFile, JSON.stringify(old));
    const { simulator, data } = await simulate({ stateFile });
    expect(await clientOf(simulator, "slotwise@pve!old=secret").data("GET /access/permissions")).toEqual({
      "/vms": { "VM.Audit": 1 },
    });
    expect(await data("GET /cluster/mapping/usb", { "check-node": "pve3" })).toMatchObject([
      { id: "zigbee", errors: [] },
    ]);
  });
});
