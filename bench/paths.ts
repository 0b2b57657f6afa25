import { join } from "node:path";

/** npm runs its scripts there. */
export const REPOSITORY = process.cwd();
export const SLOTWISE = join(REPOSITORY, "dist/cli/slotwise.mjs");
export const FLOOR = join(REPOSITORY, "bench/floor.cjs");
export const PEAK_MEMORY = join(REPOSITORY, "bench/peak-memory.cjs");
