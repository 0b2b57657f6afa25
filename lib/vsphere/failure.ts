import { PlatformError } from "../engine/faults";
import type { Code } from "../spec/codes";

/** What trying again will not mend. */
export function failure(code: Code, summary: string, fix: string): PlatformError {
  return new PlatformError("failed", { code, summary, fix });
}
