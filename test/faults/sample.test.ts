import fc from "fast-check";
import { test } from "vitest";
import * as oneStack from "./commands";
import * as neighbours from "./neighbours/sequences";
import { testSomeWrites } from "./operations";

/* What `npm test` runs of `npm run test:faults`. The seed differs, so that these sequences add to those. */

testSomeWrites();

test.each([
  ["of one stack", oneStack, 10],
  ["among neighbours", neighbours, 5],
])("a few random sequences %s lose no data", async (_name, { sequences, runSequence }, numRuns) => {
  await fc.assert(fc.asyncProperty(sequences, runSequence), { seed: 2, numRuns });
});
