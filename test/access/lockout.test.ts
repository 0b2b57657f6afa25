import { readFileSync } from "node:fs";
import { Secret } from "slotwise";
import { describe, expect, test } from "vitest";
import { textOf } from "../support/lab";
import { accessLab, csi, declare } from "./support";

const ME = "deploy@pve";
const ADMIN = [
  "Sys.Audit",
  "Sys.Modify",
  "User.Modify",
  "Realm.AllocateUser",
  "Permissions.Modify",
  "VM.Audit",
];

const OWN = {
  "role-me": { name: "deploy", privileges: ADMIN },
  "user-me": { name: ME, password: Secret.fromEnv("ME") },
  "token-me": { user: ME, name: "ci", secretFile: "me", privilegeSeparation: false },
  "grant-me": { role: "deploy", user: ME, path: "/" },
};

/** `OWN` with more props by key. `false` takes one out. */
const own = (edits = {}, base = OWN) =>
  declare(
    Object.fromEntries(
      Object.entries({ ...base, ...edits }).flatMap(([key, props]) =>
        props ? [[key, { ...base[key], ...props }]] : [],
      ),
    ),
  );

/** A stack that has made the token that it now logs in with. */
async function bootstrapped(base = OWN) {
  const lab = await accessLab();
  await lab.post("groups", { groupid: "ops" });
  lab.env.ME = "my-password";
  await lab.apply(own({}, base));
  lab.env.PROXMOX_VE_API_TOKEN = lab.secret("me");
  return lab;
}

const auditor = (props) => ({ role: "PVEAuditor", user: ME, ...props });

test("a plan that would cut off its own login is refused, and no other", async () => {
  const lab = await bootstrapped();
  const refused = [
    [{ "token-me": false }, `remove "${ME}!ci", which this run logs in as`],
    [{ "token-me": { secretVersion: 2 } }, "replace the secret of"],
    [{ "token-me": { expires: "2020-01-01" } }, "would expire"],
    [{ "token-me": { privilegeSeparation: true } }, "away from"],
    [{ "user-me": { enabled: false } }, `disable "${ME}", whose token this run logs in with`],
    [{ "user-me": { expires: "2020-01-01" } }, "would expire"],
    [{ "user-me": false, "token-me": false, "grant-me": false }, `remove "${ME}"`],
    [{ "role-me": { privileges: ADMIN.slice(1) } }, "take Sys.Audit on / away"],
    [{ "grant-me": false }, "and 3 more on / away"],
    [{ "grant-me": { propagate: false } }, "below / away"],
    [{ "grant-me": { path: "/access" } }, "on / away"],
    [{ "grant-deep": auditor({ path: "/vms/100" }) }, "on /vms/100 away"],
    [{ "grant-deep": auditor({ path: "/", role: "NoAccess" }) }, "on / away"],
    // In the end it has all, but whichever comes first could be the last write that it is allowed.
    [
      { "grant-a": auditor({ path: "/vms" }), "grant-b": auditor({ path: "/vms", role: "deploy" }) },
      "on /vms away",
    ],
    [
      { "grant-me": false, "grant-new": auditor({ path: "/", role: "Administrator" }) },
      "apply the new one first",
    ],
    [
      { "user-me": { groups: ["ops"] }, "grant-ops": { role: "PVEAuditor", group: "ops", path: "/vms" } },
      'Together with "user-me"',
    ],
  ];
  for (const [edits, words] of refused)
    expect(await lab.refusal(own(edits)), JSON.stringify(edits)).toContain(words);
  expect(await lab.refusal(own(), { mode: "destroy", allow: ["lockout"] })).toContain("logs in as");

  const { plan } = await lab.apply(
    own({
      "role-me": { privileges: [...ADMIN, "VM.Console"] },
      "token-me": { expires: "2099-01-01" },
      "grant-me": { role: "Administrator" },
      "grant-ops": { role: "NoAccess", group: "ops", path: "/vms" },
    }),
  );
  expect(textOf(plan, "warning")).toContain("On 2099-01-01T00:00:00Z this expires");
});

test("giving up rights on purpose takes --allow lockout, and another login takes nothing", async () => {
  const lab = await bootstrapped();
  const narrowed = own({ "role-me": { privileges: ADMIN.slice(0, -1) } });
  expect(await lab.refusal(narrowed)).toContain("--allow lockout");
  await lab.apply(narrowed, { allow: ["lockout"] });
  lab.env = {};
  await lab.apply({});
});

