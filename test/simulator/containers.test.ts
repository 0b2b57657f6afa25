import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { describe, expect, it, onTestFinished } from "vitest";
import { clientOf, simulate } from "./support/api";
import { lxc, simulateContainers, TEMPLATE } from "./support/containers";

function temporaryFolder() {
  const folder = mkdtempSync(join(tmpdir(), "slotwise-containers-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  return folder;
}

describe("a container", () => {
  it("reports static addresses and leases, and none where nothing sets its system up", async () => {
    const { create, data } = await simulateContainers();
    const nics = {
      net0: "name=eth0,bridge=vmbr0,ip=dhcp",
      net1: "name=lan,bridge=vmbr1,ip=192.0.2.7/24",
      start: 1,
    };
    await create(100, nics);
    await create(101, { ...nics, ostype: "unmanaged" });
    const addresses = async (vmid: number) =>
      (await data(`GET ${lxc(vmid)}/interfaces`)).map(({ inet }) => inet);
    expect(await addresses(100)).toEqual(["127.0.0.1/8", "198.51.100.102/24", "192.0.2.7/24"]);
    expect(await addresses(101)).toEqual(["127.0.0.1/8", undefined, undefined]);
  });

  it("that ignores a shutdown keeps running, and a reboot kills it", async () => {
    const { create, task, controls } = await simulateContainers();
    await create(100, { start: 1 });
    controls.setGuest(100, { obeysShutdown: false });
    expect(await task(`POST ${lxc(100)}/status/shutdown`, { timeout: 1 })).toBe("container did not stop");
    expect(await task(`POST ${lxc(100)}/status/reboot`, { timeout: 1 })).toBe("OK");
    expect(controls.startCount(100)).toBe(2);
  });

  it("does not start on a root that no template was unpacked into", async () => {
    const { create, data, task, controls } = await simulateContainers();
    await create(100, { mp0: "local-lvm:1,mp=/next" });
    await data(`PUT ${lxc(100)}/config`, { rootfs: "local-lvm:vm-100-disk-1", delete: "mp0" });
    expect(await task(`POST ${lxc(100)}/status/start`)).toBe("startup for container '100' failed");
    await create(999, { rootfs: "local-lvm:vm-100-disk-1" });
    controls.deleteVm(999);
    expect(await task(`POST ${lxc(100)}/status/start`)).toBe("OK");
  });

  it("keeps what was staged when a live change of a NIC has already written the file", async () => {
    const { create, call, controls } = await simulateContainers();
    await create(100, { start: 1 });
    const nics = { net0: "name=eth0,bridge=vmbr0", net1: "name=eth1,bridge=missing", tty: 1 };
    expect((await call(`PUT ${lxc(100)}/config`, nics)).status).toBe(400);
    expect(controls.config(100).net0).toContain("name=eth0");
    expect(controls.pending(100)).toMatchObject({ tty: "1", net1: nics.net1 });
  });

  it("can be made in a pool by a token that has only the pool, but not with tags", async () => {
    const { simulator, controls, data } = await simulateContainers({ world: { pools: ["lab"] } });
    const token = controls.addToken("pooled", {
      "/pool/lab": ["VM.Allocate", "VM.Audit", "VM.Config.Disk", "VM.Config.Options"],
      "/storage": ["Datastore.AllocateSpace"],
    });
    const pooled = clientOf(simulator, token);
    const params = { vmid: 100, ostemplate: TEMPLATE, rootfs: "ceph:1", pool: "lab" };
    expect((await pooled.call("POST /nodes/pve1/lxc", { ...params, tags: "a" })).status).toBe(403);
    expect(await pooled.task("POST /nodes/pve1/lxc", params)).toBe("OK");
    expect(await pooled.data("GET /nodes/pve1/lxc")).toMatchObject([{ vmid: 100 }]);
    expect((await data("GET /pools/lab")).members).toMatchObject([{ id: "lxc/100", name: "CT100" }]);
  });

  it("leaves backup jobs with `purge`, and passes its firewall rules to a clone", async () => {
    const { create, data, task } = await simulateContainers();
    await create(100);
    await data(`POST ${lxc(100)}/firewall/rules`, { type: "in", action: "ACCEPT" });
    await data("POST /cluster/backup", { id: "job", schedule: "daily", vmid: "100,9000" });
    await task(`POST ${lxc(100)}/clone`, { newid: 101 });
    await task(`DELETE ${lxc(100)}`, { purge: 1 });
    expect(await data(`GET ${lxc(101)}/firewall/rules`)).toHaveLength(1);
    expect(await data("GET /cluster/backup/job")).toMatchObject({ vmid: "9000" });
  });
});

describe("a fault", () => {
  it("in a create undoes it, and a kill leaves the lock", async () => {
    const { create, controls, volumesOf } = await simulateContainers();
    const stop = controls.intercept(() => ({ type: "fail-task", message: "no luck" }));
    expect(await create(100)).toBe("no luck");
    expect([controls.vmids(), volumesOf(100)]).toEqual([[9000], []]);
    stop();
    controls.intercept(() => ({ type: "kill-task" }));
    expect(await create(100)).toBe("unexpected status");
    expect(controls.config(100)).toEqual({ lock: "create" });
  });

  it.each([
    [{ type: "fail-task", message: "no luck" } as const, undefined, [100, 9000]],
    [{ type: "kill-task" } as const, "disk", [100, 101, 9000]],
  ])("%j in a clone leaves the source's lock %s", async (fault, lock, vmids) => {
    const { create, controls, task, volumesOf } = await simulateContainers();
    await create(100, { mp0: "ceph:1,mp=/a" });
    controls.intercept(() => fault);
    await task(`POST ${lxc(100)}/clone`, { newid: 101 });
    expect([controls.config(100).lock, controls.vmids(), volumesOf(101)]).toEqual([lock, vmids, []]);
  });

  it("in a restore loses the container that it went over", async () => {
    const { create, controls, task } = await simulateContainers();
    await create(100);
    await task("POST /nodes/pve1/vzdump", { vmid: 100 });
    const ostemplate = controls.volumes().find(({ content }) => content === "backup")?.volid;
    controls.intercept(() => ({ type: "fail-task", message: "no luck" }));
    await create(100, { ostemplate, restore: 1, force: 1 });
    expect(controls.vmids()).toEqual([9000]);
  });
});

describe("the controls", () => {
  it("work on a container as on a VM", async () => {
    const { controls, marksOf } = await simulateContainers();
    controls.addContainer("pve1", 100, { rootfs: "zfspool:2", mp0: "zfspool:1,mp=/a,backup=1" });
    const marks = marksOf(100);
    controls.growDisk(100, "mp0", "3G");
    controls.moveDisk(100, "mp0", "ceph");
    controls.backupAndRestore(100);
    controls.snapshot(100);
    controls.setRunning(100, true);
    controls.editConfig(100, { memory: 64, tty: 1 });
    expect([controls.config(100).memory, controls.pending(100)]).toEqual(["64", { tty: "1" }]);
    controls.rollback(100);
    controls.haMove(100, "pve2");
    controls.cloneByHand(100, 101);
    expect([controls.isRunning(100), controls.nodeOf(100), marksOf(100)]).toEqual([false, "pve2", marks]);
    expect(controls.config(101).mp0).toBe("ceph:vm-101-disk-0,mp=/a,backup=1,size=3G");
  });

  it("report its references, and what a request erases", async () => {
    const { create, controls, data, task, volumesOf } = await simulateContainers();
    await create(100, { mp0: "ceph:1,mp=/a" });
    expect(controls.survey().guests.find(({ vmid }) => vmid === 100)).toMatchObject({
      kind: "container",
      references: [{ slot: "rootfs" }, { slot: "mp0", volid: "ceph:vm-100-disk-0", path: "/a" }],
    });
    const [root, mount] = volumesOf(100);
    const erased: object[] = [];
    controls.onErase((erasure) => erased.push(erasure));
    await data(`PUT ${lxc(100)}/config`, { delete: "mp0" });
    await data(`PUT ${lxc(100)}/config`, { delete: "unused0" });
    await task(`DELETE ${lxc(100)}`);
    expect(erased).toMatchObject([
      { mark: mount.mark, kind: "container", withVm: false },
      { mark: root.mark, kind: "container", withVm: true },
    ]);
  });
});

describe("a container's config file", () => {
  const CONF = `#one%3A line
arch: amd64
hostname: web
mp0: /srv/share,mp=/share
net0: name=eth0,bridge=vmbr7,hwaddr=02:00:00:00:00:01,type=veth
ostype: debian
parent: before
rootfs: data:subvol-200-disk-0,size=8G
lxc.environment.runtime: A=1
lxc.idmap: u 0 100000 65536
lxc.cgroup2.devices.allow = c 10:200 rwm

[pve:pending]
mp1: data:4,mp=/new
delete: mp0

[before]
rootfs: data:subvol-200-disk-0,size=4G
snaptime: 5
`;

  it.each(["200.conf", "lxc/200.conf"])(
    "loads from %s with every section, and can be restarted",
    async (name) => {
      const loadDir = temporaryFolder();
      mkdirSync(join(loadDir, "lxc"));
      writeFileSync(join(loadDir, name), CONF);
      const { simulator, data, task, controls } = await simulate({ loadDir });
      expect(simulator.warnings).toEqual([]);
      expect(await data(`GET ${lxc(200)}/config`, { current: 1 })).toMatchObject({
        description: "one: line\n",
        env: "A=1",
        lxc: [
          ["lxc.idmap", "u 0 100000 65536"],
          ["lxc.cgroup2.devices.allow", "c 10:200 rwm"],
        ],
      });
      expect(await data(`GET ${lxc(200)}/snapshot`)).toMatchObject([{ name: "before" }, { running: 1 }]);
      expect(await task(`POST ${lxc(200)}/status/reboot`)).toBe("OK");
      expect(controls.config(200).mp1).toBe("data:subvol-200-disk-1,mp=/new,size=4G");
    },
  );
});

describe("the state file", () => {
  it("keeps a container with its snapshots, pending changes and HA resource", async () => {
    const stateFile = join(temporaryFolder(), "state.json");
    const first = await simulateContainers({ stateFile });
    await first.create(100, { rootfs: "zfspool:1", start: 1, "ha-managed": 1 });
    first.controls.snapshot(100);
    first.controls.editConfig(100, { tty: 1 });
    const before = await first.data(`GET ${lxc(100)}/pending`);
    await first.simulator.close();
    const { data, task } = await simulate({ stateFile });
    expect(await data(`GET ${lxc(100)}/pending`)).toEqual(before);
    expect(await data("GET /cluster/ha/resources")).toMatchObject([{ sid: "ct:100" }]);
    expect(await task(`POST ${lxc(100)}/status/reboot`)).toBe("OK");
  });

  it("of version 1 has containers that are only a config", async () => {
    const stateFile = join(temporaryFolder(), "state.json");
    await (await simulate({ stateFile })).simulator.close();
    const containers = [{ vmid: 100, node: "pve1", config: { hostname: "old" } }];
    writeFileSync(
      stateFile,
      JSON.stringify({ ...JSON.parse(readFileSync(stateFile, "utf8")), version: 1, containers }),
    );
    const { data } = await simulate({ stateFile });
    expect(await data("GET /cluster/resources", { type: "vm" })).toContainEqual(
      expect.objectContaining({ id: "lxc/100", name: "old", status: "stopped" }),
    );
  });
});
