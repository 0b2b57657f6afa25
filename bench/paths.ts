import { join } from "node:path";

/** npm runs its scripts there. */
export const REPOSITORY = process.cwd();
export const commandOf = (build: string): string => join(build, "dist/cli/slotwise.mjs");
export const SLOTWISE = commandOf(REPOSITORY);
export const FLOOR = join(REPOSITORY, "bench/floor.cjs");
export const PEAK_MEMORY = join(REPOSITORY, "bench/peak-memory.cjs");
