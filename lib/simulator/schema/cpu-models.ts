import { words } from "./field";

export type Architecture = "x86_64" | "aarch64";

export interface CpuModel {
  readonly name: string;
  readonly vendor: string;
}

/** `EPYC:IBPB,v3` stands for `EPYC`, `EPYC-IBPB` and `EPYC-v3`. */
function madeBy(vendor: string, families: string): CpuModel[] {
  return words(families).flatMap((entry) => {
    const [family = "", variants] = entry.split(":");
    const names = [family, ...(variants?.split(",") ?? []).map((variant) => `${family}-${variant}`)];
    return names.map((name) => ({ name, vendor }));
  });
}

/** Proxmox's own, which are sets of flags on top of `qemu64`. */
export const ABSTRACT_CPU_MODELS = words("x86-64-v2 x86-64-v2-AES x86-64-v3 x86-64-v4");

/** The nodes are x86, so only that has `host`. */
export const CPU_MODELS: Readonly<Record<Architecture, readonly CpuModel[]>> = {
  x86_64: [
    ...madeBy(
      "GenuineIntel",
      `486 pentium pentium2 pentium3 coreduo core2duo Conroe Penryn Nehalem:IBRS Westmere:IBRS
      SandyBridge:IBRS IvyBridge:IBRS Haswell:IBRS,noTSX,noTSX-IBRS Broadwell:IBRS,noTSX,noTSX-IBRS
      Skylake-Client:IBRS,noTSX-IBRS,v4 Skylake-Server:IBRS,noTSX-IBRS,v4,v5 Cascadelake-Server:noTSX,v2,v4,v5
      Cooperlake:v2 KnightsMill Icelake-Client:noTSX Icelake-Server:noTSX,v3,v4,v5,v6,v7
      SapphireRapids:v2,v3,v4 GraniteRapids:v2,v3 SierraForest:v2,v3 ClearwaterForest DiamondRapids`,
    ),
    ...madeBy(
      "AuthenticAMD",
      `athlon phenom Opteron_G1 Opteron_G2 Opteron_G3 Opteron_G4 Opteron_G5 EPYC:IBPB,v3,v4,v5
      EPYC-Rome:v2,v3,v4,v5 EPYC-Milan:v2,v3 EPYC-Genoa:v2 EPYC-Turin`,
    ),
    ...madeBy("default", `kvm32 kvm64 qemu32 qemu64 max host ${ABSTRACT_CPU_MODELS.join(" ")}`),
  ],
  aarch64: [
    ...madeBy(
      "ARM",
      "a64fx cortex-a35 cortex-a53 cortex-a55 cortex-a57 cortex-a710 cortex-a72 cortex-a76 neoverse-n1 neoverse-n2 neoverse-v1",
    ),
    ...madeBy("default", "max"),
  ],
};

export const isCpuModelOf = (architecture: Architecture, type: string): boolean =>
  CPU_MODELS[architecture].some(({ name }) => name === type);

export const CPU_MODELS_OF_32_BITS = words("486 pentium pentium2 pentium3 coreduo athlon kvm32 qemu32");

/** The only flags that a VM's own config may set. */
export const CPU_FLAGS = words(`aes amd-no-ssb amd-ssbd hv-evmcs hv-tlbflush ibpb md-clear nested-virt pcid
  pdpe1gb spec-ctrl ssbd virt-ssbd`);
