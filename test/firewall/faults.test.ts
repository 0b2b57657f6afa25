import { Alias, IpSet, SecurityGroup } from "slotwise";
import { expect, test } from "vitest";
import { writesDuring } from "../day-two/support";
import { applyWithFault } from "../faults/inject";
import { runJointChanges } from "./joint-sequences";
import { runSequence } from "./sequences";
import { accepts, DC, declareGuest, firewallLab, GUEST, tcp } from "./support";

test.each([1, 2, 3, 4, 5, 6])("random sequence %i", (seed) => runSequence(seed, 12));

test("random changes of several lists at once", () => runJointChanges(1, 40));

const day = (number: 1 | 2) => (pve) => {
  const pick = (first, second) => (number === 1 ? first : second);
  const jump = new Alias(pve, "jump", { address: pick("198.51.100.1", "198.51.100.2") });
  const office = new IpSet(pve, "office", { addresses: [jump, pick("192.0.2.0/24", "10.0.0.0/8")] });
  const shared = [tcp("ssh", 22, { source: office }), tcp("dns", pick(53, 853))];
  const admin = new SecurityGroup(pve, "admin", { rules: shared });
  const rules = [{ name: "admin", group: admin }, tcp("sql", 5432), tcp("web", pick(80, 443))];
  const firewall = { inbound: pick("drop", "reject"), rules: pick(rules, rules.toReversed()) };
  declareGuest(pve, firewall, { power: "running" });
};
const LIFE = [
  [day(1), {}],
  // Its rules change their order, which cannot go with a change of what they name.
  [day(2), { only: ["db"] }],
  [day(2), {}],
  [day(2), { mode: "destroy" }],
];

async function stateOf({ bed }) {
  const lists = ["aliases", "ipset", "groups"].map((list) => `${DC}/${list}`);
  const exists = (await bed.get(`${DC}/groups`)).length > 0;
  const paths = [
    ...lists,
    `${GUEST}/rules`,
    `${GUEST}/options`,
    ...(exists ? [`${DC}/ipset/office`, `${DC}/groups/admin`] : []),
  ];
  const text = JSON.stringify(await Promise.all(paths.map((path) => bed.get(path))), (key, value) =>
    key === "digest" ? undefined : value,
  );
  return text.replace(/slotwise:\{.*?\}/g, "");
}

test.each(["stop after", "drop reply"])(
  "%s at each write of a life: the result is the same",
  async (fault) => {
    const lab = await firewallLab();
    const expected = [];
    for (const [stack, options] of LIFE) {
      const writes = await writesDuring(lab.bed, () => lab.apply(stack, options));
      expected.push({ writes: writes.length, state: await stateOf(lab) });
    }
    const openAtStart = [];
    lab.bed.controls.intercept(({ path }) => {
      if (path.endsWith("/status/start")) openAtStart.push(accepts(lab, 23));
    });
    for (let index = 0; index < Math.max(...expected.map(({ writes }) => writes)); index++) {
      for (const [stage, [stack, options]] of LIFE.entries()) {
        const { problems } = await applyWithFault(lab, stack, options, fault, index);
        if (fault === "drop reply") expect(problems).toBe("");
        await lab.apply(stack, options);
        expect(await stateOf(lab), `write ${index} of stage ${stage}`).toBe(expected[stage].state);
      }
    }
    expect(new Set(openAtStart)).toEqual(new Set([false]));
  },
);
