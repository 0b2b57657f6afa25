import { Alias, IpSet, SecurityGroup } from "slotwise";
import { expect, test } from "vitest";
import { injectFault } from "../day-two/support";
import { addRule, declareGuest, firewallLab, GUEST, tcp } from "./support";

const [ANN, BOB] = ["192.0.2.1", "192.0.2.2"];
const JOINT = "lets through what both the old and the new rules refuse";

/** `rules` gets the set and the group. */
const site =
  (addresses, rules, shared = []) =>
  (pve) => {
    const set = new IpSet(pve, "office", { addresses });
    const group = new SecurityGroup(pve, "shared", { rules: shared });
    declareGuest(pve, { inbound: "drop", rules: rules(set, group) });
  };
const open =
  (...ports) =>
  (source) =>
    ports.map((port) => tcp(`p${port}`, port, { source }));

test("what opens may not change beside what closes, and each can go by itself", async () => {
  const lab = await firewallLab();
  await lab.apply(site([ANN], open(22, 80)));
  const next = site([ANN, BOB], open(80));
  expect(await lab.refusal(next)).toMatch(/^\S+office: It opens while "db" closes.*--only db/s);
  await lab.apply(next, { only: ["db"] });
  await lab.apply(next);
});

test.each([
  ["both open", [ANN, BOB], open(22, 80, 443)],
  ["both close", [], open(22)],
  ["the set comes first, and the guest only opens", [BOB], open(22, 80, 443)],
  ["the set only closes, and comes first", [], open(22, 443)],
  [
    "the guest only changes what it sends",
    [BOB],
    (set) => [...open(22, 80)(set), { name: "o", direction: "out", action: "drop" }],
  ],
  [
    "a rule only gets a comment",
    [BOB],
    (set) => open(22, 80)(set).map((rule) => ({ ...rule, comment: "new" })),
  ],
])("they change together where %s", async (_, addresses, rules) => {
  const lab = await firewallLab();
  await lab.apply(site([ANN], open(22, 80)));
  await lab.apply(site(addresses, rules));
});

test("lists that only accept, each for itself, can both be edited at will", async () => {
  const lab = await firewallLab();
  const stack = (port) =>
    site([], (_, group) => [{ name: "shared", group }, tcp("own", port)], [tcp("ssh", port + 1)]);
  await lab.apply(stack(10));
  await lab.apply(stack(20));
});

test("a set counts too where a rule names it in text, or someone else's rule does", async () => {
  const lab = await firewallLab();
  const stack = (addresses, more) => site(addresses, () => more);
  await lab.apply(stack([BOB], []));
  await addRule(lab, `${GUEST}/rules`, { action: "DROP", source: "+office" });
  await lab.apply(stack([BOB], [tcp("ssh", 22)]));
  expect(await lab.refusal(stack([], []))).toContain(JOINT);
});

test("two objects count where they meet in someone else's guest, and not otherwise", async () => {
  const lab = await firewallLab();
  const stack = (address) => (pve) => ["from", "to"].map((key) => new Alias(pve, key, { address }));
  await lab.apply(stack(ANN));
  expect(await lab.refusal(stack(BOB))).toBe("");
  await addRule(lab, "/nodes/pve1/qemu/9000/firewall/rules", { source: "dc/from", dest: "dc/to" });
  expect(await lab.refusal(stack(BOB))).toMatch(/^[^\n]*in the rules of VM 9000[^\n]*$/);
});

test("a set at both ends of a rule may grow or shrink, but not both", async () => {
  const lab = await firewallLab();
  const among = (set) => [{ name: "peers", source: set, destination: set }];
  await lab.apply(site([ANN], among));
  expect(await lab.refusal(site([BOB], among))).toContain("Take addresses out in one apply");
  await lab.apply(site([ANN, BOB], among));
});

test("the blacklist counts for every guest", async () => {
  const lab = await firewallLab();
  await lab.apply(site([ANN], open(22)));
  const banning = (pve) => [
    site([ANN], open(22, 80))(pve),
    new IpSet(pve, "blacklist", { addresses: [ANN] }),
  ];
  expect(await lab.refusal(banning, { allow: ["lockout"] })).toContain("--only blacklist");
});

test("a new set that a run has left half filled does not hold up the next", async () => {
  const lab = await firewallLab();
  await lab.apply((pve) => declareGuest(pve, { inbound: "drop", rules: [tcp("p22", 22)] }));
  const met = injectFault(lab.bed, /POST .*ipset\/office/, { type: "refuse", status: 400, message: "no" });
  expect([(await lab.tryApply(site([ANN], open(22)))).result.ok, met.count]).toEqual([false, 1]);
  await lab.apply(site([ANN], open(22)));
});

test("a running guest keeps a NIC's DROP until that NIC is gone", async () => {
  const lab = await firewallLab();
  const stack = (nics, nic?) => (pve) => {
    const rules = nic ? [{ name: "closed", action: "drop", nic }] : [];
    const more = { power: "running", template: "debian-12", nics: nics.map((name) => ({ name })) };
    declareGuest(pve, { inbound: "accept", rules }, more);
  };
  await lab.apply(stack(["lan", "wan"], "wan"));
  expect(await lab.refusal(stack(["lan"]))).toContain('nic: "net1"');
  await lab.apply(stack(["lan"], "net1"));
  await lab.apply(stack(["lan"]));
});
