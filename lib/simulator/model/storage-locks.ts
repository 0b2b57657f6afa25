import { fail } from "../errors";
import type { Clock } from "./clock";
import type { Storage } from "./state";

export interface StorageLockSettings {
  readonly clock: Clock;
  /** How long one allocation or erasure holds the lock, and how long another waits for it. */
  readonly storageLockMs: number;
  readonly storageLockTimeoutMs: number;
}

interface Lock {
  /** When the last of those in line will be done. */
  busyUntil: number;
  readonly holders: Set<{ readonly until: number }>;
}

/**
 * The lock around each allocation and erasure: one for the whole cluster on shared storage, else one per node.
 * The work itself is done at once. The time that it would have taken is owed, and its task or answer waits that out.
 */
export class StorageLocks {
  private readonly locks = new Map<string, Lock>();
  private owedMs = 0;
  private isBypassed = false;

  constructor(private readonly settings: StorageLockSettings) {}

  /** `node` is absent on shared storage. */
  take({ id, shared }: Storage, node: string | undefined): void {
    if (this.isBypassed) return;
    const { clock, storageLockMs, storageLockTimeoutMs } = this.settings;
    const lock = this.lockOf(id, node);
    const now = clock.now() + this.owedMs;
    const turn = Math.max(now, lock.busyUntil, ...[...lock.holders].map(({ until }) => until));
    if (turn - now > storageLockTimeoutMs) {
      this.owedMs += storageLockTimeoutMs;
      fail(
        shared
          ? `cfs-lock 'storage-${id}' error: got lock request timeout`
          : `can't lock file '/var/lock/pve-manager/pve-storage-${id}' - got timeout`,
      );
    }
    if (storageLockMs > 0) lock.busyUntil = turn + storageLockMs;
    this.owedMs += turn - now + storageLockMs;
  }

  /** The time owed by the work that has just been done. */
  collectOwedMs(): number {
    const { owedMs } = this;
    this.owedMs = 0;
    return owedMs;
  }

  /** Takes the lock for someone else. Returns a function that gives it back. */
  hold(id: string, node: string | undefined, ms: number): () => void {
    const holder = { until: this.settings.clock.now() + ms };
    const { holders } = this.lockOf(id, node);
    holders.add(holder);
    return () => void holders.delete(holder);
  }

  /** For setting a world up, which takes no time and meets no lock. */
  bypassing<Result>(work: () => Result): Result {
    const before = this.isBypassed;
    this.isBypassed = true;
    try {
      return work();
    } finally {
      this.isBypassed = before;
    }
  }

  private lockOf(id: string, node: string | undefined): Lock {
    const key = `${id}@${node ?? ""}`;
    const lock = this.locks.get(key) ?? { busyUntil: 0, holders: new Set() };
    this.locks.set(key, lock);
    return lock;
  }
}
