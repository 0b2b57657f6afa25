import { createHash } from "node:crypto";

/** The MACs that a provider may be given: a prefix, and then `bits` free bits. */
export interface MacRange {
  readonly prefix: number;
  readonly bits: number;
}

/** Hands out MACs that depend only on a NIC's identity, unless two would be the same. */
export class MacPool {
  readonly #taken: Set<string>;

  constructor(
    private readonly range: MacRange,
    taken: Iterable<string>,
  ) {
    this.#taken = new Set(taken);
  }

  take(identity: readonly string[]): string {
    for (let attempt = 0; ; attempt++) {
      const hash = createHash("sha256")
        .update(JSON.stringify([...identity, attempt]))
        .digest();
      const value = this.range.prefix + (hash.readUIntBE(0, 6) % 2 ** this.range.bits);
      const mac = value
        .toString(16)
        .toUpperCase()
        .padStart(12, "0")
        .replace(/..(?!$)/g, "$&:");
      if (this.#taken.has(mac)) continue;
      this.#taken.add(mac);
      return mac;
    }
  }
}
