import pLimit, { type LimitFunction } from "p-limit";

/** A node's API has three workers, and a storage has one lock that is waited for only 10 seconds. */
export const CONCURRENCY = { readsPerNode: 8, writesPerNode: 4, allocationsPerStorage: 2 } as const;

type Work<T> = () => Promise<T>;

/** The storages whose locks a call takes. */
export interface StorageUse {
  /** It allocates there, and holds one of that storage's places until its task ends. */
  readonly storage?: string;
  /** It frees volumes there. That can hold a lock for long, so on a shared storage it takes all the places. */
  readonly frees?: readonly (string | undefined)[];
}

/** Queues calls by the node in their path. Calls that name no node share one queue. */
export class Limits {
  /** Each has one lock for the whole cluster. Any other has one on each node. */
  readonly sharedStorages = new Set<string>();
  private readonly reads = queues(CONCURRENCY.readsPerNode);
  private readonly writes = queues(CONCURRENCY.writesPerNode);
  private readonly allocations = queues(CONCURRENCY.allocationsPerStorage);
  private readonly frees = queues(1);

  read<T>(path: string, work: Work<T>): Promise<T> {
    return this.reads(nodeOf(path))(work);
  }

  /** Always the storages first, and by name: one order rules out deadlock, and waiting for them blocks no node. */
  write<T>(path: string, { storage, frees = [] }: StorageUse, work: Work<T>): Promise<T> {
    const node = nodeOf(path);
    const whole = [...this.sharedStorages].filter((name) => frees.includes(name)).toSorted();
    const allocating =
      storage === undefined || whole.length > 0
        ? []
        : [this.allocations(this.sharedStorages.has(storage) ? storage : `${node}/${storage}`)];
    const freeing = whole.flatMap((name) => [
      this.frees(name),
      ...Array.from({ length: CONCURRENCY.allocationsPerStorage }, () => this.allocations(name)),
    ]);
    const nested = [...allocating, ...freeing, this.writes(node)];
    return nested.reduceRight((inner: Work<T>, queue) => () => queue(inner), work)();
  }
}

function queues(concurrency: number): (key: string) => LimitFunction {
  const byKey = new Map<string, LimitFunction>();
  return (key) => {
    const queue = byKey.get(key) ?? pLimit(concurrency);
    byKey.set(key, queue);
    return queue;
  };
}

export function nodeOf(path: string): string {
  return /^\/nodes\/([^/]+)/.exec(path)?.[1] ?? "";
}
