import { existsSync } from "node:fs";
import { dirname, join, resolve } from "node:path";

/** The nearest file with one of these names, in `start` or above it. */
export function findUp(start: string, ...names: readonly string[]): string | undefined {
  const folder = resolve(start);
  const found = names.map((name) => join(folder, name)).find((path) => existsSync(path));
  return found ?? (dirname(folder) === folder ? undefined : findUp(dirname(folder), ...names));
}
