import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Secret, Vm } from "slotwise";
import { expect, onTestFinished, test } from "vitest";
import { sha512Crypt } from "../../lib/cloud-init/password";
import { SSH_KEY } from "../constructs/support";
import { cloudInitSlots, macOf } from "../day-two/guest-support";
import { applyVm, debian } from "../day-two/support";
import { simulatorLab } from "../support/proxmox-bed";
import { boot } from "./qemu";

/* `npm run test:guest` builds the image that these boot. */

const DISKS = [
  { name: "first", size: "1G" },
  { name: "middle", size: "1G" },
  { name: "last", size: "1G" },
  { name: "fast", size: "1G", bus: "virtio" },
];
// The name that sorts first is not in the lowest slot.
const NICS = [
  { name: "wan", ipv4: "192.0.2.10/24", gateway4: "192.0.2.1" },
  { name: "backup", ipv4: "198.51.100.10/24", gateway4: "198.51.100.1", ipv6: "2001:db8::10/64" },
];

/** As a stack reads them at synth, before the VM exists. */
function devicePaths(lab): Record<string, string> {
  const paths = {};
  lab.specOf((cluster) => {
    const vm = new Vm(cluster, "db", debian({ disks: DISKS }));
    for (const { name } of DISKS) paths[name] = vm.disk(name).devicePath;
  });
  return paths;
}

function expectSetUp(guest, config) {
  expect(guest.result).toMatchObject({ datasource: expect.stringContaining("NoCloud"), errors: [] });
  expect(guest.hostname).toBe("db");
  expect(Object.keys(guest.users)).toEqual(["ops"]);
  const { keys, hash } = guest.users.ops;
  expect([keys.trim(), hash]).toEqual([SSH_KEY, sha512Crypt("hunter2", hash.split("$")[2])]);
  const [wan, backup] = [config.net0, config.net1].map((nic) => guest.nics[macOf(nic)]);
  expect([wan.addresses, backup.addresses]).toEqual([[NICS[0].ipv4], [NICS[1].ipv4, NICS[1].ipv6]]);
  expect(guest.defaultRoutes).toEqual([
    { via: "192.0.2.1", nic: wan.name },
    { via: "198.51.100.1", nic: backup.name },
  ]);
  // Once, also after a second boot.
  expect(guest.files).toEqual({ greeting: "héllo\n" });
}

test.each([
  ["bios", {}, "ide2"],
  ["uefi", { machine: "q35" }, "scsi30"],
])("a guest with %s gets what the stack says", { timeout: 2_500_000 }, async (firmware, proxmox, slot) => {
  const folder = mkdtempSync(join(tmpdir(), "slotwise-guest-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const lab = await simulatorLab();
  lab.env.PASSWORD = "hunter2";
  const paths = devicePaths(lab);
  const writes = Object.entries(paths).map(([name, path]) => `test -b ${path} && printf ${name} > ${path}`);
  const userData = `#cloud-config\nruncmd: ${JSON.stringify(["echo héllo >> /srv/greeting", ...writes, "sync"])}\n`;
  const cloudInit = { user: "ops", sshKeys: SSH_KEY, password: Secret.fromEnv("PASSWORD"), userData };

  for (const disks of [DISKS, DISKS.filter(({ name }) => name !== "middle")]) {
    const { id, config } = await applyVm(lab, debian({ firmware, proxmox, cloudInit, nics: NICS, disks }));
    expect(cloudInitSlots(config)).toEqual([slot]);
    const guest = await boot({ controls: lab.bed.controls, id, folder });
    expect(guest.firmware).toBe(firmware);
    expectSetUp(guest, config);
    expect(DISKS.map(({ name }) => guest.diskStarts[paths[name]])).toEqual(
      DISKS.map((disk) => (disks.includes(disk) ? disk.name : undefined)),
    );
  }
});
