import { App, TerraformStack, Token } from "cdktf";
import { Container, ContainerFleet, ProxmoxCluster, Vm, VsphereCluster } from "slotwise";
import { simulate, specOf } from "slotwise/testing";
import { expect, onTestFinished, test } from "vitest";
import { DEBIAN, mount } from "./support";

const defaults = { node: "pve1", storage: "local-lvm", network: "vmbr0" };
const clusterIn = (app, props = {}) =>
  new ProxmoxCluster(new TerraformStack(app, "lab"), "pve", { defaults, ...props });

test("a container takes only the defaults that are not meant for VMs", () => {
  const more = {
    template: "debian-12",
    memory: "8G",
    tags: ["lab"],
    proxmox: { pool: "lab", machine: "q35" },
  };
  const cluster = clusterIn(new App(), { defaults: { ...defaults, ...more } });
  const spec = specOf(new Container(cluster, "dns", { template: DEBIAN, swap: "1G", mounts: [mount("a")] }));
  expect(spec).toMatchObject({
    tags: ["lab"],
    memoryBytes: undefined,
    swapBytes: 2 ** 30,
    mounts: [{ name: "a", path: "/a" }],
  });
  expect(spec.proxmox).toEqual({ pool: "lab" });
});

test("what is known at synth is literal", () => {
  const nics = [{ name: "lan", ipv4: "192.0.2.53/24" }];
  const dns = new Container(clusterIn(new App()), "dns", {
    template: DEBIAN,
    mounts: [mount("a"), mount("b")],
    nics,
  });
  expect([dns.name, dns.mount("b").slot, dns.nic("lan").address]).toEqual(["dns", "mp1", "192.0.2.53"]);
  expect(Token.isUnresolved(dns.vmid)).toBe(true);
  expect(() => dns.mount("c")).toThrow('This container has no mount named "c"');
});

test("a VM and a container cannot share an address", () => {
  const cluster = clusterIn(new App());
  const nics = [{ name: "lan", ipv4: "192.0.2.53/24" }];
  new Vm(cluster, "db", { nics });
  expect(() => specOf(new Container(cluster, "dns", { template: DEBIAN, nics }))).toThrow(/192.0.2.53/);
});

test("vSphere refuses a container, and says why", () => {
  const cluster = new VsphereCluster(new TerraformStack(new App(), "lab"), "vc", {});
  expect(() => specOf(new Container(cluster, "dns", { template: DEBIAN }))).toThrow(/vSphere/);
});

test("a simulation applies containers, and tells what they have", async () => {
  const simulation = await simulate();
  onTestFinished(() => simulation.close());
  const stack = (app) => {
    const container = { template: DEBIAN, mounts: [mount("a")], nics: [{ name: "lan", ipv4: "dhcp" }] };
    new ContainerFleet(clusterIn(app), "web", { count: 2, container });
  };
  expect((await simulation.apply(stack)).text).toMatchInlineSnapshot(`
    "+ 2 members of web: create
        web-0 (container 100 on pve1), web-1 (container 101 on pve1)

        create container from local:vztmpl/debian-12-standard_12.7-1_amd64.tar.zst
        unprivileged: true, startOnBoot: true
        add mount "a" at mp0, 1G on local-lvm (path: /a, backup: true)
        add NIC "lan" at net0 (ipv4: dhcp, interface: eth0, network: vmbr0)
        start

        +  rootfs  boot  4G     local-lvm
        +  mp0     a     1G     local-lvm at /a
        +  net0    lan   vmbr0

    Plan: 2 to create.
    "
  `);
  expect(simulation.vm("web-1")).toMatchObject({
    user: "root",
    disks: { a: { slot: "mp0", path: "/a" } },
    nics: { lan: { address: expect.any(String) } },
  });
  expect(simulation.config("web-0").hostname).toBe("web-0");
  expect((await simulation.plan(stack)).hasChanges).toBe(false);
});
