import type { Stage } from "../../spec/progress";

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

/** Knows whether the program is handling an error: in a `catch`, or in a `finally` whose `try` threw. */
export class ErrorWatch {
  private readonly failed = new Set<Attempt>();
  private restore?: () => void;
  private synths = 0;
  lateError?: LateError;

  onSynth(): Stage {
    this.synths++;
    this.lateError = undefined;
    return this.failed.size > 0 ? "after-error" : "synthesized";
  }

  /** Returns the code to run in place of the bundle's. */
  async start(code: string): Promise<string> {
    // The bundler's own helpers come before the comment that names the first file.
    if (!/\b(?:catch|finally)\b/.test(code.slice(code.indexOf("\n// ") + 1))) return code;
    Reflect.set(globalThis, Symbol.for(WATCH_KEY), this);
    this.watchPromises();
    const { markAttempts } = await import("./attempts");
    return markAttempts(code, `globalThis[Symbol.for("${WATCH_KEY}")]?.attempt()`);
  }

  stop(): void {
    this.restore?.();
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
    const { prototype } = Promise;
    const plain = { catch: Reflect.get(prototype, "catch"), finally: Reflect.get(prototype, "finally") };
    const begin = (): Attempt => this.attempt();
    /** What `catch` returned, once its handler has run. A `finally` on that still comes after an error. */
    const recovered = new WeakSet<object>();
    void Object.assign(prototype, {
      catch(this: Promise<unknown>, handler: Handler): Promise<unknown> {
        if (typeof handler !== "function") return this.then(undefined, handler);
        const attempt = begin();
        const next: Promise<unknown> = this.then(undefined, (problem: unknown) => {
          recovered.add(next);
          return handle(attempt, () => handler(problem));
        });
        return next;
      },
      finally(this: Promise<unknown>, handler: Handler): Promise<unknown> {
        if (typeof handler !== "function") return this.then();
        const attempt = begin();
        let wasRejected = false;
        void this.then(undefined, () => (wasRejected = true));
        return plain.finally.call(this, () =>
          wasRejected || recovered.has(this) ? handle(attempt, handler) : handler(),
        );
      },
    });
    this.restore = (): void => void Object.assign(prototype, plain);
  }
}

/** Counts `work` as the handling of an error, for as long as it takes. */
function handle(attempt: Attempt, work: () => unknown): unknown {
  attempt.fail();
  let result: unknown;
  try {
    return (result = work());
  } finally {
    const end = (): void => attempt.end();
    if (result instanceof Promise) result.then(end, end);
    else end();
  }
}
