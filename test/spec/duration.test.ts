import { expect, test } from "vitest";
import { duration } from "../../lib/spec/props/duration";
import { Mistake } from "../../lib/spec/props/schema";

test.each([
  ["90s", 90],
  ["1.5 min", 90],
  ["1h30m", 5400],
  ["2m 5s", 125],
])("%s is %d s", (text, seconds) => expect(duration(text)).toBe(seconds));

test.each(["", "90", "1h30", "1x5s", "0s", "23h61m", 90])("%j is no duration", (value) =>
  expect(duration(value)).toBeInstanceOf(Mistake),
);
