import { Secret } from "slotwise";
import { expect, test } from "vitest";
import { SSH_KEY } from "../constructs/support";
import { textOf } from "../support/lab";
import { simulatorLab } from "../support/proxmox-bed";
import { applyVm, debian, filesOf, injectFault, NODES, OTHER_KEY, seedOf, volumeOf } from "./support";

const USER_DATA = "#cloud-config\npackages: [git]\n";

const seeded = (cloudInit = {}, props = {}) =>
  debian({ cloudInit: { userData: USER_DATA, ...cloudInit }, ...props });

const macOf = (nic: string) => /=([^,]+)/.exec(nic)[1].toLowerCase();

test("a seed takes the place of the inherited drive, and holds the user-data with all that is stated beside it", async () => {
  const lab = await simulatorLab();
  lab.env.PASSWORD = "hunter2";
  const nics = [
    { name: "lan", ipv4: "192.0.2.10/24" },
    { name: "san", ipv4: "198.51.100.10/24", slot: "net5" },
  ];
  const login = { user: "ops", sshKeys: SSH_KEY, password: Secret.fromEnv("PASSWORD") };
  const { id, config } = await applyVm(lab, seeded(login, { nics, dns: { servers: "192.0.2.53" } }));

  expect(Object.values(config).filter((value) => value.includes("media=cdrom"))).toEqual([
    expect.stringMatching(`^local:iso/slotwise-seed-${id}-[0-9a-f]{12}.iso,`),
  ]);
  expect(lab.bed.controls.volumes().map(({ volid }) => volid)).not.toContain(`local-lvm:vm-${id}-cloudinit`);
  expect(config.boot).toBe("order=scsi0");
  const seed = seedOf(lab.bed, id);
  for (const text of [USER_DATA, SSH_KEY, 'name: "ops"', "192.0.2.53", "$6$"]) expect(seed).toContain(text);
  expect(seed).toMatch(new RegExp(`${macOf(config.net0)}"\\s+addresses:\\s+- "192.0.2.10/24`));
  expect(seed).toMatch(new RegExp(`${macOf(config.net5)}"\\s+addresses:\\s+- "198.51.100.10/24`));
  expect(seed).not.toContain("hunter2");
});

test("name servers reach a VM whose NIC is its template's", async () => {
  const lab = await simulatorLab();
  const { id, config } = await applyVm(lab, seeded({}, { dns: { servers: "192.0.2.53" } }));
  expect(seedOf(lab.bed, id)).toMatch(new RegExp(`${macOf(config.net0)}"\\s+dhcp4: true\\s+nameservers:`));
});

test("a seed is named by its content, edited in place, and the only one that is kept", async () => {
  const lab = await simulatorLab();
  const first = await applyVm(lab, seeded());
  const second = await applyVm(lab, seeded({ userData: "#!/bin/sh\necho hello\n" }));
  expect(second.config.ide2).not.toBe(first.config.ide2);
  expect(seedOf(lab.bed, first.id)).toContain("echo hello");
  expect(filesOf(lab.bed, "seed")).toEqual([`pve1 ${volumeOf(second.config.ide2)}`]);
  expect((await applyVm(lab, seeded())).config.ide2).toBe(first.config.ide2);
  expect([lab.bed.controls.startCount(first.id), lab.bed.controls.pending(first.id)]).toEqual([1, {}]);
});

test("a new NIC's address joins the seed in one apply", async () => {
  const lab = await simulatorLab();
  const lan = { name: "lan", ipv4: "dhcp" };
  await applyVm(lab, seeded({}, { nics: [lan] }));
  const { id, config } = await applyVm(lab, seeded({}, { nics: [lan, { name: "san", ipv4: "dhcp" }] }));
  expect(seedOf(lab.bed, id)).toContain(macOf(config.net1));
});

test("user-data can come and go on a running VM, and then the drive too", async () => {
  const lab = await simulatorLab();
  const builtIn = debian({ cloudInit: { user: "ops" } });
  await applyVm(lab, builtIn);
  const { id } = await applyVm(lab, seeded({ user: "ops" }));
  expect(seedOf(lab.bed, id)).toContain(USER_DATA);
  expect(textOf(await lab.plan({ db: builtIn }), "note")).toContain("reruns first-boot work");
  expect((await applyVm(lab, builtIn)).config).toMatchObject({
    ciuser: "ops",
    ide2: expect.stringContaining("cloudinit"),
  });
  expect(filesOf(lab.bed, "seed")).toEqual([]);

  await applyVm(lab, seeded());
  expect((await applyVm(lab, debian())).next.resources[0].waiting).toEqual(["remove ide2"]);
  expect(filesOf(lab.bed, "seed")).toHaveLength(1);
  expect((await applyVm(lab, debian(), { allow: ["restart"] })).config.ide2).toBeUndefined();
  expect(filesOf(lab.bed, "seed")).toEqual([]);
});

