import { Container, ContainerFleet, Secret, Vm } from "slotwise";
import { expect, test } from "vitest";
import { leakedVolumes, managedVms } from "../faults/audit";
import { textOf } from "../support/lab";
import { simulatorLab } from "../support/proxmox-bed";
import { containers, ct, DEBIAN, editByHand, marksOf, mount, seen } from "./support";

const KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIN6KbpILVC9Fhr5zZfU5WHXUEvS6Nok5wxXpTKpkQalb ops";
const ALPINE = "local:vztmpl/alpine-3.22.tar.xz";
const RESTART = { allow: ["restart"] };

test("a new container is unprivileged, runs, and has its mounts backed up", async () => {
  const lab = await simulatorLab();
  lab.env.ROOT_PASSWORD = "correct horse";
  const { plan } = await lab.apply(
    ct({
      cores: 1,
      memory: "256M",
      swap: "0M",
      rootDisk: { size: "1536M" },
      features: { nesting: true, keyctl: false },
      mounts: [mount("data"), mount("cache", { backup: false })],
      nics: [{ name: "lan", ipv4: "192.0.2.53/24", gateway4: "192.0.2.1", vlan: 5 }],
      dns: { servers: ["192.0.2.1", "192.0.2.2"] },
      tags: ["dns"],
      description: "Resolves names.\n<b>100%</b>",
      sshKeys: KEY,
      password: Secret.fromEnv("ROOT_PASSWORD"),
      waitFor: "addresses",
    }),
  );
  const { config, isRunning } = seen(lab);
  expect(config).toMatchObject({
    hostname: "ct",
    unprivileged: "1",
    swap: "0",
    features: "nesting=1",
    onboot: "1",
  });
  expect(config.rootfs).toMatch(/^local-lvm:.*size=1536M/);
  expect([config.mp0, config.mp1].map((text) => text.includes("backup=1"))).toEqual([true, false]);
  expect(config.net0).toMatch(/^name=eth0,bridge=vmbr0,gw=192.0.2.1,hwaddr=.*,ip=192.0.2.53\/24,tag=5/);
  expect(isRunning).toBe(true);
  expect(lab.bed.writes()[0].params).toMatchObject({ "ssh-public-keys": KEY });
  expect(JSON.stringify([plan, config])).not.toContain("correct horse");
});

test("a removed mount waits for a restart, is kept, and comes back with its data and options", async () => {
  const lab = await simulatorLab();
  const all = ct({ mounts: ["a", "b", "c"].map((name) => mount(name)) });
  const withoutA = ct({ mounts: [mount("c"), mount("b")] });
  await lab.apply(all);
  await editByHand(lab, seen(lab), { mp0: `${seen(lab).config.mp0},mountoptions=noatime` });
  await lab.apply(all, RESTART);
  const before = seen(lab);

  const { next } = await lab.apply(withoutA);
  expect(next.resources[0].waiting).toEqual(["remove mp0"]);
  expect(seen(lab).data).toEqual(before.data);
  await lab.apply(all);
  expect((await lab.plan(all)).resources[0].waiting).toEqual([]);

  await lab.apply(withoutA, RESTART);
  expect(seen(lab).config).toMatchObject({ mp1: before.config.mp1, mp2: before.config.mp2 });
  expect(seen(lab).config.mp0).toBeUndefined();
  await lab.apply(ct({ mounts: [mount("c"), mount("b"), mount("d")] }));
  expect(seen(lab).config.mp3).toContain("mp=/d");
  await lab.apply(ct({ mounts: ["a", "b", "c", "d"].map((name) => mount(name)) }));
  expect(seen(lab).config.mp0).toBe(before.config.mp0);
  expect(seen(lab).data).toMatchObject(before.data);
});

