import { MiB } from "../../spec/size";
import { devicesOf, type NativeVm, type Part } from "../native/provider";
import { checked, matching, numberThat, type ValueType, wholeUpTo } from "./extra";

/*
 * Values that Proxmox takes and the provider does not. Its schema shows none of these limits,
 * and it checks some only after the clone is made, which taints the VM.
 */

/** Of Proxmox's models, the provider knows no others, or sends them misspelled. */
const CPU_TYPES = new RegExp(
  `^(?:${[
    "custom-.+|host|max|(?:kvm|qemu)(?:32|64)|x86-64-v(?:2|2-AES|3|4)|cortex-a(?:57|72)",
    "486|pentium[23]?|core2?duo|Conroe|Nehalem|IvyBridge|(?:Westmere|SandyBridge)(?:-IBRS)?",
    "(?:Haswell|Broadwell)(?:-noTSX)?(?:-IBRS)?|Skylake-(?:Client|Server)(?:-IBRS|-noTSX-IBRS|-v4)?|Skylake-Server-v5",
    "(?:Cascadelake-Server|Icelake-Client|Icelake-Server)(?:-noTSX)?|Icelake-Server-v[3-6]",
    "Cooperlake|KnightsMill|SapphireRapids",
    "athlon|phenom|Opteron_G[1-5]|EPYC(?:-IBPB|-v3|-Turin|-(?:Rome|Milan|Genoa)(?:-v2)?)?",
  ].join("|")})$`,
);

const CPU_TYPE = matching('a CPU type that it knows, such as "host" or "x86-64-v3"', CPU_TYPES);
const NAME = matching("at most 128 characters", /^.{1,128}$/);
const TAG = matching('a tag of at most 124 characters, without "+"', /^[^+]{1,124}$/);
const POOL = matching('a pool without "." or "/" in its name', /^[\w-]+$/);
const MEMORY = numberThat("at most 4081G, in MiB", (megabytes) => megabytes <= 4_178_944);
const MTU = numberThat("1, or at least 576", (mtu) => mtu === 1 || mtu >= 576);
const SERIAL = matching('at most 60 letters, digits, "_" and "-"', /^[\w-]{1,60}$/);

export const RATE: ValueType = wholeUpTo(10_240);

export function limits(vm: NativeVm): Part {
  const { spec, report } = vm;
  const { cpuType, sockets, pool } = spec.proxmox ?? {};
  checked(report, "name", spec.name ?? spec.defaultName, NAME);
  checked(report, "cores", spec.cores, wholeUpTo(128));
  checked(report, "memory", spec.memoryBytes && spec.memoryBytes / MiB, MEMORY);
  checked(report, "proxmox.sockets", sockets, wholeUpTo(4));
  checked(report, "proxmox.cpuType", cpuType, CPU_TYPE);
  checked(report, "proxmox.pool", pool, POOL);
  for (const tag of spec.tags ?? []) checked(report, "tags", tag, TAG);
  for (const { prop, nic } of devicesOf(vm, "nic")) {
    checked(report, `${prop}.mtu`, nic?.mtu, MTU);
    checked(report, `${prop}.rate`, nic?.rate, RATE);
  }
  for (const { prop, disk } of devicesOf(vm, "disk")) checked(report, `${prop}.serial`, disk?.serial, SERIAL);
  return {};
}
