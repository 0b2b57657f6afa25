import {
  Aspects,
  type IAspect,
  TerraformElement,
  TerraformOutput,
  TerraformStack,
  Tokenization,
} from "cdktf";
import { Construct, type IConstruct } from "constructs";
import type { Captured } from "../../lib/spec/capture";
import { isObject } from "../../lib/spec/declaration";
import { type Diagnostic, error, warning } from "../../lib/spec/diagnostic";
import { encodeReference, type OutputValue } from "../../lib/spec/reference";
import { isToken, TOKEN_IN_TEXT } from "../../lib/spec/token";
import { analyse, findSharedOwners } from "./analysis";
import type { AppModel } from "./app";
import { attached } from "./attach";
import type { ClusterModel } from "./cluster";

/** The tree as the direct route sees it. Aspects and validations run, as they would at synth. */
export function directView(app: AppModel): Captured {
  invokeAspects(app.root, []);
  const constructs = app.root.node.findAll();
  const analyses = inDependencyOrder(app.clusters).map((cluster) => analyse(cluster, "direct"));
  return {
    clusters: analyses.map(({ spec }) => spec),
    outputs: constructs.filter((each) => TerraformOutput.isTerraformOutput(each)).map(describeOutput),
    diagnostics: [
      ...findSharedOwners(app.clusters),
      ...analyses.flatMap(({ diagnostics }) => diagnostics),
      ...app.clusters.flatMap(warnOfTerraformDependencies),
      ...constructs.flatMap(validate),
    ],
  };
}

const visited = new WeakSet<IConstruct>();

function invokeAspects(construct: IConstruct, inherited: readonly IAspect[]): void {
  const aspects = [...inherited, ...Aspects.of(construct).all];
  if (aspects.length > 0 && !visited.has(construct)) {
    visited.add(construct);
    for (const aspect of new Set(aspects)) aspect.visit(construct);
  }
  for (const child of construct.node.children) invokeAspects(child, aspects);
}

/** cdktf's own validations are about Terraform, and some of them run it. */
function validate(construct: IConstruct): Diagnostic[] {
  if (TerraformStack.isStack(construct) || TerraformElement.isTerraformElement(construct)) return [];
  return construct.node
    .validate()
    .map((summary) => error({ code: "validation", path: construct.node.path, summary }));
}

function inDependencyOrder(clusters: readonly ClusterModel[]): ClusterModel[] {
  const seen = new Set<ClusterModel>();
  const visit = (cluster: ClusterModel): ClusterModel[] => {
    if (seen.has(cluster)) return [];
    seen.add(cluster);
    const earlier = cluster.outsideDependencies.flatMap((each) => attached(each, "vm")?.cluster ?? []);
    return [...earlier.flatMap(visit), cluster];
  };
  return clusters.flatMap(visit);
}

function warnOfTerraformDependencies({ path, outsideDependencies }: ClusterModel): Diagnostic[] {
  const resources = outsideDependencies.filter((each) => !attached(each, "vm"));
  return resources.map((resource) =>
    warning({
      code: "dependency-not-applied",
      path,
      prop: "dependsOn",
      summary: `VMs depend on ${Construct.isConstruct(resource) ? resource.node.path : "a resource"}, which only Terraform can make.`,
      fix: "See that it exists, or deploy with `cdktf deploy`.",
    }),
  );
}

function describeOutput(output: TerraformOutput): Captured["outputs"][number] {
  const stack = TerraformStack.of(output);
  return {
    stack: stack.node.id,
    name: output.node.path.slice(stack.node.path.length + 1),
    value: encodeValue(output.value),
    sensitive: output.sensitive ?? false,
  };
}

/** What only Terraform can work out becomes `null`. */
function encodeValue(value: unknown): OutputValue {
  if (typeof value === "string") return encodeText(value);
  if (isToken(value) || Construct.isConstruct(value) || Tokenization.isResolvable(value)) return null;
  if (typeof value === "object" && Tokenization.reverse(value).length > 0) return null;
  if (Array.isArray(value)) return value.map(encodeValue);
  if (!isObject(value)) return value ?? null;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, encodeValue(item)]));
}

function encodeText(text: string): string | null {
  const parts = text.split(TOKEN_IN_TEXT).map((part, index) => {
    if (index % 2 === 0) return part;
    const reference = attached(Tokenization.reverseString(part).firstToken, "reference");
    return reference && encodeReference(reference);
  });
  return parts.includes(undefined) ? null : parts.join("");
}
