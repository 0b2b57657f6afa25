import { expect, test } from "vitest";
import { ct } from "../containers/support";
import { simulatorLab } from "../support/proxmox-bed";
import { debian } from "./support";

const MACS = { a: "02:00:00:00:00:0A", b: "02:00:00:00:00:0B" };
const nic = (name: "a" | "b", more = {}) => ({ name, mac: MACS[name], ...more });
const timeout = "5s";
const B_IS_MISSING = /address of NIC "b" \(.*waitFor: \{ nics: \["a"\] \}/s;

test.each([
  ["no NIC states an address", [nic("a"), nic("b")], { timeout }, B_IS_MISSING],
  ['"all" is asked for', [nic("a", { ipv4: "dhcp" }), nic("b")], { timeout, nics: "all" }, B_IS_MISSING],
  ["only the other states one", [nic("a", { ipv4: "dhcp" }), nic("b")], { timeout }, /^$/],
  ["its link is down", [nic("a"), nic("b", { extra: { link_down: true } })], { timeout, nics: "all" }, /^$/],
  ["only the other is named", [nic("a"), nic("b")], { timeout, nics: ["a"] }, /^$/],
])("a VM's second NIC has no address, and %s", async (_, nics, waitFor, problem) => {
  const lab = await simulatorLab();
  lab.bed.controls.setGuest("default", {
    interfaces: [
      {
        name: "eth0",
        "hardware-address": MACS.a,
        "ip-addresses": [{ "ip-address": "192.0.2.7", "ip-address-type": "ipv4", prefix: 24 }],
      },
    ],
  });
  expect((await lab.tryApply({ db: debian({ nics, waitFor }) })).problems).toMatch(problem);
});

test.each([
  [{}, B_IS_MISSING],
  [{ extra: { link_down: true } }, /^$/],
])('"all" on a container waits for a NIC with %j only if its link is up', async (more, problem) => {
  const lab = await simulatorLab();
  const nics = [nic("a", { ipv4: "192.0.2.7/24" }), nic("b", more)];
  expect((await lab.tryApply(ct({ nics, waitFor: { timeout, nics: "all" } }))).problems).toMatch(problem);
});

test("any other word for the NICs is a mistake", async () => {
  const lab = await simulatorLab();
  expect(() => lab.specOf({ db: debian({ waitFor: { nics: "lan" } }) })).toThrow(/waitFor.nics: .* or "all"/);
});
