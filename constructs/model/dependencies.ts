import { dependable, type IResolveContext, type ITerraformDependable, TerraformStack } from "cdktf";
import { Construct } from "constructs";
import { isObject } from "../../lib/spec/declaration";
import { FLEET } from "./parts";

/** Splits `dependsOn` off the props, with each fleet as its members. Anything odd stays, for the parser to refuse. */
export function takeDependencies(props: unknown): { rest: unknown; dependencies: ITerraformDependable[] } {
  if (!isObject(props) || !Array.isArray(props.dependsOn)) return { rest: props, dependencies: [] };
  const dependencies = props.dependsOn.flatMap((entry: unknown) => FLEET.of(entry)?.members ?? [entry]);
  if (!dependencies.every(isDependable)) return { rest: props, dependencies: [] };
  return { rest: { ...props, dependsOn: undefined }, dependencies };
}

const isDependable = (value: unknown): value is ITerraformDependable => isObject(value) && "fqn" in value;

/* A block cannot depend on one in another stack, but its stack can. */

/** For the `depends_on` of a block in `stack`. */
export function dependablesIn(
  stack: TerraformStack,
  dependencies: readonly ITerraformDependable[],
): string[] {
  return [...new Set(dependencies)].flatMap((dependency) => {
    const itsStack = Construct.isConstruct(dependency) ? TerraformStack.of(dependency) : stack;
    if (itsStack === stack) return [dependable(dependency)];
    stack.addDependency(itsStack);
    return [];
  });
}

/** What the block that is being resolved has to depend on, to come after `stack`. Undefined if it is in that stack. */
export function acrossStacks(stack: TerraformStack, { scope }: IResolveContext): string | undefined {
  const dependent = TerraformStack.of(scope);
  if (dependent === stack) return undefined;
  dependent.addDependency(stack);
  return dependent.registerIncomingCrossStackReference(stack).fqn;
}
