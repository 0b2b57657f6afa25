import { Alias, IpSet, SecurityGroup, Vm } from "slotwise";
import { expect, test } from "vitest";
import { injectFault } from "../day-two/support";
import { textOf } from "../support/lab";
import { accepts, addRule, commentsAt, DC, declareGuest, firewallLab, GUEST, tcp } from "./support";

const site =
  ({ addresses = ["192.0.2.0/24"], gateway = "198.51.100.1", port = 22 } = {}) =>
  (pve) => {
    const jump = new Alias(pve, "Jump", { address: gateway, comment: "the bastion" });
    const office = new IpSet(pve, "office", { addresses: [...addresses, jump], except: ["192.0.2.66"] });
    const admin = new SecurityGroup(pve, "admin", { rules: [tcp("ssh", port, { source: office })] });
    declareGuest(pve, {
      inbound: "drop",
      rules: [{ name: "admin", group: admin }, tcp("sql", 5432, { source: jump })],
    });
  };
const bare = (pve) => declareGuest(pve, { inbound: "drop" });

const namesOn = async ({ bed }) =>
  (await Promise.all(["aliases", "ipset", "groups"].map((list) => bed.get(`${DC}/${list}`))))
    .flat()
    .map(({ name, group }) => name ?? group);

test("objects are made before what names them, changed in place, and removed after it", async () => {
  const lab = await firewallLab();
  const mayEnter = (...sources) => sources.map((source) => accepts(lab, 22, { source }));
  await lab.apply(site());
  expect(mayEnter("192.0.2.7", "192.0.2.66", "198.51.100.1", "203.0.113.1")).toEqual([
    true,
    false,
    true,
    false,
  ]);

  await lab.bed.api.write("POST", `${DC}/ipset/office`, { cidr: "203.0.113.1" });
  const { changes } = await lab.apply(
    site({ addresses: ["2001:DB8:0::/64", "10.0.0.1/32"], gateway: "198.51.100.2/32" }),
  );
  expect(changes).toEqual([
    "address: 198.51.100.1 → 198.51.100.2",
    "address.2001:db8::/64: unset → included",
    "address.10.0.0.1: unset → included",
    "address.192.0.2.0/24: included → unset",
  ]);
  expect(mayEnter("192.0.2.7", "2001:db8::1", "198.51.100.2", "203.0.113.1")).toEqual([
    false,
    true,
    true,
    true,
  ]);

  expect(await lab.refusal(bare)).toContain("someone else, who has put 1 address(es) in it");
  await lab.bed.api.removeFromFirewall(`${DC}/ipset/office/203.0.113.1`);
  await lab.apply(bare);
  expect(await namesOn(lab)).toEqual([]);
});

test("an object keeps the revision of the last Terraform run that changed it", async () => {
  const lab = await firewallLab();
  await lab.apply(site(), { revision: "first" });
  const { next } = await lab.apply(site({ port: 23 }), { revision: "second" });
  const revisions = Object.fromEntries(next.resources.map(({ key, revision }) => [key, revision]));
  expect(revisions).toEqual({ admin: "second", db: "first", Jump: "first", office: "first" });
});

test("destroy removes all, and output tells what each holds", async () => {
  const lab = await firewallLab();
  await lab.apply(site());
  const outputs = await lab.withRun(site(), (run) => run.outputs());
  expect(outputs.get("alias").get("Jump")).toEqual({
    id: "jump",
    fields: { comment: "the bastion", address: "198.51.100.1" },
  });
  await lab.apply(site(), { mode: "destroy" });
  expect(await namesOn(lab)).toEqual([]);
});

const unused = (pve) => {
  new Alias(pve, "jump", { address: "198.51.100.1" });
  new IpSet(pve, "office", { addresses: [] });
  new SecurityGroup(pve, "admin", { rules: [] });
};
const OTHER = "/nodes/pve1/qemu/9000/firewall";

