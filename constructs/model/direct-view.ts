import {
  Aspects,
  type IAspect,
  TerraformElement,
  TerraformOutput,
  TerraformResource,
  TerraformStack,
  Tokenization,
} from "cdktf";
import { Construct, type IConstruct } from "constructs";
import { encodeReference } from "../../lib/kinds/guest/reference";
import type { Captured } from "../../lib/spec/capture";
import { isObject } from "../../lib/spec/declaration";
import { type Diagnostic, error, warning } from "../../lib/spec/diagnostic";
import { dependenciesFirst } from "../../lib/spec/order";
import { isToken, TOKEN_IN_TEXT } from "../../lib/spec/token";
import { findSharedOwners } from "./owners";
import { type DeclaredCluster, REFERENCE, resourceOf } from "./parts";

/** The tree as the direct route sees it. Aspects and validations run, as they would at synth. */
export function directView(root: IConstruct, clusters: readonly DeclaredCluster[]): Captured {
  invokeAspects(root, []);
  const constructs = root.node.findAll();
  const analyses = dependenciesFirst(clusters, earlierClusters).map((cluster) => cluster.analyse("direct"));
  return {
    clusters: analyses.map(({ spec }) => spec),
    outputs: constructs.filter((each) => TerraformOutput.isTerraformOutput(each)).map(describeOutput),
    diagnostics: [
      ...findSharedOwners(clusters),
      ...analyses.flatMap(({ diagnostics }) => diagnostics),
      ...clusters.flatMap(warnOfTerraformDependencies),
      ...warnOfTerraformResources(constructs, clusters),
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

const earlierClusters = ({ outsideDependencies }: DeclaredCluster): DeclaredCluster[] =>
  outsideDependencies.flatMap((each) => resourceOf(each)?.cluster ?? []);

function warnOfTerraformDependencies({ path, outsideDependencies }: DeclaredCluster): Diagnostic[] {
  const resources = outsideDependencies.filter((each) => !resourceOf(each));
  const fix = "Make sure that it exists, or deploy with `cdktf deploy`.";
  return resources.map((resource) => {
    const name = Construct.isConstruct(resource) ? resource.node.path : "a resource";
    const summary = `VMs depend on ${name}, which only Terraform can make.`;
    return warning({ code: "dependency-not-applied", path, prop: "dependsOn", summary, fix });
  });
}

const NAMED_RESOURCES = 3;

/** Without this, "No changes" would seem to speak for the whole stack. */
function warnOfTerraformResources(
  constructs: readonly IConstruct[],
  clusters: readonly DeclaredCluster[],
): Diagnostic[] {
  const routes = new Set<unknown>(clusters.map(({ route }) => route));
  const paths = constructs
    .filter((each) => TerraformResource.isTerraformResource(each) || isModule(each))
    .filter(({ node }) => !node.scopes.some((scope) => routes.has(scope)))
    .map(({ node }) => node.path);
  if (paths.length === 0) return [];
  const others = paths.length - NAMED_RESOURCES;
  const names = `${paths.slice(0, NAMED_RESOURCES).join(", ")}${others > 0 ? ` and ${others} more` : ""}`;
  const summary = `The stack also has ${names}, which slotwise neither plans nor applies.`;
  const fix = "Only `cdktf deploy` applies what belongs to another provider.";
  return [warning({ code: "resource-not-applied", summary, fix })];
}

/** cdktf has no test for a module that holds across two copies of it. */
const isModule = (construct: IConstruct): boolean =>
  TerraformElement.isTerraformElement(construct) &&
  "source" in construct &&
  "interpolationForOutput" in construct;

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
function encodeValue(value: unknown): unknown {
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
    const reference = REFERENCE.of(Tokenization.reverseString(part).firstToken);
    return reference && encodeReference(reference);
  });
  return parts.includes(undefined) ? null : parts.join("");
}
