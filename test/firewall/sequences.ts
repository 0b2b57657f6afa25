import { IpSet, SecurityGroup } from "slotwise";
import { expect } from "vitest";
import { applyWithFault, FAULTS } from "../faults/inject";
import { addRule, DC, declareGuest, dice, firewallLab, GUEST, NAMES, strayVerdicts } from "./support";

/* Random edits of one list at a time, among other people's rules, with each packet's verdict taken at every write. */

const NETWORKS = ["10.0.0.0/8", "10.1.0.0/16", "10.1.1.0/24", "10.1.1.0/28", "10.1.1.1"];
const SOURCES = ["10.9.9.9", "10.1.9.9", "10.1.1.99", "10.1.1.9", "10.1.1.1", "192.0.2.1"];
const PACKETS = [
  ...[1, 2, 3, 4].flatMap((port) => [
    ...SOURCES.map((source) => ({ direction: "in", protocol: "tcp", port, source })),
    { direction: "out", protocol: "tcp", port },
  ]),
  { direction: "in", protocol: "udp", port: 68, sourcePort: 67 },
];
const ACTIONS = ["accept", "accept", "drop", "reject"];
const LISTS = [`${GUEST}/rules`, `${DC}/groups/shared`];

const stackOf = (state) => (pve) => {
  const set = new IpSet(pve, "nets", state.set);
  const bound = (rules, group?) =>
    rules.map((rule) => ({
      ...rule,
      group: rule.group && group,
      source: rule.source === "set" ? set : rule.source,
    }));
  const group = new SecurityGroup(pve, "shared", { rules: bound(state.group) });
  declareGuest(pve, state.guest && { ...state.guest, rules: bound(state.guest.rules, group) });
};

export async function runSequence(seed: number, edits: number) {
  const lab = await firewallLab();
  const { below, pick, some } = dice(seed);
  const ports = () => some([1, 2, 3]).join() || "4";
  const newRule = (name) => ({
    name,
    action: pick(ACTIONS),
    direction: pick(["in", "in", "in", "out"]),
    source: pick([undefined, undefined, "set", pick(NETWORKS)]),
    enabled: pick([undefined, undefined, undefined, undefined, false]),
    ...(below(5) > 0 && { protocol: "tcp", port: ports() }),
  });
  const rulesAfter = (before = []) => {
    const names = below(2) > 0 ? some(NAMES) : NAMES.filter(() => below(5) > 0);
    return names.map((name) => (below(3) > 0 && before.find((rule) => rule.name === name)) || newRule(name));
  };
  const EDITS = {
    guest: (before) =>
      below(8) === 0
        ? undefined
        : {
            inbound: pick(ACTIONS),
            outbound: pick([undefined, ...ACTIONS]),
            dhcp: pick([undefined, false]),
            ipFilter: pick([undefined, true]),
            rules: rulesAfter(before?.rules).toSpliced(below(5), 0, ...some([{ name: "g", group: true }])),
          },
    group: rulesAfter,
    set: () => {
      const networks = some(NETWORKS);
      const cut = below(networks.length + 1);
      return { addresses: networks.slice(cut), except: networks.slice(0, cut) };
    },
  };
  const theirs = () =>
    Promise.all(
      LISTS.map(async (path) =>
        (await lab.bed.get(path))
          .filter(({ comment }) => comment.startsWith("theirs"))
          .map(({ pos: _pos, digest: _digest, ...rule }) => rule),
      ),
    );

  let state = { guest: EDITS.guest(undefined), group: EDITS.group(), set: EDITS.set() };
  await lab.apply(stackOf(state));
  for (let edit = 0; edit < edits; edit++) {
    if (below(2) === 0) {
      const path = pick(LISTS);
      const action = pick(ACTIONS).toUpperCase();
      await addRule(lab, path, {
        action,
        proto: "tcp",
        dport: pick([1, 2, 3]),
        source: pick(NETWORKS),
        comment: `theirs ${edit}`,
      });
      await lab.bed.api.write("PUT", `${path}/0`, { moveto: below(6) });
    }
    const before = await theirs();
    const part = pick(["guest", "guest", "group", "set"]);
    state = { ...state, [part]: EDITS[part](state[part]) };
    const stack = stackOf(state);
    const strays = await strayVerdicts(lab, PACKETS, async () => {
      const fault = pick(FAULTS);
      const { problems } = await applyWithFault(lab, stack, {}, fault, below(12));
      if (!fault.startsWith("stop")) expect(problems).toBe("");
      await lab.apply(stack);
    });
    expect(strays, `edit ${edit} of the ${part}`).toEqual([]);
    expect(await theirs()).toEqual(before);
  }
}
