import { text } from "node:stream/consumers";
import { SlotwiseError } from "../../spec/diagnostic";
import { refuseStreams } from "../../spec/streams";
import { type BridgeCommand, INPUTS_VARIABLE, TICKET_VARIABLE } from "../../terraform/bridge";
import type { InputValues } from "../../terraform/bridge-file";
import { OutputStreams } from "../output-streams";
import { leaveInInbox, openInbox, type Query } from "./inbox";
import { explain } from "./text";

/* The program that Terraform runs: `bridge.mjs COMMAND FILE [sensitive=NAMES]`. Users never call it. */

/** A data source gets its query on stdin, and answers on stdout. */
async function readQuery(): Promise<Query> {
  const sensitive = process.argv[4]?.match(/input\d+/g) ?? [];
  return { values: parseInputs(await text(process.stdin)), sensitive };
}
const answer = (result: object): void => void process.stdout.write(JSON.stringify(result));

/** A provisioner gets numbers and nulls as they are, and a data source only strings. */
function parseInputs(json: string | undefined): InputValues {
  const inputs = JSON.parse(json || "{}") as Record<string, string | number | null> | null;
  return Object.fromEntries(Object.entries(inputs ?? {}).map(([name, value]) => [name, value?.toString()]));
}

const ticket = process.env[TICKET_VARIABLE];
const ownInput = (): InputValues => parseInputs(process.env[INPUTS_VARIABLE]);

/** `input` may run many times in one plan, so the engine is loaded only by those that need it. */
const COMMANDS: Readonly<Record<BridgeCommand, (path: string) => Promise<void>>> = {
  inbox: () => Promise.resolve(answer({ folder: openInbox() })),
  input: async () => answer(leaveInInbox(await readQuery())),
  plan: async (path) => answer(await (await import("./plan")).plan(path, await readQuery())),
  late: async (path) => answer(await (await import("./late")).planLate(path, await readQuery())),
  outputs: async (path) =>
    answer(await (await import("./values")).remainingValues(path, (await readQuery()).values)),
  apply: async (path) => (await import("./apply")).apply(path, ticket, false),
  "apply-targeted": async (path) => (await import("./apply")).apply(path, ticket, true),
  teardown: async (path) => (await import("./destroy")).tearDown(path, ownInput()),
  destroy: async (path) => (await import("./destroy")).destroy(path, ownInput()),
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
