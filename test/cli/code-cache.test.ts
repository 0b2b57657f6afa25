import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { CodeCache } from "../../lib/cli/code-cache";
import { Sandbox } from "./sandbox";

/** One run of a command, which loads one file. */
function run(sandbox: Sandbox, source: string, cacheName = "cache/code.bin") {
  sandbox.write("module.js", source);
  const cache = new CodeCache(join(sandbox.folder, cacheName));
  const script = cache.compile(source, join(sandbox.folder, "module.js"));
  const result = script?.runInThisContext()();
  cache.save();
  return { result, wasCached: script?.cachedDataRejected === false };
}

test("the second run uses the first one's code, but not after an edit of the same length", () => {
  const sandbox = new Sandbox();
  expect(run(sandbox, "return 1;")).toEqual({ result: 1, wasCached: false });
  expect(run(sandbox, "return 1;")).toEqual({ result: 1, wasCached: true });
  expect(run(sandbox, "return 2;")).toEqual({ result: 2, wasCached: false });
});

test("a cache that is cut short is made again", () => {
  const sandbox = new Sandbox();
  run(sandbox, "return 1;");
  sandbox.write(
    "cache/code.bin",
    readFileSync(join(sandbox.folder, "cache/code.bin"), "latin1").slice(0, 40),
  );
  expect(run(sandbox, "return 1;")).toEqual({ result: 1, wasCached: false });
  expect(run(sandbox, "return 1;").wasCached).toBe(true);
});

test("a cache that cannot be written is no error", () => {
  expect(run(new Sandbox(), "return 1;", "module.js/code.bin")).toEqual({ result: 1, wasCached: false });
});

test.each(['return import("node:fs");', "export default 1;"])("%s is left to Node", (source) => {
  expect(run(new Sandbox(), source).result).toBeUndefined();
});
