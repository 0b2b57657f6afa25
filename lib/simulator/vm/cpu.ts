import { reject } from "../errors";
import type { Context } from "../model/call";
import type { Cluster } from "../model/cluster";
import type { Config } from "../model/state";
import { readProperties } from "../schema/property-string";
import { CPU } from "../schema/vm-options";

export const cpuTypeOf = (config: Config): string | undefined => readProperties(CPU, config.cpu).cputype;

/** The name of the custom model, without its prefix. */
export const customModelOf = (config: Config): string | undefined =>
  /^custom-(.+)$/.exec(cpuTypeOf(config) ?? "")?.[1];

export function missingCpuModel(cluster: Cluster, config: Config): string | undefined {
  const model = customModelOf(config);
  return model && !cluster.cpuModels.has(model) ? `Custom cputype '${model}' not found` : undefined;
}

/** For create, update and clone. A model that the VM already has needs no privilege. */
export function checkCpuModel({ cluster, caller }: Context, wanted: Config, current: Config = {}): void {
  const missing = missingCpuModel(cluster, wanted);
  if (missing) reject("cpu", `invalid format - ${missing}\n`);
  const model = customModelOf(wanted);
  if (!model || model === customModelOf(current)) return;
  if (cluster.release === 8) caller.needs("/nodes", "Sys.Audit");
  else caller.needs(`/mapping/cpu/${model}`, "Mapping.Use");
}
