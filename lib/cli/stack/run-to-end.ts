import { ENDING_SIGNALS } from "../../spec/failures";
import { onIdle } from "./idle";

const DEADLINE_SECONDS = 300;

const ERROR_EVENTS = ["uncaughtExceptionMonitor", "uncaughtException", "unhandledRejection"];
const EVENTS = ["beforeExit", "exit", "newListener", ...ERROR_EVENTS, ...ENDING_SIGNALS];

type Listener = (...args: unknown[]) => void;

const emitter: NodeJS.EventEmitter = process;
const listenersOf = (event: string): Listener[] => emitter.listeners(event) as Listener[];

/**
 * Runs a module as Node would run a program, its `exit` handlers included, and rejects unless Node would then exit
 * with 0 and no error went uncaught. A stack may declare VMs in an async function that it never awaits, and
 * stopping any sooner would plan to destroy them. So nothing else may be running meanwhile.
 *
 * Nothing but the end of the process stops a program's timers. So `process.exit(0)` is a failure, unless
 * `onExit` is there to do the rest of the command's work at once.
 */
export function runToEnd(url: URL, onExit?: () => void): Promise<void> {
  return new Promise((resolve, reject) => new ProgramRun(resolve, reject, onExit).start(url));
}

class ProgramRun {
  private readonly earlier = new Map(EVENTS.map((event) => [event, listenersOf(event)]));
  private readonly realExit = process.exit.bind(process);
  private state: "loading" | "running" | "idle" | "exiting" | "done" | "failed" = "loading";
  private deadline?: NodeJS.Timeout;

  constructor(
    private readonly resolve: () => void,
    private readonly reject: (problem: unknown) => void,
    private readonly onExit?: () => void,
  ) {}

  start(url: URL): void {
    const overdue = `It is still running after ${DEADLINE_SECONDS} s. Close its timers and connections.`;
    this.deadline = setTimeout(() => this.fail(new Error(overdue)), DEADLINE_SECONDS * 1000).unref();
    process.exit = (code): never => this.exit(code);
    this.watchErrors();
    this.watchSignals();
    process.on("beforeExit", () => {
      if (this.state === "running") this.state = "idle";
    });
    onIdle(() => {
      if (this.state === "loading") this.fail(new Error("It awaits something that never ends."));
      else this.end();
    });
    import(url.href).then(
      () => {
        if (this.state === "loading") this.state = "running";
      },
      (problem: unknown) => this.fail(problem),
    );
  }

  private watchErrors(): void {
    for (const event of ERROR_EVENTS) emitter.on(event, (problem: unknown) => this.fail(problem));
  }

  /** Only those that something else handles: with any listener, Ctrl-C cannot stop an endless loop. */
  private watchSignals(): void {
    const unwatched = new Set(ENDING_SIGNALS);
    emitter.on("newListener", (event: string) => {
      if (unwatched.delete(event))
        emitter.on(event, () => this.fail(new Error(`It was stopped by ${event}.`)));
    });
  }

  /** The program may catch what this throws, so the outcome is decided first. */
  private exit(given: typeof process.exitCode | null): never {
    const called = new Error(`It called process.exit(${given ?? ""}).`);
    if (Number(given ?? process.exitCode ?? 0) !== 0) {
      this.fail(called);
    } else if (this.state === "exiting") {
      this.state = "done";
    } else if (this.onExit || this.state === "idle") {
      process.exitCode = 0;
      this.end(this.onExit);
    } else {
      called.message += " Take that out, and let the program end by itself.";
      this.fail(called);
    }
    throw called;
  }

  private end(onExit?: () => void): void {
    if (this.hasEnded()) return;
    this.state = "exiting";
    this.runExitHandlers();
    const code = Number(process.exitCode ?? 0);
    if (this.state === "exiting" && code !== 0) this.fail(new Error(`It set process.exitCode to ${code}.`));
    if (this.hasFailed()) return;
    try {
      onExit?.();
    } catch (problem) {
      return this.abandon(problem);
    }
    this.state = "done";
    if (onExit) this.realExit(0);
    // By then, whatever `process.exit` threw has come to rest.
    setImmediate(() => {
      this.removeListeners();
      process.exit = this.realExit;
      this.resolve();
    });
  }

  private fail(problem: unknown): void {
    if (!this.hasEnded()) this.abandon(problem);
  }

  private abandon(problem: unknown): void {
    this.state = "failed";
    process.exitCode = 1;
    this.runExitHandlers();
    this.removeListeners();
    // What is left of the program runs on while we report. It may neither crash the process nor make it succeed.
    this.watchErrors();
    // The delay lets its present step, and what that throws, run out before a `process.exit` is real again.
    setImmediate(() => {
      process.exit = (): never => this.realExit(1);
      this.reject(problem);
    });
  }

  private hasEnded(): boolean {
    return this.state === "done" || this.hasFailed();
  }

  private hasFailed(): boolean {
    return this.state === "failed";
  }

  /** Each runs once, and as under Node, the first to throw or exit is the last. */
  private runExitHandlers(): void {
    const handlers = this.added("exit");
    for (const handler of handlers) emitter.off("exit", handler);
    try {
      for (const handler of handlers) handler.call(process, Number(process.exitCode ?? 0));
    } catch (problem) {
      this.fail(problem);
    }
  }

  /** The program's and ours alike: none of them has a part in the rest of the command. */
  private removeListeners(): void {
    clearTimeout(this.deadline);
    for (const event of EVENTS) for (const listener of this.added(event)) emitter.off(event, listener);
  }

  private added(event: string): Listener[] {
    return listenersOf(event).filter((listener) => !this.earlier.get(event)?.includes(listener));
  }
}
