import type { VmOutput } from "../../kinds/guest/output";
import { selects } from "../../engine/select";
import { resolveOutput } from "../../spec/capture";
import type { ClusterSpec } from "../../spec/cluster";
import { type Diagnostic, SlotwiseError, warning } from "../../spec/diagnostic";
import type { Flags } from "../flags";
import { ansibleInventory } from "../render/ansible";
import { groupBy } from "../render/text";
import { type Report, toJson } from "../report";
import { readRequest, withClusters } from "../session";

interface ClusterOutputs {
  readonly spec: ClusterSpec;
  readonly vms: ReadonlyMap<string, VmOutput>;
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
        vms: await run.outputs(),
      })),
    );
    const vms = mergeVms(clusters, request.options.only, report);
    if (flags.format === "ansible") return report.show(() => toJson(ansibleInventory(vms)));

    const lookup = (owner: string, key: string): VmOutput | undefined =>
      clusters.find(({ spec }) => spec.owner === owner)?.vms.get(key);
    const outputs = connected.outputs.map(({ stack, name, value, sensitive }) => ({
      name,
      scope: stack,
      value: sensitive ? "<sensitive>" : resolveOutput(value, lookup),
    }));
    report.add({ vms: Object.fromEntries(vms), outputs: Object.fromEntries(byName(outputs)) });
  });
}

function mergeVms(
  clusters: readonly ClusterOutputs[],
  only: readonly string[],
  report: Report,
): Map<string, VmOutput> {
  const declared = clusters.flatMap(({ spec, vms }) =>
    spec.vms
      .filter((vm) => only.length === 0 || selects(only, vm))
      .map(({ key }) => ({ name: key, scope: spec.path, value: vms.get(key) })),
  );
  const found = new Map<string, VmOutput>();
  const missing: Diagnostic[] = [];
  for (const [path, vm] of byName(declared)) {
    if (vm) found.set(path, vm);
    else
      missing.push(
        warning({ code: "vm-absent", path, summary: "Left out: not created yet, or not readable now." }),
      );
  }
  report.warn(missing);
  return found;
}

/** A name that several clusters or stacks share gets its scope in front. */
function byName<Value>(items: readonly { name: string; scope: string; value: Value }[]): Map<string, Value> {
  return new Map(
    groupBy(items, ({ name }) => name).flatMap((namesakes) =>
      namesakes.map(({ name, scope, value }): [string, Value] => [
        namesakes.length > 1 ? `${scope}/${name}` : name,
        value,
      ]),
    ),
  );
}
