import { expect, test } from "vitest";
import { checkKeys } from "../../lib/spec/clashes";
import { specFor } from "../constructs/support";

/** Constructs can only name earlier VMs, but a declaration on disk can say anything. */
function cyclesAmong(afterByKey) {
  const blank = specFor({});
  const vms = afterByKey.map(([key, after]) => ({ ...blank, key, defaultName: key, after }));
  return checkKeys(vms).map(({ summary }) => summary);
}

test("names the VMs of a cycle, and only those", () => {
  const vms = Object.entries({ web: ["a"], a: ["b"], b: ["c"], c: ["a"] });
  expect(cyclesAmong(vms)).toEqual(["These wait for each other: a → b → c → a."]);
});

test("takes a chain as long as the largest stack", () => {
  expect(cyclesAmong(Array.from({ length: 20_000 }, (_, i) => [`vm-${i}`, [`vm-${i + 1}`]]))).toEqual([]);
});
