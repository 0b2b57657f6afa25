import { expect, test } from "vitest";
import { DEBIAN } from "../containers/support";
import { localFile } from "../files/support";
import { cluster, createProject, DATA_LOSS, SLOW, succeeds } from "./project";

const stack = (round: number) => `
  import * as slotwise from "slotwise";
  const { ApiToken, BackupJob, Grant, IpSet, IsoImage, PciMapping, Role, SecurityGroup, User, Volume } = slotwise;
  ${cluster(`
    const either = (a, b) => (${round} === 1 ? a : b);
    const disks = either([], [{ name: "data", path: "/srv", size: "1G" }]);
    new Container(pve, "container", { template: "${DEBIAN}", mounts: disks });
    new Vm(pve, "wordy", { description: "x".repeat(7000) + either("a", "b"), tags: either([], ["a"]) });
    new Vm(pve, "ha", { proxmox: { ha: { nodes: either(["pve1"], ["pve1", "pve2"]) } } });
    new Volume(pve, "volume", { size: "1G", storage: "ceph", preventDestroy: either(true, false) });
    new IsoImage(pve, "iso", { file: ${JSON.stringify(localFile(`t${round}.iso`, `round ${round}`))} });
    new IpSet(pve, "set", { addresses: [either("192.0.2.0/24", "198.51.100.0/24")] });
    new SecurityGroup(pve, "group", { rules: [{ name: "ssh", protocol: "tcp", port: either(22, 2222) }] });
    new PciMapping(pve, "card", { devices: [{ node: "pve1", path: "03:00" }], description: either("a", "b") });
    new BackupJob(pve, "job", { all: true, storage: "local", schedule: either("02:30", "03:30"), description: "x".repeat(240) });
    const role = new Role(pve, "role", { privileges: [either("VM.Audit", "VM.Console")] });
    const user = new User(pve, "user", { name: "ops@pve", comment: either("a", "b") });
    new Grant(pve, "grant", { role, user, path: either("/vms", "/pool") });
    new ApiToken(pve, "token", { user, secretFile: "ops.token", comment: either("a", "b") });`)}`;

const KEYS = "card container grant group ha ha/ha-nodes iso job role set token user volume wordy".split(" ");

test("every kind is shown as it is created, changed and removed, and then no more", SLOW, async () => {
  const project = await createProject("terraform");
  const each = (action: string) => Object.fromEntries(KEYS.map((key) => [key, action]));
  const deploy = async (body: string) => {
    await project.synth(body);
    const plan = await project.review();
    await succeeds(project.apply(["plan"], DATA_LOSS));
    await project.expectNoChanges();
    return plan;
  };
  expect((await deploy(stack(1))).actions).toEqual(each("create"));

  const { actions, shown } = await deploy(stack(2));
  expect(actions).toEqual(each("update"));
  expect(shown.role).toMatchObject({
    kind: "role",
    action: "update",
    changes: expect.stringContaining("VM.Console"),
  });
  expect(shown.volume.changes).toBe("allow destroying it");
  expect(shown.container.changes).toContain('add mount "data"');

  const last = await deploy(cluster(""));
  expect(last.actions).toEqual(each("delete"));
  expect(Object.keys(last.removals)).toEqual(KEYS.filter((key) => key !== "volume"));
  expect(last.shown.volume.when_removed).toBe("keep until prune; a destroy erases it (data-loss)");
});
