import { Secret } from "slotwise";
import { describe, expect, test } from "vitest";
import { parse } from "yaml";
import { SSH_KEY } from "../constructs/support";
import { textOf } from "../support/lab";
import { labWithTemplate, macOf, seedFiles, USER_DATA } from "./guest-support";
import { applyVm, debian, OTHER_KEY } from "./support";

const SETTINGS = {
  ciuser: "admin",
  sshkeys: encodeURIComponent(SSH_KEY),
  nameserver: "192.0.2.53 192.0.2.54",
  searchdomain: "example.com",
  ipconfig0: "ip=192.0.2.7/24,gw=192.0.2.1,ip6=auto",
};
const TWO_GATEWAYS = [
  { name: "wan", ipv4: "192.0.2.10/24", gateway4: "192.0.2.1" },
  { name: "backup", ipv4: "198.51.100.10/24", gateway4: "198.51.100.1" },
];

async function seeded(template, cloudInit, props = {}) {
  const lab = await labWithTemplate(template);
  lab.env.PASSWORD = 'hun"ter2';
  const applied = await applyVm(lab, debian({ cloudInit, ...props }));
  const { files, label } = seedFiles(lab.bed, applied.id);
  const ethernets = parse(files["network-config"] ?? "")?.ethernets;
  return { ...applied, lab, files, label, ethernets, warnings: textOf(applied.plan, "warning") };
}

describe("what a template has", () => {
  test("is in the seed where the stack says nothing", async () => {
    const { files, ethernets, config } = await seeded(SETTINGS, { vendorData: USER_DATA });
    expect(parse(files["user-data"])).toEqual({ user: { name: "admin" }, ssh_authorized_keys: [SSH_KEY] });
    expect(ethernets).toEqual({
      net0: {
        match: { macaddress: macOf(config.net0) },
        "accept-ra": true,
        addresses: ["192.0.2.7/24"],
        routes: [{ to: "0.0.0.0/0", via: "192.0.2.1" }],
        nameservers: { addresses: ["192.0.2.53", "192.0.2.54"], search: ["example.com"] },
      },
    });
  });

  test.each([
    ["192.0.2.8/24", [{ to: "0.0.0.0/0", via: "192.0.2.1" }]],
    ["203.0.113.8/24", undefined],
    ["dhcp", undefined],
  ])("gives way to what is stated, such as %s", async (ipv4, routes) => {
    const props = { nics: [{ name: "lan", ipv4 }], dns: { servers: [] } };
    const { files, ethernets } = await seeded(SETTINGS, { vendorData: "", user: "ops", sshKeys: [] }, props);
    expect(parse(files["user-data"])).toEqual({ user: { name: "ops" } });
    expect([ethernets.lan.routes, ethernets.lan.nameservers]).toEqual([routes, { search: ["example.com"] }]);
  });

  test("is not confused with what the stack has stopped stating", async () => {
    const lab = await labWithTemplate();
    const nics = [{ name: "lan", ipv4: "192.0.2.9/24" }];
    await applyVm(lab, debian({ cloudInit: { sshKeys: OTHER_KEY }, nics }));
    const { id } = await applyVm(
      lab,
      debian({ cloudInit: { userData: USER_DATA }, nics: [{ name: "lan" }] }),
    );
    expect(JSON.stringify(seedFiles(lab.bed, id))).not.toMatch(/ssh-ed25519|192\.0\.2\.9/);
  });

  test("as a password cannot be read, and the plan says so", async () => {
    const { warnings } = await seeded({ cipassword: "$6$a$b" }, { userData: USER_DATA });
    expect(warnings).toContain("cloudInit.password");
  });

  const cicustom = "user=local:snippets/u.yaml,network=local:snippets/n.yaml";
  const stated = { cloudInit: { user: "ops" }, nics: [{ name: "lan", ipv4: "192.0.2.9/24" }] };

  test("as snippets wins, and the plan says so", async () => {
    const lab = await labWithTemplate({ cicustom });
    const warnings = textOf(await lab.plan({ db: debian(stated) }), "warning");
    expect(warnings).toMatch(/snippet local:snippets\/u.yaml .* wins over .*cloudInit.user/);
    expect(warnings).toMatch(/snippet local:snippets\/n.yaml .* wins over .*nics\[lan]/);
    const { plan, config } = await applyVm(lab, debian({ ...stated, proxmox: { extra: { cicustom: "" } } }));
    expect([textOf(plan, "warning"), config.cicustom]).toEqual(["", undefined]);
  });

  test("as snippets is not in a seed, and the plan says so", async () => {
    const lab = await labWithTemplate({ cicustom });
    const plan = await lab.plan({ db: debian({ cloudInit: { userData: USER_DATA } }) });
    expect(textOf(plan, "warning")).toMatch(/does not get the snippets/);
  });
});

test("the lowest slot has the default route", async () => {
  const { ethernets } = await seeded({}, { userData: USER_DATA }, { nics: TWO_GATEWAYS });
  expect([ethernets.wan.routes[0].metric, ethernets.backup.routes[0].metric]).toEqual([undefined, 2001]);
});

