import { setTimeout as sleep } from "node:timers/promises";

/** Shares one answer for each key among all who ask. A failure is not kept. */
export class Memo<Value> {
  private readonly answers = new Map<string, Promise<Value>>();

  get(key: string, load: () => Promise<Value>): Promise<Value> {
    const known = this.answers.get(key);
    if (known) return known;
    const answer = load();
    this.answers.set(key, answer);
    answer.catch(() => this.answers.delete(key));
    return answer;
  }

  set(key: string, value: Value): void {
    this.answers.set(key, Promise.resolve(value));
  }

  delete(key: string): void {
    this.answers.delete(key);
  }

  clear(): void {
    this.answers.clear();
  }
}

/** Each caller gets an answer that was asked for after its call, and callers that wait together share one. */
export function freshest<Value>(load: () => Promise<Value>): () => Promise<Value> {
  let running: Promise<unknown> = Promise.resolve();
  let queued: Promise<Value> | undefined;
  return () => {
    queued ??= running.then(() => {
      queued = undefined;
      const answer = load();
      running = answer.catch(() => undefined);
      return answer;
    });
    return queued;
  };
}

/** Shares a costly question, which is asked no sooner than a gap after the time before. */
export class Paced<Value> {
  private dueAt = 0;
  private latest?: Promise<Value>;
  private queued?: Promise<Value>;

  constructor(
    private readonly load: () => Promise<Value>,
    private readonly gapMs: () => number,
  ) {}

  /** An answer that was asked for after this call. */
  next(): Promise<Value> {
    return (this.queued ??= sleep(Math.max(this.dueAt - performance.now(), 0)).then(() => {
      this.queued = undefined;
      this.dueAt = performance.now() + this.gapMs();
      return (this.latest = this.load());
    }));
  }

  /** An answer that is younger than the gap. */
  recent(): Promise<Value> {
    return this.latest && performance.now() < this.dueAt ? this.latest : this.next();
  }
}
