import { createHash } from "node:crypto";
import { fail } from "../errors";
import type { Clock } from "./clock";
import { Countdowns } from "./countdowns";
import type { Storage, Volume } from "./state";
import type { StorageLocks } from "./storage-locks";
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

export const isActiveOn = (storage: Storage, node: string): boolean =>
  isOnNode(storage, node) && !storage.inactiveOn?.includes(node);

/** The cluster's storages and all their volumes. */
export class Storages {
  readonly definitions: Map<string, Storage>;
  /** Told of each volume just before it is erased, and whether it goes with its VM. */
  beforeErase?: (volume: Volume, withVm: boolean, owner?: number) => void;
  /** By storage: listings that meet someone else's deletion, and ZFS commands that take too long. */
  readonly disturbedListings = new Countdowns();
  readonly slowCommands = new Countdowns();
  private readonly stores = new Map<string, Store>();
  private listings = 0;

  constructor(
    storages: readonly Storage[],
    volumes: readonly Volume[],
    private readonly clock: Clock,
    readonly locks: StorageLocks,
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

  /** For what reaches the storage itself, and not only its definition. */
  active(node: string, id: string): Store {
    const store = this.on(node, id);
    return isActiveOn(store.storage, node) ? store : fail(store.plugin.inactive(id));
  }

  /** A store that is set to take VM disks, whether or not it is active. */
  enabledForDisks(node: string, id: string): Store {
    const store = this.on(node, id);
    if (!store.storage.content.includes("images")) fail(`storage '${id}' does not support vm images`);
    return store;
  }

  /** A store that can take VM disks now. */
  forDisks(node: string, id: string): Store {
    this.enabledForDisks(node, id);
    return this.active(node, id);
  }

  /** In another order each time, as from a Perl hash. The sequence of orders is the same in every run. */
  shuffled(): Storage[] {
    const listing = this.listings++;
    const rank = ({ id }: Storage): Buffer => createHash("sha1").update(`${listing}/${id}`).digest();
    return [...this.definitions.values()].toSorted((a, b) => rank(a).compare(rank(b)));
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
    const { plugin } = this.active(node, location.store.storage.id);
    const volume =
      location.volume ?? fail(plugin.missing?.(location.name) ?? `volume '${volid}' does not exist`);
    return { ...location, volume };
  }

  /** Erases a volume, if it exists, whoever may still use it. */
  free(node: string, volid: string, withVm = false): void {
    const location = this.locate(node, volid);
    if (!location?.volume) return;
    const store = this.active(node, location.store.storage.id);
    this.locks.take(store.storage, store.node);
    if (location.store.hasLinkedClones(location.volume)) {
      fail(`base volume '${location.name}' is still in use by linked clones`);
    }
    if (location.volume.backup?.isProtected)
      fail(`cannot remove protected volume '${location.name}' on '${store.storage.id}'`);
    this.beforeErase?.(location.volume, withVm, location.owner);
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
    const store = this.stores.get(key) ?? new Store(storage, node, this.clock, this.locks);
    this.stores.set(key, store);
    return store;
  }
}