test.each([
  ["VM 9000", `${OTHER}/rules`, { type: "in", action: "DROP", source: "+office" }],
  ["VM 9000", `${OTHER}/rules`, { type: "group", action: "admin" }],
  ["the datacenter's firewall", `${DC}/rules`, { type: "in", action: "ACCEPT", dest: "dc/Jump" }],
  [
    'the security group "theirs"',
    `${DC}/groups/theirs`,
    { type: "in", action: "DROP", source: "+dc/office" },
  ],
  ['the IP set "theirs"', `${DC}/ipset/theirs`, { cidr: "jump" }],
  ['the IP set "theirs" of VM 9000', `${OTHER}/ipset/theirs`, { cidr: "dc/jump" }],
  ["someone else, who has put 1 rule(s) in it", `${DC}/groups/admin`, { type: "in", action: "DROP" }],
])("what is in use by %s is not removed, even if that came after the plan", async (user, path, params) => {
  const lab = await firewallLab();
  const { api } = lab.bed;
  await lab.apply(unused);
  await api.write("POST", `${DC}/groups`, { group: "theirs" });
  for (const root of [DC, OTHER]) await api.write("POST", `${root}/ipset`, { name: "theirs" });
  const { problems } = await lab.tryApply({}, { between: () => api.write("POST", path, params) });
  expect(problems).toContain(`is in use by ${user}.`);
  expect(await lab.refusal({})).toContain(`is in use by ${user}.`);
});

test("a guest whose rules cannot be read holds up a removal, until that is allowed", async () => {
  const lab = await firewallLab();
  await lab.apply(unused);
  injectFault(lab.bed, /GET .*9000\/firewall/, { type: "refuse", status: 403, message: "no" }, Infinity);
  expect(await lab.refusal({})).toMatch(/"office" may be in use: VM 9000 could not be read/);
  await lab.apply({}, { allow: ["unreadable"] });
});

test("nothing is renamed, and nothing that our own rule names in text is removed", async () => {
  const lab = await firewallLab();
  const byName = (pve) =>
    declareGuest(pve, { inbound: "drop", rules: [tcp("ssh", 22, { source: "+office" })] });
  const named = (name) => (pve) => [new IpSet(pve, "office", { name, addresses: [] }), byName(pve)];
  expect(await lab.refusal(named("office"))).toContain("Pass its construct");
  await lab.apply((pve) => new IpSet(pve, "office", { addresses: [] }));
  expect(await lab.refusal(byName)).toContain("which this run removes");
  await lab.apply(named("office"));
  expect(await lab.refusal(byName)).toContain("is in use by VM 100");
  expect(await lab.refusal(named("bureau"))).toContain('cannot become "bureau"');
});

test("what exists needs adopt, which stamps what the stack states and copies nothing", async () => {
  const lab = await firewallLab();
  const { api } = lab.bed;
  await api.write("POST", `${DC}/groups`, { group: "admin", comment: "ours since 2020" });
  await addRule(lab, `${DC}/groups/admin`, { proto: "tcp", dport: "ssh" });
  await addRule(lab, `${DC}/groups/admin`, { macro: "HTTPS", source: "192.0.2.0/24", log: "nolog" });
  await api.write("POST", `${DC}/ipset`, { name: "office" });
  await api.write("POST", `${DC}/ipset/office`, { cidr: "2001:DB8::1", comment: "Ann", nomatch: 1 });
  await api.write("POST", `${DC}/aliases`, { name: "Jump", cidr: "198.51.100.1" });
  expect((await lab.refusal(unused)).match(/add `adopt: true`/g)).toHaveLength(3);

  const drafts = await lab.withRun({}, (_run, { load }) =>
    Promise.all(
      [
        ["security-group", "admin"],
        ["ip-set", "office"],
        ["alias", "jump"],
      ].map(async ([kind, id]) => {
        const { store } = (await load(kind)).driver;
        return store.draft(await store.read(id));
      }),
    ),
  );
  expect(drafts[0].remarks).toEqual(["Left alone: firewall rules (in ACCEPT proto=tcp dport=ssh)."]);
  await lab.apply((pve) =>
    [SecurityGroup, IpSet, Alias].map(
      (Kind, index) => new Kind(pve, `o${index}`, { ...drafts[index].props, adopt: true }),
    ),
  );
  expect(await commentsAt(lab, `${DC}/groups/admin`)).toEqual(["[slotwise:https]", undefined]);
  expect(await lab.bed.get(`${DC}/ipset/office`)).toMatchObject([{ comment: "Ann [slotwise]", nomatch: 1 }]);
  expect(await commentsAt(lab, `${DC}/groups`)).toEqual([
    expect.stringMatching(/^ours since 2020 slotwise:/),
  ]);
  expect(await namesOn(lab)).toEqual(["Jump", "office", "admin"]);
});

