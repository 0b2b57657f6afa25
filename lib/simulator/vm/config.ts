import { createHash } from "node:crypto";
import { fail, reject } from "../errors";
import type { Call } from "../model/call";
import { wordFor, type Cluster } from "../model/cluster";
import type { Config, Vm } from "../model/state";
import { mapValues, omit } from "../records";
import { fieldOf, splitList } from "../schema/field";
import { readProperties } from "../schema/property-string";
import { AGENT, MEMORY, STORED_OPTIONS } from "../schema/vm-options";

export const PASSWORD_MASK = "**********";

export const isRunning = (vm: Vm): boolean => vm.power !== "stopped";
export const isTemplate = (config: Config): boolean => config.template === "1";
export const isWindows = (config: Config): boolean => config.ostype?.startsWith("w") ?? false;
export const hasAgent = (config: Config): boolean => readProperties(AGENT, config.agent).enabled === "1";
export const memoryOf = (config: Config): number =>
  Number(readProperties(MEMORY, config.memory).current ?? 512);
export const maxCpusOf = (config: Config): number => Number(config.sockets ?? 1) * Number(config.cores ?? 1);

export function hotplugFeatures({ hotplug = "1" }: Config): string[] {
  return hotplug === "1" ? ["network", "disk", "usb"] : splitList(hotplug);
}

/** The entries `net0`, `net1` and so on of one family, by index. */
export function entriesOf(config: Config, family: string): [string, string][] {
  const indexOf = (key: string): number => Number(key.slice(family.length) || Number.NaN);
  return Object.entries(config)
    .filter(([key]) => key.startsWith(family) && Number.isInteger(indexOf(key)))
    .toSorted(([a], [b]) => indexOf(a) - indexOf(b));
}

/** Every section of the config file. */
export const sectionsOf = (vm: Pick<Vm, "config" | "pending" | "snapshots">): Config[] => [
  vm.config,
  vm.pending,
  ...vm.snapshots.map(({ config }) => config),
];

export function snapshotOf(vm: Vm, name: string): Config {
  return (
    vm.snapshots.find((snapshot) => snapshot.name === name)?.config ??
    fail(`snapshot '${name}' does not exist`)
  );
}

/** Covers the whole file: pending changes, snapshots, description and lock. */
export function digestOf(vm: Vm): string {
  const hash = createHash("sha1");
  for (const section of [...sectionsOf(vm), vm.deletions]) {
    hash.update(JSON.stringify(section, Object.keys(section).toSorted()));
  }
  return hash.digest("hex");
}

export function assertDigest(cluster: Cluster, vm: Vm, digest: string | undefined): void {
  if (!digest || digest === digestOf(vm)) return;
  fail(`checksum ${cluster.release === 8 ? "missmatch" : "mismatch"} (file change by other user?)`);
}

/** The same check, in the words of containers and of moving a disk. */
export function assertNotModified(vm: Vm, digest: string | undefined): void {
  if (digest && digest !== digestOf(vm))
    fail("detected modified configuration - file changed by other user? Try again.");
}

export function assertUnlocked({ config, type }: Vm): void {
  if (config.lock) fail(`${wordFor({ type })} is locked (${config.lock})`);
}

export function assertUnprotected({ config }: Vm, refusal: string): void {
  if (config.protection === "1") fail(`${refusal} - protection mode enabled`);
}

export function rootOnlyFlag({ caller, params }: Call, name: string): boolean {
  if (params.flag(name) && !caller.isRoot) reject(name, "Only root may use this option.");
  return params.flag(name);
}

/** The config with its pending changes merged in. Like Proxmox's, it keeps a 0 whose deletion is pending. */
export function mergedConfig({ config, pending, deletions }: Vm): Config {
  const merged = { ...config, ...pending };
  return omit(merged, (key) => key in deletions && merged[key] !== "0");
}

function displayValue(key: string, value: string): string | number {
  if (key === "cipassword") return PASSWORD_MASK;
  const type = fieldOf(STORED_OPTIONS, key)?.type;
  return type === "integer" || type === "boolean" ? Number(value) : value;
}

export function displayConfig(vm: Vm, config: Config): Record<string, string | number> {
  return { ...mapValues(config, (value, key) => displayValue(key, value)), digest: digestOf(vm) };
}

export interface PendingRow {
  key: string;
  value?: string | number;
  pending?: string | number;
  /** 2 if the removal also erases the volume. */
  delete?: 1 | 2;
}

export function pendingRows(vm: Vm, display = displayValue): PendingRow[] {
  const rows = Object.keys({ ...vm.config, ...vm.pending }).map((key) => {
    const row: PendingRow = { key };
    const value = vm.config[key];
    const pending = vm.pending[key];
    if (value !== undefined) row.value = display(key, value);
    if (pending !== undefined) row.pending = display(key, pending);
    if (key in vm.deletions) row.delete = vm.deletions[key] ? 2 : 1;
    return row;
  });
  return [...rows, { key: "digest", value: digestOf(vm) }];
}
