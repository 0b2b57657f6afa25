import type { ObservedVm } from "../../../kinds/guest/observed";
import type { Values } from "../../../kinds/guest/record";
import type { Step } from "../../../kinds/guest/step";
import type { Code } from "../../../spec/codes";
import type { Finding } from "../../../spec/diagnostic";
import { formatSize, GiB, MiB, parseSize } from "../../../spec/size";
import { parseBoolean } from "../../codec/property-string";
import { busOf } from "../codec/devices";
import { configKeyOf } from "../codec/settings";
import { hotplugFlags } from "../props/hotplug";
import { type Hardware, hardwareAfter, hasArmCpu, machineVersion, type Part, propOfPart } from "./hardware";
import { isWindowsType } from "./machine";
import { IMPLIED_SETTINGS } from "./settings";

/* What Proxmox or QEMU refuse by the config alone. Most of it is stored without a word, and fails the next start. */

const CPUS_OF_32_BITS = new Set("486 pentium pentium2 pentium3 coreduo athlon kvm32 qemu32".split(" "));
const MACHINE =
  /^(?:pc|q35|pc(?:-i440fx|-q35)?-\d+(?:\.\d+)+(?:\+pve\d+)?(?:\.pxe)?|virt(?:-\d+(?:\.\d+)+)?(?:\+pve\d+)?)$/;
const MANY_USB_SYSTEMS = new Set(["l26", "win8", "win10", "win11"]);
const LEAST_MTU = 576;

type Findings = Generator<Finding>;

function refusal(prop: string, summary: string, fix: string, code: Code = "cannot-start"): Finding {
  return { code, prop, summary, fix };
}

const extra = (key: string): string => `proxmox.extra.${key}`;

/** All that stands in the way if the plan starts the VM. Otherwise, what the plan itself brings in. */
export function startRefusals(live: ObservedVm, steps: readonly Step[]): Finding[] {
  const all = [...obstacles(hardwareAfter(live, steps))];
  if (all.length === 0 || steps.some(({ type }) => type === "start")) return all;
  const known = new Set(Array.from(obstacles(hardwareAfter(live, [])), ({ summary }) => summary));
  return all.filter(({ summary }) => !known.has(summary));
}

function* obstacles(hardware: Hardware): Findings {
  const { settings, parts } = hardware;
  yield* cpuObstacles(settings);
  yield* machineObstacles(settings);
  yield* memoryObstacles(settings);
  for (const part of parts) {
    for (const finding of partObstacles(part, hardware))
      yield { ...finding, prop: [propOfPart(part), finding.prop].filter(Boolean).join(".") };
  }
}

function* cpuObstacles(settings: Values): Findings {
  const { cores = "1", sockets = "1", vcpus, cpu = "", bios, kvm } = settings;
  const most = Number(cores) * Number(sockets);
  if (Number(vcpus) > most) {
    const summary = `${vcpus} vcpus are more than its cores and sockets give, which is ${most}.`;
    yield refusal(extra("vcpus"), summary, "Lower `vcpus`, or raise `cores`.");
  }
  if (bios === "ovmf" && CPUS_OF_32_BITS.has(cpu))
    yield refusal("proxmox.cpuType", `UEFI needs a 64-bit CPU, and ${cpu} has 32.`, "State another type.");
  if (cpu === "host" && parseBoolean(kvm) === false)
    yield refusal("proxmox.cpuType", "The CPU type host needs KVM, which is turned off.", 'State "max".');
  if (hasArmCpu(settings) && /^(?:x86-64|kvm64$|qemu64$)/.test(cpu))
    yield refusal(
      "proxmox.cpuType",
      `An aarch64 VM cannot have the CPU type ${cpu}.`,
      'State "max", or leave it out.',
    );
  if (hasArmCpu(settings) && hotplugFlags(settings.hotplug).includes("cpu") && Number(vcpus ?? most) > 1)
    yield refusal("proxmox.hotplug", "An aarch64 VM has no CPU hot-plug.", "Leave `cpu` out.");
  for (const key of ["amd-sev", "intel-tdx"].filter((each) => each in settings && bios !== "ovmf"))
    yield refusal(extra(key), `${key} needs UEFI.`, 'State firmware: "uefi".');
}

