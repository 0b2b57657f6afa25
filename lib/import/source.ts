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
    [
      'import { App, TerraformStack } from "cdktf";',
      `import { ${[construct, ...new Set(entries.map(constructOf).toSorted())].join(", ")} } from "slotwise";`,
    ],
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

const constructOf = ({ vm }: ImportedVm): string => (vm.isContainer ? "Container" : "Vm");

function vmLines(entry: ImportedVm, scope: string): string[] {
  const { key, props, remarks, unstated } = entry;
  const unstatedProps = unstated.map(({ prop }) => prop);
  const refused = leftAlone("what a stack cannot state as it is", unstatedProps);
  return [
    ...[...remarks, ...refused].map(comment),
    `new ${constructOf(entry)}(${scope}, ${quote(key)}, ${block(props)});`,
  ];
}
