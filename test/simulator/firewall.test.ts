import { describe, expect, it } from "vitest";
import type { Packet, SimulatorOptions } from "../../lib/simulator";
import { clientOf, qemu, simulate } from "./support/api";
import { ManualClock } from "./support/manual-clock";

const GUEST = `${qemu(100)}/firewall`;
const CLUSTER = "/cluster/firewall";

/** VM 100, with all three switches on for `net0` and `net1`. */
async function guarded(options?: SimulatorOptions) {
  const lab = await simulate(options);
  const nic = "bridge=vmbr0,firewall=1";
  lab.controls.addVm("pve1", 100, {
    net0: `virtio=BC:24:11:00:00:01,${nic}`,
    net1: `virtio,${nic}`,
    net2: "virtio,bridge=vmbr0",
  });
  await lab.data(`PUT ${CLUSTER}/options`, { enable: 1 });
  await lab.data(`PUT ${GUEST}/options`, { enable: 1 });
  const addRule = (rule: object, path = `${GUEST}/rules`) =>
    lab.call(`POST ${path}`, { type: "in", action: "ACCEPT", enable: 1, ...rule });
  const verdict = (packet: Partial<Packet> = {}, vmid = 100) => {
    const { action, reason } = lab.controls.firewallVerdict(vmid, {
      direction: "in",
      protocol: "tcp",
      port: 22,
      ...packet,
    });
    return `${action} ${reason}`;
  };
  return { ...lab, addRule, verdict };
}

describe("a rule", () => {
  it.each([
    [{ dport: "22" }, "proto", "'dport' requires this property"],
    [{ proto: "tcp", dport: "80-90" }, "dport", "invalid port '80-90'"],
    [{ proto: "tcp", dport: "90:80" }, "dport", "backwards range"],
    [{ proto: "tcp", dport: "65536" }, "dport", "invalid port"],
    [{ proto: "tcp", dport: "80," }, "dport", "extraneous commas"],
    [{ proto: "tcp", dport: "1:2,3:4,5:6,7:8,9:10,11:12,13:14,15:16" }, "dport", "too many entries"],
    [{ proto: "tcp", dport: "echo-request" }, "dport", "invalid port"],
    [{ proto: "gre", sport: "1" }, "sport", "does not support ports"],
    [{ proto: "TCP" }, "proto", "unknown protocol"],
    [{ proto: "icmp", "icmp-type": "packet-too-big" }, "icmp-type", "for proto 'icmp'"],
    [{ macro: "Gopher" }, "macro", "unknown macro"],
    [{ macro: "DNS", proto: "udp" }, "proto", "already define in macro"],
    [{ source: "192.0.2.9/24" }, "source", "Invalid prefix"],
    [{ source: "192.0.2.1,2001:db8::1" }, "source", "mixed ipv4/ipv6"],
    [{ source: "192.0.2.1-192.0.2.5,192.0.2.9" }, "source", "range in a list"],
    [{ source: "192.0.2.1", dest: "2001:db8::1" }, "dest", "mixed ipv4/ipv6"],
    [{ source: "+nobody" }, "source", "no such ipset"],
    [{ iface: "eth0" }, "iface", "net\\d+"],
    [{ type: "forward" }, "type", "invalid rule type"],
    [{ action: "accept" }, "action", "unknown action"],
  ])("%j is refused", async (rule, key, complaint) => {
    const { addRule, data } = await guarded();
    expect((await addRule(rule)).body.errors).toEqual({ [key]: expect.stringContaining(complaint) });
    expect(await data(`GET ${GUEST}/rules`)).toEqual([]);
  });

  it("is read back as the file would give it", async () => {
    const { addRule, data } = await guarded();
    await addRule({ type: "group", action: "web", source: "192.0.2.1" });
    await addRule({ macro: "ssh", comment: " one\ntwo", enable: 0 });
    await data(`PUT ${GUEST}/rules/0`, { delete: "enable" });
    const digest = expect.any(String);
    expect(await data(`GET ${GUEST}/rules`)).toEqual([
      { pos: 0, type: "in", action: "ACCEPT", macro: "SSH", comment: "one", enable: 1, digest },
      { pos: 1, type: "group", action: "web", enable: 1, digest },
    ]);
  });

  it("can be written while its node is down, unlike the options", async () => {
    const { addRule, call, controls } = await guarded();
    controls.setNodeOnline("pve1", false);
    expect([(await addRule({})).status, (await call(`GET ${GUEST}/options`)).status]).toEqual([200, 595]);
  });

  it("needs VM.Config.Network, and a cluster object Sys.Modify", async () => {
    const { simulator, controls } = await guarded();
    const { call } = clientOf(simulator, controls.addToken("reader", { "/": ["VM.Audit", "Sys.Audit"] }));
    expect((await call(`GET ${GUEST}/rules`)).status).toBe(200);
    expect((await call(`DELETE ${GUEST}/rules/0`)).reason).toContain("/vms/100, VM.Config.Network");
    expect((await call(`POST ${CLUSTER}/ipset`, { name: "all" })).reason).toContain("/, Sys.Modify");
  });
});

