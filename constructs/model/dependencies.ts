import type { ITerraformDependable } from "cdktf";
import { isObject } from "../../lib/spec/declaration";
import { attached } from "./attach";

/** Splits `dependsOn` off the props, with each fleet as its members. Anything odd stays, for the parser to refuse. */
export function takeDependencies(props: unknown): { rest: unknown; dependencies: ITerraformDependable[] } {
  if (!isObject(props) || !Array.isArray(props.dependsOn)) return { rest: props, dependencies: [] };
  const dependencies = props.dependsOn.flatMap(
    (entry: unknown) => attached(entry, "fleet")?.members.map((member) => member.construct) ?? [entry],
  );
  if (!dependencies.every(isDependable)) return { rest: props, dependencies: [] };
  return { rest: { ...props, dependsOn: undefined }, dependencies };
}

const isDependable = (value: unknown): value is ITerraformDependable => isObject(value) && "fqn" in value;