test("a mount grows live and never shrinks, and takes its data to another path, name and storage", async () => {
  const lab = await simulatorLab();
  await lab.apply(ct({ mounts: [mount("a")] }));
  const { data, vmid } = seen(lab);
  await lab.apply(ct({ rootDisk: { size: "5G" }, mounts: [mount("a", { size: "2G" })] }));
  expect([seen(lab).config.rootfs, seen(lab).config.mp0].map((text) => /size=(\w+)/.exec(text)[1])).toEqual([
    "5G",
    "2G",
  ]);
  expect(lab.bed.controls.startCount(vmid)).toBe(1);
  expect(await lab.refusal(ct({ mounts: [mount("a")] }))).toMatch(/mounts\[a\].size.*shrinking/);

  const moved = ct({
    rootDisk: { storage: "ceph" },
    mounts: [mount("z", { formerly: "a", size: "2G", storage: "ceph" })],
  });
  expect((await lab.apply(moved)).next.resources[0].waiting).toHaveLength(3);
  await lab.apply(moved, RESTART);
  expect(seen(lab).config.mp0).toMatch(/^ceph:/);
  expect(seen(lab).data).toEqual({ "/": data["/"], "/z": data["/a"] });
  expect(leakedVolumes(lab.bed.controls)).toEqual([]);
});

test("a mount that is removed while a change to it waits does not come back", async () => {
  const lab = await simulatorLab();
  await lab.apply(ct({ mounts: [mount("a")] }));
  await lab.apply(ct({ mounts: [mount("a", { readOnly: true })] }));
  await lab.apply(ct());
  await lab.bed.api.write("POST", "/nodes/pve1/lxc/100/status/reboot");
  expect(Object.keys(seen(lab).data)).toEqual(["/"]);
  expect(await lab.changes(ct())).toEqual([]);
});

test("two mounts swap their paths and keep their data", async () => {
  const lab = await simulatorLab();
  await lab.apply(ct({ mounts: [mount("a"), mount("b")] }));
  const { data } = seen(lab);
  await lab.apply(ct({ mounts: [mount("a", { path: "/b" }), mount("b", { path: "/a" })] }), RESTART);
  expect(seen(lab).data).toEqual({ "/": data["/"], "/a": data["/b"], "/b": data["/a"] });
});

test("a file system that did not grow with its volume is an error", async () => {
  const lab = await simulatorLab();
  await lab.apply(ct({ mounts: [mount("a")] }));
  lab.bed.controls.setGuest("default", { growsFileSystems: false });
  const { problems } = await lab.tryApply(ct({ mounts: [mount("a", { size: "2G" })] }));
  expect(problems).toMatch(/mounts\[a\].*but its file system does not.*pct fsck/);
});

test("settings change live or wait, as on Proxmox, and NICs keep their MACs", async () => {
  const lab = await simulatorLab();
  const nics = [
    { name: "lan", ipv4: "dhcp" },
    { name: "san", network: "vmbr1", trunks: ["5", "10-12"] },
  ];
  await lab.apply(ct({ nics }));
  const before = seen(lab);
  expect(before.config.net1).toMatch(/name=eth1.*trunks=5;10;11;12/);
  const changed = ct({
    name: "other",
    cores: 2,
    memory: "1G",
    features: { nesting: true },
    dns: { search: "example.com" },
    nics: [{ ...nics[1], ipv4: "192.0.2.9/24" }],
    proxmox: { extra: { cpulimit: 1.5, timezone: "host" } },
  });
  const { plan, next } = await lab.apply(changed);
  expect(textOf(plan, "note")).toContain("new host name only after its next start");
  expect(next.resources[0].waiting.toSorted()).toEqual([
    "features.nesting: unset → 1",
    "searchdomain: unset → example.com",
    "timezone: unset → host",
  ]);
  expect(seen(lab).config).toMatchObject({ hostname: "other", cores: "2", memory: "1024", cpulimit: "1.5" });
  await lab.apply(ct({ nics }), RESTART);
  const macs = ({ config }) => [config.net0, config.net1].map((text) => /hwaddr=[^,]+/.exec(text)[0]);
  expect(macs(seen(lab))).toEqual(macs(before));
  expect(seen(lab).pending).toEqual({});
  expect(seen(lab).config.cpulimit).toBeUndefined();
});

test("a guest that ignores a shutdown is never killed, under HA either", async () => {
  const lab = await simulatorLab();
  const stack = (props) =>
    ct({ rootDisk: { storage: "ceph" }, proxmox: { ha: true }, restart: "auto", ...props });
  await lab.apply(stack({}));
  lab.bed.controls.setGuest("default", { obeysShutdown: false });
  const { problems } = await lab.tryApply(stack({ features: { nesting: true } }));
  expect(problems).toContain("is left running");
  expect(lab.bed.controls.startCount(seen(lab).vmid)).toBe(1);
});

