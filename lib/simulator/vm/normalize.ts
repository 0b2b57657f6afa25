import { randomUUID } from "node:crypto";
import { fail, reject } from "../errors";
import type { Cluster } from "../model/cluster";
import type { Config } from "../model/state";
import { isFileName, splitVolid } from "../model/volume-name";
import { each, mapValues } from "../records";
import { checkValue, fieldOf, splitList } from "../schema/field";
import { percentDecode } from "../schema/formats";
import { readProperties } from "../schema/property-string";
import { VM_OPTIONS } from "../schema/vm-options";
import { isCdrom, isDriveSlot, newDiskRequest, parseDrive, printDrive, without, type Drive } from "./drive";
import { isNicSlot, parseNic, printNic } from "./nic";

/** The most that a cgroup's CPU weight can be. */
export const MAX_CPU_UNITS = 10_000;

export function normalizeTags(cluster: Cluster, tags: string): string {
  const style = readProperties({}, cluster.options["tag-style"]);
  const unique = [...new Set(splitList(style["case-sensitive"] === "1" ? tags : tags.toLowerCase()))];
  return (style.ordering === "config" ? unique : unique.toSorted()).join(";");
}

/** A key's data begins with the length and the name of its type. */
function isPublicKey(line: string): boolean {
  const [, type, data] = /(?:^|\s)((?:ssh|ecdsa|sk)-\S+)\s+([A-Za-z0-9+/]+=*)(?:\s|$)/.exec(line) ?? [];
  if (!type || !data) return false;
  return Buffer.from(data, "base64").toString("latin1", 4, 4 + type.length) === type;
}

export function checkSshKeys(keys: string): void {
  const lines = keys.split("\n");
  if (!lines.every((line) => /^\s*(#|$)/.test(line) || isPublicKey(line)))
    fail("SSH public key validation error");
}

/** Proxmox converts `bps` to `mbps` through a bug that always yields zero. */
function mangleThrottles(drive: Drive): Drive {
  const inBytes = ["bps", "bps_rd", "bps_wr"].filter((option) => option in drive);
  const inMegabytes = inBytes.map((option) => `m${option}`);
  return { ...without(drive, ...inBytes), ...each(inMegabytes, "0.000") };
}

function normalizeDrive(slot: string, value: string): string {
  const drive = mangleThrottles(parseDrive(slot, value));
  if (["iops", "mbps"].some((total) => drive[total] && (drive[`${total}_rd`] || drive[`${total}_wr`]))) {
    reject(slot, "unable to parse drive options");
  }
  if (drive["import-from"] && newDiskRequest(drive)?.gibibytes !== 0) {
    reject(slot, "'import-from' requires special syntax - use <storage ID>:0,import-from=<source>");
  }
  if (drive.file === "none" || drive.file === "cdrom") drive.media ??= "cdrom";
  if (isFileName("iso", splitVolid(drive.file)?.volname ?? "") && !isCdrom(drive)) {
    reject(slot, "explicit 'media=cdrom' is required for iso images");
  }
  return printDrive(drive);
}

function normalizeValue(cluster: Cluster, key: string, value: string): string {
  if (key === "description") return value.trimEnd();
  if (/[\r\n]/.test(value)) fail(`unable to parse value of '${key}' - property contains a line feed`);
  if (isDriveSlot(key)) return normalizeDrive(key, value);
  if (isNicSlot(key)) return printNic(cluster, parseNic(value));
  if (key === "vmgenid" && value === "1") return randomUUID();
  if (key === "cpuunits") return String(Math.min(Number(value), MAX_CPU_UNITS));
  if (key === "sshkeys") checkSshKeys(percentDecode(value));
  return fieldOf(VM_OPTIONS, key)?.type === "integer" ? String(Number(value)) : value;
}

/** Options as create and update rewrite them before anything is stored. */
export function normalizeOptions(cluster: Cluster, { cdrom, smp, ...options }: Config): Config {
  if (cdrom !== undefined) options.ide2 = /(^|,)media=/.test(cdrom) ? cdrom : `${cdrom},media=cdrom`;
  if (smp !== undefined) options.sockets = smp;
  return mapValues(options, (value, key) => normalizeValue(cluster, key, value));
}

/** A value after the config file is written and read again: an empty one becomes a space, or is lost. */
export function asStored({ release }: Cluster, key: string, value: string): string | undefined {
  if (key === "description") return value;
  if (value.trim() !== "") return value.trim();
  const field = fieldOf(VM_OPTIONS, key);
  return field && checkValue(field, " ", { path: key, release }) ? undefined : " ";
}

/** Perl takes these two for no description at all. */
export function dropEmptyDescription(config: Config): void {
  if (config.description === "" || config.description === "0") delete config.description;
}
