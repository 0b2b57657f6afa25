import { Secret } from "slotwise";
import { describe, expect, test } from "vitest";
import { parse } from "yaml";
import { SSH_KEY } from "../constructs/support";
import { textOf } from "../support/lab";
import { startLab, TEMPLATE } from "./support/lab";

const PASSWORD = "correct <horse> battery";
const env = { GUEST_PASSWORD: PASSWORD };
const lan = { name: "lan", ipv4: "192.0.2.10/24", gateway4: "192.0.2.1" };
const san = { name: "san", network: "DC0_DVPG0", ipv4: "dhcp", ipv6: "2001:db8::10/64" };
const web = (props = {}) => ({ web: { template: TEMPLATE, nics: [lan, san], ...props } });

function guestinfo({ extraConfig }, key: string) {
  expect(extraConfig[`guestinfo.${key}.encoding`]).toBe("base64");
  return Buffer.from(extraConfig[`guestinfo.${key}`], "base64").toString();
}

describe("cloud-init", () => {
  const cloudInit = { user: "ops", sshKeys: [SSH_KEY], password: Secret.fromEnv("GUEST_PASSWORD") };

  test("is in guestinfo before the first start, with each address on its NIC's MAC", async () => {
    const { lab, admin, proxy, vcenter } = await startLab({ env });
    vcenter.machines.keptOf(await admin.find("VirtualMachine", TEMPLATE)).hasVapp = true;
    let vm;
    proxy.intercept("PowerOnVM_Task", { before: async () => (vm = await admin.vm("web")) });
    await lab.apply(web({ cloudInit, dns: { servers: ["192.0.2.53"] } }));

    expect(parse(guestinfo(vm, "metadata"), { version: "1.1" })).toMatchObject({
      "local-hostname": "web",
      network: {
        ethernets: {
          lan: { match: { macaddress: vm.nics.ethernet0.mac }, addresses: ["192.0.2.10/24"] },
          san: { match: { macaddress: vm.nics.ethernet1.mac }, addresses: ["2001:db8::10/64"], dhcp4: true },
        },
      },
    });
    expect(parse(guestinfo(vm, "userdata"))).toMatchObject({
      user: { name: "ops", hashed_passwd: expect.stringMatching(/^\$6\$/) },
      ssh_authorized_keys: [SSH_KEY],
      package_upgrade: false,
    });
    expect(proxy.requests.join()).toContain("<vAppConfigRemoved>true");
  });

  test("takes metaData, and gives the default route to the lowest slot", async () => {
    const { lab, admin } = await startLab();
    const nics = [lan, { name: "backup", ipv4: "198.51.100.10/24", gateway4: "198.51.100.1" }];
    await lab.apply(web({ nics, cloudInit: {} }));
    await lab.apply(web({ nics, cloudInit: { metaData: "local-hostname: other" } }));
    expect(parse(guestinfo(await admin.vm("web"), "metadata"))).toMatchObject({
      "local-hostname": "other",
      network: { ethernets: { backup: { routes: [{ metric: 2001 }] } } },
    });
  });

  test("no plan, record or lock holds the password or its hash", async () => {
    const { lab, admin, proxy } = await startLab({ env });
    await lab.apply(web({ cloudInit }));
    const vm = await admin.vm("web");
    const plans = [
      await lab.plan(web({ cloudInit: { user: "other" } })),
      await lab.plan(web({ nics: [], vsphere: { extra: { "guestinfo.userdata": "mine" } } })),
    ];
    const shown = JSON.stringify([
      plans,
      [...(lab.lock.read("lab-vc")?.resources ?? [])],
      vm.extraConfig["slotwise.record"],
    ]);
    for (const secret of [PASSWORD, "$6$", vm.extraConfig["guestinfo.userdata"].slice(-40)]) {
      expect(shown).not.toContain(secret);
    }
    expect(proxy.requests.join()).not.toContain("horse");
  });

  test("a change is made in place as a new instance, and what the guest does to guestinfo is none", async () => {
    const { lab, admin, proxy } = await startLab();
    const instanceId = async () => parse(guestinfo(await admin.vm("web"), "metadata"))["instance-id"];
    await lab.apply(web({ cloudInit: { userData: "#!/bin/sh\necho one\n" } }));
    const first = await instanceId();

    const changed = web({
      cloudInit: { userData: "#!/bin/sh\necho two\n" },
      nics: [lan, san, { name: "new", ipv4: "dhcp" }],
    });
    expect(textOf(await lab.plan(changed), "note")).toContain("new SSH host keys");
    await lab.apply(changed);
    expect(guestinfo(await admin.vm("web"), "userdata")).toBe("#!/bin/sh\necho two\n");
    expect(await instanceId()).not.toBe(first);
    expect(proxy.named("ShutdownGuest")).toEqual([]);

    await admin.setExtraConfig("web", { "guestinfo.userdata": "---" });
    await admin.reconfigure("web", { name: "renamed-by-hand" });
    expect(await lab.changes(changed)).toEqual([]);
  });

  test("goes when it is no longer stated, and does not pass to a clone", async () => {
    const { lab, admin } = await startLab();
    const keysOf = async (name) =>
      Object.keys((await admin.vm(name)).extraConfig).filter((key) => key.startsWith("guestinfo"));
    await lab.apply(web());
    await lab.apply({ ...web(), copy: { template: "web" } });
    expect(await keysOf("copy")).toEqual([]);
    await lab.apply({ ...web({ nics: [{ name: "lan" }] }), copy: { template: "web" } });
    expect(await keysOf("web")).toEqual([]);
  });

  test("a missing secret is refused before any write", async () => {
    const { lab, admin } = await startLab();
    await expect(lab.tryApply(web({ cloudInit }))).rejects.toThrow("GUEST_PASSWORD is missing");
    expect(await admin.vmNames()).toEqual([TEMPLATE]);
  });
});

