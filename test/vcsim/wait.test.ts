import { expect, test } from "vitest";
import { startLab, TEMPLATE } from "./support/lab";

const nics = [
  { name: "lan", ipv4: "192.0.2.10/24" },
  { name: "san", network: "DC0_DVPG0", ipv4: "dhcp" },
];
const web = (waitFor) => ({ web: { template: TEMPLATE, nics, waitFor } });
const STRANGER = { mac: "02:42:ac:11:00:02", addresses: ["198.51.100.99", "192.0.2.10"] };

test("the wait outlasts an early ipAddress, link-local addresses, strangers and a lease that is not the declared one", async () => {
  const { lab, problemsOf, guests } = await startLab();
  const both = ([lan, san], first, second) => ({
    ipAddress: "192.0.2.10",
    nics: [STRANGER, { mac: san.toUpperCase(), addresses: second }, { mac: lan, addresses: first }],
  });
  const reports = (macs) => [
    {},
    { ipAddress: "192.0.2.10" },
    { ipAddress: "192.0.2.10", nics: [STRANGER] },
    both(macs, ["fe80::1"], ["169.254.3.4"]),
    both(macs, ["192.0.2.10"], ["169.254.3.4", "fe80::2"]),
    both(macs, ["192.0.2.200"], ["198.51.100.7"]),
    both(macs, [{ address: "192.0.2.10", state: "duplicate" }], ["198.51.100.7"]),
    both(macs, ["fe80::1", "192.0.2.10"], ["169.254.3.4", "198.51.100.7"]),
  ];
  guests.script("web", { reports });

  expect(await problemsOf(web("addresses"))).toBe("");
  expect(guests.of("web").asked).toBe(8);
  expect((await lab.vm(web("addresses"), "web")).nics.san.address).toBe("198.51.100.7");
});

test("old Tools, which fill only the plain list, are enough; and a NIC that is not awaited holds nothing up", async () => {
  const { lab, guests } = await startLab();
  guests.script("web", {
    reports: ([lan]) => [{ nics: [{ mac: lan, addresses: ["192.0.2.10"], isPlain: true }] }],
  });
  await lab.apply(web({ nics: ["lan"] }));
  expect(guests.of("web").asked).toBe(1);
});

test("a time-out names the missing NIC and what was reported, and keeps the VM for the next apply", async () => {
  const { lab, problemsOf, admin, guests, proxy } = await startLab();
  const report =
    (address) =>
    ([lan, san]) => [
      {
        nics: [
          { mac: lan, addresses: ["192.0.2.10"] },
          { mac: san, addresses: [address] },
        ],
      },
    ];
  const stack = web({ timeout: "20s" });
  guests.script("web", { reports: report("169.254.3.4") });
  const problem = await problemsOf(stack);
  expect(problem).toMatch(/address of NIC "san" \(00:50:56:[^)]*\)\. It reported .*169\.254\.3\.4/);
  expect(problem).not.toContain('NIC "lan"');
  expect(problem).toContain('as in waitFor: { nics: ["lan"] }');

  const writes = proxy.writes.length;
  expect(await lab.changes(stack)).toEqual([]);
  guests.script("web", { reports: report("198.51.100.7") });
  await lab.apply(stack);
  expect([proxy.writes.length, (await admin.vm("web")).isOn]).toEqual([writes, true]);
});

test.each([
  [{ hasTools: false }, "VMware Tools is not running"],
  [{ reports: () => [{ ipAddress: "192.0.2.10" }] }, "reports 192.0.2.10, but no NIC yet"],
])("a time-out says why there is no report (%#)", async (script, words) => {
  const { problemsOf, guests } = await startLab();
  guests.script("web", script);
  expect(await problemsOf(web({ timeout: "5s" }))).toContain(words);
});

test("the plan straight after an apply is empty, whatever the guest says by then", async () => {
  const { lab, guests } = await startLab();
  await lab.apply(web(undefined));
  for (const report of [{ ipAddress: "192.0.2.10" }, { nics: [STRANGER] }]) {
    guests.script("web", { reports: () => [report] });
    expect(await lab.changes(web(undefined))).toEqual([]);
    expect(guests.of("web").asked).toBe(0);
  }
});

test.each([
  ["no NIC states an address", { nics: [{ name: "a" }, { name: "b" }, { name: "c" }], waitFor: "addresses" }],
  [
    'it says "all"',
    { nics: [{ name: "a", ipv4: "dhcp" }, { name: "b" }, { name: "c" }], waitFor: { nics: "all" } },
  ],
])("every NIC is awaited where %s", async (_, props) => {
  const { problemsOf, guests } = await startLab();
  const upTo = (macs, count) => ({
    nics: macs.map((mac, index) => ({ mac, addresses: index < count ? [`192.0.2.${index + 1}`] : [] })),
  });
  guests.script("web", { reports: (macs) => [1, 2, 3, 3].map((count) => upTo(macs, count)) });
  expect(await problemsOf({ web: { template: TEMPLATE, ...props } })).toBe("");
  expect(guests.of("web").asked).toBe(3);
});

test("a template's NIC is awaited unless it is disconnected", async () => {
  const { lab, problemsOf, admin, guests } = await startLab();
  await lab.apply({ base: { template: TEMPLATE, power: "stopped", nics: [{ name: "a" }, { name: "b" }] } });
  const stack = {
    base: { template: TEMPLATE, power: "stopped", nics: [{ name: "a" }, { name: "b" }] },
    web: { template: "base", waitFor: { timeout: "5s" } },
  };
  guests.script("web", { reports: ([mac]) => [{ nics: [{ mac, addresses: ["192.0.2.1"] }] }] });
  expect(await problemsOf(stack)).toMatch(/NIC "ethernet1".*name them in waitFor/s);
  await admin.editNic("web", 8, {
    connectable: { startConnected: false, allowGuestControl: true, connected: false },
  });
  expect(await problemsOf(stack)).toBe("");
});

test("nor is one that was unplugged while the VM runs", async () => {
  const { problemsOf, guests } = await startLab();
  const report = ([a, b], connected) => ({
    nics: [
      { mac: a, addresses: connected ? ["192.0.2.1"] : [], connected },
      { mac: b, addresses: [], connected: false },
    ],
  });
  guests.script("web", { reports: (macs) => [report(macs, false), report(macs, true)] });
  const web = { template: TEMPLATE, nics: [{ name: "a" }, { name: "b" }], waitFor: "addresses" };
  expect([await problemsOf({ web }), guests.of("web").asked]).toEqual(["", 2]);
});
