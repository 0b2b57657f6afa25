import { expect, test } from "vitest";
import {
  isSameSize,
  isSmaller,
  ownSerial,
  serialAgrees,
  serialDisagrees,
} from "../../lib/kinds/guest/evidence";
import { GiB, MiB } from "./build";

const NONE = undefined;

test.each([
  ["an equal size is the same", GiB, GiB, "same"],
  ["so is one that storage rounded up", GiB + 4 * MiB - 1, GiB, "same"],
  ["and one that it no longer rounds", GiB, GiB + MiB, "same"],
  ["a whole extent more is larger", GiB + 4 * MiB, GiB, "larger"],
  ["a whole extent less is smaller", GiB, GiB + 4 * MiB, "smaller"],
  ["a size that was not found is no disagreement", NONE, GiB, "same"],
  ["nor is one that was not recorded", GiB, NONE, "same"],
])("%s", (_rule, found, known, verdict) => {
  expect(isSameSize(found, known)).toBe(verdict === "same");
  expect(isSmaller({ sizeBytes: found }, { sizeBytes: known })).toBe(verdict === "smaller");
});

test.each([
  ["our id agrees", { id: "id" }, "id", "agrees"],
  ["its own recorded serial agrees", { id: "id", serial: "S1", unstamped: true }, "S1", "agrees"],
  ["another than our id disagrees", { id: "id" }, "S2", "disagrees"],
  ["another than its own disagrees", { id: "id", serial: "S1", unstamped: true }, "S2", "disagrees"],
  ["a lost serial says nothing", { id: "id" }, NONE, "neither"],
  ["nor does one where none was recorded", { id: "id", unstamped: true }, "S2", "neither"],
])("%s", (_rule, known, serial, verdict) => {
  expect(serialAgrees(known, { serial })).toBe(verdict === "agrees");
  expect(serialDisagrees(known, { serial })).toBe(verdict === "disagrees");
});

test.each([
  ["the one that the disk has", "S2", "S2"],
  ["the one that it had, if that is lost", NONE, "S1"],
  ["none, if it carries our id", "id", NONE],
])("the serial to record is %s", (_rule, serial, recorded) => {
  expect(ownSerial({ id: "id", serial: "S1" }, { serial })).toBe(recorded);
});
