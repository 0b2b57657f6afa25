const SIGNALS = ["SIGINT", "SIGTERM"] as const;

/** npm passes on a signal that the terminal has already sent us, so one Ctrl-C can arrive twice. */
const ECHO_MILLISECONDS = 500;

/** The first Ctrl-C aborts `signal`, for the work to wind down. A second one calls `onForced` and exits. */
export async function interruptible<Value>(
  work: (signal: AbortSignal) => Promise<Value>,
  onForced: () => void,
): Promise<Value> {
  const controller = new AbortController();
  let firstAt: number | undefined;
  const onSignal = (): void => {
    firstAt ??= performance.now();
    controller.abort();
    if (performance.now() - firstAt < ECHO_MILLISECONDS) return;
    onForced();
    process.exit(130);
  };
  for (const name of SIGNALS) process.on(name, onSignal);
  try {
    return await work(controller.signal);
  } finally {
    for (const name of SIGNALS) process.off(name, onSignal);
  }
}
