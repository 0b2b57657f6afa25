import type { Values } from "../../../kinds/guest/record";
import { formatSize, MiB, parseSize } from "../../../spec/size";
import { parseProperties, printProperties, toList } from "../../codec/property-string";

/*
 * Config keys as flat settings, so that one sub-option can be managed and its neighbours left alone:
 * `cpu: host,flags=+aes` is `cpu` and `cpu.flags`, and `tags: a;b` is `tags.a` and `tags.b`.
 */

/** The keys that hold property strings, without their index, and the sub-option that may stand bare. */
const DEFAULT_KEYS: ReadonlyMap<string, string> = new Map(
  Object.entries({
    agent: "enabled",
    "amd-sev": "type",
    audio0: "device",
    boot: "legacy",
    cicustom: "",
    cpu: "cputype",
    efidisk0: "file",
    features: "",
    hostpci: "host",
    "intel-tdx": "type",
    ipconfig: "",
    ivshmem: "",
    machine: "type",
    memory: "current",
    rng0: "source",
    smbios1: "",
    spice_enhancements: "",
    tpmstate0: "file",
    usb: "host",
    vga: "type",
    virtiofs: "dirid",
    watchdog: "model",
  }),
);

export const DEFAULT_CPU = "kvm64";

const IN_MEBIBYTES = new Set(["memory", "balloon", "swap"]);

/** Stands for the volume of `efidisk0` and `tpmstate0`, whose name is not ours to choose. */
export const PRESENT = "present";
export const isStateVolumeKey = (key: string): boolean => key === "efidisk0" || key === "tpmstate0";

export const configKeyOf = (settingKey: string): string => settingKey.split(".", 1)[0] ?? settingKey;

function defaultKeyOf(key: string): string | undefined {
  if (!/\d$/.test(key)) return DEFAULT_KEYS.get(key);
  if (/^numa\d+$/.test(key)) return "";
  return DEFAULT_KEYS.get(key) ?? DEFAULT_KEYS.get(key.replace(/\d+$/, ""));
}

export function flattenSetting(key: string, text: string): [key: string, value: string][] {
  // Proxmox stores an empty string as one space.
  if (text.trim() === "") return [];
  if (key === "tags") return toList(text).map((tag) => [tagKey(tag), tag]);
  if (key === "sshkeys") return [[key, decodeSshKeys(text)]];
  if (key === "startup")
    return Object.entries(parseProperties(text, "order")).map(([sub, value]) => [`${key}.${sub}`, value]);

  const defaultKey = defaultKeyOf(key);
  if (defaultKey === undefined) return [[key, withUnit(key, text)]];
  return Object.entries(parseProperties(text, defaultKey)).map(([sub, value]) =>
    sub === defaultKey
      ? [key, isStateVolumeKey(key) ? PRESENT : withUnit(key, value)]
      : [`${key}.${sub}`, value],
  );
}

/** The value of one config key, from all the flat settings. Undefined if nothing is left of it. */
export function joinSetting(key: string, settings: Values): string | undefined {
  let main = settings[key];
  const subs = Object.entries(settings).flatMap(([each, value]): [string, string][] =>
    each.startsWith(`${key}.`) ? [[each.slice(key.length + 1), value]] : [],
  );
  if (main === undefined && subs.length === 0) return undefined;
  // Proxmox takes no option of these two without the main value, so its default is spelled out.
  if (key === "agent") main ??= "0";
  if (key === "cpu") main ??= DEFAULT_CPU;
  if (key === "tags") return subs.map(([, tag]) => tag).join(";");
  if (key === "sshkeys") return encodeURIComponent(main ?? "");

  const defaultKey = key === "startup" ? "" : defaultKeyOf(key);
  if (defaultKey === undefined) return main === undefined ? undefined : withoutUnit(key, main);
  const bare: [string, string][] = main === undefined ? [] : [[defaultKey, withoutUnit(key, main)]];
  return printProperties(Object.fromEntries([...bare, ...subs]), defaultKey);
}

export const tagKey = (tag: string): string => `tags.${tag.toLowerCase()}`;

/** Finds an owner's VMs in the cluster's listing. It proves nothing: the record does. */
export const indexTag = (owner: string): string =>
  `slotwise-${owner.toLowerCase().replace(/[^a-z0-9_.-]+/g, "-")}`;

function withUnit(key: string, text: string): string {
  return IN_MEBIBYTES.has(key) && Number(text) > 0 ? formatSize(Number(text) * MiB) : text;
}

function withoutUnit(key: string, value: string): string {
  const bytes = IN_MEBIBYTES.has(key) ? parseSize(value) : undefined;
  return bytes === undefined ? value : String(bytes / MiB);
}

function decodeSshKeys(text: string): string {
  const decoded = text.replace(/(?:%[0-9a-f]{2})+/gi, (run) =>
    Buffer.from(run.replaceAll("%", ""), "hex").toString(),
  );
  return decoded
    .split(/\r?\n/)
    .map((line) => line.trim())
    .filter(Boolean)
    .join("\n");
}