it("an entry of a set is changed only with the list's present digest", async () => {
  const { call, data } = await guarded();
  const set = `${GUEST}/ipset/lan`;
  await data(`POST ${GUEST}/ipset`, { name: "lan" });
  await data(`POST ${set}`, { cidr: "2001:DB8:0::7/64" });
  const [{ cidr, digest }] = await data(`GET ${set}`);
  await data(`PUT ${set}/${encodeURIComponent(cidr)}`, { comment: "new", digest });
  expect(cidr).toBe("2001:db8::/64");
  expect((await call(`DELETE ${set}/${cidr}`, { digest })).reason).toContain("detected modified");
});

describe("the verdict", () => {
  it("needs the cluster, the guest and the NIC to be on", async () => {
    const { data, verdict } = await guarded();
    expect([verdict(), verdict({ direction: "out" })]).toEqual(["DROP policy", "ACCEPT policy"]);
    expect(verdict({ nic: "net2" })).toBe("ACCEPT off for the NIC");
    await data(`PUT ${GUEST}/options`, { enable: 0 });
    expect(verdict()).toBe("ACCEPT off for the guest");
    await data(`PUT ${CLUSTER}/options`, { delete: "enable" });
    expect(verdict()).toBe("ACCEPT off for the cluster");
  });

  it.each<[object, Partial<Packet>, boolean]>([
    [{ enable: 0 }, {}, false],
    [{ type: "out" }, {}, false],
    [{ iface: "net1" }, {}, false],
    [{ iface: "net1" }, { nic: "net1" }, true],
    [{ proto: "6", dport: "http,20:22" }, {}, true],
    [{ proto: "udp", dport: "22" }, {}, false],
    [{ proto: "tcp", sport: "1:1023" }, {}, false],
    [{ macro: "Web" }, { port: 443 }, true],
    [{ macro: "Web" }, {}, false],
    [{ macro: "Ping" }, { protocol: "icmpv6" }, true],
    [{ macro: "Ping" }, { protocol: "icmp", icmpType: "echo-reply" }, false],
    [{ source: "192.0.2.1-192.0.2.9" }, { source: "192.0.2.9" }, true],
    [{ source: "0.0.0.0/0" }, { source: "2001:db8::1" }, false],
    [{ dest: "192.0.2.0/25,198.51.100.1" }, { destination: "192.0.2.128" }, false],
  ])("of %j on %j is a match: %s", async (rule, packet, isMatch) => {
    const { addRule, verdict } = await guarded();
    expect((await addRule(rule)).status).toBe(200);
    expect(verdict(packet)).toBe(isMatch ? "ACCEPT rule 0" : "DROP policy");
  });

  it("follows a group, and goes on where the group decides nothing", async () => {
    const { addRule, data, verdict } = await guarded();
    await data(`POST ${CLUSTER}/groups`, { group: "closed" });
    await addRule({ action: "REJECT", macro: "SSH" }, `${CLUSTER}/groups/closed`);
    for (const rule of [{}, { type: "group", action: "closed" }, { type: "group", action: "missing" }])
      await addRule(rule);
    expect([verdict(), verdict({ port: 80 })]).toEqual(["REJECT rule 0 of group closed", "ACCEPT rule 2"]);
  });

  it("takes the narrowest entry of a set, and skips a rule whose set is gone", async () => {
    const { addRule, data, verdict } = await guarded();
    await data(`POST ${CLUSTER}/aliases`, { name: "odd", cidr: "192.0.2.130" });
    await data(`POST ${CLUSTER}/ipset`, { name: "bad" });
    for (const entry of [
      { cidr: "192.0.2.0/24" },
      { cidr: "192.0.2.128/25", nomatch: 1 },
      { cidr: "dc/odd" },
    ])
      await data(`POST ${CLUSTER}/ipset/bad`, entry);
    await addRule({});
    await addRule({ action: "DROP", source: "+dc/bad" });
    const verdicts = () => [1, 129, 130].map((host) => verdict({ source: `192.0.2.${host}` }));
    expect(verdicts()).toEqual(["DROP rule 0", "ACCEPT rule 1", "DROP rule 0"]);
    await data(`DELETE ${CLUSTER}/ipset/bad`, { force: 1 });
    expect(verdicts()).toEqual(Array(3).fill("ACCEPT rule 1"));
  });

  it("prefers the guest's alias to the cluster's", async () => {
    const { addRule, data, verdict } = await guarded();
    await data(`POST ${CLUSTER}/aliases`, { name: "admin", cidr: "192.0.2.1" });
    await data(`POST ${GUEST}/aliases`, { name: "Admin", cidr: "192.0.2.2" });
    await addRule({ source: "dc/admin" });
    await addRule({ source: "admin" });
    expect([verdict({ source: "192.0.2.2" }), verdict({ source: "192.0.2.1" })]).toEqual([
      "ACCEPT rule 0",
      "ACCEPT rule 1",
    ]);
  });

  it("knows DHCP, the IP filter and the blacklist", async () => {
    const { data, verdict } = await guarded();
    expect(verdict({ protocol: "udp", port: 68, sourcePort: 67 })).toBe("ACCEPT dhcp");
    await data(`PUT ${GUEST}/options`, { ipfilter: 1 });
    expect(verdict({ direction: "out", source: "192.0.2.5" })).toBe("DROP ipfilter");
    expect(verdict({ direction: "out", source: "fe80::be24:11ff:fe00:1" })).toBe("ACCEPT policy");
    await data(`PUT ${GUEST}/options`, { enable: 0 });
    await data(`POST ${CLUSTER}/ipset`, { name: "blacklist" });
    await data(`POST ${CLUSTER}/ipset/blacklist`, { cidr: "192.0.2.66" });
    expect(verdict({ source: "192.0.2.66" })).toBe("DROP blacklist");
  });

  it("covers containers", async () => {
    const { controls, data, verdict } = await guarded();
    controls.addContainer("pve1", 200, { net0: "name=eth0,bridge=vmbr0,firewall=1,ip=192.0.2.7/24" });
    await data("PUT /nodes/pve1/lxc/200/firewall/options", { enable: 1, ipfilter: 1 });
    expect(verdict({}, 200)).toBe("DROP policy");
    expect(verdict({ direction: "out", source: "192.0.2.7" }, 200)).toBe("ACCEPT policy");
  });

  it("opens again a minute after a trial of the cluster's firewall", async () => {
    const clock = new ManualClock();
    const { data, verdict } = await guarded({ clock });
    await data(`PUT ${CLUSTER}/options`, { enable: 2 });
    expect(verdict()).toBe("DROP policy");
    await clock.advance(62_000);
    expect(verdict()).toBe("ACCEPT off for the cluster");
  });

  it("is not given on a packet that cannot exist", async () => {
    const { verdict } = await guarded();
    expect(() => verdict({ port: undefined })).toThrow("needs a port");
    expect(() => verdict({ source: "192.0.2.1", destination: "2001:db8::1" })).toThrow("mixes");
    expect(() => verdict({ nic: "net9" })).toThrow("has no net9");
  });
});