test("rights that come from a group, or from two grants, and a password, count too", async () => {
  const base = {
    ...OWN,
    "user-me": { ...OWN["user-me"], groups: ["ops"] },
    "grant-me": { role: "deploy", group: "ops", path: "/" },
    "grant-twin": { role: "Administrator", group: "ops", path: "/" },
    "role-me": { name: "deploy", privileges: ["VM.Audit"] },
  };
  const lab = await bootstrapped(base);
  expect(await lab.refusal(own({ "user-me": { groups: [] } }, base))).toContain("away from");
  expect(await lab.refusal(own({ "grant-twin": false }, base))).toContain("away from");
  expect(await lab.refusal(own({ "grant-me": false }, base))).toBe("");

  Object.assign(lab.env, lab.bed.rootLogin, { PROXMOX_VE_USERNAME: ME, PROXMOX_VE_PASSWORD: lab.env.ME });
  const password = Secret.fromEnv("ME", { version: 2 });
  expect(await lab.refusal(own({ "user-me": { password } }, base))).toContain("replace the password of");
  expect(await lab.refusal(own({ "token-me": false }, base))).toBe("");
});

test("a guest whose grant is all that lets this login make it is not destroyed unasked", async () => {
  const lab = await accessLab();
  const all = (await lab.rightsOf(lab.bed.simulator.apiToken)).filter((each) => each.startsWith("VM."));
  await lab.apply({ db: { vmid: 100 } });
  const logIn = (acl) => (lab.env.PROXMOX_VE_API_TOKEN = lab.bed.controls.addToken("narrow", acl));
  logIn({ "/vms/100": all, "/vms": all });
  expect(await lab.refusal({})).toBe("");
  logIn({ "/vms/100": all });
  expect(await lab.refusal({})).toContain("It could not make the guest again");
  expect(await lab.refusal({}, { allow: ["lockout"] })).toBe("");
});

describe("a login that Proxmox shows empty lists", () => {
  test("takes nothing for gone, and the lock forgets nothing", async () => {
    const lab = await accessLab();
    await lab.apply(csi());
    lab.env.PROXMOX_VE_API_TOKEN = lab.bed.controls.addToken("blind", { "/": ["Sys.Modify", "VM.Audit"] });
    for (const stack of [csi(), {}]) {
      const plan = await lab.plan(stack, { allow: ["unchecked-privileges", "unreadable"] });
      expect(textOf(plan)).toContain("lacks Sys.Audit on /access. Proxmox then leaves");
      expect(plan.resources.filter(({ kind }) => kind !== "role").map(({ action }) => action)).toEqual(
        Array(3).fill("blocked"),
      );
    }
    expect(await lab.refusal({}, { only: ["CSI"] })).toContain("in use by whatever is hidden");
  });

  test("nor if its rights go in the middle of a run", async () => {
    const lab = await accessLab();
    await lab.apply(csi());
    lab.env.PROXMOX_VE_API_TOKEN = lab.bed.controls.addToken("fading", { "/": ADMIN });
    const between = () => lab.bed.api.write("PUT", "/access/roles/" + fadingRole, { privs: "VM.Audit" });
    const fadingRole = (await lab.acl(/!fading/))[0].split(" ")[1];
    expect((await lab.tryApply({}, { between })).problems).toContain("cannot tell what is there");
    expect(lab.lock.read("lab-pve").resources.size).toBe(4);
  });
});

describe("the documented role", () => {
  const page = readFileSync(new URL("../../docs/access.md", import.meta.url), "utf8");
  const documented = /^pveum role add SlotwiseAccess --privs "(.*)"/m.exec(page)[1].split(" ");

  test("does for a whole life, and a plan names each privilege that is missing", async () => {
    const lab = await accessLab();
    const logIn = (privileges) =>
      (lab.env.PROXMOX_VE_API_TOKEN = lab.bed.controls.addToken("apply", { "/": privileges }));
    for (const missing of documented) {
      logIn(documented.filter((each) => each !== missing));
      expect(await lab.refusal(csi())).toContain(`lacks ${missing} on /`);
    }
    logIn(documented);
    for (const stack of [csi(), csi({ token: { secretVersion: 2 }, grant: { path: "/vms" } }), {}])
      await lab.apply(stack);
  });
});