test("a change of who may reach the nodes needs its own allowance", async () => {
  const lab = await firewallLab();
  const set =
    (name, ...addresses) =>
    (pve) =>
      new IpSet(pve, name, { addresses });
  const HAZARD = /could lock you out.*--allow lockout/;
  expect(await lab.refusal((pve) => new Alias(pve, "local_network", { address: "10.0.0.0/8" }))).toMatch(
    HAZARD,
  );
  expect(await lab.refusal(set("blacklist", "192.0.2.1"))).toMatch(HAZARD);

  await lab.apply(set("management", "192.0.2.1", "192.0.2.2"));
  expect(await lab.refusal(set("management", "192.0.2.1"))).toMatch(HAZARD);
  expect(await lab.refusal({})).toMatch(HAZARD);
  await lab.apply(set("admins", "192.0.2.1"), { allow: ["lockout"] });

  await addRule(lab, `${DC}/rules`, { source: "+dc/admins" });
  expect(await lab.refusal(set("admins", "192.0.2.2"))).toMatch(HAZARD);
});

test.each([
  [`${DC}/rules`, { type: "group", action: "admin" }],
  [`${DC}/ipset/management`, { cidr: "dc/jump" }],
])("so does a change of an alias that guards them by way of %s", async (path, params) => {
  const lab = await firewallLab();
  await lab.apply(site());
  await lab.bed.api.write("POST", `${DC}/ipset`, { name: "management" });
  await lab.bed.api.write("POST", path, params);
  expect(await lab.refusal(site({ gateway: "198.51.100.2" }))).toContain("--allow lockout");
});

test("an alias keeps its IP version", async () => {
  const lab = await firewallLab();
  await lab.apply(site());
  expect(await lab.refusal(site({ gateway: "2001:db8::1" }))).toContain("It is an IPv4 alias");
});

test("so does a change of what a single node's rules name", async () => {
  const lab = await firewallLab();
  await lab.apply(site());
  const plan = await lab.withRun(site({ gateway: "198.51.100.2" }), (run, { connection: { client } }) => {
    // The simulator has no rules of nodes.
    const get = client.get.bind(client);
    const rules = [{ pos: "0", type: "group", action: "admin", enable: "1" }];
    client.get = async (path, ...rest) =>
      path === "/nodes/pve2/firewall/rules" ? rules : get(path, ...rest);
    return run.plan();
  });
  expect(textOf(plan)).toContain("--allow lockout");
});

test("a login that may not see every guest removes nothing, until that is allowed", async () => {
  const lab = await firewallLab();
  await lab.apply(unused);
  await addRule(lab, `${OTHER}/rules`, { action: "DROP", source: "+office" });
  lab.env = {
    PROXMOX_VE_API_TOKEN: lab.bed.controls.addToken("blind", { "/": ["Sys.Audit", "Sys.Modify"] }),
  };
  expect(await lab.refusal({})).toMatch(/"office" may be in use: .*lacks VM.Audit on \/vms/);
  expect(await lab.refusal({}, { allow: ["unreadable"] })).toBe("");
});

test("a login that may not write the datacenter's firewall is refused at plan", async () => {
  const lab = await firewallLab();
  lab.env = { PROXMOX_VE_API_TOKEN: lab.bed.controls.addToken("weak", { "/": ["Sys.Audit", "VM.Audit"] }) };
  expect(await lab.refusal(unused)).toContain("lacks Sys.Modify on /.");
  const acl = { "/": ["Sys.Audit", "Sys.Modify", "VM.Audit"] };
  lab.env = { PROXMOX_VE_API_TOKEN: lab.bed.controls.addToken("enough", acl) };
  await lab.apply(unused);
  await lab.apply({});
});

test("a plan with no changes reads each firewall twice, each set and group once, and each list once", async () => {
  const lab = await firewallLab();
  const { api, controls } = lab.bed;
  await api.write("POST", `${DC}/groups`, { group: "theirs" });
  const stack = (pve) => {
    site()(pve);
    new Alias(pve, "second", { address: "192.0.2.2" });
    new Vm(pve, "plain", { power: "stopped" });
  };
  await lab.apply(stack);
  const earlier = controls.requests.length;
  await lab.plan(stack);
  const paths = controls.requests
    .slice(earlier)
    .flatMap(({ path }) => (path.includes("firewall") ? path : []));
  expect(paths.toSorted()).toEqual([
    ...["aliases", "groups", "groups/admin", "ipset", "ipset/office", "options"].map(
      (each) => `${DC}/${each}`,
    ),
    `${GUEST}/options`,
    `${GUEST}/rules`,
  ]);
});
