import fc from "fast-check";
import { expect, test } from "vitest";
import { raised } from "../checker/registry";
import * as oneStack from "../faults/commands";
import * as neighbours from "../faults/neighbours/sequences";

const SHARDS = 2;
const SEED = Number(process.env.SOAK_SEED ?? 20261225);
const SEQUENCES = Number(process.env.SOAK_SEQUENCES ?? 10_000);
/** One sequence, as a failure printed it, to run in place of all others. */
const REPLAY = process.env.SOAK_REPLAY;

const MODELS = [
  { name: "among neighbours", share: 0.75, ...neighbours },
  { name: "of one stack", share: 0.25, ...oneStack },
];

/** A failure less what varies: the first objection or assertion, without volumes, names and ids. */
const kindOf = ({ message }) =>
  message
    .replace(/^The plan checker objects:\n(\w+) .*?: (.*)[^]*/, "$1: $2")
    .replace(/^(nobody interfered)\n\S+ (.{0,40})[^]*/, "$1: $2")
    .replace(/: expected [^]*|\n[^]*/, "")
    .replace(/"\w+"|\S*\d\S*/g, "…");

/** Each value that lacks one element of one of this value's lists. */
function shorter(value): unknown[] {
  if (typeof value !== "object" || value === null) return [];
  if (!Array.isArray(value))
    return Object.entries(value).flatMap(([key, part]) =>
      shorter(part).map((each) => ({ ...value, [key]: each })),
    );
  const isCommand = typeof value[0] === "string" && typeof value[1] === "object";
  if (isCommand) return [];
  return [
    ...value.map((_, index) => value.toSpliced(index, 1)).toReversed(),
    ...value.flatMap((part, index) => shorter(part).map((each) => value.with(index, each))),
  ];
}

/** Leaves out commands while it fails in the same way. fast-check's shrinking costs many times more runs. */
async function shrink(failureOf, sequence, failure) {
  for (const candidate of shorter(sequence)) {
    const error = await failureOf(candidate);
    if (error && kindOf(error) === kindOf(failure)) return shrink(failureOf, candidate, error);
  }
  return `${failure.message}\n${JSON.stringify(sequence)}`;
}

/** Goes on after a failure, and prints each kind of failure once, shrunk. Returns how often each was met. */
async function survey({ sequences, runSequence }, seed: number, numRuns: number) {
  const counts: Record<string, number> = {};
  const failureOf = (sequence) =>
    runSequence(sequence).then(
      () => undefined,
      (error) => error,
    );
  for (const [index, sequence] of fc.sample(sequences, { seed, numRuns }).entries()) {
    const failure = await failureOf(sequence);
    if (!failure) continue;
    const kind = kindOf(failure);
    counts[kind] = (counts[kind] ?? 0) + 1;
    if (counts[kind] === 1)
      console.log(`Seed ${seed}, sequence ${index}: ${await shrink(failureOf, sequence, failure)}`);
  }
  raised.length = 0;
  return counts;
}

/** Each shard is a file of its own, and so a process of its own. */
export function soak(shard: number) {
  const seed = SEED + shard;
  test.runIf(REPLAY && shard === 0)("the given sequence loses no data", () => {
    const sequence = JSON.parse(REPLAY);
    return (Array.isArray(sequence) ? oneStack : neighbours).runSequence(sequence);
  });
  for (const model of MODELS) {
    const numRuns = Math.ceil((SEQUENCES * model.share) / SHARDS);
    test.skipIf(REPLAY)(
      `${numRuns} sequences ${model.name} from seed ${seed} lose no data`,
      { timeout: 0 },
      async () => {
        expect(await survey(model, seed, numRuns)).toEqual({});
      },
    );
  }
}
