import { Token } from "cdktf";
import { Construct } from "constructs";
import { CloudImage, Secret, Vm, VmFleet, VmWithDisks } from "slotwise";
import { describe, expect, test } from "vitest";
import { GiB } from "../../lib/spec/size";
import { lab, messagesOf, specFor, specsOf, SSH_KEY } from "./support";

describe("Vm", () => {
  test("states nothing that the user did not", () => {
    expect(specFor({})).toEqual({
      key: "db",
      path: "lab/pve/db",
      defaultName: "db",
      placement: {},
      after: [],
      source: { kind: "blank" },
      disks: [],
      cdroms: [],
      foreignSlots: [],
    });
  });

  test("turns props into canonical units and spellings", () => {
    const spec = specFor({
      template: 9000,
      clone: "linked",
      node: "pve1",
      memory: "16 GiB",
      balloon: "4096M",
      bootDisk: { size: "20g" },
      disks: [{ name: "wal", size: "50GB", slot: "virtio3", discard: false }],
      nics: [{ name: "lan", mac: "02-00-00-ab-cd-ef", ipv4: "192.0.2.10/24", gateway4: "192.0.2.1" }],
      cloudInit: { sshKeys: `\uFEFF${SSH_KEY}\r\n`, password: Secret.fromEnv("PW", { version: 2 }) },
      dns: { search: "example.com example.org", servers: "192.0.2.53" },
      waitFor: "addresses",
      foreignSlots: ["scsi1-scsi3", "scsi8-9, sata0"],
      description: "",
      proxmox: { ha: true, startup: { order: 0, up: 30 }, pci: [{ mapping: "gpu" }] },
    });
    expect(spec).toMatchObject({
      source: { kind: "template", template: "9000", linked: true },
      nodes: ["pve1"],
      memoryBytes: 16 * GiB,
      balloon: 4 * GiB,
      bootDisk: { name: "boot", sizeBytes: 20 * GiB },
      disks: [
        { name: "wal", sizeBytes: 50 * GiB, pin: "virtio3", bus: "virtio", options: { discard: false } },
      ],
      nics: [{ name: "lan", mac: "02:00:00:AB:CD:EF" }],
      cloudInit: { sshKeys: [SSH_KEY], password: { from: "env", name: "PW", version: "2" } },
      dns: { search: ["example.com", "example.org"], servers: ["192.0.2.53"] },
      waitFor: { timeoutSeconds: 600 },
      foreignSlots: ["scsi1", "scsi2", "scsi3", "scsi8", "scsi9", "sata0"],
      description: "",
      proxmox: { ha: {}, startup: { order: 0, upSeconds: 30 }, pci: [{ name: "gpu", mapping: "gpu" }] },
    });
  });

  test("is keyed by its path below the cluster, less Default", () => {
    const { pve } = lab();
    const vm = new Vm(new Construct(new Construct(pve, "Shop"), "Main_DB"), "Default");
    expect([vm.key, vm.name]).toEqual(["Shop/Main_DB", "shop-main-db"]);
  });

  test("needs a cluster above it", () => {
    expect(() => new Vm(lab().stack, "db")).toThrow("lab/db: There is no cluster above");
  });

  test("keeps the props that it was given, whatever happens to the object later", () => {
    const props = { tags: ["a"] };
    const vm = new Vm(lab().pve, "db", props);
    props.tags.push("b");
    expect(specsOf(vm)[0].tags).toEqual(["a"]);
  });

  test("takes device names that objects have as properties", () => {
    const vm = new Vm(lab().pve, "db", {
      disks: ["constructor", "__proto__"].map((name) => ({ name, size: "1G" })),
    });
    expect([vm.disk("constructor").slot, vm.disk("__proto__").slot]).toEqual(["scsi0", "scsi1"]);
    expect(() => vm.disk("toString")).toThrow('no disk named "toString"');
  });

  test("comes after its template and its dependencies", () => {
    const { pve } = lab();
    const image = new CloudImage(pve, "debian", { url: "https://example.com/debian.qcow2" });
    const template = new Vm(pve, "base", { image, proxmox: { isTemplate: true } });
    const fleet = new VmFleet(pve, "etcd", { count: 2 });
    const specs = specsOf(new Vm(pve, "db", { template, dependsOn: [fleet] }));
    expect(specs[0].source).toEqual({ kind: "image", key: "debian" });
    expect(specs.at(-1)).toMatchObject({
      source: { kind: "vm", key: "base" },
      after: ["base", "etcd-0", "etcd-1"],
    });
  });
});

