import { expect, test } from "vitest";
import { proxmoxVms } from "../../lib/proxmox/vm/rules";
import { vsphereVms } from "../../lib/vsphere/vm/rules";
import { applyVm, debian } from "../day-two/support";
import { simulatorLab } from "../support/proxmox-bed";

test.each([
  ["description", "1.10", "1.1", false],
  ["description", "yes", "on", false],
  ["name", "01", "1", false],
  ["ciuser", "no", "off", false],
  ["pool", "1.0", "1", false],
  ["smbios1.serial", "0010", "10", false],
  ["serial", "007", "7", false, "disk"],
  ["bridge", "on", "1", false, "nic"],
  ["mapping", "1.0", "1", false, "pci"],
  ["cpulimit", "1.50", "1.5", true],
  ["cores", "1", "on", false],
  ["kvm", "off", "0", true],
  ["agent.freeze-fs", "yes", "1", true],
  ["mbps_rd", "10.0", "10", true, "disk"],
  ["link_down", "true", "1", true, "nic"],
  ["affinity", "0-2,5", "5,0,1,2", true],
  ["affinity", "0-2", "0-3", false],
  ["numa0.cpus", "0-1", "0;1", true],
  ["nameserver", "192.0.2.1,192.0.2.2", "192.0.2.1 192.0.2.2", true],
  ["nameserver", "192.0.2.2 192.0.2.1", "192.0.2.1 192.0.2.2", false],
  ["wwn", "0x5000C500AB", "0x5000c500ab", true, "disk"],
  ["key-of-a-later-release", "true", "1", true],
])("on Proxmox, %s %j against %j is the same: %s", (key, wanted, actual, isSame, kind?) => {
  expect(proxmoxVms.satisfies(key, wanted, actual, kind)).toBe(isSame);
});

test.each([
  ["folder", "True", "true", false],
  ["network", "TRUE", "true", false, "nic"],
  ["guestinfo.role", "True", "true", false],
  ["guestinfo.version", "1.10", "1.1", false],
  ["tools.syncTime", "true", "TRUE", true],
  ["tools.syncTime", "TRUE", "true", true],
  ["numCoresPerSocket", "02", "2", true],
  ["cpuHotAddEnabled", "False", undefined, true],
])("on vSphere, %s %j against %j is the same: %s", (key, wanted, actual, isSame, kind?) => {
  expect(vsphereVms.satisfies(key, wanted, actual, kind)).toBe(isSame);
});

test("a description that reads as the same number is written", async () => {
  const lab = await simulatorLab();
  await applyVm(lab, debian({ description: "1.1" }));
  expect((await applyVm(lab, debian({ description: "1.10" }))).config.description).toContain("1.10");
});

test("a stated default that someone has unset is no change", async () => {
  const lab = await simulatorLab();
  const props = debian({
    startOnBoot: false,
    nics: [{ name: "lan", firewall: false, extra: { link_down: false } }],
    proxmox: { numa: false, hotplug: ["usb", "disk", "network"], extra: { kvm: true, shares: 1000 } },
  });
  const { id, config } = await applyVm(lab, props);
  expect(config).toMatchObject({ onboot: "0", kvm: "1" });
  const net0 = config.net0.replace(/,(firewall|link_down)=0/g, "");
  await lab.bed.api.write("POST", `${await lab.bed.vmPath(String(id))}/status/stop`);
  await lab.bed.edit(String(id), { delete: "onboot,numa,hotplug,kvm,shares", net0 });
  expect(await lab.changes({ db: { ...props, power: "stopped" } })).toEqual([]);
});
