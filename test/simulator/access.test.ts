import { describe, expect, it } from "vitest";
import type { WorldDescription } from "../../lib/simulator";
import { clientOf, qemu, simulate } from "./support/api";
import { encode, send } from "./support/http";

const VM_ADMIN = ["Allocate", "Audit", "Clone", "Config.Options", "Config.Network", "Config.CPU"].map(
  (name) => `VM.${name}`,
);

async function withToken(acl: Record<string, string[]>, world?: WorldDescription) {
  const admin = await simulate({ world });
  return { ...admin, token: clientOf(admin.simulator, admin.controls.addToken("limited", acl)) };
}

describe("a pool", () => {
  it("needs a parent and a name that starts with a letter, and goes only when empty", async () => {
    const { call } = await simulate();
    const create = async (poolid: string) => (await call("POST /pools", { poolid })).reason;
    expect(await create("lab/team")).toContain("parent 'lab' of pool 'lab/team' does not exist");
    expect(await create("1lab")).toContain("must start with a letter");
    expect(await create("a/b/c/d")).toBe("Parameter verification failed.");
    expect([await create("lab"), await create("lab/team")]).toEqual(["OK", "OK"]);
    expect((await call("DELETE /pools", { poolid: "lab" })).reason).toContain("contains pool 'lab/team'");
  });

  it("takes a clone without Pool.Allocate, from one who may use the template's bridge", async () => {
    const acl = { "/pool/lab": VM_ADMIN, "/vms/9000": ["VM.Clone"], "/storage": ["Datastore.AllocateSpace"] };
    const { simulator, controls, token } = await withToken(acl, { pools: ["lab"] });
    const clone = { newid: 100, pool: "lab" };
    expect((await token.call(`POST ${qemu(9000)}/clone`, clone)).reason).toContain("vmbr0, SDN.Use");
    const allowed = clientOf(simulator, controls.addToken("more", { ...acl, "/sdn": ["SDN.Use"] }));
    expect(await allowed.task(`POST ${qemu(9000)}/clone`, clone)).toBe("OK");
  });
});

it.each([
  [{ net0: "virtio,bridge=vmbr1,trunks=10-11" }, "OK"],
  [{ net0: "virtio,bridge=vmbr1,trunks=10-12" }, "/sdn/zones/localnetwork/vmbr1/12, SDN.Use"],
  [{ net0: "virtio,bridge=vnet1" }, "/sdn/zones/lab/vnet1, SDN.Use"],
  [{ cpu: "custom-fleet" }, "/mapping/cpu/fleet, Mapping.Use"],
])("a token with two VLANs that sets %j gets: %s", async (params, reason) => {
  const vlan = "/sdn/zones/localnetwork/vmbr1";
  const { controls, token } = await withToken(
    { "/vms": VM_ADMIN, [`${vlan}/10`]: ["SDN.Use"], [`${vlan}/11`]: ["SDN.Use"] },
    { bridges: ["vmbr1", { name: "vnet1", zone: "lab" }], cpuModels: ["fleet"] },
  );
  controls.addVm("pve1", 100, {});
  expect((await token.call(`PUT ${qemu(100)}/config`, params)).reason).toContain(reason);
});

describe("tags, without Sys.Modify", () => {
  const lab = async (mode: string) => {
    const options = {
      "user-tag-access": `user-allow=${mode},user-allow-list=listed`,
      "registered-tags": "prod",
    };
    const made = await withToken({ "/vms": VM_ADMIN }, { options });
    made.controls.addVm("pve1", 101, { tags: "used" });
    return made;
  };

  it.each([
    ["free", ["listed", "used", "new"], ["listed", "used"]],
    ["existing", ["listed", "used"], ["listed", "used"]],
    ["list", ["listed"], ["listed"]],
    ["none", [], []],
  ])("under %s can be %j", async (mode, accepted, offered) => {
    const { controls, token } = await lab(mode);
    expect(await token.data("GET /cluster/options")).toEqual({ "allowed-tags": offered });
    controls.addVm("pve1", 100, {});
    for (const tags of ["listed", "used", "new", "prod"]) {
      expect((await token.call(`PUT ${qemu(100)}/config`, { tags })).status).toBe(
        accepted.includes(tags) ? 200 : 403,
      );
    }
  });

  it("can stay when they could not be added or removed", async () => {
    const { token } = await lab("list");
    expect((await token.call(`PUT ${qemu(101)}/config`, { tags: "listed;used" })).status).toBe(200);
    expect((await token.call(`PUT ${qemu(101)}/config`, { delete: "tags" })).reason).toContain("tag 'used'");
  });

  it("cannot be given to a new VM unless they are free", async () => {
    const { token } = await lab("list");
    expect(await token.task("POST /nodes/pve1/qemu", { vmid: 100, tags: "listed" })).toContain("Sys.Modify");
  });
});

it("a second factor takes a second call, whatever the first one carries", async () => {
  const { simulator, call, data, controls } = await simulate();
  controls.requireSecondFactor("root@pam", "123456");
  const username = "root@pam";
  const first = await data("POST /access/ticket", {
    username,
    password: simulator.rootPassword,
    otp: "123456",
  });
  const statusWith = async (ticket: string) => {
    const headers = { Cookie: `PVEAuthCookie=${encodeURIComponent(ticket)}` };
    return (await send(simulator, { method: "GET", path: "/version", headers })).status;
  };
  const finish = (password: string) =>
    call("POST /access/ticket", { username, password, "tfa-challenge": first.ticket });
  expect([first.NeedTFA, await statusWith(first.ticket), (await finish("123456")).status]).toEqual([
    1, 401, 401,
  ]);
  expect(await statusWith((await finish("totp:123456")).body.data.ticket)).toBe(200);
});

it("a ticket is also taken as `Authorization`, and then needs its CSRF token too", async () => {
  const { simulator, data } = await simulate();
  const login = await data("POST /access/ticket", { username: "root@pam", password: simulator.rootPassword });
  const create = async (ticket: string, csrf: string) => {
    const headers = { Authorization: `PVEAuthCookie=${ticket}`, CSRFPreventionToken: csrf };
    const request = encode("POST", "/pools", { poolid: "lab" });
    return (await send(simulator, { ...request, headers: { ...request.headers, ...headers } })).status;
  };
  expect([await create("x", login.CSRFPreventionToken), await create(login.ticket, "x")]).toEqual([401, 401]);
  expect(await create(login.ticket, login.CSRFPreventionToken)).toBe(200);
});

it("a token without Sys.Audit sees no users, and its tasks only on the node", async () => {
  const { data, token } = await withToken({ "/vms": VM_ADMIN });
  await token.task("POST /nodes/pve1/qemu", { vmid: 100 });
  expect([await token.data("GET /cluster/tasks"), await token.data("GET /access/users")]).toEqual([[], []]);
  expect(await token.data("GET /nodes/pve1/tasks")).toHaveLength(1);
  expect(await data("GET /cluster/tasks")).toMatchObject([{ user: "slotwise@pve", tokenid: "limited" }]);
  expect(await data("GET /access/users")).toMatchObject([{ userid: "root@pam" }, { userid: "slotwise@pve" }]);
});
