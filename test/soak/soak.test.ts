import fc from "fast-check";
import { test } from "vitest";
import { runSequence, sequences } from "../faults/commands";

const seed = Number(process.env.SOAK_SEED ?? 20261225);
const numRuns = Number(process.env.SOAK_SEQUENCES ?? 10_000);

test(`${numRuns} sequences from seed ${seed} lose no data`, { timeout: 0 }, async () => {
  await fc.assert(fc.asyncProperty(sequences, runSequence), { seed, numRuns });
});
