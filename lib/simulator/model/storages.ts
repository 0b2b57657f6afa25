import { fail } from "../errors";
import type { Clock } from "./clock";
import type { Storage, Volume } from "./state";
import { Store } from "./store";
import { splitVolid, type VolumeName } from "./volume-name";

/** Where a volume id leads from one node. */
export interface Location extends VolumeName {
  readonly store: Store;
  /** Absent if there is no such volume. */
  readonly volume?: Volume;
}

export type Found = Location & { readonly volume: Volume };

export const isOnNode = (storage: Storage, node: string): boolean => storage.nodes?.includes(node) ?? true;

/** The cluster's storages and all their volumes. */
export class Storages {
  readonly definitions: Map<string, Storage>;
  /** Told of each volume just before it is erased, and whether it goes with its VM. */
  beforeErase?: (volume: Volume, withVm: boolean) => void;
  private readonly stores = new Map<string, Store>();

  constructor(
    storages: readonly Storage[],
    volumes: readonly Volume[],
    private readonly clock: Clock,
  ) {
    this.definitions = new Map(storages.map((storage) => [storage.id, storage]));
    for (const volume of volumes) this.storeOf(this.get(volume.storage), volume.node).insert(volume);
  }

  get(id: string): Storage {
    return this.definitions.get(id) ?? fail(`storage '${id}' does not exist`);
  }

  on(node: string, id: string): Store {
    const storage = this.get(id);
    if (!isOnNode(storage, node)) fail(`storage '${id}' is not available on node '${node}'`);
    return this.storeOf(storage, storage.shared ? undefined : node);
  }

  /** A store that may take VM disks. */
  forDisks(node: string, id: string): Store {
    const store = this.on(node, id);
    if (!store.storage.content.includes("images")) fail(`storage '${id}' does not support vm images`);
    return store;
  }

  allOn(node: string): Store[] {
    return [...this.definitions.values()]
      .filter((storage) => isOnNode(storage, node))
      .map(({ id }) => this.on(node, id));
  }

  /** Nothing for `none`, `cdrom` or a host path. */
  locate(node: string, volid: string): Location | undefined {
    const parts = splitVolid(volid);
    if (!parts) return undefined;
    const store = this.on(node, parts.storage);
    const parsed = store.parse(parts.volname);
    return { ...parsed, store, volume: store.find(parsed.name) };
  }

  existing(node: string, volid: string): Found {
    const location = this.locate(node, volid) ?? fail(`unable to parse volume ID '${volid}'`);
    return { ...location, volume: location.volume ?? fail(`volume '${volid}' does not exist`) };
  }

  /** Erases a volume, if it exists, whoever may still use it. */
  free(node: string, volid: string, withVm = false): void {
    const location = this.locate(node, volid);
    if (!location?.volume) return;
    if (location.store.hasLinkedClones(location.volume)) {
      fail(`base volume '${location.name}' is still in use by linked clones`);
    }
    this.beforeErase?.(location.volume, withVm);
    location.store.remove(location.volume);
  }

  allStores(): Store[] {
    return [...this.stores.values()];
  }

  allVolumes(): Found[] {
    return this.allStores().flatMap((store) =>
      store.all().map((volume) => ({ ...store.parse(volume.name), store, volume })),
    );
  }

  private storeOf(storage: Storage, node: string | undefined): Store {
    const key = `${storage.id}@${node ?? ""}`;
    const store = this.stores.get(key) ?? new Store(storage, node, this.clock);
    this.stores.set(key, store);
    return store;
  }
}