function* machineObstacles(settings: Values): Findings {
  const { machine, "machine.viommu": viommu, "machine.aw-bits": width, vga, "vga.memory": video } = settings;
  const prop = "proxmox.machine";
  if (machine !== undefined && !MACHINE.test(machine))
    yield refusal(
      prop,
      `Proxmox has no machine "${machine}".`,
      'Use "q35", "i440fx", or a version such as "pc-q35-9.0".',
    );
  else if (
    machine !== undefined &&
    settings.arch !== undefined &&
    machine.startsWith("virt") !== hasArmCpu(settings)
  )
    yield refusal(prop, `The machine ${machine} is not for ${settings.arch}.`, "Leave `machine` out.");
  if (settings["vga.clipboard"] === "vnc" && /^(?:serial|none)/.test(vga ?? ""))
    yield refusal(extra("vga"), "A clipboard needs a display.", "Leave it out.", "value-refused");
  for (const key of ["serial1", "serial2", "serial3"].filter(
    (each) => each in settings && hasArmCpu(settings),
  ))
    yield refusal(extra(key), "An aarch64 VM has one serial port at most.", "Remove it.");
  for (const [key, value] of Object.entries(settings)) {
    if (key.endsWith(".expose-acl") && parseBoolean(value) && isWindowsType(settings.ostype))
      yield refusal(
        extra(configKeyOf(key)),
        "Windows cannot mount a share with ACLs.",
        "Leave `expose-acl` out.",
      );
  }
  if (viommu === "intel" && !machine?.includes("q35"))
    yield refusal(prop, "Intel's vIOMMU needs a q35 machine.", 'State machine: "q35".', "needs-q35");
  if (width !== undefined && (viommu === undefined || (viommu === "intel" && !["39", "48"].includes(width))))
    yield refusal(
      extra("machine"),
      "aw-bits needs a vIOMMU, and with Intel's it is 39 or 48.",
      "Correct it.",
    );
  if (vga === "cirrus" && video !== undefined && !["4", "8", "16"].includes(video))
    yield refusal(extra("vga"), `A cirrus display cannot have ${video} MiB.`, "Use 4, 8 or 16.");
}

function* memoryObstacles(settings: Values): Findings {
  const { hugepages, numa } = settings;
  const memory = parseSize(settings.memory ?? IMPLIED_SETTINGS.memory ?? "") ?? 0;
  const keys = new Set(Object.keys(settings).map(configKeyOf));
  const nodes = [...keys].filter((key) => /^numa\d+$/.test(key));
  if (hotplugFlags(settings.hotplug).includes("memory")) {
    const code = "memory-hotplug";
    const pluggable = roundUpToModules(memory);
    const rival = [...nodes, ...[...keys].filter((key) => key.startsWith("virtiofs"))][0];
    if (!parseBoolean(numa))
      yield refusal("proxmox.hotplug", "Memory hot-plug needs NUMA.", "Add `numa: true` beside it.", code);
    else if (memory !== pluggable) {
      const summary = `With hot-plug, memory comes in modules, which cannot add up to ${formatSize(memory)}.`;
      yield refusal("memory", summary, `Use ${formatSize(pluggable)}.`, code);
    }
    if (rival)
      yield refusal(extra(rival), `Memory hot-plug does not go with ${rival}.`, "Drop one of them.", code);
  }
  if (hugepages !== undefined) {
    const page = (hugepages === "1024" ? 1024 : 2) * MiB;
    if (!parseBoolean(numa)) yield refusal(extra("hugepages"), "Huge pages need NUMA.", "Add `numa: true`.");
    if (memory % page !== 0)
      yield refusal(
        "memory",
        `${formatSize(memory)} is no multiple of a huge page of ${formatSize(page)}.`,
        "Round it.",
      );
  }
  if (nodes.length === 0 || !parseBoolean(numa)) return;
  for (const node of nodes) {
    const has = (option: string): boolean => `${node}.${option}` in settings;
    const needed = ["memory", "cpus", ...(has("hostnodes") ? ["policy"] : hugepages ? ["hostnodes"] : [])];
    for (const option of needed.filter((each) => !has(each)))
      yield refusal(extra(node), `${node} lacks its ${option}.`, "State that too.");
  }
  const total = nodes.reduce((sum, node) => sum + Number(settings[`${node}.memory`] ?? 0) * MiB, 0);
  if (total > 0 && total !== memory) {
    const summary = `Its NUMA nodes have ${formatSize(total)} together, and the VM has ${formatSize(memory)}.`;
    yield refusal("memory", summary, "Make them equal.");
  }
}

