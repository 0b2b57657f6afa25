import { TerraformStack } from "cdktf";
import { BackupJob, Container, ProxmoxCluster, User, Vm, Volume } from "slotwise";
import { simulate } from "slotwise/testing";
import { expect, onTestFinished, test } from "vitest";
import { ct, DEBIAN } from "../containers/support";
import { NIGHTLY, refusalOf } from "../jobs/support";
import { simulatorLab } from "../support/proxmox-bed";

async function rehearse(declare) {
  const simulation = await simulate();
  onTestFinished(() => simulation.close());
  const defaults = { node: "pve1", storage: "local-lvm", network: "vmbr0" };
  const { text } = await simulation.apply((app) =>
    declare(new ProxmoxCluster(new TerraformStack(app, "s"), "pve", { defaults })),
  );
  return { simulation, text };
}

test("what needs root is rehearsed, and the plan says that it needs root", async () => {
  const { simulation, text } = await rehearse(
    ct({
      features: { keyctl: true },
      mounts: [{ name: "media", path: "/media", hostPath: "/tank/media" }],
      devices: [{ name: "tun", path: "/dev/net/tun" }],
    }),
  );
  expect(text.match(/needs a password login as root@pam/g)).toHaveLength(3);
  expect(simulation.config("ct")).toMatchObject({ mp0: "/tank/media,mp=/media", dev0: "/dev/net/tun" });
});

test("an unknown realm is refused, and in a rehearsal only warned of", async () => {
  const ann = (pve) => new User(pve, "ann", { name: "ann@corp" });
  expect(await refusalOf(await simulatorLab(), ann)).toMatch(/There is no realm "corp".*"pam" or "pve"/s);
  expect((await rehearse(ann)).text).toContain('The simulator has no realm "corp"');
});

test("the plan of a new guest shows no old values, and no made-up volume name", async () => {
  const { text } = await rehearse((pve) => {
    const volume = new Volume(pve, "pgdata", { size: "1G" });
    new Vm(pve, "db", { template: "debian-12", disks: [{ name: "data", volume }] });
    new Container(pve, "ct", { template: DEBIAN, firewall: { inbound: "drop" } });
  });
  expect(text).toContain('(the new Volume "pgdata" on local-lvm)');
  expect(text).not.toMatch(/new volume for|unset →/);
});

test.each([
  [(pve) => new BackupJob(pve, "job", { ...NIGHTLY, all: true, keep: { daily: 0 } }), "No count is above 0"],
  [(pve) => new BackupJob(pve, "job", { ...NIGHTLY, all: true, keep: {} }), "No count is above 0"],
  [(pve) => new User(pve, "ann", { name: "ann@pve", expires: "1960-01-01" }), "is not after 1970-01-01"],
])("mistake %# stops a rehearsal", async (declare, words) => {
  await expect(rehearse(declare)).rejects.toThrow(words);
});
