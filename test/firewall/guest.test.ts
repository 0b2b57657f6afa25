import { Vm } from "slotwise";
import { expect, test } from "vitest";
import { textOf } from "../support/lab";
import { simulatorLab } from "../support/proxmox-bed";
import { accepts, addRule, commentsAt, DC, firewallLab, GUEST, guest, tcp } from "./support";

const RULES = `${GUEST}/rules`;
const ssh = tcp("ssh", 22);
const web = tcp("web", [80, "8000-8100"], { source: "192.0.2.0/24", comment: 'a "b" # c; 100% ü=' });
const drop = (...rules) => ({ inbound: "drop", rules });

test("a firewall is made, changed, repaired and dropped, and other people's rules stay", async () => {
  const lab = await firewallLab();
  await lab.apply({ db: guest(drop(ssh, web)) });
  expect([22, 80, 23].map((port) => accepts(lab, port))).toEqual([true, false, false]);
  expect(accepts(lab, 8050, { source: "192.0.2.7" })).toBe(true);

  await addRule(lab, RULES, { comment: "theirs", proto: "tcp", dport: 25 });
  const next = { db: guest({ inbound: "reject", rules: [web, tcp("ssh", 2222)] }) };
  expect((await lab.apply(next)).changes).toEqual([
    "firewall.policy_in: DROP → REJECT",
    "firewall.rule.ssh: in ACCEPT proto=tcp dport=22 → in ACCEPT proto=tcp dport=2222",
    "firewall.order: ssh, web → web, ssh",
  ]);
  const comments = ["theirs", `${web.comment} [slotwise:web]`, "[slotwise:ssh]"];
  expect(await commentsAt(lab, RULES)).toEqual(comments);

  await lab.bed.api.write("PUT", `${RULES}/2`, { enable: 0 });
  await lab.bed.api.write("PUT", `${GUEST}/options`, { enable: 0, log_level_in: "info" });
  await lab.apply(next);
  expect([2222, 22, 25].map((port) => accepts(lab, port))).toEqual([true, false, true]);

  const { plan } = await lab.apply({ db: guest(undefined) });
  expect(textOf(plan, "warning")).toContain("lets everything through");
  expect(await commentsAt(lab, RULES)).toEqual(["theirs"]);
  expect(await lab.bed.get(`${GUEST}/options`)).toEqual({ log_level_in: "info", digest: expect.any(String) });
});

