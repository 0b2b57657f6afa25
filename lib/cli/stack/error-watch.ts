import type { Stage } from "../../spec/progress";
import { markAttempts } from "./attempts";

/* A synth in a `finally` is reached even by a program that failed halfway. This tells the two apart. */

/** What the marks of `markAttempts` call, on `globalThis`. */
const WATCH_KEY = "slotwise.errors";

/** One run of a `try` statement, or of a promise's handler. */
interface Attempt {
  fail(): void;
  end(): void;
}

/** An error that the program caught after its last synth, by when the work that failed had begun. */
export type LateError = "of-earlier-work" | "of-later-work";

type Handler = ((...args: unknown[]) => unknown) | null | undefined;

const PLAIN_THEN = Reflect.get(Promise.prototype, "then");
const PLAIN_FINALLY = Reflect.get(Promise.prototype, "finally");
const PLAIN_ALL_SETTLED = Reflect.get(Promise, "allSettled");

/** Knows whether the program is handling an error: in a `catch`, or in a `finally` whose `try` threw. */
export class ErrorWatch {
  private readonly failed = new Set<Attempt>();
  private synths = 0;
  private isEnding = false;
  lateError?: LateError;

  onSynth(): Stage {
    this.synths++;
    // An `exit` handler runs however the program has fared, like a `finally` around all of it.
    const followsError = this.failed.size > 0 || (this.isEnding && this.lateError !== undefined);
    this.lateError = undefined;
    return followsError ? "after-error" : "synthesized";
  }

  /** Returns the code to run in place of the bundle's. */
  start(code: string): string {
    Reflect.set(globalThis, Symbol.for(WATCH_KEY), this);
    this.watchPromises();
    process.once("beforeExit", () => (this.isEnding = true));
    return markAttempts(code, `globalThis[Symbol.for("${WATCH_KEY}")]?.attempt()`);
  }

  stop(): void {
    Reflect.set(Promise.prototype, "then", PLAIN_THEN);
    Reflect.set(Promise.prototype, "finally", PLAIN_FINALLY);
    Reflect.set(Promise, "allSettled", PLAIN_ALL_SETTLED);
  }

  attempt(): Attempt {
    const synthsBefore = this.synths;
    const attempt: Attempt = {
      fail: () => {
        this.failed.add(attempt);
        if (synthsBefore < this.synths) this.lateError = "of-earlier-work";
        else this.lateError ??= "of-later-work";
      },
      end: () => void this.failed.delete(attempt),
    };
    return attempt;
  }

  private watchPromises(): void {
    const begin = (): Attempt => this.attempt();
    /** What `catch` returned, once its handler has run. A `finally` on that still comes after an error. */
    const recovered = new WeakSet<object>();
    // `catch` and `allSettled` both come to `then`. So do `all` and the like, which only pass the error on.
    let isInAllSettled = false;
    const watched = {
      // oxlint-disable-next-line unicorn/no-thenable
      then(this: Promise<unknown>, onValue: Handler, handler: Handler): Promise<unknown> {
        if (typeof handler !== "function" || (isBuiltIn(handler) && !isInAllSettled))
          return PLAIN_THEN.call(this, onValue, handler);
        const attempt = begin();
        const next: Promise<unknown> = PLAIN_THEN.call(this, onValue, (problem: unknown) => {
          recovered.add(next);
          return isIgnored(problem, handler) ? handler(problem) : handle(attempt, () => handler(problem));
        });
        return next;
      },
      finally(this: Promise<unknown>, handler: Handler): Promise<unknown> {
        if (typeof handler !== "function") return this.then();
        const attempt = begin();
        let wasRejected = false;
        void PLAIN_THEN.call(this, undefined, () => (wasRejected = true));
        return PLAIN_FINALLY.call(this, () =>
          wasRejected || recovered.has(this) ? handle(attempt, handler) : handler(),
        );
      },
    };
    void Object.assign(Promise.prototype, watched);
    Reflect.set(Promise, "allSettled", (values: Iterable<unknown>): Promise<unknown> => {
      isInAllSettled = true;
      try {
        return PLAIN_ALL_SETTLED.call(Promise, values);
      } finally {
        isInAllSettled = false;
      }
    });
  }
}

/** Work that was called off, or whose outcome does not matter, as in `unlink(file).catch(() => {})`. */
function isIgnored(problem: unknown, handler: (...args: unknown[]) => unknown): boolean {
  const isEmpty = /^(?:function\s*)?\(\)\s*(?:=>)?\s*(?:\{\s*\}|void 0|null)$/.test(handler.toString());
  return isEmpty || (problem instanceof Error && problem.name === "AbortError");
}

/** The functions by which one promise follows another. Unlike `console.error`, they have no name. */
const isBuiltIn = (handler: (...args: unknown[]) => unknown): boolean =>
  handler.name === "" && Function.prototype.toString.call(handler).includes("[native code]");

/** Counts `work` as the handling of an error, for as long as it takes. */
function handle(attempt: Attempt, work: () => unknown): unknown {
  attempt.fail();
  let result: unknown;
  try {
    return (result = work());
  } finally {
    const end = (): void => attempt.end();
    if (result instanceof Promise) void Reflect.apply(PLAIN_THEN, result, [end, end]);
    else end();
  }
}
