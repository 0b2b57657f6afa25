import { expect, test } from "vitest";
import {
  declaredEntry,
  declaredIncarnations,
  knows,
  knowsDevice,
  mergeIncarnations,
  newIncarnation,
} from "../../lib/slots/incarnation";

const NONE = undefined;
const lock = (...incarnations) => ({ incarnations });
const removed = (...incarnations) => ({ incarnations, removed: true });

test.each([
  ["knows one that it lists", lock("a", "b"), "a", true],
  ["does not know another", lock("a"), "b", false],
  ["knows none if it lists none", {}, "a", false],
  ["knows none if it has no entry", NONE, "a", false],
  ["knows what was made before there were incarnations", {}, NONE, true],
])("a lock %s", (_rule, locked, recorded, isKnown) => {
  expect(knows(locked, recorded)).toBe(isKnown);
});

test.each([
  ["its kind, name and incarnation", { incarnation: "a" }, true],
  ["not by another's incarnation", { incarnation: "b" }, false],
  ["not by a name that it lacks", { name: "wal" }, false],
  ["not by the name of a NIC", { name: "lan" }, false],
])("a lock knows a disk by %s", (_rule, more, isKnown) => {
  const devices = [
    { kind: "nic", name: "lan" },
    { kind: "disk", name: "logs", ...lock("b") },
    { kind: "disk", name: "data", ...lock("a") },
  ];
  expect(knowsDevice({ devices }, { kind: "disk", name: "data", ...more })).toBe(isKnown);
});

test.each([
  ["a new name gets the minted one", NONE, NONE, "m", ["m"]],
  ["a name that stays keeps its own", lock("a"), NONE, "m", ["a"]],
  ["a name from before incarnations gets none", {}, NONE, "m", NONE],
  ["a name that is used again gets one more", removed("a"), NONE, "m", ["a", "m"]],
  ["even while the record has the old one", removed("a"), "a", "m", ["a", "m"]],
  ["which sorts last, though a clock was ahead", removed("a", "x"), NONE, "m", ["a", "x", "xm"]],
  ["and only once", removed("xm"), NONE, "m", ["xm"]],
  ["and only if one was minted", removed("a"), NONE, NONE, ["a"]],
  ["a lost lock learns the record's", NONE, "a", "m", ["a"]],
  ["an older one stays known while the record has it", lock("b"), "a", "m", ["a", "b"]],
  ["and is forgotten once the record has the latest", lock("a", "b"), "b", "m", ["b"]],
])("%s", (_rule, locked, recorded, minted, next) => {
  expect(declaredIncarnations(locked, recorded, minted)).toEqual(next);
});

test("a merge keeps each incarnation once, in order", () => {
  expect(mergeIncarnations(["c", "a"], NONE, ["b", "a"])).toEqual(["a", "b", "c"]);
});

test("a new incarnation is the time and a random part", () => {
  const before = Date.now();
  const minted = Array.from({ length: 5 }, newIncarnation);
  expect(Number.parseInt(minted[0].slice(0, -4), 36)).toBeGreaterThanOrEqual(before);
  expect(new Set(minted.map((each) => each.slice(-4))).size).toBeGreaterThan(1);
});

test("a resource without slots that comes back is a new incarnation, and keeps what else the lock knows", () => {
  const entry = declaredEntry("note", { ...removed("a"), id: "7" }, "b");
  expect(entry).toEqual({ kind: "note", id: "7", devices: [], incarnations: ["a", "b"] });
});
