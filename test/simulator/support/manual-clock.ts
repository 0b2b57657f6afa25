import { setImmediate as nextTurn } from "node:timers/promises";
import type { Clock } from "../../../lib/simulator";

/** Time that passes only when the test says so. */
export class ManualClock implements Clock {
  private time = Date.UTC(2026, 0, 1);
  private readonly timers = new Set<{ at: number; call: () => void }>();

  now() {
    return this.time;
  }

  after(ms: number, call: () => void) {
    const timer = { at: this.time + ms, call };
    this.timers.add(timer);
    return () => void this.timers.delete(timer);
  }

  /** Jumps to the next timer that is due by `limit`, and says whether there was one. */
  async fireNext(limit = Infinity) {
    const [next] = [...this.timers].toSorted((a, b) => a.at - b.at);
    if (!next || next.at > limit) return false;
    this.timers.delete(next);
    this.time = next.at;
    next.call();
    await nextTurn();
    return true;
  }

  async advance(ms: number) {
    const end = this.time + ms;
    while (await this.fireNext(end));
    this.time = end;
  }

  async runAll() {
    while (await this.fireNext());
  }
}
