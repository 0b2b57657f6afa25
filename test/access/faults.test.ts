import { expect, test } from "vitest";
import { applyWithFault, FAULTS } from "../faults/inject";
import { accessLab, type AccessLab, csi, CSI_USER, declare } from "./support";

const separate = (parts) => (pve) => {
  csi({ ...parts, token: { privilegeSeparation: true, ...parts.token } })(pve);
  declare({ "grant-token": { role: "CSI", token: `${CSI_USER}!csi`, path: "/" } })(pve);
};

const DAYS = {
  make: [{}, separate({})],
  change: [
    separate({}),
    separate({
      role: { privileges: ["VM.Audit"] },
      user: { comment: "x" },
      grant: { path: "/vms" },
      token: { secretVersion: 2 },
    }),
  ],
  remove: [separate({}), {}],
};

/** Records hold ids that are random. */
const outcomeOf = async (lab: AccessLab) => ({
  world: JSON.stringify(await lab.world()).replace(/(project|incarnation)\\":\\"\w+/g, ""),
  rights: await lab.rightsOf(lab.secret(), "/vms/100"),
});

const cases = [...Object.keys(DAYS).map((day) => [day, 9] as const), ["change", 8] as const];

test.each(cases)(
  "%s on Proxmox VE %i: the next run finishes after a fault at any write",
  async (day, version) => {
    const [before, after] = DAYS[day];
    const prepared = async () => {
      const lab = await accessLab({ version });
      await lab.apply(before);
      return lab;
    };
    const clean = await prepared();
    const earlier = clean.bed.writeCount();
    await clean.apply(after);
    const expected = await outcomeOf(clean);
    const writes = clean.bed.writeCount() - earlier;
    expect(writes).toBeGreaterThan(4);
    for (const fault of FAULTS.filter((each) => each !== "fail task")) {
      for (let index = 0; index < writes; index++) {
        const lab = await prepared();
        const { problems } = await applyWithFault(lab, after, {}, fault, index);
        if (version === 9 && !fault.startsWith("stop")) expect(problems, `${fault} at ${index}`).toBe("");
        await lab.apply(after);
        expect(await outcomeOf(lab), `${fault} at ${index}`).toEqual(expected);
      }
    }
  },
);

test.each([1, 2, 3, 4, 12, 17, 35, 44])(
  "random sequence %i ends with nothing left, and others' things untouched",
  async (seed) => {
    let state = seed * 7919;
    const pick = (...choices) => choices[(state = (state * 48_271) % 2_147_483_647) % choices.length];
    const lab = await accessLab();
    await lab.post("groups", { groupid: "ops" });
    await lab.post("roles", { roleid: "theirs", privs: "VM.Audit" });
    await lab.post("users", { userid: "bob@pve", groups: "ops", comment: "Bob" });
    await lab.post("users/bob@pve/token/own");
    await lab.grant("/vms", "theirs", "bob@pve");
    const others = await lab.world();

    for (let step = 0; step < 10; step++) {
      const [hasRole, hasUser] = [pick(true, true, false), pick(true, true, false)];
      const grant = (...paths) => ({
        role: pick("PVEAuditor", hasRole ? "mine" : "PVEVMUser"),
        ...pick({ group: "ops" }, { user: hasUser ? "ann@pve" : "bob@pve" }),
        path: pick(...paths),
        propagate: pick(undefined, false),
      });
      const all = {
        "role-a": hasRole && { name: "mine", privileges: pick([], ["VM.Audit"], ["VM.Audit", "Sys.Audit"]) },
        "user-a": hasUser && {
          name: "ann@pve",
          groups: pick(undefined, ["ops"]),
          enabled: pick(undefined, false),
          comment: pick(undefined, "", "a"),
        },
        "token-a": pick(false, true, true) && {
          user: "bob@pve",
          secretFile: "a",
          secretVersion: pick(undefined, 1, 2),
          expires: pick(undefined, "2099-01-01"),
        },
        "grant-a": pick(false, true, true) && grant("/", "/vms"),
        "grant-b": pick(false, true, true) && grant("/nodes", "/storage"),
      };
      const stack = declare(Object.fromEntries(Object.entries(all).filter(([, props]) => props)));
      await applyWithFault(lab, stack, {}, pick(...FAULTS), pick(0, 1, 2, 3, 4));
      // Half of the time the stack changes again before the work is finished.
      if (pick(true, false)) continue;
      await lab.apply(stack);
      if (all["token-a"]) expect(await lab.rightsOf(lab.secret("a"))).toEqual([]);
    }
    await lab.apply({});
    expect(await lab.world()).toEqual(others);
  },
);