describe("Ignition", () => {
  const ignition =
    '{ "ignition": { "version": "3.4.0" }, "storage": { "files": [{ "path": "/etc/motd" }] } }';

  test("is passed on exactly as given when no NIC has an address", async () => {
    const { lab, admin } = await startLab();
    await lab.apply({ web: { template: TEMPLATE, vsphere: { ignition } } });
    expect(guestinfo(await admin.vm("web"), "ignition.config.data")).toBe(ignition);
  });

  test("gains network files that match each NIC by its MAC", async () => {
    const { lab, admin } = await startLab();
    await lab.apply(web({ vsphere: { ignition } }));
    const vm = await admin.vm("web");
    const [own, keyfile, unit] = JSON.parse(guestinfo(vm, "ignition.config.data")).storage.files;
    const contentOf = ({ contents }) => Buffer.from(contents.source.split(",")[1], "base64").toString();

    expect(own).toEqual({ path: "/etc/motd" });
    expect(contentOf(keyfile)).toContain(`mac-address=${vm.nics.ethernet0.mac.toUpperCase()}`);
    expect(contentOf(keyfile)).toContain(
      "[ipv4]\nmethod=manual\naddress1=192.0.2.10/24\ngateway=192.0.2.1\n",
    );
    expect(contentOf(unit)).toContain(`MACAddress=${vm.nics.ethernet0.mac}`);
    expect(contentOf(unit)).toContain("Address=192.0.2.10/24\nGateway=192.0.2.1\n");
    expect(vm.extraConfig).not.toHaveProperty(["guestinfo.metadata"]);
  });
});

describe("customize", () => {
  const linux = { vsphere: { customize: { os: "linux", domain: "example.com" } } };

  test("Linux gets its name, and an entry for each NIC in the order of their units", async () => {
    const { lab, admin } = await startLab();
    await lab.apply(
      web({
        ...linux,
        nics: [
          { ...san, slot: "ethernet3" },
          { ...lan, slot: "ethernet0" },
        ],
        dns: { servers: ["192.0.2.53"] },
      }),
    );
    const { customizations, nics } = await admin.vm("web");
    const [spec] = customizations;
    const paths = [
      "macAddress",
      "adapter.ip.ipAddress",
      "adapter.subnetMask",
      "adapter.ipV6Spec.ip.ipAddress",
    ];

    expect(customizations).toHaveLength(1);
    expect(
      ["identity.hostName.name", "identity.domain", "globalIPSettings.dnsServerList"].map((path) =>
        spec.value(path),
      ),
    ).toEqual(["web", "example.com", "192.0.2.53"]);
    expect(spec.all("nicSettingMap").map((entry) => paths.map((path) => entry.value(path)))).toEqual([
      [nics.ethernet0.mac, "192.0.2.10", "255.255.255.0", undefined],
      [nics.ethernet3.mac, undefined, undefined, "2001:db8::10"],
    ]);
  });

  test("Windows gets sysprep once; a later change is a warning, and a rebuild runs it again", async () => {
    const { lab, warningsOf, admin } = await startLab({ env });
    const customize = { os: "windows", adminPassword: Secret.fromEnv("GUEST_PASSWORD"), workgroup: "LAB" };
    const stack = web({ vsphere: { customize } });
    await lab.apply(stack);
    const [spec] = (await admin.vm("web")).customizations;
    expect([
      spec.value("identity.guiUnattended.password.value"),
      spec.value("identity.identification.joinWorkgroup"),
    ]).toEqual([PASSWORD, "LAB"]);
    expect(await warningsOf(stack)).toBe("");

    const changed = web({
      vsphere: { customize },
      nics: [{ ...lan, ipv4: "192.0.2.11/24" }, san],
      restart: "auto",
    });
    await lab.apply(changed);
    expect(await warningsOf(changed)).toContain("customized only once");
    expect((await admin.vm("web")).customizations).toHaveLength(1);

    await lab.apply(changed, { rebuild: ["web"] });
    expect((await admin.vm("web")).customizations[1].value("nicSettingMap.adapter.ip.ipAddress")).toBe(
      "192.0.2.11",
    );
    expect(await warningsOf(changed)).toBe("");
  });

  test("one whose reply was lost is called off and made again", async () => {
    const { lab, admin, proxy } = await startLab();
    proxy.intercept("CustomizeVM_Task", { lose: "reply" });
    await lab.apply(web(linux));
    expect((await admin.vm("web")).customizations).toHaveLength(2);
  });
});

test("a template's values reach guestinfo, and only a new version writes them again", async () => {
  const { lab, admin } = await startLab({ env });
  const stack = (version: number) => {
    const token = Secret.fromEnv("GUEST_PASSWORD", { version });
    const ignition = Secret.template`{"ignition": {"version": "3.4.0"}, "token": "${token}"}`;
    return {
      ...web({ cloudInit: { userData: Secret.template`#cloud-config\ntoken: ${token}` } }),
      core: { template: TEMPLATE, vsphere: { ignition } },
    };
  };
  const tokens = async () => [
    parse(guestinfo(await admin.vm("web"), "userdata")).token,
    JSON.parse(guestinfo(await admin.vm("core"), "ignition.config.data")).token,
  ];
  await lab.apply(stack(1));
  expect(await tokens()).toEqual([PASSWORD, PASSWORD]);
  lab.env.GUEST_PASSWORD = 'new: "one"';
  expect(await lab.changes(stack(1))).toEqual([]);
  await lab.apply(stack(2));
  expect(await tokens()).toEqual(['new: "one"', 'new: "one"']);
});
