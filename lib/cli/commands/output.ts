import { selects } from "../../engine/select";
import { type VmOutput, vmOutputs } from "../../kinds/guest/output";
import { isVmSpec } from "../../kinds/guest/spec";
import { resolveOutput } from "../../spec/capture";
import type { ClusterSpec, ResourceSpec } from "../../spec/cluster";
import { SlotwiseError, warning } from "../../spec/diagnostic";
import { groupBy } from "../../spec/group";
import { readRequest, withClusters } from "../clusters";
import type { Flags } from "../flags";
import { ansibleInventory } from "../render/ansible";
import { type Report, toJson } from "../report";

interface ClusterOutputs {
  readonly spec: ClusterSpec;
  readonly byKind: ReadonlyMap<string, ReadonlyMap<string, object>>;
}

export function output(entry: string | undefined, flags: Flags, report: Report): Promise<void> {
  if (flags.format === "json") report.useJson();
  else if (flags.json) {
    const summary = "--json and --format ansible ask for different documents.";
    throw new SlotwiseError({ code: "usage", summary, fix: "Give one of them." });
  }
  const request = { ...readRequest("apply", entry, flags), frozen: false };
  return withClusters(request, report, async (connected) => {
    const clusters = await Promise.all(
      connected.clusters.map(async ({ spec, run }): Promise<ClusterOutputs> => ({
        spec,
        byKind: await run.outputs(),
      })),
    );
    const { only } = request.options;
    const vms = merge(
      clusters,
      only,
      report,
      (spec, byKind) => isVmSpec(spec) && vmOutputs(byKind).get(spec.key),
    );
    const others = merge(
      clusters,
      only,
      report,
      (spec, byKind) => !isVmSpec(spec) && byKind.get(spec.kind)?.get(spec.key),
    );
    if (flags.format === "ansible") return report.show(() => toJson(ansibleInventory(vms)));

    const lookup = (owner: string, key: string): VmOutput | undefined =>
      vmOutputs(clusters.find(({ spec }) => spec.owner === owner)?.byKind ?? new Map()).get(key);
    const outputs = connected.outputs.map(({ stack, name, value, sensitive }) => ({
      name,
      scope: stack,
      value: sensitive ? "<sensitive>" : resolveOutput(value, lookup),
    }));
    const resources = others.size > 0 ? Object.fromEntries(others) : undefined;
    report.add(() => ({
      vms: Object.fromEntries(vms),
      resources,
      outputs: Object.fromEntries(byName(outputs)),
    }));
  });
}

/** `outputOf` gives `false` for what is not asked for. */
function merge<Output extends object>(
  clusters: readonly ClusterOutputs[],
  only: readonly string[],
  report: Report,
  outputOf: (spec: ResourceSpec, byKind: ClusterOutputs["byKind"]) => Output | undefined | false,
): Map<string, Output> {
  const declared = clusters.flatMap(({ spec: { resources, path }, byKind }) =>
    resources
      .filter((each) => only.length === 0 || selects(only, each))
      .map((each) => ({ name: each.key, scope: path, value: outputOf(each, byKind) })),
  );
  const all = [...byName(declared)];
  const summary = "Left out: not created yet, or not readable now.";
  report.warn(
    all.flatMap(([path, value]) =>
      value === undefined ? warning({ code: "vm-absent", path, summary }) : [],
    ),
  );
  return new Map(all.flatMap(([path, value]) => (value ? [[path, value]] : [])));
}

/** A name that several clusters or stacks share gets its scope in front. */
function byName<Value>(items: readonly { name: string; scope: string; value: Value }[]): Map<string, Value> {
  return new Map(
    [...groupBy(items, ({ name }) => name).values()].flatMap((namesakes) =>
      namesakes.map(({ name, scope, value }): [string, Value] => [
        namesakes.length > 1 ? `${scope}/${name}` : name,
        value,
      ]),
    ),
  );
}
