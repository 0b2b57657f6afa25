import { Alias, IpSet, SecurityGroup } from "slotwise";
import { expect } from "vitest";
import { accepts, declareGuest, dice, firewallLab, tcp } from "./support";

/* Random edits of several lists at once. Where the plan permits one, no packet may slip through on the way. */

const [ANN, BOB] = ["192.0.2.1", "192.0.2.2"];

export async function runJointChanges(seed: number, edits: number) {
  const lab = await firewallLab();
  const { below, pick } = dice(seed);
  const packets = [1, 2].flatMap((port) => [ANN, BOB].map((source) => [port, { source }]));
  const passing = () => packets.map(([port, more]) => accepts(lab, port, more));
  const toggle = (list, all) => {
    const item = pick(all);
    return all.filter((each) => list.includes(each) !== (each === item));
  };
  const CHOICES = {
    set: [ANN, BOB],
    alias: [ANN],
    group: ["drop 1 set", "accept 2 set", "accept 1", "drop 2 alias"],
    guest: ["drop 2 set", "group", "accept 1 set", "accept 2", "accept 1 alias"],
    inbound: ["accept"],
  };
  const stackOf = (state) => (pve) => {
    const set = new IpSet(pve, "office", { addresses: state.set });
    const alias = new Alias(pve, "jump", { address: state.alias[0] ?? BOB });
    const rule = (words) => {
      const [action, port, source] = words.split(" ");
      return tcp(words.replaceAll(" ", "-"), port, { action, source: { set, alias }[source] });
    };
    const group = new SecurityGroup(pve, "shared", { rules: state.group.map(rule) });
    const rules = state.guest.map((each) => (each === "group" ? { name: each, group } : rule(each)));
    declareGuest(pve, { inbound: state.inbound[0] ?? "drop", rules });
  };
  let state = { ...CHOICES, set: [ANN] };
  await lab.apply(stackOf(state));
  let moments = [];
  lab.bed.controls.intercept(({ method }) => {
    if (method !== "GET") moments.push(passing());
  });
  const outcomes = new Set();
  for (let edit = 0; edit < edits; edit++) {
    const next = { ...state };
    for (const part of Object.keys(CHOICES))
      if (below(2) > 0) next[part] = toggle(state[part], CHOICES[part]);
    const isRefused = (await lab.refusal(stackOf(next))).includes(
      "what both the old and the new rules refuse",
    );
    outcomes.add(isRefused);
    if (isRefused) continue;
    const first = passing();
    moments = [];
    expect((await lab.tryApply(stackOf(next))).problems).toBe("");
    const last = passing();
    const leaks = packets.filter((_, at) => !first[at] && !last[at] && moments.some((each) => each[at]));
    expect(leaks, JSON.stringify([state, next])).toEqual([]);
    state = next;
  }
  expect(outcomes.size).toBe(2);
}
