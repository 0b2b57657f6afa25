import fc from "fast-check";
import { test } from "vitest";
import { runSequence, sequences } from "./neighbours/sequences";

test(
  "among other owners, stale branches and work by hand, nothing is erased that the promises protect",
  { timeout: 600_000 },
  async () => {
    await fc.assert(fc.asyncProperty(sequences, runSequence), { seed: 1, numRuns: 40 });
  },
);
