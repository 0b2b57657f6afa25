import fc from "fast-check";
import { test } from "vitest";
import * as ofContainers from "../containers/sequences";
import { runSequence, sequences } from "./commands";

test(
  "through random edits, faults and outside events, a name always leads to the same data",
  { timeout: 600_000 },
  async () => {
    await fc.assert(fc.asyncProperty(sequences, runSequence), { seed: 1, numRuns: 100 });
  },
);

test("the same holds for a container's mounts", { timeout: 600_000 }, async () => {
  const { SLOTWISE_SEED: seed = 1, SLOTWISE_SEQUENCES: runs = 60 } = process.env;
  await fc.assert(fc.asyncProperty(ofContainers.sequences, ofContainers.runSequence), {
    seed: Number(seed),
    numRuns: Number(runs),
  });
});
