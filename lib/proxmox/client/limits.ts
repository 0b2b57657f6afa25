import pLimit, { type LimitFunction } from "p-limit";

/** A node's API has three workers, and a storage has one lock that is waited for only 10 seconds. */
export const CONCURRENCY = { readsPerNode: 8, writesPerNode: 4, allocationsPerStorage: 2 } as const;

/** Queues calls by the node in their path. Calls that name no node share one queue. */
export class Limits {
  private readonly reads = queues(CONCURRENCY.readsPerNode);
  private readonly writes = queues(CONCURRENCY.writesPerNode);
  private readonly allocations = queues(CONCURRENCY.allocationsPerStorage);

  read<T>(path: string, work: () => Promise<T>): Promise<T> {
    return this.reads(nodeOf(path))(work);
  }

  /** Always the storage first: one order rules out deadlock, and waiting for a storage blocks no node. */
  write<T>(path: string, storage: string | undefined, work: () => Promise<T>): Promise<T> {
    const node = nodeOf(path);
    const onNode = (): Promise<T> => this.writes(node)(work);
    return storage === undefined ? onNode() : this.allocations(`${node}/${storage}`)(onNode);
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

function nodeOf(path: string): string {
  return /^\/nodes\/([^/]+)/.exec(path)?.[1] ?? "";
}