describe("what a VM offers", () => {
  const props = {
    template: "debian-12",
    disks: [{ name: "data", size: "1G" }],
    nics: [{ name: "lan", ipv4: "192.0.2.10/24", ipv6: "auto" }],
  };

  test("is literal where synth knows it", () => {
    const vm = new Vm(lab().pve, "db", { ...props, vmid: 120, node: "pve2" });
    expect([vm.name, vm.vmid, vm.nodeName]).toEqual(["db", "120", "pve2"]);
    expect([vm.disk("data").slot, vm.nic("lan").slot, vm.nic("lan").address]).toEqual([
      "scsi1",
      "net0",
      "192.0.2.10",
    ]);
    expect(vm.disk("data").devicePath).toMatch(/^\/dev\/disk\/by-id\/wwn-0x50[0-9a-f]{14}$/);
  });

  test("is a token where only the cluster knows it", () => {
    const { pve } = lab({ defaults: { node: "pve1" } });
    const vm = new Vm(pve, "db", props);
    const adopted = new Vm(pve, "old", { adopt: true, vmid: 300, disks: [{ name: "data", slot: "scsi2" }] });
    const { mac, address6 } = vm.nic("lan");
    const unknown = [
      vm.vmid,
      vm.nodeName,
      vm.disk("boot").slot,
      mac,
      address6,
      adopted.name,
      adopted.disk("data").devicePath,
    ];
    expect(unknown.map((value) => Token.isUnresolved(value))).toEqual(unknown.map(() => true));
    expect(adopted.disk("data").slot).toBe("scsi2");
  });

  test("binds a slot only once it is read", () => {
    const vm = new Vm(lab().pve, "db", props);
    const wal = vm.addDisk({ name: "wal", size: "1G" });
    expect(wal.slot).toBe("scsi2");
    expect(specsOf(vm)[0].disks.map((disk) => disk.readSlot)).toEqual([undefined, "scsi2"]);

    vm.addDisk({ name: "late", size: "1G", slot: "scsi2" });
    expect(messagesOf(vm)).toEqual([
      expect.stringContaining('scsi2 is claimed by both disk "late" and disk "wal"'),
    ]);
  });

  test("suggests the device that was meant", () => {
    expect(() => new Vm(lab().pve, "db", props).nic("lann")).toThrow('Did you mean "lan"?');
  });
});

describe("VmWithDisks", () => {
  test("has a group named data, before its other disks", () => {
    const vm = new VmWithDisks(lab().pve, "minio", {
      count: 3,
      omit: [1],
      size: "100G",
      diskOptions: { ssd: true },
      disks: [{ name: "log", size: "1G" }],
    });
    expect(specsOf(vm)[0].disks).toMatchObject([
      { name: "data-0", sizeBytes: 100 * GiB, options: { ssd: true } },
      { name: "data-2" },
      { name: "log" },
    ]);
  });

  test("names its own props in mistakes", () => {
    const vm = new VmWithDisks(lab().pve, "minio", { count: 1e9, size: 100 });
    expect(messagesOf(vm)).toEqual([
      "lab/pve/minio count: 1000000000 is not a whole number from 0 to 1000.",
      'lab/pve/minio size: The size 100 has no unit. Write it as a string with one, such as "100G".',
    ]);
  });
});

describe("VmFleet", () => {
  test("keys its members beside itself, and keeps their indexes", () => {
    const fleet = new VmFleet(new Construct(lab().pve, "k8s"), "worker", {
      count: 3,
      omit: [1],
      nodes: ["pve1", "pve2"],
      vm: (index) => ({ cores: index + 1 }),
    });
    expect(specsOf(fleet)).toMatchObject([
      {
        key: "k8s/worker-0",
        defaultName: "k8s-worker-0",
        fleet: "k8s/worker",
        nodes: ["pve1", "pve2"],
        cores: 1,
      },
      { key: "k8s/worker-2", cores: 3 },
    ]);
    expect(fleet.member(2)).toBe(fleet.members[1]);
    expect(() => fleet.member(1)).toThrow("no member 1: it is omitted");
  });

  test("reports a shared mistake once", () => {
    expect(messagesOf(new VmFleet(lab().pve, "worker", { count: 50, vm: { cores: 0 } }))).toEqual([
      expect.stringMatching(/^lab\/pve\/worker\/worker-0 cores: .* 49 more of its fleet/),
    ]);
  });

  test("refuses a huge count before it makes any member", () => {
    const { pve } = lab();
    const never = () => expect.unreachable();
    expect(messagesOf(new VmFleet(pve, "huge", { count: 1e9, vm: never }))).toEqual([
      expect.stringContaining("count: 1000000000 is not a whole number from 0 to 20000"),
    ]);
    new Vm(pve, "one");
    expect(() => new VmFleet(pve, "full", { count: 20_000, vm: never })).toThrow("the limit is 20000");
  });
});

describe("a cluster's defaults", () => {
  const defaults = {
    node: "pve1",
    storage: "ceph",
    network: "vmbr1",
    template: "debian-12",
    clone: "linked",
    cores: 4,
    restart: "auto",
    cloudInit: { user: "ops", upgrade: true },
  };
  const placement = { nodes: ["pve1"], storage: "ceph", network: "vmbr1" };

  test("place new things, and otherwise count as stated", () => {
    const spec = specFor({ cloudInit: { upgrade: false } }, { defaults });
    expect(spec).toMatchObject({ placement, cores: 4, cloudInit: { user: "ops", upgrade: false } });
    expect(spec.nodes).toBeUndefined();
  });

  test("give way to an image", () => {
    const { pve } = lab({ defaults });
    const vm = new Vm(pve, "db", { image: new CloudImage(pve, "talos", { file: "talos.raw" }) });
    expect(specsOf(vm)[0].source).toEqual({ kind: "image", key: "talos" });
  });

  test("change nothing on an adopted VM", () => {
    const spec = specFor({ adopt: true, vmid: 300 }, { defaults });
    expect(spec).toMatchObject({ placement, restart: "auto", source: { kind: "blank" } });
    expect([spec.cores, spec.cloudInit]).toEqual([undefined, undefined]);
  });
});
