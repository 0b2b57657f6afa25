const FIRST_DELAY_MS = 250;
const LONGEST_DELAY_MS = 3000;

export interface Deadline {
  readonly timeoutSeconds: number;
  readonly signal?: AbortSignal;
}

/** Asks until `isDone`, backing off. Time counts both by the clock and by the pauses asked for. */
export async function pollUntil(
  pacer: { pause(milliseconds: number): Promise<void> },
  { timeoutSeconds, signal }: Deadline,
  isDone: () => Promise<boolean>,
): Promise<"done" | "timeout" | "interrupted"> {
  const start = Date.now();
  let paused = 0;
  for (let delay = FIRST_DELAY_MS; ; delay = Math.min(delay * 1.5, LONGEST_DELAY_MS)) {
    if (await isDone()) return "done";
    if (signal?.aborted) return "interrupted";
    const left = timeoutSeconds * 1000 - Math.max(paused, Date.now() - start);
    if (left <= 0) return "timeout";
    await pacer.pause(Math.min(delay, left));
    paused += delay;
  }
}
