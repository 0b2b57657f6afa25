import { text } from "node:stream/consumers";
import { SlotwiseError } from "../../spec/diagnostic";
import { refuseStreams } from "../../spec/streams";
import { type BridgeCommand, INPUTS_VARIABLE, TICKET_VARIABLE } from "../../terraform/bridge";
import type { InputValues } from "../../terraform/bridge-file";
import { OutputStreams } from "../output-streams";
import { apply, destroy } from "./apply";
import { readBridgeFile } from "./cluster";
import { readHandoff } from "./handoff";
import { plan } from "./plan";
import { explain } from "./text";
import { remainingValues } from "./values";

/* The program that Terraform runs: `bridge.mjs COMMAND FILE`. Users never call it. */

/** A data source gets its query on stdin, and answers on stdout. */
const readQuery = async (): Promise<InputValues> => parseInputs(await text(process.stdin));
const answer = (result: object): void => void process.stdout.write(JSON.stringify(result));

/** A provisioner gets numbers and nulls as they are, and a data source only strings. */
function parseInputs(json: string | undefined): InputValues {
  const inputs = JSON.parse(json || "{}") as Record<string, string | number | null> | null;
  return Object.fromEntries(Object.entries(inputs ?? {}).map(([name, value]) => [name, value?.toString()]));
}

const COMMANDS: Readonly<Record<BridgeCommand, (path: string) => Promise<void>>> = {
  plan: async (path) => answer(await plan(readBridgeFile(path), await readQuery())),
  outputs: async (path) => answer(await remainingValues(readBridgeFile(path), await readQuery())),
  apply: (path) => apply(readBridgeFile(path), readHandoff(process.env[TICKET_VARIABLE])),
  destroy: (path) => destroy(readBridgeFile(path), parseInputs(process.env[INPUTS_VARIABLE])),
};

const streams = new OutputStreams();

async function main([name, path]: readonly string[]): Promise<void> {
  const command = Object.entries(COMMANDS).find(([each]) => each === name)?.[1];
  if (!command || path === undefined) {
    const summary = "Only Terraform runs this program.";
    throw new SlotwiseError({ code: "usage", summary, fix: "Use `cdktf deploy`." });
  }
  await command(path);
  const loss = await streams.flush();
  if (loss) throw new SlotwiseError([loss]);
}

refuseStreams();
main(process.argv.slice(2)).catch((problem: unknown) => {
  process.stderr.write(explain(problem));
  process.exitCode = 1;
});
