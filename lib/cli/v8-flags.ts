import { setFlagsFromString } from "node:v8";

/** Node's own compiled code is valid only until a flag changes, so what we need of it is loaded before that. */
const BUILT_INS = ["assert", "http", "http2", "os", "perf_hooks", "timers/promises", "tls", "tty"];

/**
 * A command ends within seconds, and V8 would spend more time optimising our code than running it. With these,
 * it optimises only what is very hot, and cheaply. They are the flags of Node 20; later versions have others.
 */
const SHORT_RUN_FLAGS =
  "--interrupt-budget=600000 --no-turbo-inlining --no-wasm-dynamic-tiering --no-wasm-tier-up";

export function setShortRunFlags(): void {
  if (!process.versions.node.startsWith("20.")) return;
  for (const name of BUILT_INS) process.getBuiltinModule(name);
  setFlagsFromString(SHORT_RUN_FLAGS);
}
