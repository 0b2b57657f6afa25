import { type Finding, SlotwiseError } from "../spec/diagnostic";

/** What a failed call leaves behind, which decides what the executor may do next. */
export type FaultKind =
  /** Nothing changed, because the resource or its id is no longer as we read it. Read and plan again. */
  | "conflict"
  /** Something else holds a lock, or a node did not answer. Back off, read and plan again. */
  | "busy"
  /** The call may have run, or still be running. Look before doing anything; never resend it. */
  | "uncertain"
  /** The platform refused, or its task failed. Trying again will not help. */
  | "failed";

/** A call to a platform that did not succeed, in the server's own words. */
export class PlatformError extends SlotwiseError {
  constructor(
    readonly kind: FaultKind,
    finding: Finding,
    options?: ErrorOptions,
  ) {
    super(finding, options);
  }
}
