import type { Platform } from "../engine/platform";
import { type DraftProps, type ImportedVm, leftAlone } from "../kinds/guest/draft";
import { block, comment, quote } from "./literal";

export interface StackHead {
  readonly platform: Platform;
  readonly stack: string;
  /** The cluster's. */
  readonly props: DraftProps;
}

/** A whole TypeScript file. */
export function printStack({ platform, stack, props }: StackHead, entries: readonly ImportedVm[]): string {
  const { name: construct, id } = platform.construct;
  const clusterArguments = [
    `new TerraformStack(app, ${quote(stack)})`,
    quote(id),
    ...(Object.keys(props).length > 0 ? [block(props)] : []),
  ];
  const paragraphs = [
    ['import { App, TerraformStack } from "cdktf";', `import { ${construct}, Vm } from "slotwise";`],
    [
      "const app = new App();",
      comment(
        "The endpoint and the login come from the environment. What a VM does not state stays as it is.",
      ),
      `const ${id} = new ${construct}(${clusterArguments.join(", ")});`,
    ],
    ...entries.map((entry) => vmLines(entry, id)),
    ["app.synth();"],
  ];
  return `${paragraphs.map((lines) => lines.join("\n")).join("\n\n")}\n`;
}

function vmLines({ key, props, remarks, unstated }: ImportedVm, scope: string): string[] {
  const unstatedProps = unstated.map(({ prop }) => prop);
  const refused = leftAlone("what a stack cannot state as it is", unstatedProps);
  return [...[...remarks, ...refused].map(comment), `new Vm(${scope}, ${quote(key)}, ${block(props)});`];
}