describe("Talos gets the network-config that it needs to take its name", () => {
  test("with DHCP, as it would have had", async () => {
    const { ethernets, config } = await seeded(
      {},
      { userData: "version: v1alpha1\nmachine:\n  type: worker\n" },
    );
    expect(ethernets).toEqual({ net0: { match: { macaddress: macOf(config.net0) }, dhcp4: true } });
  });

  test("without, if its own config sets up the links", async () => {
    const userData = "machine:\n  network:\n    interfaces:\n      - interface: eth0\n";
    expect((await seeded({}, { userData })).ethernets).toEqual({});
  });
});

describe("Windows", () => {
  const login = { user: "ops", password: Secret.fromEnv("PASSWORD"), sshKeys: SSH_KEY };
  const userData = "#ps1\nGet-Date\n";

  test.each([
    [{ ostype: "win11" }, {}],
    [{}, { proxmox: { osType: "win10" } }],
  ])("by %j or %j gets a config drive", async (template, props) => {
    const rest = { ...props, nics: TWO_GATEWAYS, dns: { servers: "192.0.2.53" } };
    const { label, files, config, plan } = await seeded(template, { ...login, userData }, rest);
    expect([label, files["openstack/latest/user_data"]]).toEqual(["config-2", userData]);
    expect(JSON.parse(files["openstack/latest/meta_data.json"])).toMatchObject({
      hostname: "db",
      meta: { admin_username: "ops", admin_pass: 'hun"ter2' },
      public_keys: { "key-0": SSH_KEY },
    });
    expect(JSON.parse(files["openstack/latest/network_data.json"])).toMatchObject({
      links: [{ id: "wan", ethernet_mac_address: macOf(config.net0) }, { id: "backup" }],
      networks: [
        {
          link: "wan",
          ip_address: "192.0.2.10",
          netmask: "255.255.255.0",
          routes: [{ gateway: "192.0.2.1" }],
        },
        { link: "backup", routes: [] },
      ],
      services: [{ type: "dns", address: "192.0.2.53" }],
    });
    expect(JSON.stringify([plan, config])).not.toContain("ter2");
  });

  test("keeps NoCloud where its citype asks for that", async () => {
    const { label, warnings } = await seeded({ ostype: "win11", citype: "nocloud" }, { ...login, userData });
    expect([label, warnings]).toEqual(["cidata", expect.stringContaining("cloudInit.password")]);
  });

  test("is told in the plan what Cloudbase-Init will not read", async () => {
    const { warnings, lab } = await seeded({ ostype: "win11" }, { vendorData: USER_DATA });
    expect(warnings).toContain("cloudInit.vendorData");
    const plan = await lab.plan({ db: debian({ cloudInit: { user: "ops" } }) });
    expect(textOf(plan, "warning")).toContain("cloudInit.user");
  });

  test("gets its password only once Proxmox knows not to hash it", async () => {
    const lab = await labWithTemplate();
    lab.env.PASSWORD = "hunter2";
    await applyVm(lab, debian({ cloudInit: { password: login.password }, proxmox: { osType: "win11" } }));
    const keys = lab.bed
      .writes()
      .map(({ params }) => ["ostype", "cipassword"].filter((key) => key in params));
    expect(keys.filter((each) => each.length > 0)).toEqual([["ostype"], ["cipassword"]]);
  });

  test("alone takes a MIME message with no MIME-Version", async () => {
    const cloudInit = { userData: 'Content-Type: multipart/mixed; boundary="b"\n\n--b--\n' };
    expect((await seeded({ ostype: "win11" }, cloudInit)).label).toBe("config-2");
    expect(await (await labWithTemplate()).refusal({ db: debian({ cloudInit }) })).toContain("MIME-Version");
  });
});

describe("metaData", () => {
  test.each([
    "local-hostname: other\nrack: 010 # as typed\n",
    "---\n  local-hostname: other\n  rack: 010",
    '{"local-hostname": "other", "rack": 010}',
  ])("%j stays as typed, and wins over ours", async (metaData) => {
    const { files, id } = await seeded({}, { metaData });
    expect(files["meta-data"]).toMatch(/rack"?: 010/);
    expect(parse(files["meta-data"])).toMatchObject({
      "local-hostname": "other",
      "instance-id": expect.stringMatching(`^slotwise-.*-${id}$`),
    });
  });

  test("is part of what names the seed", async () => {
    const { lab, id } = await seeded({}, { userData: USER_DATA });
    const { plan } = await applyVm(
      lab,
      debian({ cloudInit: { userData: USER_DATA, metaData: "instance-id: b" } }),
    );
    expect(parse(seedFiles(lab.bed, id).files["meta-data"])["instance-id"]).toBe("b");
    expect(textOf(plan, "note")).not.toContain("the instance is the same");
  });

  test("joins a config drive's own", async () => {
    const metaData = "instance-id: 010\nmeta: { kms_host: kms }\n";
    const { files } = await seeded({ ostype: "win11" }, { user: "ops", metaData });
    expect(JSON.parse(files["openstack/latest/meta_data.json"])).toMatchObject({
      uuid: "010",
      meta: { admin_username: "ops", kms_host: "kms" },
    });
  });

  test.each(["- a", "a: [", "a: *b", "meta.yaml"])("%j is refused", async (metaData) => {
    const lab = await labWithTemplate();
    expect(() => lab.specOf({ db: debian({ cloudInit: { metaData } }) })).toThrow(
      /cloudInit.metaData: .*(YAML|path)/,
    );
  });
});
