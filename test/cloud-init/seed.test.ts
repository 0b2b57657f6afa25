import { describe, expect, it } from "vitest";
import { parse } from "yaml";
import { buildSeedImage } from "../../lib/cloud-init/iso";
import { networkConfig } from "../../lib/cloud-init/network";
import { cloudInitFiles } from "../../lib/cloud-init/seed";

const nic = (name, settings = {}) => ({ name, mac: "BC:24:11:00:00:01", extra: {}, ...settings });
const files = (cloudInit, nics = []) => cloudInitFiles({ instanceId: "id", hostname: "no", cloudInit, nics });
const read = (text) => parse(text, { version: "1.1" });

describe("cloudInitFiles", () => {
  it("writes the settings as user-data when there is no other", () => {
    const { metaData, userData, ...rest } = files({ user: "root", sshKeys: ["key"], upgrade: false });
    expect(read(metaData)).toEqual({ "instance-id": "id", "local-hostname": "no", "public-keys": ["key"] });
    expect(userData).toMatch(/^#cloud-config\n/);
    expect(read(userData)).toEqual({
      user: { name: "root" },
      disable_root: false,
      ssh_authorized_keys: ["key"],
      package_upgrade: false,
    });
    expect(rest).toEqual({});
  });

  it.each([
    [{ user: "ops" }, "#!/bin/sh\necho é\n"],
    [{ user: "ops" }, "#cloud-config\nusers: [{name: app}]\n"],
    [{ sshKeys: ["key"] }, "#cloud-config\nusers:\n  - default\n  - name: app\n"],
    [{ sshKeys: ["key"] }, "machine: {}\nusers: []\n"],
  ])("beside %j, leaves %j as typed", (settings, userData) => {
    expect(files({ ...settings, userData })).toMatchObject({
      userData,
      vendorData: expect.stringMatching(/^#cloud-config\n/),
    });
  });

  it("leaves vendor-data as typed when it has nothing to add", () => {
    const texts = { userData: "#!/bin/sh\n", vendorData: "#!/bin/bash\n" };
    expect(files(texts)).toMatchObject(texts);
  });

  it("gives the same image whatever the order of the NICs", () => {
    const nics = [nic("a", { ipv4: "dhcp" }), nic("b", { ipv6: "dhcp", mac: "BC:24:11:00:00:02" })];
    const image = (list) => buildSeedImage(files({}, list));
    expect(image(nics).equals(image(nics.toReversed()))).toBe(true);
    expect(image(nics).equals(image(nics.slice(1)))).toBe(false);
  });
});

describe("networkConfig", () => {
  const match = { macaddress: "bc:24:11:00:00:01" };

  it("configures the NICs that have addresses", () => {
    const nics = [
      nic("lan", { ipv4: "192.0.2.10/24", gateway4: "192.0.2.1", ipv6: "auto", mtu: 9000 }),
      nic("spare"),
      nic("wan", { ipv4: "203.0.113.9/32", gateway4: "198.51.100.1", mtu: 1 }),
    ];
    const nameservers = { addresses: ["192.0.2.53"] };
    expect(networkConfig({ nics, dns: { servers: ["192.0.2.53"], search: [] } }).ethernets).toEqual({
      lan: {
        match,
        nameservers,
        "accept-ra": true,
        addresses: ["192.0.2.10/24"],
        routes: [{ to: "0.0.0.0/0", via: "192.0.2.1" }],
        mtu: 9000,
      },
      wan: {
        match,
        nameservers,
        addresses: ["203.0.113.9/32"],
        routes: [{ to: "0.0.0.0/0", via: "198.51.100.1", metric: 2001, "on-link": true }],
      },
    });
  });

  it("keeps DHCP on the first NIC when only DNS is stated", () => {
    expect(networkConfig({ nics: [nic("lan")] })).toBeUndefined();
    expect(networkConfig({ nics: [nic("lan")], dns: { search: ["example.com"] } }).ethernets).toEqual({
      lan: { match, dhcp4: true, nameservers: { search: ["example.com"] } },
    });
  });
});
