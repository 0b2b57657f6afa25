import { checkEncoding } from "../../../cloud-init/normalize";
import { type Diagnostic, type Report, reportTo, warning } from "../../../spec/diagnostic";
import { groupBy } from "../../../spec/group";
import { formatSize } from "../../../spec/size";
import { isToken } from "../../../spec/token";
import { suggest } from "../../../spec/wording";
import type { VmPlatform } from "../platform";
import { BOOT_DISK, type NamedDevice, type VmSpec } from "../spec";
import { nounOf } from "../words";
import { checkPin } from "./devices";

/** Adds the mistakes that lie between one VM's props to those that `diagnostics` already has. */
export function checkVm(spec: VmSpec, platform: VmPlatform, diagnostics: Diagnostic[]): void {
  // A device with a mistake may be missing from the spec, and should not then be called unknown.
  const hasAllDevices = diagnostics.length === 0;
  const report = reportTo(diagnostics, spec.path);

  checkName(spec, platform, report);
  checkMemory(spec, report);
  const own = platform.ownDevices(spec).filter(({ implicit }) => !implicit);
  const lists = new Map<string | undefined, readonly NamedDevice[]>([
    ["disks", spec.disks],
    ["nics", spec.nics ?? []],
    ["cdroms", spec.cdroms],
    ...groupBy(own, ({ list }) => list),
  ]);
  for (const [list = "", devices] of lists) checkDeviceNames(list, devices, report);
  for (const { pin, bus, prop } of own) checkPin(pin, [bus], prop, report);
  if (spec.nodes?.length === 0) {
    const fix = "List at least one, or leave it out.";
    report("node", { code: "prop-invalid", summary: "The list of nodes is empty.", fix });
  }
  if (hasAllDevices) {
    checkBootOrder(spec, [...lists.values()], report);
    checkWait(spec, report);
  }
  // Only a warning, since an imported VM may have had such notes all along.
  const garbled = checkEncoding(spec.description ?? "");
  if (garbled) {
    const { problem: summary, fix } = garbled;
    diagnostics.push(warning({ code: "text-garbled", path: spec.path, prop: "description", summary, fix }));
  }
}

function checkName(spec: VmSpec, platform: VmPlatform, report: Report): void {
  const { pattern, words } = platform.names;
  const name = spec.name ?? (spec.adopt ? undefined : spec.defaultName);
  if (spec.key === "") {
    const summary = 'This has no key: its path below the cluster is only "Default".';
    report(undefined, { code: "key-empty", summary, fix: "Give it another construct id." });
  } else if (name !== undefined && !pattern.test(name) && !isToken(name)) {
    report("name", {
      code: "name-invalid",
      summary: `"${name}"${spec.name === undefined ? ", made from the key," : ""} cannot be a ${nounOf(spec)}'s name.`,
      fix: `State a \`name\` that is ${words}.`,
    });
  }
}

function checkMemory({ balloon, memoryBytes }: VmSpec, report: Report): void {
  if (typeof balloon !== "number" || memoryBytes === undefined || balloon <= memoryBytes) return;
  report("balloon", {
    code: "balloon-above-memory",
    summary: `The balloon's floor of ${formatSize(balloon)} is above the memory of ${formatSize(memoryBytes)}.`,
    fix: "Lower the floor, or raise `memory`.",
  });
}

function checkDeviceNames(list: string, devices: readonly NamedDevice[], report: Report): void {
  const names = new Set<string>();
  for (const { name } of devices) {
    if (names.has(name)) {
      const summary = `The name "${name}" is used twice in ${list}.`;
      report(`${list}[${name}]`, { code: "name-duplicate", summary, fix: "Give each device its own." });
    }
    names.add(name);
  }
  if (list === "disks") names.add(BOOT_DISK);
  for (const device of devices) {
    const { name, formerly } = device;
    if (formerly === undefined) continue;
    const rival = devices.find((each) => each.formerly === formerly);
    const reason = names.has(formerly) ? "is still declared" : `is already renamed to "${rival?.name}"`;
    if (!names.has(formerly) && rival === device) continue;
    report(`${list}[${name}].formerly`, {
      code: "formerly-invalid",
      summary: `"${formerly}" ${reason}, so "${name}" cannot take its place.`,
      fix: "Remove `formerly`, or the other declaration.",
    });
  }
}

function checkBootOrder(spec: VmSpec, lists: readonly (readonly NamedDevice[])[], report: Report): void {
  if (!spec.bootOrder) return;
  const hasBootDisk = spec.bootDisk !== undefined || spec.source.kind !== "blank" || spec.adopt;
  const declared = lists.flatMap((devices) => [...new Set(devices.map(({ name }) => name))]);
  const names = hasBootDisk ? [BOOT_DISK, ...declared] : declared;
  for (const [index, name] of spec.bootOrder.entries()) {
    const refuse = (summary: string, fix: string): void =>
      report(`bootOrder[${index}]`, { code: "boot-order-invalid", summary, fix });
    const matches = names.filter((each) => each === name).length;
    if (matches === 0) refuse(`This VM has no device named "${name}".`, suggest(name, names));
    else if (matches > 1) refuse(`Devices of different kinds are named "${name}".`, "Rename one of them.");
    else if (spec.bootOrder.indexOf(name) < index) refuse(`"${name}" is listed twice.`, "List it once.");
  }
}

function checkWait({ waitFor, nics = [] }: VmSpec, report: Report): void {
  if (waitFor?.nics === "all") return;
  const names = nics.map((nic) => nic.name);
  for (const name of waitFor?.nics?.filter((each) => !names.includes(each)) ?? []) {
    const summary = `There is no NIC named "${name}".`;
    report("waitFor.nics", { code: "wait-invalid", summary, fix: suggest(name, names) });
  }
}
