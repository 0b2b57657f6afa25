/** These end a process that does not handle them. */
export const ENDING_SIGNALS: readonly string[] = ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT"];

/**
 * Reports what this process's exit code may hide: its own handlers can swallow an error or a signal, and a shell
 * can drop the code. It looks on from `emit`, since a listener would itself keep the process from ending.
 */
export function watchFailures(report: (what: string) => void): void {
  const emitter: NodeJS.EventEmitter = process;
  const emit = emitter.emit.bind(process);
  emitter.emit = (event, ...args: unknown[]): boolean => {
    if (event === "uncaughtExceptionMonitor" || event === "unhandledRejection") {
      report("had an error that nothing caught");
    }
    if (ENDING_SIGNALS.includes(String(event))) report(`was stopped by ${String(event)}`);
    const hadListeners = emit(event, ...args);
    const code = event === "exit" ? Number(process.exitCode ?? 0) : 0;
    if (code !== 0) report(`ended with exit code ${code}`);
    return hadListeners;
  };
}
