import { existsSync } from "node:fs";
import { join } from "node:path";
import type { TestContext } from "vitest";

/** Reference material that is kept beside the repository, not in it. */
export const sharedPath = (name: string) => join(import.meta.dirname, "../../../shared", name);

export const hasShared = (name: string) => existsSync(sharedPath(name));

export function skipWithoutShared(context: TestContext, ...names: string[]) {
  for (const name of names) context.skip(!hasShared(name), `../shared/${name} is missing`);
}
