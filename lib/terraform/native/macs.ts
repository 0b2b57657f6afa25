import { digestOf } from "../digest";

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
      const hash = Number.parseInt(digestOf([...identity, attempt], 12), 16);
      const hex = (this.range.prefix + (hash % 2 ** this.range.bits)).toString(16).padStart(12, "0");
      const mac = hex.toUpperCase().replace(/..(?!$)/g, "$&:");
      if (this.#taken.has(mac)) continue;
      this.#taken.add(mac);
      return mac;
    }
  }
}
