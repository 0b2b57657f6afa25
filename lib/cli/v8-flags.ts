import { setFlagsFromString } from "node:v8";

/**
 * A command ends within seconds, and V8 would spend more time optimising than that saves, above all on undici's
 * WebAssembly. These are the flags of Node 20; later versions have others. bench/floor.cjs sets the same.
 */
export function setShortRunFlags(): void {
  if (!process.versions.node.startsWith("20.")) return;
  setFlagsFromString("--interrupt-budget=600000 --no-wasm-dynamic-tiering --no-wasm-tier-up");
}