/** 1G is fixed. Then come banks of 32 modules, which start at 512M and double with each bank. */
function roundUpToModules(bytes: number): number {
  let total = GiB;
  for (let index = 0; total < bytes; index++) total += 512 * MiB * 2 ** Math.floor(index / 32);
  return total;
}

function* partObstacles(part: Part, hardware: Hardware): Findings {
  const { kind, slot, options } = part;
  const { settings } = hardware;
  if (kind === "disk") yield* diskObstacles(options);
  const longestSerial = (machineVersion(settings.machine) ?? 1000) >= 1000 ? 36 : 20;
  if (busOf(slot) === "scsi" && (options.serial?.length ?? 0) > longestSerial)
    yield refusal(
      "serial",
      `A SCSI disk's serial has at most ${longestSerial} characters here.`,
      "Shorten it.",
    );
  if (kind === "pci") yield* pciObstacles(part, hardware);
  if (
    kind === "nic" &&
    Number(options.mtu) > 1 &&
    Number(options.mtu) < LEAST_MTU &&
    (options.model ?? "virtio") === "virtio"
  )
    yield refusal(
      "mtu",
      `An MTU of ${options.mtu} is below IP's least, ${LEAST_MTU}.`,
      "Use more, or 1 for the bridge's.",
    );
  const hasManyPorts =
    MANY_USB_SYSTEMS.has(settings.ostype ?? "") && (machineVersion(settings.machine) ?? 701) >= 701;
  if (kind === "usb" && Number(slot.slice("usb".length)) >= 5 && !hasManyPorts) {
    const summary = `${slot} needs an osType of l26 or from win8 on, and a machine from version 7.1 on.`;
    yield refusal("", summary, "State them, or use at most 5 USB devices.");
  }
}

function* diskObstacles(options: Values): Findings {
  if (options.aio === "native" && ["writeback", "writethrough", "unsafe"].includes(options.cache ?? ""))
    yield refusal(
      "aio",
      `Native I/O cannot go with the cache mode ${options.cache}.`,
      'Use "threads", or no cache.',
    );
  for (const key of Object.keys(options).filter((each) => Number(options[each]) > 0)) {
    const [, total] = /^(mbps|iops)_(?:rd|wr)$/.exec(key) ?? [];
    const base = /^mbps.*_max$/.test(key)
      ? key.slice(0, -4)
      : /^(.*_max)_length$/.exec(key)?.[1]?.replace(/^bps/, "mbps");
    if (total && Number(options[total]) > 0)
      yield refusal(
        `extra.${key}`,
        `${key} cannot stand beside ${total}.`,
        "Keep one of them.",
        "value-refused",
      );
    if (base && !(Number(options[base]) > 0))
      yield refusal(`extra.${key}`, `${key} needs ${base}.`, "State that too.", "value-refused");
  }
}

function* pciObstacles(part: Part, { settings, parts }: Hardware): Findings {
  const { pcie, host, mdev, rombar, "x-vga": isPrimary, "legacy-igd": isLegacy } = part.options;
  const isQ35 = settings.machine?.includes("q35");
  if (parseBoolean(pcie) && !isQ35) {
    const summary = "PCI Express needs a q35 machine, and without one the VM would not start.";
    yield refusal("pcie", summary, 'State machine: "q35", or leave `pcie` out.', "needs-q35");
  }
  const first = parts.find(({ kind, options }) => kind === "pci" && options.host === host);
  if (host !== undefined && mdev === undefined && first !== part)
    yield refusal("host", `The device ${host} is passed through twice.`, "Keep one of them.");
  const fitsLegacy =
    settings.vga === "none" && !isQ35 && !mdev && !parseBoolean(isPrimary) && parseBoolean(rombar) !== false;
  if (parseBoolean(isLegacy) && !fitsLegacy) {
    const fix = 'State vga: "none" and an i440fx machine, and leave out `mdev`, `primaryGpu` and `romBar`.';
    yield refusal("extra.legacy-igd", "The VM does not suit legacy IGD.", fix);
  }
}
