import { expect, test } from "vitest";
import { SourceLab } from "../import/support";
import { simulatorBed } from "../support/proxmox-bed";

test.each([true, false])("an imported container is adopted as it is (running: %s)", async (running) => {
  const lab = new SourceLab(await simulatorBed());
  const { controls } = lab.bed;
  controls.addVm("pve1", 101, { name: "db", scsi0: "local-lvm:4" });
  controls.addContainer(
    "pve2",
    150,
    {
      hostname: "media",
      rootfs: "local-lvm:8,acl=1",
      mp0: "ceph:20,mp=/var/lib/plex,backup=1",
      mp3: "/tank/media,mp=/media,ro=1",
      net0: "name=lan,bridge=vmbr1,ip=192.0.2.5/24,gw=192.0.2.1,tag=20",
      dev0: "/dev/dri/renderD128,gid=104",
      features: "nesting=1,mount=nfs;cifs",
      memory: 2048,
      swap: 0,
      tags: "home",
      timezone: "host",
      description: "Plays films.",
    },
    { running },
  );
  const { description: _notes, tags: _tags, ...before } = controls.config(150);
  const { stdout, stderr } = await lab.import("101", "150");
  expect(stderr).not.toMatch(/Note|Warning/);
  expect(stderr).toContain("adopts 1 VM and 1 container.");
  expect(stdout).toContain('import { ProxmoxCluster, Container, Vm } from "slotwise";');
  expect(stdout.replace(/\s+/g, " ")).toContain(
    'name: "plex", slot: "mp0", size: "20G", storage: "ceph", path: "/var/lib/plex"',
  );
  expect(stdout).toContain('hostPath: "/tank/media"');

  await lab.apply(stdout);
  expect(controls.config(150)).toMatchObject(before);
  expect([controls.pending(150), controls.isRunning(150)]).toEqual([{}, running]);
  expect((await lab.import("101", "150")).stdout).toBe(stdout);
});
