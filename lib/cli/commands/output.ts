import { selects } from "../../engine/select";
import { type VmOutput, vmOutputs } from "../../kinds/guest/output";
import { resolveOutput } from "../../kinds/guest/reference";
import { isGuestKind } from "../../kinds/guest/words";
import type { ClusterSpec } from "../../spec/cluster";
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
      connected.clusters.map(async ({ spec, run }) => ({ spec, byKind: await run.outputs() })),
    );
    const selected = selectOutputs(clusters, request.options.only, report);
    const vms = vmOutputs(selected);
    if (flags.format === "ansible") return report.write(toJson(ansibleInventory(vms)));

    const lookup = (owner: string, key: string): VmOutput | undefined =>
      vmOutputs(clusters.find(({ spec }) => spec.owner === owner)?.byKind ?? new Map()).get(key);
    const outputs = connected.outputs.map(({ stack, name, value, sensitive }) => ({
      name,
      scope: stack,
      value: sensitive ? "<sensitive>" : resolveOutput(value, lookup),
    }));
    const others = [...selected].flatMap(([kind, named]) => (isGuestKind(kind) ? [] : [...named]));
    report.add(() => ({
      vms: Object.fromEntries(vms),
      resources: others.length > 0 ? Object.fromEntries(others) : undefined,
      outputs: Object.fromEntries(withUniqueNames(outputs).map(({ name, value }) => [name, value])),
    }));
  });
}

/** By kind and name, across the clusters. Warns of each resource that has none. */
function selectOutputs(
  clusters: readonly ClusterOutputs[],
  only: readonly string[],
  report: Report,
): ClusterOutputs["byKind"] {
  const declared = clusters.flatMap(({ spec: { resources, path }, byKind }) =>
    resources
      .filter((each) => only.length === 0 || selects(only, each))
      .map(({ kind, key }) => ({ kind, name: key, scope: path, value: byKind.get(kind)?.get(key) })),
  );
  const selected = new Map<string, Map<string, object>>();
  const absent: string[] = [];
  for (const { kind, name, value } of withUniqueNames(declared)) {
    if (value) selected.set(kind, (selected.get(kind) ?? new Map<string, object>()).set(name, value));
    else absent.push(name);
  }
  const summary = "Left out: not created yet, or not readable now.";
  report.warn(absent.map((path) => warning({ code: "vm-absent", path, summary })));
  return selected;
}

/** A name that several clusters or stacks share gets its scope in front. */
function withUniqueNames<Item extends { name: string; scope: string }>(items: readonly Item[]): Item[] {
  return [...groupBy(items, ({ name }) => name).values()].flatMap((group) =>
    group.length > 1 ? group.map((item) => ({ ...item, name: `${item.scope}/${item.name}` })) : group,
  );
}
