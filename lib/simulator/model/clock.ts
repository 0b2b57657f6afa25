/** The simulator's only source of time, so that a test can drive it by hand. */
export interface Clock {
  /** Milliseconds since 1970. */
  now(): number;
  /** Returns a function that cancels the call. */
  after(ms: number, call: () => void): () => void;
}

export const systemClock: Clock = {
  now: () => Date.now(),
  after(ms, call) {
    const timer = setTimeout(call, ms);
    return () => clearTimeout(timer);
  },
};

export const secondsOn = (clock: Clock): number => Math.floor(clock.now() / 1000);

/** Ends early, and without an error, when `signal` is aborted. */
export function sleep(clock: Clock, ms: number, signal?: AbortSignal): Promise<void> {
  if (signal?.aborted) return Promise.resolve();
  return new Promise((resolve) => {
    const cancel = clock.after(ms, wake);
    signal?.addEventListener("abort", wake);

    function wake(): void {
      cancel();
      signal?.removeEventListener("abort", wake);
      resolve();
    }
  });
}
