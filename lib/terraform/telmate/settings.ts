import { formatSize, GiB, MiB } from "../../spec/size";
import { type NativeVm, type Part, unlessStated } from "../native/provider";
import { storageFor } from "./drives";
import { type ExtraKeys, translateExtra } from "./extra";
import { isClone, keepFirst } from "./origin";

/* The provider writes a default of its own for whatever the JSON leaves out, so ours are spelled out. */

const DEFAULTS = { cores: 2, memoryBytes: 2 * GiB, cpuType: "x86-64-v2-AES", scsihw: "virtio-scsi-single" };

const CPU_KEYS: ExtraKeys = {
  affinity: ["affinity", "text"],
  cpulimit: ["limit", "number"],
  cpuunits: ["units", "number"],
  numa: ["numa", "flag"],
  vcpus: ["vcores", "number"],
};
const VM_KEYS: ExtraKeys = {
  args: ["args", "text"],
  cicustom: ["cicustom", "text"],
  hotplug: ["hotplug", "text"],
  kvm: ["kvm", "flag"],
  tablet: ["tablet", "flag"],
};

export function hardware(vm: NativeVm): Part {
  const { spec, report } = vm;
  const { cpuType, sockets, machine, osType, scsiController, serialPort, extra = {} } = spec.proxmox ?? {};
  const cpuExtra = Object.entries(extra).filter(([key]) => Object.hasOwn(CPU_KEYS, key));
  // The provider would take the template's port away, and a resized cloud image panics without one.
  const hasSerialPort = serialPort ?? isClone(vm);
  const balloon = balloonOf(vm);
  return {
    attributes: {
      cpu: {
        cores: spec.cores ?? DEFAULTS.cores,
        sockets: sockets ?? 1,
        type: cpuType ?? DEFAULTS.cpuType,
        ...translateExtra(Object.fromEntries(cpuExtra), CPU_KEYS, "proxmox.extra", report),
      },
      memory: (spec.memoryBytes ?? DEFAULTS.memoryBytes) / MiB,
      balloon: balloon / MiB,
      scsihw: scsiController ?? DEFAULTS.scsihw,
      agent: Number(spec.agent ?? true),
      machine: machine === "i440fx" ? "pc" : machine,
      qemu_os: osType,
      serial: hasSerialPort ? [{ id: 0, type: "socket" }] : undefined,
    },
    ignored: [
      ...unlessStated(spec.cores, "cpu[0].cores"),
      ...unlessStated(sockets, "cpu[0].sockets"),
      ...unlessStated(cpuType, "cpu[0].type"),
      ...unlessStated(spec.memoryBytes, "memory"),
      ...unlessStated(spec.balloon ?? spec.memoryBytes, "balloon"),
      ...unlessStated(scsiController, "scsihw"),
      ...unlessStated(spec.agent, "agent"),
    ],
    settled: { balloon: balloon === 0 ? "off" : undefined },
  };
}

/** The floor in bytes. The provider cannot leave it unset, but a floor of all the memory means the same. */
function balloonOf({ spec, before, report }: NativeVm): number {
  const { balloon, memoryBytes = DEFAULTS.memoryBytes } = spec;
  const floor = typeof balloon === "number" ? balloon : balloon === false ? 0 : memoryBytes;
  if (floor > memoryBytes) {
    report.missing("memory", `the memory, to go with a floor of ${formatSize(floor)}`, "State `memory`.");
  }
  const wasOff = before?.settled?.balloon === "off";
  if (before && wasOff !== (floor === 0) && spec.power !== "stopped") {
    const fix = 'If the deploy fails with "needs to be rebooted", restart the VM and deploy again.';
    report.differs("balloon", "may fail to add or remove the balloon device of a running VM", fix);
  }
  return floor;
}

export function firmware(vm: NativeVm): Part {
  const { spec } = vm;
  const settled = {
    firmware: keepFirst(vm, "firmware", spec.secureBoot ? "uefi" : spec.firmware) ?? "bios",
    secureBoot: keepFirst(vm, "secureBoot", spec.secureBoot?.toString()) ?? "false",
    tpm: keepFirst(vm, "tpm", spec.tpm?.toString()) ?? "false",
  };
  const isUefi = settled.firmware === "uefi";
  const keys = settled.secureBoot === "true";
  return {
    attributes: {
      bios: isUefi ? "ovmf" : "seabios",
      efidisk: isUefi
        ? { storage: storageFor(vm, "firmware"), efitype: "4m", pre_enrolled_keys: keys }
        : undefined,
      tpm_state: settled.tpm === "true" ? { storage: storageFor(vm, "tpm"), version: "v2.0" } : undefined,
    },
    ignored: ["efidisk", "tpm_state", ...unlessStated(spec.firmware ?? spec.secureBoot, "bios")],
    settled,
  };
}

export function membership({ spec, report }: NativeVm): Part {
  const { pool, ha, startup, protection } = spec.proxmox ?? {};
  for (const key of ["maxRestart", "maxRelocate"] as const) {
    if (ha && ha[key] !== undefined) report.unsupported(`proxmox.ha.${key}`, "has no such setting");
  }
  if (ha && spec.power === "unmanaged") {
    report.unsupported("proxmox.ha", "would have HA start a VM whose power is unmanaged", "State `power`.");
  }
  return {
    attributes: {
      pool,
      protection,
      hastate: ha ? (spec.power === "stopped" ? "stopped" : "started") : undefined,
      hagroup: ha ? ha.group : undefined,
      // Even empty: without this block the plan never empties.
      startup_shutdown: {
        order: startup?.order,
        startup_delay: startup?.upSeconds,
        shutdown_timeout: startup?.downSeconds,
      },
    },
  };
}

export function extraSettings(vm: NativeVm): Part {
  const entries = Object.entries(vm.spec.proxmox?.extra ?? {}).filter(
    ([key]) => !Object.hasOwn(CPU_KEYS, key),
  );
  const extra = Object.fromEntries(entries);
  return {
    attributes: translateExtra(extra, VM_KEYS, "proxmox.extra", vm.report),
    ignored: ["cicustom"],
    settled: { cicustom: keepFirst(vm, "cicustom", String(extra.cicustom ?? ""), "proxmox.extra.cicustom") },
  };
}
