import { ProxmoxError } from "../client";
import { type Owners, storageOf } from "../codec/volume";
import type { Catalog } from "./catalog";
import { freshest } from "../../spec/memo";

/** Asks storages whose volumes are, where a plugin names them in its own way, as LINSTOR does. */
export class VolumeOwners {
  /** A volume never changes its owner without changing its name. */
  private readonly known = new Map<string, { readonly vmid: string }>();
  private readonly listers = new Map<string, () => Promise<void>>();

  constructor(
    private readonly catalog: Catalog,
    private readonly content: string,
  ) {}

  async of(volumes: readonly string[], node: string): Promise<Owners> {
    const storages = new Set(volumes.filter((volume) => !this.known.has(volume)).map(storageOf));
    const failures = new Map<string | undefined, string>();
    await Promise.all(
      [...storages].map((storage = "") =>
        this.list(node, storage).catch((cause: unknown) => {
          if (!(cause instanceof ProxmoxError) || cause.status === 401) throw cause;
          failures.set(storage, cause.reason);
        }),
      ),
    );
    const unknown = (volume: string): string => failures.get(storageOf(volume)) ?? "it lists no owner for it";
    return new Map(volumes.map((volume) => [volume, this.known.get(volume) ?? { unknown: unknown(volume) }]));
  }

  private list(node: string, storage: string): Promise<void> {
    const key = `${node}/${storage}`;
    const lister =
      this.listers.get(key) ??
      freshest(async () => {
        for (const { volid, vmid } of await this.catalog.listContent(node, storage, {
          content: this.content,
        }))
          if (vmid !== undefined) this.known.set(volid, { vmid });
      });
    this.listers.set(key, lister);
    return lister();
  }
}
