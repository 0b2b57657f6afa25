import fc from "fast-check";
import { test } from "vitest";
import { runSequence, sequences } from "./commands";

test(
  "through random edits, faults and outside events, a name always leads to the same data",
  { timeout: 600_000 },
  async () => {
    await fc.assert(fc.asyncProperty(sequences, runSequence), { seed: 1, numRuns: 100 });
  },
);
