import { createRequire, Module } from "node:module";
import { locate } from "./packages";

/** Two thirds of cdktf's load time, for assets and for synthesis, which a plan seldom needs. */
const DEFERRED = ["archiver", "semver", "json-stable-stringify"];

type Library = (...args: unknown[]) => unknown;

/** What the command line uses of it. */
export interface Cdktf {
  readonly App: { readonly prototype: { synth: (this: { readonly outdir: string }) => void } };
}

/** Loads the cdktf that `entry` is about to import. Its slow libraries are loaded only when it uses them. */
export function preloadCdktf(entry: string): Cdktf | undefined {
  const cdktf = locate("cdktf", [entry, __filename]);
  if (!cdktf) return undefined;

  const load = createRequire(cdktf);
  const paths = DEFERRED.flatMap((name) => locate(name, [cdktf]) ?? []).filter((path) => !load.cache[path]);
  for (const path of paths) {
    const exports = standInFor(() => load(path) as Library);
    load.cache[path] = Object.assign(new Module(path), { exports, loaded: true });
  }
  try {
    return load(cdktf) as Cdktf;
  } finally {
    for (const path of paths) delete load.cache[path];
  }
}

function standInFor(library: () => Library): Library {
  return new Proxy((...args: unknown[]) => library()(...args), {
    get: (_target, key): unknown => Reflect.get(library(), key),
  });
}
