import { ApiError } from "../errors";
import type { Clock } from "./clock";

export interface LockRequest {
  readonly vmid: number;
  /** A VM's unless stated. */
  readonly file?: string;
  readonly shared?: boolean;
  /** Ten seconds unless stated. */
  readonly waitMs?: number;
}

const DEFAULT_WAIT_MS = 10_000;

/** The file lock that Proxmox holds on a VM for the length of an operation. It is not the `lock:` key. */
export class FileLocks {
  private readonly holders = new Map<number, Set<LockRequest>>();
  private readonly waiters = new Set<() => void>();

  constructor(private readonly clock: Clock) {}

  tryAcquire(request: LockRequest): boolean {
    const holders = this.holders.get(request.vmid) ?? new Set();
    if (![...holders].every((holder) => holder.shared && request.shared)) return false;
    this.holders.set(request.vmid, holders.add(request));
    return true;
  }

  async acquire(request: LockRequest): Promise<void> {
    if (this.tryAcquire(request)) return;
    await new Promise<void>((resolve, reject) => {
      const retry = (): void => {
        if (!this.tryAcquire(request)) return;
        this.waiters.delete(retry);
        cancelTimeout();
        resolve();
      };
      const cancelTimeout = this.clock.after(request.waitMs ?? DEFAULT_WAIT_MS, () => {
        this.waiters.delete(retry);
        const file = request.file ?? `/var/lock/qemu-server/lock-${request.vmid}.conf`;
        reject(new ApiError(500, `can't lock file '${file}' - got timeout`));
      });
      this.waiters.add(retry);
    });
  }

  /** Does nothing if `request` is not a holder. */
  release(request: LockRequest): void {
    const holders = this.holders.get(request.vmid);
    if (!holders?.delete(request)) return;
    if (holders.size === 0) this.holders.delete(request.vmid);
    for (const retry of this.waiters) retry();
  }

  async holding(request: LockRequest, action: () => unknown): Promise<void> {
    await this.acquire(request);
    try {
      action();
    } finally {
      this.release(request);
    }
  }
}
