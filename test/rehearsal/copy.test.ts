import { expect, test } from "vitest";
import { GiB } from "../../lib/spec/size";
import { accessLab, csi } from "../access/support";
import { Lab } from "../support/lab";
import { simulatorLab } from "../support/proxmox-bed";
import { copyOf } from "./support";

const LISTS = `/version /pools /cluster/backup /cluster/ha/resources /cluster/ha/rules /cluster/mapping/pci
  /cluster/mapping/usb /cluster/options /cluster/replication /cluster/firewall/rules /cluster/firewall/ipset/lan
  /nodes/pve2/network /nodes/pve2/hardware/pci /nodes/pve2/hardware/usb /nodes/pve1/qemu/100/pending
  /nodes/pve1/qemu/100/snapshot /nodes/pve1/qemu/100/snapshot/before/config /nodes/pve2/lxc/101/pending
  /nodes/pve1/storage/ceph/content /nodes/pve1/storage/local/content /access/roles`.split(/\s+/);

test("the copy answers as the cluster does, and its guests start", async () => {
  const lab = await simulatorLab({ world: { pools: ["prod"], options: { "registered-tags": "a;b" } } });
  const { controls, api, get } = lab.bed;
  controls.addVm("pve1", 100, { scsi0: "ceph:4", cores: 1, tablet: 0, hotplug: 0 }, { running: true });
  controls.snapshot(100, "before");
  controls.editConfig(100, { cores: 2 }, ["scsi0"]);
  controls.addContainer("pve2", 101, { rootfs: "local-lvm:2", hostname: "dns" });
  controls.addVm("pve1", 102, { scsi0: "ceph:1" });
  await api.write("POST", "/cluster/ha/resources", { sid: "vm:102", state: "stopped", max_restart: 3 });
  await api.write("POST", "/cluster/ha/rules", {
    rule: "near",
    type: "node-affinity",
    resources: "vm:102",
    nodes: "pve1:2,pve2",
  });
  await api.write("POST", "/cluster/backup", {
    id: "nightly",
    schedule: "2:00",
    vmid: "100",
    "prune-backups": "keep-last=3,keep-weekly=2",
  });
  await api.write("POST", "/cluster/firewall/ipset", { name: "lan" });
  await api.write("POST", "/cluster/firewall/ipset/lan", { cidr: "192.0.2.0/24", nomatch: 1 });
  await api.write("POST", "/cluster/firewall/rules", { type: "in", action: "ACCEPT", source: "+lan" });

  const copy = await copyOf(lab);
  expect(copy.warnings).toBe("");
  const comparable = (reply) => JSON.parse(JSON.stringify(reply).replace(/"[\da-f]{40}"/g, '"digest"'));
  for (const path of LISTS)
    expect(comparable(await copy.get(path)), path).toEqual(comparable(await get(path)));
  copy.controls.setRunning(101, true);
  expect([100, 101, 102].map((vmid) => copy.controls.isRunning(vmid))).toEqual([true, true, false]);
});

test("no secret is copied", async () => {
  const lab = await accessLab();
  const { controls, simulator, api } = lab.bed;
  await lab.apply(csi());
  const seeded = new Lab(lab.bed, undefined, { owner: "seeded" });
  await seeded.apply({
    db: { template: "debian-12", cloudInit: { userData: "#cloud-config\nhostname: hush-seed\n" } },
  });
  controls.addVm("pve1", 200, { cipassword: "hush-password" });
  controls.snapshot(200);
  controls.addContainer("pve1", 201, { rootfs: "local-lvm:1", env: "A=hush-one\0B=hush-two" });
  await api.write("POST", "/access/users", { userid: "ann@pve", password: "hush-login", keys: "hushkey" });

  const { saved, controls: copied } = await copyOf(lab);
  const tokens = [lab.secret(), simulator.apiToken].map((token) => token.trim().split("=")[1]);
  for (const secret of ["hush", "base64", simulator.rootPassword, ...tokens])
    expect(saved).not.toContain(secret);
  expect(saved).toContain("slotwise-seed-");
  expect(copied.config(201).env).toBe("A=**********\0B=**********");
});

test("1,000 guests cost one request each", async () => {
  const lab = await simulatorLab();
  const { controls } = lab.bed;
  await copyOf(lab);
  const overhead = controls.requests.length;
  for (let vmid = 100; vmid < 1100; vmid++)
    controls.addVm(`pve${(vmid % 3) + 1}`, vmid, {
      scsi0: "local-lvm:1",
      net0: "virtio,bridge=vmbr0,firewall=1",
    });
  const copy = await copyOf(lab);
  expect(copy.controls.vmids()).toHaveLength(1001);
  expect(controls.requests.length - overhead).toBe(overhead + 1000);
  expect(overhead).toBeLessThan(70);
});

test("what the login may not read is skipped with a warning", async () => {
  const lab = await simulatorLab();
  const { controls } = lab.bed;
  controls.addVm("pve1", 100, { scsi0: "local-lvm:4" });
  controls.addVm("pve1", 101, {});
  const acl = { "/vms/100": ["VM.Audit"], "/storage": ["Datastore.Audit"] };
  lab.env = { PROXMOX_VE_API_TOKEN: controls.addToken("narrow", acl) };
  const copy = await copyOf(lab);
  expect(copy.controls.vmids()).toEqual([100]);
  expect(copy.warnings).toContain("any guests that this login cannot see: it lacks VM.Audit on /vms");
  expect(copy.warnings).toMatch(/the backup jobs.*this login may not read that/);
  // The listing hid it, and the config names it.
  expect(await copy.get("/nodes/pve1/storage/local-lvm/content")).toMatchObject([
    { volid: "local-lvm:vm-100-disk-0", size: 4 * GiB },
  ]);
});

test("a node that has just died is copied as down", async () => {
  const lab = await simulatorLab({ timeScale: 1000 });
  lab.bed.controls.addVm("pve2", 100, { tags: "db" });
  lab.bed.controls.crashNode("pve2");
  const copy = await copyOf(lab);
  expect(copy.warnings).toContain("the config of VM 100: node pve2 is down");
  expect(await copy.get("/cluster/resources", { type: "vm" })).toContainEqual(
    expect.objectContaining({ vmid: 100, status: "unknown", tags: "db" }),
  );
});
