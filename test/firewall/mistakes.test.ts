import { App, TerraformStack, Testing } from "cdktf";
import { Alias, IpSet, ProxmoxCluster, SecurityGroup, VsphereCluster } from "slotwise";
import { afterAll, beforeAll, expect, test } from "vitest";
import { collect, useLock } from "../../constructs/collect";
import { memoryLock } from "../../lib/slots/lock-file";
import { Lab, textOf } from "../support/lab";
import { startSimulatorBed } from "../support/proxmox-bed";
import { declareGuest, tcp } from "./support";

let lab: Lab;
beforeAll(async () => {
  lab = new Lab(await startSimulatorBed());
});
afterAll(() => lab.bed.close());

const refusal = (stack) => lab.refusal(stack).catch(({ message }) => message);
const withRules =
  (...rules) =>
  (pve) =>
    declareGuest(pve, { inbound: "drop", rules }, { nics: [{ name: "lan" }] });

test.each([
  [{ name: "a\nb" }, /rules\[0\].name: .* is not a rule's name/],
  [{ comment: "a\nIN ACCEPT" }, /comment: .* is not one line/],
  [{ comment: "[slotwise:other]" }, /how slotwise marks/],
  [{ port: 22 }, /rules\[r\].port: A port needs a protocol/],
  ...[0, 65_536, 1.5, "90-80", "ssh", ""].map((port) => [tcp("r", port), /is not a port from 1 to 65535/]),
  [tcp("r", []), /To match any port/],
  [
    tcp(
      "r",
      Array.from({ length: 16 }, (_, index) => index + 1),
    ),
    /at most 15 ports/,
  ],
  [{ protocol: "tpc" }, /is not a protocol/],
  [{ source: "192.0.2.7/24" }, /Write "192.0.2.0\/24" for the network, or "192.0.2.7"/],
  ...["", "192.0.2", "192.0.2.0/33", "fe80::1%eth0"].map((source) => [{ source }, /is not an address/]),
  [{ source: [] }, /To match any address/],
  [{ source: "192.0.2.9-192.0.2.1" }, /is not a range/],
  [{ source: ["192.0.2.1", "::1"] }, /all IPv4 or all IPv6/],
  [{ source: "192.0.2.1", destination: "::1" }, /mixes IPv4 and IPv6/],
  [{ protocol: "icmp", icmpType: "packet-too-big" }, /not a type of icmp/],
  [{ icmpType: "echo-request" }, /needs its protocol/],
  [{ macro: "DNS", protocol: "tcp" }, /brings its own/],
  [{ macro: "HTPS" }, /no macro "htps". Did you mean "HTTPS"/],
  [{ group: "admin", action: "drop" }, /action: A rule that names a group/],
  [{ group: "admin" }, /rules\[r\]: There is no security group "admin"/],
  [{ source: "+office" }, /There is no IP set "office"/],
  [{ source: "any" }, /There is no alias "any"/],
  [{ nic: "lna" }, /No NIC is named "lna". Did you mean "lan"/],
  [{ action: "allow" }, /"accept", "drop" or "reject"/],
  [{ dport: 22 }, /Did you mean "port"/],
])("the rule %j is refused at plan", async (rule: object, words) => {
  expect(await refusal(withRules({ name: "r", ...rule }))).toMatch(words);
});

const set =
  (props, id = "office") =>
  (pve) =>
    new IpSet(pve, id, { addresses: [], ...props });
const group =
  (rules, id = "admin") =>
  (pve) =>
    new SecurityGroup(pve, id, { rules });

test.each([
  [/firewall.inbound: This is required/, (pve) => declareGuest(pve, { rules: [] })],
  [/Two rules are named "r"/, withRules(tcp("r", 1), tcp("r", 2))],
  [/is not a SecurityGroup/, (pve) => withRules({ name: "r", group: set({})(pve) })(pve)],
  [
    /With its alias, the rule mixes/,
    (pve) =>
      withRules({ name: "r", protocol: "icmp", source: new Alias(pve, "six", { address: "::1" }) })(pve),
  ],
  [/must be known at synth/, (pve) => withRules({ name: "r", source: set({})(pve).fqn })(pve)],
  [/leave the set out/, set({ addresses: ["0.0.0.0/0"] })],
  [/There is no alias "jump"/, set({ addresses: ["jump"] })],
  [/both in the set and excepted/, set({ addresses: ["10.0.0.1"], except: ["10.0.0.1/32"] })],
  [/a name that the firewall takes/, set({ name: "../options" })],
  [/The IP set "office"/, (pve) => [set({})(pve), set({ name: "Office" }, "other")(pve)]],
  [/Its key gives it the name .* 2 to 18/, group([], "a-name-that-is-too-long")],
  [/cannot hold another/, group([{ name: "r", group: "other" }])],
  [/are for any NIC/, group([{ name: "r", nic: "net0" }])],
  [/address: This is required/, (pve) => new Alias(pve, "jump", {})],
])("%s", async (words, stack) => {
  expect(await refusal(stack)).toMatch(words);
});

test("vSphere and the Telmate route refuse it all, and say why", () => {
  const declare = (Cluster, props, fill) => {
    const app = new App({ outdir: Testing.app().outdir });
    useLock(app, memoryLock());
    const stack = new TerraformStack(app, "lab");
    fill(new Cluster(stack, "site", props));
    return { app, stack };
  };
  const guest = (pve) => declareGuest(pve, { inbound: "drop" }, { vmid: undefined, template: "base" });
  const onVsphere = (fill) => textOf(collect(declare(VsphereCluster, {}, fill).app));
  expect(onVsphere(guest)).toContain("firewall: It cannot be honoured on vSphere");
  expect(onVsphere(set({}))).toContain("only Proxmox has");
  const telmate = { terraform: "telmate", defaults: { node: "pve1", storage: "local-lvm" } };
  const synth = (fill) => () => declare(ProxmoxCluster, telmate, fill).app.synth();
  expect(synth(guest)).toThrow("has no firewall rules");
  expect(synth(set({}))).toThrow("writes only VMs");
});