test("host folders, devices and most features need root, and the plan says so", async () => {
  const lab = await simulatorLab();
  const props = {
    features: { nesting: true, keyctl: true },
    mounts: [{ name: "media", path: "/media", hostPath: "/tank/media", readOnly: true }],
    devices: [{ name: "tun", path: "/dev/net/tun", mode: "0666" }],
  };
  const refusal = await lab.refusal(ct(props));
  expect(refusal.match(/needs a password login as root@pam/g)).toHaveLength(3);
  expect(refusal).toMatch(/mounts\[media\]/);
  lab.env = lab.bed.rootLogin;
  await lab.apply(ct(props));
  expect(seen(lab).config).toMatchObject({
    mp0: "/tank/media,mp=/media,ro=1",
    dev0: "/dev/net/tun,mode=0666",
  });

  // A token can go on with the rest, since none of those is restated.
  lab.env = {};
  await lab.apply(ct({ ...props, cores: 2, mounts: [...props.mounts, mount("a")] }));
  expect(await lab.refusal(ct({ ...props, node: "pve2" }), RESTART)).toContain("shared: true");
  await lab.apply({});
  expect(leakedVolumes(lab.bed.controls)).toEqual([]);
});

test.each([false, true])("it migrates by a restart, with its kept mounts (HA: %s)", async (ha) => {
  const lab = await simulatorLab();
  const stack = (node, ...names) =>
    ct({ node, mounts: names.map((name) => mount(name)), proxmox: { ha, pool: "team" } });
  await lab.apply(stack("pve1", "a", "b"));
  const { data } = seen(lab);
  await lab.apply(stack("pve1", "b"), RESTART);
  expect((await lab.apply(stack("pve2", "b"))).next.resources[0].waiting).toEqual(["migrate pve1 → pve2"]);
  await lab.apply(stack("pve2", "b"), RESTART);
  await lab.apply(stack("pve2", "a", "b"));
  expect(seen(lab)).toMatchObject({ node: "pve2", isRunning: true, data });
  await lab.apply({});
  expect(leakedVolumes(lab.bed.controls)).toEqual([]);
});

test("a rebuild swaps the root disk for the new template's, and keeps the id, MAC and mounts", async () => {
  const lab = await simulatorLab();
  lab.bed.controls.addVolume("pve1", ALPINE, 2 ** 22);
  const stack = (template, sshKeys?) =>
    ct({ template, sshKeys, rootDisk: { size: "2G" }, mounts: [mount("a")] });
  await lab.apply(stack(DEBIAN));
  const before = seen(lab);
  const notes = textOf(await lab.plan(stack(ALPINE, KEY)), "note");
  expect(notes).toMatch(/now names template alpine[^]*cannot write them later/);

  const { next } = await lab.apply(stack(ALPINE, KEY), { rebuild: ["ct"] });
  const after = seen(lab);
  expect(next.diagnostics).toEqual([]);
  expect(after).toMatchObject({ vmid: before.vmid, isRunning: true, data: { "/a": before.data["/a"] } });
  expect(after.config).toMatchObject({ ostype: "alpine", net0: before.config.net0, mp0: before.config.mp0 });
  expect(after.config.rootfs).toContain("size=2G");
  expect(marksOf(lab)).not.toContain(before.data["/"]);
  expect(lab.bed.controls.vmids()).toEqual([before.vmid, 9000]);
  expect(leakedVolumes(lab.bed.controls)).toEqual([]);
});

test.each([true, false])(
  "clones of a declared template are made side by side (linked: %s)",
  async (isLinked) => {
    const lab = await simulatorLab({ taskMs: 5 });
    const stack = (cluster) => {
      const template = new Container(cluster, "base", {
        template: DEBIAN,
        sshKeys: KEY,
        proxmox: { isTemplate: true },
      });
      const container = (index) => ({
        template,
        clone: isLinked ? "linked" : "full",
        mounts: [mount("data")],
        nics: [{ name: "lan", ipv4: `192.0.2.${10 + index}/24` }],
      });
      new ContainerFleet(cluster, "web", {
        count: 3,
        container,
        nodes: isLinked ? ["pve1"] : ["pve1", "pve2"],
      });
    };
    await lab.apply(stack);
    expect(seen(lab, "base").config.template).toBe("1");
    expect(seen(lab, "web-1")).toMatchObject({
      isRunning: true,
      node: isLinked ? "pve1" : "pve2",
      config: { hostname: "web-1" },
    });
    expect(seen(lab, "web-2").config.net0).toContain("ip=192.0.2.12/24");
    await lab.apply({});
    expect(leakedVolumes(lab.bed.controls)).toEqual([]);
  },
);

