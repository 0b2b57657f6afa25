import { Container, Grant, Secret, Vm } from "slotwise";
import { describe, expect, test } from "vitest";
import { triggerOf } from "../../lib/cli/bridge/handoff";
import { memoryLock } from "../../lib/slots/lock-file";
import { DEBIAN } from "../containers/support";
import { textOf } from "../support/lab";
import { accessLab, csi, CSI_PRIVILEGES, CSI_USER, declare } from "./support";

test("sets up the CSI plugin in order, changes it, and takes it away again", async () => {
  const lab = await accessLab();
  const before = await lab.world();
  await lab.apply(csi());
  expect(await lab.rightsOf(lab.secret())).toEqual(CSI_PRIVILEGES.toSorted());

  lab.bed.controls.requests.length = 0;
  expect(await lab.changes(csi())).toEqual([]);
  const asked = lab.bed.controls.requests
    .map(({ path }) => path)
    .filter((path) => path.startsWith("/access"));
  expect(asked).toEqual(["/access/roles", "/access/users", "/access/users", "/access/acl"]);

  const secret = lab.secret();
  const { changes } = await lab.apply(
    csi({
      role: { privileges: ["VM.Audit", "VM.Allocate"] },
      token: { comment: "50% é #1", expires: "2099-01-31" },
    }),
  );
  expect(changes).toEqual(
    expect.arrayContaining([
      "add VM.Allocate; remove Datastore.Allocate, Datastore.AllocateSpace, Datastore.Audit, VM.Config.Disk",
      "comment: unset → 50% é #1",
      "expires: unset → 2099-01-31T00:00:00Z",
    ]),
  );
  expect(await lab.rightsOf(secret)).toEqual(["VM.Allocate", "VM.Audit"]);

  await lab.apply(csi(), { mode: "destroy" });
  expect(await lab.world()).toEqual(before);
  expect(lab.lock.read("lab-pve").resources.size).toBe(0);
});

test("a name waits for what the stack declares under it, as a construct does", async () => {
  const lab = await accessLab();
  await lab.apply(
    declare({
      "grant-a": { role: "ops", token: "ann@pve!ci", storage: "ceph" },
      "token-z": { user: "ann@pve", name: "ci", secretFile: "ci" },
      "user-z": { name: "ann@pve" },
      "role-z": { name: "ops", privileges: [] },
    }),
  );
  expect(await lab.acl(/ann/)).toEqual(["/storage/ceph ops ann@pve!ci"]);
});

describe("a user", () => {
  const ann = (props) => declare({ "user-ann": { name: "ann@pve", ...props } });

  test("keeps the groups and details that others gave it", async () => {
    const lab = await accessLab();
    for (const groupid of ["dev", "ops"]) await lab.post("groups", { groupid });
    await lab.apply(
      ann({ groups: ["ops"], enabled: false, email: "ann@example.com", expires: "2099-01-01" }),
    );
    await lab.bed.api.write("PUT", "/access/users/ann@pve", {
      groups: "dev",
      append: true,
      firstname: "Ann",
    });
    expect((await lab.apply(ann({}))).changes).toContain("leave the group ops");
    expect(await lab.bed.get("/access/users/ann@pve")).toMatchObject({
      groups: ["dev"],
      firstname: "Ann",
      email: "",
      enable: 1,
      expire: 0,
    });
  });

  test("gets its password once, and again with a new version, which takes a login by password", async () => {
    const lab = await accessLab();
    const logsIn = (password) =>
      lab.post("ticket", { username: "ann@pve", password }).then(
        () => true,
        () => false,
      );
    const stack = (version?) => ann({ password: Secret.fromEnv("ANN", { version }) });
    lab.env.ANN = "short";
    expect(await lab.refusal(stack())).toContain("is not of 8 to 64 characters");
    lab.env.ANN = "first-password";
    const { plan } = await lab.apply(stack());
    expect(JSON.stringify([plan, await lab.world()])).not.toContain("first-password");

    lab.env.ANN = "second-password";
    expect(await lab.changes(stack())).toEqual([]);
    expect(await lab.changes(ann({}))).toEqual([]);
    expect(await lab.refusal(stack(2))).toContain("only a login by password");
    expect(await logsIn("first-password")).toBe(true);

    await lab.post("users", { userid: "admin@pve", password: "admin-password" });
    await lab.grant("/", "Administrator", "admin@pve");
    Object.assign(lab.env, lab.bed.rootLogin, {
      PROXMOX_VE_USERNAME: "admin@pve",
      PROXMOX_VE_PASSWORD: "admin-password",
    });
    await lab.apply(stack(2));
    expect(await logsIn("second-password")).toBe(true);
  });
});

