import { execFileSync } from "node:child_process";
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { describe, expect, it, onTestFinished } from "vitest";
import { buildConfigDrive } from "../../lib/cloud-init/config-drive";
import { buildSeedImage } from "../../lib/cloud-init/iso";
import { hashPassword } from "../../lib/cloud-init/password";
import { cloudInitFiles } from "../../lib/cloud-init/seed";

/* Needs Debian's packages: apt-get install --no-install-recommends xorriso cloud-init */

const KEY = "ssh-ed25519 AAAA Zoë: #1 \u0085 laptop";
const HASH = hashPassword("hunter2");
const SCRIPT = "#!/bin/sh\necho 'héllo ✓'\n";

const run = (program, ...args) => execFileSync(program, args, { encoding: "utf8", stdio: "pipe" });

/** Builds an image, and has xorriso unpack it into a folder. */
function unpack(files, bytes = buildSeedImage(files)) {
  const root = mkdtempSync(join(tmpdir(), "slotwise-seed-"));
  onTestFinished(() => rmSync(root, { recursive: true }));
  const [image, folder] = [join(root, "seed.iso"), join(root, "files")];
  writeFileSync(image, bytes);
  const read = ["-abort_on", "WARNING", "-osirrox", "on", "-indev", image];
  const info = run("xorriso", ...read, "-pvd_info", "-extract", "/", folder);
  run("chmod", "-R", "u+w", folder);
  return { folder, info };
}

function seed(cloudInit, rest = {}) {
  return unpack(cloudInitFiles({ instanceId: "0123", hostname: "no", nics: [], cloudInit, ...rest })).folder;
}

const merged = (folder) => JSON.parse(run("/usr/bin/python3", join(__dirname, "merge-seed.py"), folder));
const validate = (file) => run("cloud-init", "schema", "--config-file", file);

it("builds an image that xorriso reads back", () => {
  const files = {
    metaData: "m".repeat(2048),
    networkConfig: "é".repeat(3000),
    userData: "",
    vendorData: "v",
  };
  const { folder, info } = unpack(files);
  expect(info).toMatch(/Volume Id +: cidata\n/);
  const contents = readdirSync(folder).map((name) => [name, readFileSync(join(folder, name), "utf8")]);
  expect(Object.fromEntries(contents)).toEqual({
    "meta-data": files.metaData,
    "network-config": files.networkConfig,
    "user-data": files.userData,
    "vendor-data": files.vendorData,
  });
});

it("builds a config drive that xorriso unpacks and cloud-init's OpenStack reader takes", () => {
  const nic = {
    name: "lan",
    mac: "02:00:00:00:00:01",
    ipv4: "192.0.2.9/24",
    ipv6: "2001:db8::9/64",
    extra: {},
  };
  const cloudInit = { userData: SCRIPT, sshKeys: [KEY] };
  const input = { instanceId: "0123", hostname: "no", nics: [nic], cloudInit };
  const { folder, info } = unpack(undefined, buildConfigDrive(input, "hunter2"));
  expect(info).toMatch(/Volume Id +: config-2\n/);
  const read = `import json, sys
from cloudinit.sources.helpers.openstack import ConfigDriveReader, convert_net_json
drive = ConfigDriveReader(sys.argv[1]).read_v2()
network = convert_net_json(drive["networkdata"], {"${nic.mac}": "eth0"})
print(json.dumps([drive["metadata"], drive["userdata"].decode(), network["config"][0]["subnets"]]))`;
  expect(JSON.parse(run("/usr/bin/python3", "-c", read, folder))).toMatchObject([
    { "instance-id": "0123", "local-hostname": "no", public_keys: { "key-0": KEY } },
    SCRIPT,
    [{ address: "192.0.2.9" }, { address: "2001:db8::9" }],
  ]);
});

describe("cloud-init schema", () => {
  it.each([
    ["user-data", {}, undefined],
    ["user-data", { user: "root", sshKeys: [KEY], upgrade: true }, HASH],
    ["user-data", { sshKeys: [KEY] }, HASH],
    ["vendor-data", { user: "ops", sshKeys: [KEY], upgrade: false, userData: SCRIPT }, HASH],
  ])("accepts the %s of %j", (file, cloudInit, passwordHash) => {
    expect(validate(join(seed(cloudInit, { passwordHash }), file))).toContain("Valid");
  });

  it("does refuse a wrong file", () => {
    const folder = seed({ userData: "#cloud-config\npackage_upgrade: often\n" });
    expect(() => validate(join(folder, "user-data"))).toThrow("package_upgrade");
  });
});

describe("cloud-init's merging", () => {
  const settings = { user: "ops", sshKeys: [KEY], upgrade: true };
  const OWN_USERS = "#cloud-config\nusers: [{name: app}]\nssh_authorized_keys: [theirs]\n";
  const MIME = `Content-Type: multipart/mixed; boundary="b"\nMIME-Version: 1.0\n\n--b\nContent-Type: text/cloud-config\n\n${OWN_USERS}\n--b--\n`;

  it.each([
    ["no user-data", {}, {}],
    ["a script", { userData: SCRIPT }, { scripts: [SCRIPT] }],
    ["its own users and keys", { userData: OWN_USERS }, { users: { app: {} }, keys: [KEY, "theirs"] }],
    ["vendor-data", { userData: MIME, vendorData: SCRIPT }, { users: { app: {} }, scripts: [SCRIPT] }],
    ["MIME vendor-data", { userData: SCRIPT, vendorData: MIME }, { users: { app: {} } }],
    ["vendor-data turned off", { userData: "#cloud-config\nvendor_data: {enabled: false}\n" }, {}],
  ])("keeps our settings beside %s", (_, texts, theirs) => {
    const result = merged(seed({ ...settings, ...texts }, { passwordHash: HASH }));
    expect(result).toMatchObject({
      meta: { "instance-id": "0123", "local-hostname": "no" },
      users: { ops: { default: true, sudo: "ALL", hashed_passwd: HASH, lock_passwd: false } },
      keys: expect.arrayContaining([KEY]),
      config: { package_upgrade: true },
    });
    expect(result).toMatchObject(theirs);
  });

  it.each([OWN_USERS, MIME])("keeps a default user for our keys and password (%#)", (userData) => {
    expect(merged(seed({ sshKeys: [KEY], userData }, { passwordHash: HASH }))).toMatchObject({
      users: { app: {}, debian: { default: true } },
      keys: [KEY, "theirs"],
      config: { password: HASH, chpasswd: { expire: false } },
    });
  });
});

it("writes a network config that cloud-init's parser reads as meant", () => {
  const addresses = { ipv4: "192.0.2.10/24", gateway4: "192.0.2.1", ipv6: "2001:db8::10/64" };
  const nics = [{ name: "on", mac: "12:34:56:00:00:01", extra: {}, ...addresses }];
  const file = join(seed({}, { nics, dns: { servers: ["192.0.2.53"] } }), "network-config");
  const program = [
    "import json, sys, yaml",
    "from cloudinit.net.network_state import parse_net_config_data as parse",
    "json.dump(list(parse(yaml.safe_load(open(sys.argv[1]))).iter_interfaces()), sys.stdout)",
  ];
  expect(JSON.parse(run("/usr/bin/python3", "-c", program.join("\n"), file))).toMatchObject([
    {
      name: "on",
      mac_address: "12:34:56:00:00:01",
      subnets: [
        {
          address: "192.0.2.10",
          dns_nameservers: ["192.0.2.53"],
          routes: [{ gateway: "192.0.2.1", prefix: 0 }],
        },
        { address: "2001:db8::10", prefix: 64 },
      ],
    },
  ]);
});
