/** An answer other than 200. The first line of the message becomes the HTTP reason phrase. */
export class ApiError extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

/** A 400, with one complaint for each parameter. */
export class ParameterError extends ApiError {
  constructor(
    readonly errors: Readonly<Record<string, string>>,
    status = 400,
    heading = "Parameter verification failed.",
  ) {
    const lines = Object.entries(errors).map(([name, text]) => `${name}: ${text}`);
    super(status, [heading, ...lines].join("\n"));
  }
}

/** Raised by the HTTP layer before the API is reached, so its body is plain text and not JSON. */
export class TransportError extends ApiError {
  readonly body: string;

  constructor(status: number, message: string, body = "") {
    super(status, message);
    this.body = body;
  }
}

/** Proxmox answers 500 to nearly everything that goes wrong. */
export function fail(message: string): never {
  throw new ApiError(500, message);
}

export function reject(parameter: string, complaint: string): never {
  throw new ParameterError({ [parameter]: complaint });
}

export function forbid(detail?: string): never {
  throw new ApiError(403, `Permission check failed${detail ? ` (${detail})` : ""}`);
}

/** Runs `action` and returns what the API objected to, if anything. Our own bugs still propagate. */
export function complaintOf(action: () => void): string | undefined {
  try {
    action();
    return undefined;
  } catch (error) {
    if (error instanceof ApiError) return error.message;
    throw error;
  }
}

/** Runs `action`, and puts `prefix` before what the API objects to. */
export function withContext<Result>(prefix: string, action: () => Result): Result {
  try {
    return action();
  } catch (error) {
    if (error instanceof ApiError) fail(prefix + error.message);
    throw error;
  }
}