describe("a grant", () => {
  const audit = (props = {}) =>
    declare({
      "user-ann": { name: "ann@pve" },
      "grant-a": { role: "PVEAuditor", user: "ann@pve", ...props },
    });

  test("that changes is added before its old entry goes, and never takes someone else's", async () => {
    const lab = await accessLab({ world: { pools: ["team"] } });
    await lab.apply(audit({ path: "/vms/" }));
    lab.bed.controls.requests.length = 0;
    const { changes } = await lab.apply(audit({ pool: "team", propagate: false }));
    expect(changes).toContain('remove the old grant "PVEAuditor on /vms for ann@pve"');
    expect(lab.bed.writes().map(({ params }) => [params.path, params.delete])).toEqual([
      ["/pool/team", undefined],
      ["/vms", "1"],
    ]);
    await lab.grant("/nodes", "PVEAuditor", "ann@pve");
    expect(await lab.refusal(audit({ path: "/nodes" }))).toContain("already exists, and is not this one");
    await lab.apply(audit({ path: "/nodes", adopt: true }));
    expect(await lab.acl(/ann/)).toEqual(["/nodes PVEAuditor ann@pve"]);
  });

  test.each([
    ["VM", (pve) => new Vm(pve, "db")],
    ["container", (pve) => new Container(pve, "db", { template: DEBIAN })],
  ])("on a %s follows the id that it really gets", async (_, guest) => {
    const lab = await accessLab();
    await lab.post("groups", { groupid: "ops" });
    const stack = (pve) => new Grant(pve, "console", { role: "PVEVMUser", group: "ops", guest: guest(pve) });
    await lab.apply(stack, { between: () => lab.bed.controls.addVm("pve1", 100, { name: "late" }) });
    expect(await lab.acl(/ops/)).toEqual(["/vms/101 PVEVMUser ops"]);
    lab.lock.read("lab-pve").resources.delete("console");
    expect(await lab.refusal(stack)).toContain("add `adopt: true`");
    await lab.apply({});
    expect(await lab.acl(/ops/)).toEqual([]);
  });
});

describe("what has no field for a stamp", () => {
  const ops = (props = {}) => declare({ "role-ops": { name: "ops", privileges: ["VM.Audit"], ...props } });
  const has = async (lab, name) => (await lab.world()).roles.some(({ roleid }) => roleid === name);

  test("needs `adopt` if it exists, and is left alone by a lock that does not know it", async () => {
    const lab = await accessLab();
    await lab.post("roles", { roleid: "ops", privs: "VM.Audit" });
    expect(await lab.refusal(ops())).toContain("add `adopt: true`");
    expect((await lab.apply(ops({ adopt: true, preventDestroy: true }))).plan.resources[0].action).toBe(
      "adopt",
    );
    expect(lab.bed.writes()).toHaveLength(1);
    expect(await lab.refusal({})).toContain("marked preventDestroy");
    await lab.apply(
      declare({ "role-new": { name: "ops", formerly: "role-ops", privileges: [], preventDestroy: false } }),
    );

    const { lock } = lab;
    lab.lock = memoryLock();
    expect(await lab.changes({})).toEqual([]);
    lab.lock = lock;
    await lab.apply({});
    expect(await has(lab, "ops")).toBe(false);
  });

  test("does not become ours because someone else made it while we were about to", async () => {
    const lab = await accessLab();
    const between = () => lab.post("roles", { roleid: "ops", privs: "VM.Audit" });
    expect((await lab.tryApply(ops(), { between })).problems).toContain('Someone else has made "ops"');
    expect(await lab.refusal(ops())).toContain("add `adopt: true`");

    const stop = lab.bed.controls.intercept(({ method }) =>
      method === "POST" ? { type: "refuse", status: 500, message: "no" } : undefined,
    );
    await lab.tryApply(ops({ name: "dev" }));
    stop();
    await lab.post("roles", { roleid: "dev", privs: "VM.Console" });
    await lab.apply({});
    expect([await has(lab, "ops"), await has(lab, "dev")]).toEqual([true, true]);
  });
});

