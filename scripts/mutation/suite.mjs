// Runs test files in this process, with one source file swapped. Vitest itself needs far longer for each mutant.
import { existsSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, resolve } from "node:path";
import { compileFunction, runInNewContext } from "node:vm";
import { transformSync } from "esbuild";
import { expect } from "vitest";

const TIMEOUT_MS = 20_000;
const requirePackage = createRequire(import.meta.url);

function compile(path, source) {
  const { code } = transformSync(source, { loader: "ts", format: "cjs", sourcefile: path });
  return compileFunction(code, ["module", "require"], { filename: path });
}

/** As much of Vitest as these tests may use. Each test runs as it is declared, and the first failure ends the run. */
function run(_title, body) {
  if (body() instanceof Promise) throw new Error("A test that kills mutants must be synchronous.");
}
run.each = (rows) => (title, body) => {
  for (const row of rows) run(title, () => (Array.isArray(row) ? body(...row) : body(row)));
};
const VITEST = { describe: run, test: run, expect };

export class Suite {
  #compiled = new Map();
  #files;

  constructor(files) {
    this.#files = files;
  }

  /** Throws if a test fails with the sources as they are. */
  check() {
    const load = this.#loader(new Map());
    for (const file of this.#files) load(file);
  }

  /** Whether a test fails, or hangs, with `source` in the place of `path`. Throws if that does not compile. */
  kills(path, source) {
    const load = this.#loader(new Map([[path, compile(path, source)]]));
    const killer = this.#files.find((file) => fails(() => load(file)));
    // The next mutant is near this one, so the same file will most likely kill it.
    if (killer) this.#files = [killer, ...this.#files.filter((file) => file !== killer)];
    return killer !== undefined;
  }

  /** Each loader evaluates every module anew, so that no mutant leaves anything to the next. */
  #loader(swapped) {
    const modules = new Map();
    const load = (path) => {
      if (!modules.has(path)) {
        if (!this.#compiled.has(path)) this.#compiled.set(path, compile(path, readFileSync(path, "utf8")));
        modules.set(path, { exports: {} });
        (swapped.get(path) ?? this.#compiled.get(path))(modules.get(path), (name) => {
          if (!name.startsWith(".")) return name === "vitest" ? VITEST : requirePackage(name);
          const base = resolve(dirname(path), name);
          return load(existsSync(`${base}.ts`) ? `${base}.ts` : resolve(base, "index.ts"));
        });
      }
      return modules.get(path).exports;
    };
    return load;
  }
}

function fails(work) {
  try {
    runInNewContext("work()", { work }, { timeout: TIMEOUT_MS });
    return false;
  } catch {
    return true;
  }
}