test("VMs and containers share the vmids, and a no-change plan reads each once", async () => {
  const lab = await simulatorLab();
  const stack = (count) => (cluster) => {
    new Vm(cluster, "db", { bootDisk: { size: "1G" } });
    new ContainerFleet(cluster, "web", { count, container: { template: DEBIAN, mounts: [mount("a")] } });
  };
  const requestsOf = async (count) => {
    await lab.apply(stack(count));
    const { requests } = lab.bed.controls;
    const before = requests.length;
    await lab.plan(stack(count));
    return requests.length - before;
  };
  const few = await requestsOf(2);
  expect((await requestsOf(5)) - few).toBe(3);
  expect(managedVms(lab.bed.controls).map(({ vmid }) => vmid)).toEqual([100, 101, 102, 103, 104, 105]);
});

test.each([
  [
    "two mounts on one path",
    { mounts: [mount("a"), mount("b", { path: "/a/" })] },
    /mounts\[b\].path.*also mounted/,
  ],
  ["a comma in a path", { mounts: [mount("a", { path: "/a,backup=0" })] }, /absolute path without commas/],
  ["a mount without a size", { mounts: [{ name: "a", path: "/a" }] }, /needs a size/],
  ["a size in parts of a MiB", { mounts: [mount("a", { size: "1500K" })] }, /not a multiple of 1M/],
  ["no template", { template: undefined }, /needs a template/],
  [
    "an ISO for a template",
    { template: "local:iso/debian-12.iso" },
    /not the volume of a container template/,
  ],
  [
    "a template that is not there",
    { template: "local:vztmpl/nope.tar.zst" },
    /has no template.*debian-12-standard/,
  ],
  [
    "a VM for a template",
    { template: "debian-12" },
    /"debian-12" is VM 9000, and a container cannot be cloned from a VM/,
  ],
  [
    "a storage that is not there",
    { mounts: [mount("a", { storage: "nope" })] },
    /mounts\[a\].*no storage "nope"/,
  ],
  ["a bridge that is not there", { nics: [{ name: "lan", network: "nope" }] }, /no bridge "nope"/],
  [
    "two NICs of one name",
    {
      nics: [
        { name: "a", interface: "x" },
        { name: "b", interface: "x" },
      ],
    },
    /also named x/,
  ],
  ["a key that Proxmox lacks", { proxmox: { extra: { timzone: "UTC" } } }, /Did you mean "timezone"/],
  ["a volume by way of extra", { proxmox: { extra: { mp5: "local:1,mp=/x" } } }, /cannot be passed through/],
  ["a mount's option on the root disk", { rootDisk: { extra: { backup: true } } }, /no option "backup"/],
  [
    "a mount option that Proxmox lacks",
    { mounts: [mount("a", { extra: { mountoptions: "sync" } })] },
    /Use discard/,
  ],
  ["a VM's prop", { balloon: false }, /balloon/],
  ["keys for a clone", { template: "base", sshKeys: KEY }, /a clone has its template's/],
])("%s is refused, with nothing written", async (_name, props, message) => {
  const lab = await simulatorLab();
  await expect(lab.tryApply(containers({ ct: props }))).rejects.toThrow(message);
  expect(lab.bed.writes()).toEqual([]);
});

test("whether it is privileged cannot change", async () => {
  const lab = await simulatorLab();
  await lab.apply(ct({ unprivileged: false }));
  expect(seen(lab).config.unprivileged).toBeUndefined();
  expect(await lab.changes(ct())).toEqual([]);
  expect(await lab.refusal(ct({ unprivileged: true }))).toMatch(/It is privileged, and that cannot change/);
});

test("a clash of slots speaks of mounts", async () => {
  const lab = await simulatorLab();
  await lab.apply(ct({ mounts: [mount("a")] }));
  expect(await lab.refusal(ct({ mounts: [mount("a"), mount("b", { slot: "mp0" })] }))).toContain(
    'mp0 is claimed by both mount "b" and mount "a"',
  );
});