test.each([
  ["role", (lab) => lab.grant("/vms", "CSI", "@ops"), 'the grant "CSI on /vms for @ops"'],
  [
    "user",
    (lab) => lab.grant("/vms", "PVEAuditor", CSI_USER),
    `the grant "PVEAuditor on /vms for ${CSI_USER}"`,
  ],
  ["user", (lab) => lab.post(`users/${CSI_USER}/token/theirs`), `the API token "${CSI_USER}!theirs"`],
  ["API token", (lab) => lab.grant("/", "PVEAuditor", `${CSI_USER}!csi`), "the grant"],
])("the %s that others use is not removed, even if they start after the plan", async (noun, use, user) => {
  const lab = await accessLab();
  await lab.post("groups", { groupid: "ops" });
  await lab.apply(csi());
  const refusal = new RegExp(`The ${noun} "[^"]+" is in use by ${user}`);
  expect((await lab.tryApply({}, { between: () => use(lab) })).problems).toMatch(refusal);
  expect(await lab.refusal({})).toMatch(refusal);
});

test("what has vanished is made again, with a warning", async () => {
  const lab = await accessLab();
  await lab.apply(csi());
  await lab.remove(`users/${CSI_USER}`);
  const warnings = textOf((await lab.apply(csi())).plan, "warning");
  expect(warnings.match(/has vanished/g)).toHaveLength(3);
  expect(warnings).toContain("holds the secret of an earlier");
  expect(await lab.rightsOf(lab.secret())).toEqual(CSI_PRIVILEGES.toSorted());
});

test("Terraform's trigger moves with a change, and stays once that is applied", async () => {
  const lab = await accessLab();
  const triggers = new Set();
  for (const [revision, stack] of Object.entries({ a: csi(), b: csi({ role: { privileges: [] } }), c: {} })) {
    const { plan, next } = await lab.apply(stack, { revision });
    expect(triggerOf(next, "later")).toBe(triggerOf(plan, revision));
    triggers.add(triggerOf(next, "later"));
  }
  expect(triggers.size).toBe(3);
});

test("a grant follows to a guest that replaces its own, although Proxmox drops the old entry on the way", async () => {
  const lab = await accessLab();
  await lab.post("groups", { groupid: "ops" });
  const stack = (key) => (pve) =>
    new Grant(pve, "console", {
      role: "PVEVMUser",
      group: "ops",
      guest: new Vm(pve, key, { power: "stopped" }),
    });
  await lab.apply(stack("old"));
  let destroyed;
  const isDestroyed = new Promise((resolve) => (destroyed = resolve));
  lab.bed.controls.intercept(async ({ method, path }) => {
    if (method === "POST" && path.endsWith("/qemu")) await isDestroyed;
  });
  const onEvent = ({ type, key }) => {
    if (type === "finished" && key === "old") destroyed();
  };
  const { next } = await lab.apply(stack("new"), { onEvent });
  const { id } = next.resources.find(({ key }) => key === "new");
  expect(await lab.acl(/ops$/)).toEqual([`/vms/${id} PVEVMUser ops`]);
});
