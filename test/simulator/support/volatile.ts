import type { Json } from "./http";

/** Figures that differ from one recording to the next. Only their presence and type are compared. */
const VOLATILE_NUMBERS =
  /^(ctime|snaptime|starttime|pid|pstart|uptime|cpu|mem|memhost|disk(read|write)?|net(in|out)|pressure.*|used(_fraction)?|avail)$/;

/** The size of the machine that the recordings were made on. */
const HOST_CAPACITY = /^(maxdisk|maxmem|total)$/;

const GENERATED = new RegExp(
  [
    String.raw`UPID:pve1(:[0-9A-F]{8,9}){3}`,
    String.raw`\b[0-9a-f]{40}\b`,
    String.raw`(?<!pvc-)\b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`,
    String.raw`BC:24:11:(?!00:00:0)[0-9A-F]{2}:[0-9A-F]{2}:[0-9A-F]{2}`,
  ].join("|"),
  "g",
);

/**
 * Masks the volatile parts of one side's answers. A generated value (a digest, a UUID, a MAC, a task id) becomes
 * a number by first appearance, so the two sides must still agree on when it changes and when it does not.
 */
export class Masker {
  private readonly seen = new Map<string, number>();

  constructor(private readonly followsDigests: boolean) {}

  mask(value: unknown, key = "", owner: Record<string, unknown> = {}): unknown {
    if (Array.isArray(value)) return this.maskList(value);
    if (typeof value === "string") return this.maskText(value, key);
    if (typeof value === "number") {
      const isOfHost = owner.type === "node" || "content" in owner;
      return VOLATILE_NUMBERS.test(key) || (isOfHost && HOST_CAPACITY.test(key)) ? "<number>" : value;
    }
    if (typeof value !== "object" || value === null) return value;
    if (key === "blockstat") return Object.keys(value).toSorted();

    const record: Record<string, unknown> = { ...value };
    delete record.statistics;
    return Object.fromEntries(
      Object.keys(record)
        .toSorted()
        .map((name) => [name, this.mask(record[name], name, record)]),
    );
  }

  private maskList(rows: Json[]) {
    const identity = (row: Json) =>
      String(row.key ?? row.volid ?? row.id ?? row.vmid ?? row.storage ?? row.iface ?? row.poolid ?? "");
    return rows.toSorted((a, b) => identity(a).localeCompare(identity(b))).map((row) => this.mask(row));
  }

  private maskText(text: string, key: string) {
    if (key === "content") return text.split(",").toSorted().join(",");
    if (key === "digest" && !this.followsDigests) return text.replace(/\w/g, "x");
    if (key === "ssl_fingerprint") return text.replace(/\w/g, "x");
    return text.replace(/ctime=\d+/, "ctime=<number>").replace(GENERATED, (generated) => {
      if (!this.seen.has(generated)) this.seen.set(generated, this.seen.size);
      return `<generated ${this.seen.get(generated)}>`;
    });
  }
}
