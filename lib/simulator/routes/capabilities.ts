import type { Call } from "../model/call";
import { ABSTRACT_CPU_MODELS, CPU_MODELS } from "../schema/cpu-models";
import { oneOf, onlyIn, type Shape } from "../schema/field";
import { architectureOf, highestRevisionOf, MACHINE_VERSIONS } from "../vm/machine";
import { route, type Route } from "./route";

const ARCH: Shape = { arch: onlyIn(9, oneOf("x86_64 aarch64")) };

function listCpuModels({ cluster, caller, params }: Call): object[] {
  const architecture = architectureOf(params.pick(ARCH));
  const maySee = (name: string): boolean =>
    caller.may("/nodes", "Sys.Audit") ||
    (cluster.release === 9 &&
      caller.may(`/mapping/cpu/${name}`, "Mapping.Audit", "Mapping.Use", "Mapping.Modify"));
  const custom = architecture === "x86_64" ? [...cluster.cpuModels].filter(maySee) : [];
  return [
    ...CPU_MODELS[architecture].map((model) => ({
      ...model,
      custom: 0,
      ...(cluster.release === 9 && ABSTRACT_CPU_MODELS.includes(model.name) && { abstract: 1 }),
    })),
    ...custom.map((name) => ({ name: `custom-${name}`, vendor: "default", custom: 1 })),
  ];
}

function listMachines({ cluster, params }: Call): object[] {
  const types = params.get("arch") === "aarch64" ? ["virt"] : ["i440fx", "q35"];
  const versions = MACHINE_VERSIONS[cluster.release].flatMap((version) => {
    const highest = highestRevisionOf(version);
    return [...Array.from({ length: highest }, (_, index) => `${version}+pve${highest - index}`), version];
  });
  return versions.flatMap((version) =>
    types.map((type) => ({ id: `${type === "virt" ? "" : "pc-"}${type}-${version}`, type, version })),
  );
}

export const capabilityRoutes: readonly Route[] = [
  route("GET /nodes/{node}/capabilities/qemu/cpu", ARCH, listCpuModels),
  route("GET /nodes/{node}/capabilities/qemu/machines", ARCH, listMachines),
];