test("each NIC is filtered unless it says otherwise, and a rule can be for one", async () => {
  const lab = await firewallLab();
  const nics = [{ name: "lan" }, { name: "wan" }, { name: "san", firewall: false }];
  const stack = { db: guest(drop({ ...ssh, nic: "wan" }), { nics }) };
  await lab.apply(stack);
  expect(["net0", "net1", "net2"].map((nic) => accepts(lab, 22, { nic }))).toEqual([false, true, true]);

  await lab.bed.edit("100", { net5: "virtio,bridge=vmbr0" });
  const plan = await lab.plan(stack);
  expect(textOf(plan, "warning")).toMatch(/^[^\n]*net5 is not the stack's[^\n]*$/);
});

test("a running guest takes its first firewall live, below other people's rules", async () => {
  const lab = await firewallLab();
  const props = { template: "debian-12", power: "running" };
  await lab.apply({ db: guest(undefined, props) });
  await addRule(lab, RULES, { comment: "ban", action: "DROP", source: "198.51.100.1" });
  await lab.apply({ db: guest(drop(ssh), props) });
  expect([accepts(lab, 22), accepts(lab, 23), accepts(lab, 22, { source: "198.51.100.1" })]).toEqual([
    true,
    false,
    false,
  ]);
  expect(lab.bed.controls.startCount(100)).toBe(1);
});

test.each([{}, { template: "debian-12" }])(
  "a new guest starts only behind its firewall: %j",
  async (source) => {
    const lab = await firewallLab();
    let atStart;
    lab.bed.controls.intercept(({ path }) => {
      if (path.endsWith("/status/start")) atStart = [accepts(lab, 22), accepts(lab, 23)];
    });
    const { plan } = await lab.apply({ db: guest(drop(ssh), { ...source, power: "running" }) });
    expect(atStart).toEqual([true, false]);
    expect(textOf(plan, "warning")).toBe("");
  },
);

test("a new guest keeps nothing that was left under its id", async () => {
  const lab = await firewallLab();
  await addRule(lab, RULES, { comment: "[slotwise:old]", proto: "tcp", dport: 23 });
  await addRule(lab, RULES, { comment: "left", proto: "tcp", dport: 25 });
  await lab.bed.api.write("PUT", `${GUEST}/options`, { enable: 1, policy_out: "DROP" });
  const { result } = await lab.apply({ db: guest(drop(ssh)) });
  expect(await commentsAt(lab, RULES)).toEqual(["[slotwise:ssh]"]);
  expect(await lab.bed.get(`${GUEST}/options`)).not.toHaveProperty("policy_out");
  expect(result.resources[0].warnings.join()).toContain("dport=25 # left");

  await addRule(lab, RULES, { comment: "later" });
  expect(await lab.changes({ db: guest(drop(ssh)) })).toEqual([]);
});

test("a clone's own rules replace its template's stamped ones, and one without any inherits them", async () => {
  const lab = await firewallLab();
  const base = (pve) =>
    new Vm(pve, "base", {
      vmid: 200,
      template: "debian-12",
      proxmox: { isTemplate: true },
      firewall: drop(ssh),
    });
  await lab.apply(base);
  await addRule(lab, "/nodes/pve1/qemu/200/firewall/rules", { comment: "by hand", macro: "Ping" });
  await lab.apply((pve) => {
    const template = base(pve);
    new Vm(pve, "db", guest(drop(tcp("sql", 5432)), { template }));
    new Vm(pve, "plain", { vmid: 101, template });
  });
  expect(await commentsAt(lab, RULES)).toEqual(["by hand", "[slotwise:sql]"]);
  expect([accepts(lab, 22, {}, 101), accepts(lab, 23, {}, 101)]).toEqual([true, false]);
});

test("the plan says that nothing is filtered while the datacenter's firewall is off, and leaves it off", async () => {
  const lab = await simulatorLab();
  const { plan, next } = await lab.apply({ db: guest(drop(ssh)) });
  for (const each of [plan, next]) expect(textOf(each, "warning")).toContain("nothing is filtered");
  expect(await lab.bed.get(`${DC}/options`)).not.toHaveProperty("enable");
});

test("every prop reaches Proxmox, and reads back as no change", async () => {
  const lab = await firewallLab();
  const options = { dhcp: false, ndp: false, routerAdvertisements: true, macFilter: false, ipFilter: true };
  const rules = [
    { name: "dns", macro: "dns", direction: "out", destination: ["2001:DB8:0::53", "2001:db8:1::/48"] },
    { name: "ping", protocol: "icmp", icmpType: "echo-request", source: "192.0.2.1-192.0.2.9", log: "info" },
    { name: "off", action: "reject", protocol: "udp", sourcePort: 53, enabled: false, log: "nolog" },
  ];
  const policies = { inbound: "accept", outbound: "drop", logInbound: "info", logOutbound: "debug" };
  await lab.apply({ db: guest({ ...policies, ...options, rules }) });
  expect(await lab.bed.get(`${GUEST}/options`)).toMatchObject({
    enable: 1,
    policy_in: "ACCEPT",
    policy_out: "DROP",
    log_level_in: "info",
    log_level_out: "debug",
    dhcp: 0,
    ndp: 0,
    radv: 1,
    macfilter: 0,
    ipfilter: 1,
  });
  expect(await lab.bed.get(RULES)).toMatchObject([
    { type: "out", macro: "DNS", dest: "2001:db8::53,2001:db8:1::/48", enable: 1 },
    { proto: "icmp", "icmp-type": "echo-request", source: "192.0.2.1-192.0.2.9", log: "info" },
    { action: "REJECT", proto: "udp", sport: "53", enable: 0 },
  ]);
});

test("a rule that someone inserts during an apply is not taken for ours", async () => {
  const lab = await firewallLab();
  await lab.apply({ db: guest(drop(ssh, web)) });
  const stop = lab.bed.controls.intercept(async ({ method }) => {
    if (method !== "DELETE") return;
    stop();
    await addRule(lab, RULES, { comment: "theirs" });
  });
  await lab.apply({ db: guest(drop(web)) });
  expect(await commentsAt(lab, RULES)).toEqual(["theirs", `${web.comment} [slotwise:web]`]);
});

test("a login that may not write rules is refused at plan", async () => {
  const lab = await firewallLab();
  await lab.apply({ db: guest(drop()) });
  const acl = { "/": ["VM.Audit", "VM.Config.Options", "Datastore.Audit", "SDN.Use"] };
  lab.env = { PROXMOX_VE_API_TOKEN: lab.bed.controls.addToken("weak", acl) };
  const plan = await lab.plan({ db: guest(drop(ssh)) });
  expect(textOf(plan)).toContain("lacks VM.Config.Network on /vms/100");
  expect(textOf(plan, "note")).toContain("cannot see whether the datacenter's firewall is on");
});
