import { expect, test } from "vitest";
import { selects } from "../../lib/engine/select";

test.each([
  ["a VM by its key", ["db"], { key: "db" }, true],
  ["a VM by any of several patterns", ["web", "db"], { key: "db" }, true],
  ["a member by its fleet", ["db"], { key: "db-2", fleet: "db" }, true],
  ["a VM by a construct above it", ["shop"], { key: "shop/eu/db" }, true],
  ["no VM whose key only looks like a member's", ["db"], { key: "db-2" }, false],
  ["no member of a fleet with a longer name", ["db"], { key: "db-eu-2", fleet: "db-eu" }, false],
  ["no other member of the same fleet", ["db-1"], { key: "db-10", fleet: "db" }, false],
  ["no VM below a construct with a longer name", ["shop"], { key: "shop2/db" }, false],
  ["no VM by the end of its key", ["db"], { key: "shop/db" }, false],
  ["no VM by an empty pattern", [""], { key: "db" }, false],
  ["no VM without a pattern", [], { key: "db" }, false],
])("it selects %s", (_rule, patterns, vm, isSelected) => {
  expect(selects(patterns, vm)).toBe(isSelected);
});
