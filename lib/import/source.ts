import type { Platform } from "../engine/platform";
import { type DraftProps, type ImportedVm, leftAlone } from "../kinds/guest/draft";
import { block, comment, quote } from "./literal";

export interface StackHead {
  readonly platform: Platform;
  readonly stack: string;
  /** The cluster's. */
  readonly props: DraftProps;
}

/** Without `construct` it is a VM. */
type Printed = Pick<ImportedVm, "key" | "props" | "remarks" | "unstated"> & { readonly construct?: string };

/** A whole TypeScript file. */
export function printStack({ platform, stack, props }: StackHead, entries: readonly Printed[]): string {
  const { name: construct, id } = platform.construct;
  const imports = [...new Set([construct, ...entries.map((each) => each.construct ?? "Vm")])];
  const noun = entries.some((each) => each.construct) ? "the stack" : "a VM";
  const clusterArguments = [
    `new TerraformStack(app, ${quote(stack)})`,
    quote(id),
    ...(Object.keys(props).length > 0 ? [block(props)] : []),
  ];
  const paragraphs = [
    ['import { App, TerraformStack } from "cdktf";', `import { ${imports.join(", ")} } from "slotwise";`],
    [
      "const app = new App();",
      comment(
        `The endpoint and the login come from the environment. What ${noun} does not state stays as it is.`,
      ),
      `const ${id} = new ${construct}(${clusterArguments.join(", ")});`,
    ],
    ...entries.map((entry) => entryLines(entry, id)),
    ["app.synth();"],
  ];
  return `${paragraphs.map((lines) => lines.join("\n")).join("\n\n")}\n`;
}

function entryLines({ key, props, remarks, unstated, construct = "Vm" }: Printed, scope: string): string[] {
  const unstatedProps = unstated.map(({ prop }) => prop);
  const refused = leftAlone("what a stack cannot state as it is", unstatedProps);
  return [
    ...[...remarks, ...refused].map(comment),
    `new ${construct}(${scope}, ${quote(key)}, ${block(props)});`,
  ];
}
