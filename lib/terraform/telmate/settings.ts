import { SETTINGS } from "../../proxmox/vm/props/settings";
import { isArm } from "../../proxmox/vm/rules/machine";
import { isObject } from "../../spec/declaration";
import { formatSize, GiB, MiB } from "../../spec/size";
import { type NativeVm, type Part, unlessStated } from "../native/provider";
import { storageFor } from "./drives";
import { type ExtraKeys, FLAG, matching, TEXT, translateExtra, type ValueType, wholeUpTo } from "./extra";
import { isClone, keepFirst } from "./origin";
import { emitRows } from "./rows";

/* The provider writes a default of its own for whatever the JSON leaves out, so ours are spelled out. */

const DEFAULT_MEMORY_BYTES = 2 * GiB;

const MOST_CPUS = 8192;

/** In rising ranges, as the provider reads it back. Any other spelling would be a change for ever. */
const CPU_SET: ValueType = {
  words: 'a list of CPUs such as "0-3,8"',
  convert(text) {
    const ranges = text.split(",").map((range) => /^(\d+)(?:-(\d+))?$/.exec(range));
    const bounds = ranges.map((match) => [Number(match?.[1]), Number(match?.[2] ?? match?.[1])] as const);
    if (!bounds.every(([first, last]) => first <= last && last < MOST_CPUS)) return undefined;
    const merged: [first: number, last: number][] = [];
    for (const [first, last] of bounds.toSorted(([a], [b]) => a - b)) {
      const previous = merged.at(-1);
      if (previous && first <= previous[1] + 1) previous[1] = Math.max(previous[1], last);
      else merged.push([first, last]);
    }
    return merged.map((range) => [...new Set(range)].join("-")).join();
  },
};

const SNIPPETS = matching(
  'snippets such as "user=local:snippets/a.yaml", with letters, digits, spaces and "_-./" in their paths',
  /^(?:(?:meta|network|user|vendor)=[^:,]+:[\w ./-]{1,256}(?:,|$))*$/,
);

const CPU_KEYS: ExtraKeys = {
  affinity: ["affinity", CPU_SET],
  cpulimit: ["limit", wholeUpTo(128)],
  cpuunits: ["units", wholeUpTo(262_144)],
  numa: ["numa", FLAG],
  vcpus: ["vcores", wholeUpTo(512)],
};
const VM_KEYS: ExtraKeys = {
  args: ["args", TEXT],
  cicustom: ["cicustom", SNIPPETS],
  hotplug: ["hotplug", TEXT],
  kvm: ["kvm", FLAG],
  tablet: ["tablet", FLAG],
};

export function settings(vm: NativeVm): Part {
  const { spec, report } = vm;
  const { serialPort, extra = {} } = spec.proxmox ?? {};
  const cpuExtra = Object.entries(extra).filter(([key]) => Object.hasOwn(CPU_KEYS, key));
  const balloon = balloonOf(vm);
  const base = {
    cpu: translateExtra(Object.fromEntries(cpuExtra), CPU_KEYS, "proxmox.extra", report),
    balloon: balloon / MiB,
    // The provider would take the template's port away, and a resized cloud image panics without one.
    serial: (serialPort ?? isClone(vm)) ? [{ id: 0, type: "socket" }] : undefined,
    // Even empty: without this block the plan never empties.
    startup_shutdown: {},
  };
  const { attributes, ignored } = emitRows(SETTINGS, { ...spec, memory: spec.memoryBytes }, report, { base });
  const { cpu } = attributes;
  const needsArmCpu = isArm(spec, undefined) && spec.proxmox?.cpuType === undefined;
  return {
    attributes: needsArmCpu && isObject(cpu) ? { ...attributes, cpu: { ...cpu, type: "host" } } : attributes,
    ignored: [...ignored, ...unlessStated(spec.balloon ?? spec.memoryBytes, "balloon")],
    madeWith: { balloon: balloon === 0 ? "off" : undefined },
  };
}

/** The floor in bytes. The provider cannot leave it unset, but a floor of all the memory means the same. */
function balloonOf({ spec, before, report }: NativeVm): number {
  const { balloon, memoryBytes = DEFAULT_MEMORY_BYTES } = spec;
  const floor = balloon === undefined || balloon === true ? memoryBytes : balloon || 0;
  if (floor > memoryBytes) {
    report.missing("memory", `the memory, to go with a floor of ${formatSize(floor)}`, "State `memory`.");
  }
  const wasOff = before?.madeWith?.balloon === "off";
  if (before && wasOff !== (floor === 0) && spec.power !== "stopped") {
    const fix = 'If the deploy fails with "needs to be rebooted", restart the VM and deploy again.';
    report.differs("balloon", "may fail to add or remove the balloon device of a running VM", fix);
  }
  return floor;
}

export function firmware(vm: NativeVm): Part {
  const { spec } = vm;
  const madeWith = {
    firmware: keepFirst(vm, "firmware", spec.secureBoot ? "uefi" : spec.firmware) ?? "bios",
    secureBoot: keepFirst(vm, "secureBoot", spec.secureBoot?.toString()) ?? "false",
    tpm: keepFirst(vm, "tpm", spec.tpm?.toString()) ?? "false",
  };
  const isUefi = madeWith.firmware === "uefi";
  const keys = madeWith.secureBoot === "true";
  return {
    attributes: {
      bios: isUefi ? "ovmf" : "seabios",
      efidisk: isUefi
        ? { storage: storageFor(vm, "firmware"), efitype: "4m", pre_enrolled_keys: keys }
        : undefined,
      tpm_state: madeWith.tpm === "true" ? { storage: storageFor(vm, "tpm"), version: "v2.0" } : undefined,
    },
    ignored: ["efidisk", "tpm_state", ...unlessStated(spec.firmware ?? spec.secureBoot, "bios")],
    madeWith,
  };
}

export function highAvailability({ spec: { proxmox, power }, report }: NativeVm): Part {
  if (!proxmox?.ha) return {};
  if (power === "unmanaged")
    report.unsupported("proxmox.ha", "would have HA start a VM whose power is unmanaged", "State `power`.");
  return { attributes: { hastate: power === "stopped" ? "stopped" : "started" } };
}

export function extraSettings(vm: NativeVm): Part {
  const entries = Object.entries(vm.spec.proxmox?.extra ?? {}).filter(
    ([key]) => !Object.hasOwn(CPU_KEYS, key),
  );
  const extra = Object.fromEntries(entries);
  return {
    attributes: translateExtra(extra, VM_KEYS, "proxmox.extra", vm.report),
    ignored: ["cicustom"],
    madeWith: { cicustom: keepFirst(vm, "cicustom", String(extra.cicustom ?? ""), "proxmox.extra.cicustom") },
  };
}
