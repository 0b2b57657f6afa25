import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readFileSync } from "node:fs";
import { createRequire, Module } from "node:module";
import { dirname, join } from "node:path";
import { deserialize, serialize } from "node:v8";
import { Script } from "node:vm";
import writeFileAtomic from "write-file-atomic";

/*
 * Compiling slotwise and cdktf is a third of a small plan's time, and Node 20 keeps no compiled code between
 * runs. The cache lies inside our own installation, so whoever can change it could change our code anyway.
 */

/** Never the user's own files, which may hold secrets. */
const CACHED_PACKAGES = /[\\/]node_modules[\\/](?:cdktf|constructs|esbuild)[\\/]/;

/** By path. V8 compares only the length of a source, so the digest is ours to check. */
type Entries = Map<string, { readonly digest: string; readonly code: Buffer }>;

/** The method by which Node runs a CommonJS file. */
interface Compiler {
  _compile: (this: Module, source: string, path: string, ...rest: unknown[]) => unknown;
}

export class CodeCache {
  private readonly entries: Entries;
  private readonly compiled = new Map<string, { digest: string; script: Script }>();
  private isStale = false;

  constructor(private readonly file: string) {
    this.entries = readEntries(file);
  }

  /** Nothing for a source that Node must compile itself: cached code cannot call `import`. */
  compile(source: string, path: string): Script | undefined {
    if (source.includes("import(")) return undefined;
    const digest = createHash("sha1").update(source).digest("hex");
    const entry = this.entries.get(path);
    const cachedData = entry?.digest === digest ? entry.code : undefined;
    try {
      const script = new Script(Module.wrap(source), { filename: path, cachedData });
      if (script.cachedDataRejected !== false) this.isStale = true;
      this.compiled.set(path, { digest, script });
      return script;
    } catch {
      return undefined;
    }
  }

  /** Best called last, since V8 compiles each function only at its first call. */
  save(): void {
    if (!this.isStale) return;
    try {
      mkdirSync(dirname(this.file), { recursive: true });
      const kept: Entries = new Map([...this.entries].filter(([path]) => existsSync(path)));
      for (const [path, { digest, script }] of this.compiled) {
        kept.set(path, { digest, code: script.createCachedData() });
      }
      writeFileAtomic.sync(this.file, serialize(kept));
    } catch {
      // A read-only installation is only slower.
    }
  }
}

function readEntries(file: string): Entries {
  try {
    return new Map(deserialize(readFileSync(file)) as Entries);
  } catch {
    return new Map();
  }
}

/** From now on, `require` goes through the cache for the files in `distFolder` and for cdktf's. */
export function useCodeCache(distFolder: string): void {
  const name = `${process.version}-${process.arch}.bin`;
  const cache = new CodeCache(join(distFolder, "../node_modules/.cache/slotwise", name));
  process.once("exit", () => cache.save());

  const compiler = Module.prototype as Module & Compiler;
  const compileAsUsual = compiler._compile;
  compiler._compile = function (source, path, ...rest): unknown {
    const isCached = dirname(path) === distFolder || CACHED_PACKAGES.test(path);
    const script = isCached ? cache.compile(source, path) : undefined;
    if (!script) return compileAsUsual.call(this, source, path, ...rest);
    const run = script.runInThisContext() as (...moduleScope: unknown[]) => unknown;
    return run.call(this.exports, this.exports, createRequire(path), this, path, dirname(path));
  };
}
