import { type CloudInitSpec, hasAddress, type VmSpec } from "../kinds/guest/spec";
import { metaDataText } from "./meta-data";
import { appendCloudConfig } from "./mime";
import { networkConfig, type SeedNic } from "./network";
import { isTalosConfig, userDataFormat } from "./user-data";
import { toYaml } from "./yaml";

export interface SeedInput {
  readonly instanceId: string;
  readonly hostname: string;
  /** With the values of its Secrets filled in. */
  readonly cloudInit: CloudInitSpec<string>;
  readonly dns?: VmSpec["dns"];
  /** Inherited ones too: `dns` needs at least one NIC. */
  readonly nics: readonly SeedNic[];
  /** Even with no address to give: Talos takes its host name only from a seed that has this file. */
  readonly needsNetworkConfig?: boolean;
  /** From `hashPassword`. */
  readonly passwordHash?: string;
}

export interface CloudInitFiles {
  readonly metaData: string;
  readonly userData: string;
  readonly vendorData?: string;
  readonly networkConfig?: string;
}

type Settings = Record<string, unknown>;

/** The files of a NoCloud seed. The same input always gives the same text. */
export function cloudInitFiles(input: SeedInput): CloudInitFiles {
  const network = input.needsNetworkConfig ? spelledOutNetwork(input) : networkConfig(input);
  return {
    metaData: metaDataText(metaData(input), input.cloudInit.metaData),
    ...placeSettings(input),
    networkConfig: network && toYaml(network),
  };
}

const TALOS_LINK_SETTINGS = /\binterfaces"?:|^kind: *(?:Link|Bond|Bridge|VLAN|DHCPv[46])Config/m;

/** What the guest would do unasked: cloud-init runs DHCP on its first NIC, and Talos on all that its config leaves. */
function spelledOutNetwork({ nics, dns, cloudInit: { userData = "" } }: SeedInput): object | undefined {
  if (nics.some(hasAddress)) return networkConfig({ nics, dns });
  const isTalos = isTalosConfig(userData);
  const count = isTalos ? (TALOS_LINK_SETTINGS.test(userData) ? 0 : nics.length) : 1;
  const withDhcp = nics.slice(0, count).map((nic) => ({ ...nic, ipv4: "dhcp" }));
  return networkConfig({ nics: count > 0 ? withDhcp : nics, dns }) ?? { version: 2, ethernets: {} };
}

/** Keys given here are added to a user-data's own `ssh_authorized_keys`, which would hide ours in vendor-data. */
export function metaData({ instanceId, hostname, cloudInit }: SeedInput): Settings {
  return { "instance-id": instanceId, "local-hostname": hostname, "public-keys": keysOf(cloudInit) };
}

/**
 * Beside a user-data, our settings go in vendor-data, which cloud-init merges beneath it. So the user's text
 * stays as typed, and wins where both set one key. Only a text that would defeat that is wrapped instead.
 */
function placeSettings(input: SeedInput): Pick<CloudInitFiles, "userData" | "vendorData"> {
  const { user, userData, vendorData } = input.cloudInit;
  const settings = settingsOf(input);
  if (!userData?.trim()) return { userData: cloudConfig(settings), vendorData };
  if (Object.keys(settings).length === 0) return { userData, vendorData };

  const needsDefaultUser = user === undefined && Boolean(keysOf(input.cloudInit) ?? input.passwordHash);
  const mustWrap = /^vendor_data *:/m.test(userData) || (needsDefaultUser && dropsDefaultUser(userData));
  if (mustWrap && userDataFormat(userData) !== "headerless") {
    const ours = cloudConfig(needsDefaultUser ? { ...settings, users: ["default"] } : settings);
    return { userData: appendCloudConfig(userData, ours), vendorData };
  }
  const ours = cloudConfig(settings);
  return { userData, vendorData: vendorData?.trim() ? appendCloudConfig(vendorData, ours) : ours };
}

/** By pattern, as the text may be a template or a MIME message. A needless "yes" only costs the wrapping. */
function dropsDefaultUser(userData: string): boolean {
  return /^users *:/m.test(userData) && !/^(?: *- +|users *: *\[ *)default *(?:[,\]#]|$)/m.test(userData);
}

/** cloud-init would take any other hash in `password` for the password itself. */
const HASHES_KNOWN_TO_PASSWORD_KEY = /^\$(?:1|2a|2y|5|6)\$/;

/** `user` renames the image's default user, who keeps sudo, and has it made whatever `users` lists. */
function settingsOf({ cloudInit, passwordHash }: SeedInput): Settings {
  const { user: name, upgrade } = cloudInit;
  const settings: Settings = {};
  if (name !== undefined) settings.user = { name };
  if (name === "root") settings.disable_root = false;
  if (passwordHash !== undefined) {
    if (name === undefined && HASHES_KNOWN_TO_PASSWORD_KEY.test(passwordHash)) {
      settings.password = passwordHash;
      settings.chpasswd = { expire: false };
    } else {
      settings.user = { name, hashed_passwd: passwordHash, lock_passwd: false };
    }
  }
  if (keysOf(cloudInit)) settings.ssh_authorized_keys = cloudInit.sshKeys;
  if (upgrade !== undefined) settings.package_upgrade = upgrade;
  return settings;
}

function keysOf({ sshKeys }: CloudInitSpec): readonly string[] | undefined {
  return sshKeys?.length ? sshKeys : undefined;
}

function cloudConfig(settings: Settings): string {
  return `#cloud-config\n${toYaml(settings)}`;
}
