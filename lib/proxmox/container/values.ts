import { isFirewallKey } from "../../kinds/firewall/spec";
import { diskProp } from "../../kinds/guest/declared";
import { BOOT_DISK } from "../../kinds/guest/spec";
import type { DeviceKind } from "../../slots/bus";
import { nearest } from "../../spec/wording";
import { toList } from "../codec/property-string";
import type { CheckedVm, Problem } from "../vm/check/checked-vm";
import { type Allowed, refusedValue, remedy, unknownOption, writtenValues } from "../vm/check/values";
import { configKeyOf } from "../vm/codec/settings";

type Table = Readonly<Record<string, readonly [type: string, allowed?: Allowed]>>;

const all = (type: string, keys: string): Table =>
  Object.fromEntries(toList(keys).map((key) => [key, [type]]));

const MOUNT_OPTION = "(?:discard|lazytime|noatime|nodev|noexec|nosuid)";

const OF_ROOT: Table = {
  ...all("boolean", "acl quota replicate ro shared"),
  ...all("text", "idmap path"),
  mountoptions: [
    "text",
    {
      form: new RegExp(`^${MOUNT_OPTION}(?:;${MOUNT_OPTION})*$`),
      fix: 'Use discard, lazytime, noatime, nodev, noexec or nosuid, with ";" between them.',
    },
  ],
};

/** Proxmox's schema for a container, by flat key. */
const SCHEMA: Readonly<Partial<Record<DeviceKind | "setting", Table>>> = {
  setting: {
    ...all(
      "boolean",
      `console debug onboot protection template unprivileged features.force_rw_sys features.fuse
      features.keyctl features.mknod features.nesting`,
    ),
    ...all("number", "cores memory swap startup.order startup.up startup.down"),
    ...all(
      "text",
      "description entrypoint env features.mount hookscript name nameserver pool searchdomain timezone",
    ),
    arch: ["text", "amd64 i386 arm64 armhf riscv32 riscv64"],
    cmode: ["text", "shell console tty"],
    cpulimit: ["number", [0, 8192]],
    cpuunits: ["number", [1, 10_000]],
    ostype: ["text", "debian devuan ubuntu centos fedora opensuse archlinux alpine gentoo nixos unmanaged"],
    tty: ["number", [0, 6]],
  },
  disk: { ...OF_ROOT, ...all("boolean", "backup keepattrs") },
  nic: {
    ...all("boolean", "firewall host-managed link_down"),
    ...all("text", "bridge gw gw6 ip ip6 macaddr name trunks"),
    mtu: ["number", [64, 65_535]],
    rate: ["number", [0]],
    tag: ["number", [1, 4094]],
  },
};

/** These have calls or checks of their own. */
const ELSEWHERE = new Set(["tags", "ha"]);

function isTimeZone(timeZone: string): boolean {
  try {
    return (
      timeZone === "host" || (/^[A-Z]/.test(timeZone) && Boolean(Intl.DateTimeFormat("en", { timeZone })))
    );
  } catch {
    return false;
  }
}

/** The keys and values that the schema would refuse, of those that the plan writes. */
export function containerValueProblems({ plan }: CheckedVm): Problem[] {
  return writtenValues(plan.steps).map(({ key, after: value, prop, kind }): Problem => {
    const table = prop === diskProp(BOOT_DISK) ? OF_ROOT : SCHEMA[kind ?? "setting"];
    if (!value || !table || (!kind && (ELSEWHERE.has(configKeyOf(key)) || isFirewallKey(key))))
      return undefined;
    const entry = Object.hasOwn(table, key) ? table[key] : undefined;
    if (!entry) return unknownOption({ key, prop }, nearest(key, Object.keys(table)));
    if (key === "timezone" && !isTimeZone(value))
      return refusedValue({ key, prop, after: value }, 'Use "host", or a zone such as "Europe/Vienna".');
    const [type, allowed] = entry;
    // Only within a property string does Proxmox take a word for a boolean.
    const isWord = type === "boolean" && !kind && !key.includes(".") && !/^[01]$/.test(value);
    return refusedValue({ key, prop, after: value }, isWord ? "Use 1 or 0." : remedy(value, type, allowed));
  });
}
