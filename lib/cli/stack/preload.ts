import { createRequire, Module } from "node:module";
import { locate } from "./packages";

/**
 * Loads the cdktf that `entry` is about to import, less the zip library behind `TerraformAsset`. That library
 * takes half of cdktf's load time, so it is loaded only when cdktf calls it.
 */
export function preloadCdktf(entry: string): void {
  const cdktf = locate("cdktf", [entry, __filename]);
  const archiver = cdktf && locate("archiver", [cdktf]);
  if (!cdktf || !archiver) return;

  const load = createRequire(cdktf);
  const exports = (...args: unknown[]): unknown => (load(archiver) as typeof exports)(...args);
  load.cache[archiver] = Object.assign(new Module(archiver), { exports, loaded: true });
  try {
    load(cdktf);
  } finally {
    delete load.cache[archiver];
  }
}