test.each([false, true])("a seed follows a migration, with ha: %s", async (ha) => {
  const lab = await simulatorLab();
  const on = (node) => seeded({}, { node, bootDisk: { storage: "ceph" }, proxmox: { ha } });
  const before = await applyVm(lab, on("pve1"));
  const { id, config } = await applyVm(lab, on("pve2"));
  expect([lab.bed.controls.nodeOf(id), lab.bed.controls.startCount(id)]).toEqual(["pve2", 1]);
  expect(config).toMatchObject({ ide2: before.config.ide2, boot: before.config.boot });
  expect(filesOf(lab.bed, "seed")).toEqual(
    (ha ? NODES : ["pve2"]).map((node) => `${node} ${volumeOf(config.ide2)}`),
  );
});

test("a migration that fails puts the seed back", async () => {
  const lab = await simulatorLab();
  const { id, config } = await applyVm(lab, seeded());
  injectFault(lab.bed, /migrate$/, { type: "fail-task", message: "migration aborted" });
  expect((await lab.tryApply({ db: seeded({}, { node: "pve2" }) })).problems).toContain("migration aborted");
  expect(lab.bed.controls.config(id).ide2).toBe(config.ide2);
});

test("on shared storage there is one seed, which stays in its drive during a migration", async () => {
  const lab = await simulatorLab();
  lab.bed.controls.setStorage("nfs", { type: "dir", content: ["iso"], shared: true });
  const { config } = await applyVm(lab, seeded({}, { proxmox: { ha: true } }));
  await applyVm(lab, seeded({}, { node: "pve2", proxmox: { ha: true } }));
  expect(filesOf(lab.bed, "seed")).toEqual([`shared ${volumeOf(config.ide2)}`]);
  expect(lab.bed.writes().filter(({ params }) => params.ide2)).toHaveLength(1);
});

test("a node that was down gets its copy of an HA VM's seed with the next apply", async () => {
  const lab = await simulatorLab();
  const props = seeded({}, { bootDisk: { storage: "ceph" }, proxmox: { ha: true } });
  lab.bed.controls.setNodeOnline("pve3", false);
  const { config } = await applyVm(lab, props);
  lab.bed.controls.setNodeOnline("pve3", true);
  await applyVm(lab, props);
  expect(filesOf(lab.bed, "seed")).toEqual(NODES.map((node) => `${node} ${volumeOf(config.ide2)}`));
});

test("a seed that someone has deleted is made again", async () => {
  const lab = await simulatorLab();
  const { id, config } = await applyVm(lab, seeded());
  await lab.bed.api.write(
    "DELETE",
    `/nodes/pve1/storage/local/content/${encodeURIComponent(volumeOf(config.ide2))}`,
  );
  expect(textOf((await applyVm(lab, seeded())).plan, "note")).toBe("");
  expect(seedOf(lab.bed, id)).toContain(USER_DATA);
});

test("a snapshot keeps its seed, and destroying the VM takes them all", async () => {
  const lab = await simulatorLab();
  const { id } = await applyVm(lab, seeded({ sshKeys: SSH_KEY }));
  lab.bed.controls.snapshot(id);
  await applyVm(lab, seeded({ sshKeys: OTHER_KEY }));
  expect(filesOf(lab.bed, "seed")).toHaveLength(2);
  await lab.apply({});
  expect(filesOf(lab.bed, "seed")).toEqual([]);
});

test("keys and user-data that were saved on Windows are the same as any others", async () => {
  const lab = await simulatorLab();
  const onWindows = (text) => `\uFEFF${text.replaceAll("\n", "\r\n")}`;
  const sshKeys = `${SSH_KEY}\n${OTHER_KEY}\n`;
  const stack = (saved) => ({
    db: seeded({ userData: saved(USER_DATA), sshKeys: saved(sshKeys) }),
    plain: debian({ cloudInit: { sshKeys: saved(sshKeys) } }),
  });
  const [db, plain] = (await lab.apply(stack(onWindows))).next.resources.map(({ id }) => Number(id));
  expect(seedOf(lab.bed, db)).toContain(`\0${USER_DATA}\0`);
  expect(decodeURIComponent(lab.bed.controls.config(plain).sshkeys)).toBe(sshKeys.trim());
  expect(await lab.changes(stack((text) => text))).toEqual([]);
});

test.each([
  [{ userData: "#cloud-config\npackages: [git\n" }, /cloudInit.userData: .*not valid YAML at line/],
  [{ userData: "packages: [git]\n" }, /Start it with "#cloud-config"/],
  [{ sshKeys: "-----BEGIN OPENSSH PRIVATE KEY-----\nb3BlbnNzaA==\n" }, /This is a private key/],
])("%j is refused before the cluster is contacted", async (cloudInit, message) => {
  const lab = await simulatorLab();
  await expect(lab.tryApply({ db: seeded(cloudInit) })).rejects.toThrow(message);
  expect(lab.bed.controls.requests).toEqual([]);
});
