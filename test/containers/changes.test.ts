import { Container } from "slotwise";
import { expect, test } from "vitest";
import { firewallLab, tcp } from "../firewall/support";
import { refusalOf } from "../jobs/support";
import { textOf } from "../support/lab";
import { simulatorLab } from "../support/proxmox-bed";
import { ct, DEBIAN, editByHand, mount, seen } from "./support";

const RESTART = { allow: ["restart"] };

test("what is not in its config never restarts it", async () => {
  const lab = await firewallLab();
  const firewall = { inbound: "drop", rules: [tcp("a", 22), tcp("b", 80)] };
  await lab.apply(ct({ restart: "auto" }));
  for (const props of [
    { firewall },
    { firewall: { inbound: "reject", dhcp: false, rules: [tcp("b", 81), tcp("a", 22)] } },
    { tags: ["a"], description: "b", startOnBoot: false, proxmox: { pool: "team", startup: { order: 1 } } },
    { proxmox: { pool: "other", protection: true, ha: { maxRestart: 2 } } },
    { proxmox: { protection: false, ha: false } },
  ]) {
    const { plan } = await lab.apply(ct({ restart: "auto", ...props }));
    const steps = plan.resources.flatMap((each) => each.steps);
    expect(steps.filter(({ effect, type }) => effect !== "live" || type === "shutdown")).toEqual([]);
  }
  expect(lab.bed.controls.startCount(seen(lab).vmid)).toBe(1);
});

const named = (names) =>
  ct({ nics: Object.entries(names).map(([name, each]) => ({ name, interface: each })) });
const interfacesOf = (lab) =>
  ["net0", "net1", "net2"]
    .flatMap((slot) => /name=(\w+)/.exec(seen(lab).config[slot] ?? "")?.[1] ?? [])
    .join();

test.each([
  [{ a: "eth1", b: "eth0" }, "eth1,eth0", true],
  [{ a: "wan", b: "eth1", c: "eth0" }, "wan,eth1,eth0", true],
  [{ a: "eth1", b: "wan" }, "eth1,wan", true],
  [{ a: "wan", b: "eth0" }, "wan,eth0", false],
  [{ b: "eth0" }, "eth0", false],
])("an interface's name is handed to another NIC: %j", async (names, after, waits) => {
  const lab = await simulatorLab();
  await lab.apply(named({ a: "eth0", b: "eth1" }));
  const { next } = await lab.apply(named(names));
  expect([next.resources[0].waiting.length > 0, interfacesOf(lab)]).toEqual([
    waits,
    waits ? "eth0,eth1" : after,
  ]);
  await lab.apply(named(names), RESTART);
  expect([interfacesOf(lab), seen(lab).isRunning]).toEqual([after, true]);
});

test("with its Notes overwritten, `adopt` takes the mounts whose slot and path are as they were", async () => {
  const lab = await simulatorLab();
  const mounts = [mount("a"), mount("b")];
  await lab.apply(ct({ mounts }));
  const { data } = seen(lab);
  await editByHand(lab, seen(lab), { description: "mine" });
  expect(await lab.refusal(ct({ adopt: true, mounts: [mount("a", { path: "/c" }), mount("b")] }))).toContain(
    'will not guess whether mount "a"',
  );
  expect(await lab.refusal(ct({ adopt: true, mounts: [mount("a"), mount("e", { path: "/b" })] }))).toContain(
    'state slot: "mp1". Otherwise',
  );
  await lab.apply(ct({ adopt: true, mounts }));
  expect(seen(lab).data).toEqual(data);
  expect(seen(lab).record.disks).toHaveLength(3);
});

test("a clone that restates its template's mount is told the slot", async () => {
  const lab = await simulatorLab();
  const stack = (more) => (pve) => {
    const template = new Container(pve, "base", {
      template: DEBIAN,
      mounts: [mount("a")],
      proxmox: { isTemplate: true },
    });
    new Container(pve, "ct", { template, mounts: [mount("a", more)] });
  };
  expect(await lab.refusal(stack({}))).toContain('state slot: "mp0". Otherwise');
  await lab.apply(stack({ slot: "mp0" }));
  expect(Object.keys(seen(lab).data).toSorted()).toEqual(["/", "/a"]);
});

test("dropping `nics` warns that none is left", async () => {
  const lab = await simulatorLab();
  await lab.apply(ct({ nics: [{ name: "lan" }] }));
  expect(textOf(await lab.plan(ct()), "warning")).toContain("left with no NIC");
  expect(textOf(await lab.plan(ct({ nics: [] })), "warning")).toBe("");
  expect(await refusalOf(lab, (pve) => new Container(pve, "ct", { template: DEBIAN }).nic("eth0"))).toContain(
    'nics: [{ name: "eth0"',
  );
});

test.each([
  [{ proxmox: { extra: { timezone: "Mars/X" } } }, /extra.timezone.*Europe\/Vienna/s],
  [{ proxmox: { extra: { timezone: "America/New_York" } } }, /^$/],
  [{ disks: [] }, /disks: There is no prop "disks".*Did you mean "mounts"/s],
  [{ mounts: [mount("a", { path: "/" })] }, /not a folder below the root.*rootDisk/s],
])("%j is judged at plan", async (props, words) => {
  expect(await refusalOf(await simulatorLab(), ct(props))).toMatch(words);
});
