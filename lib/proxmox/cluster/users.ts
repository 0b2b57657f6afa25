import type { Usage, Use } from "../../engine/gate/unused";
import type { Located } from "../../engine/observed";
import { nounOf } from "../../kinds/guest/words";
import { groupBy } from "../../spec/group";
import { apiPath, type ProxmoxClient, ProxmoxError } from "../client";
import { fileNameOf, referencesIn, withoutBase } from "../codec/references";
import { isHostPath, storageOf } from "../codec/volume";
import type { Catalog, Guest } from "./catalog";
import { isNotHere } from "./failures";
import { apiTypeOf } from "./guest-type";
import { freshest } from "../../spec/memo";
import { configReply, pendingReply, snapshotsReply } from "./replies";

type Holder = Use & { readonly volume: string };

interface Census {
  /** By volume, and by file name for what is held by its path. */
  readonly holders: ReadonlyMap<string, readonly Holder[]>;
  readonly unreadable: readonly { readonly guest: Guest; readonly reason: string }[];
}

const NOBODY: ReadonlySet<string> = new Set();

/** Finds what refers to a volume or file: the config or a snapshot of any VM or container that the login can see. */
export class UserSearch {
  /** Those who ask at the same time share one search. */
  private readonly searches = new Map<ReadonlySet<string>, () => Promise<Census>>();
  /** Guests that had no snapshot. One that is taken later shows in the config as its `parent`. */
  private readonly withoutSnapshots = new Set<string>();

  constructor(
    private readonly client: ProxmoxClient,
    private readonly catalog: Catalog,
  ) {}

  async find(targets: readonly Located[], skip = NOBODY): Promise<Usage> {
    const search = this.searches.get(skip) ?? freshest(() => this.census(skip));
    this.searches.set(skip, search);
    const { holders, unreadable } = await search();
    const holdersOf = (volume: string): Holder[] =>
      [withoutBase(volume), fileNameOf(volume)].flatMap((key) => holders.get(key) ?? []);
    return {
      uses: new Map(targets.map(({ volume }) => [volume, holdersOf(volume)])),
      unreadable: unreadable.map(({ guest, reason }) => ({
        id: guest.id,
        reason,
        reaches: targets.filter((target) => this.canReach(guest, target)),
      })),
    };
  }

  /** A node that is down may list no storage, and then nothing rules a shared one out. */
  private canReach(guest: Guest, { volume, node }: Located): boolean {
    const { storages } = this.catalog.listing;
    const rows = storages.filter(({ name }) => name === storageOf(volume));
    const isLocal = rows.length > 0 && !rows.some(({ shared }) => shared);
    if (guest.node === node || isLocal) return guest.node === node;
    const onItsNode = (some: typeof storages): boolean => some.some((row) => row.node === guest.node);
    return rows.length === 0 || onItsNode(rows) || !onItsNode(storages);
  }

  private async census(skip: ReadonlySet<string>): Promise<Census> {
    const guests = [...(await this.catalog.refresh()).guests.values()].filter(({ id }) => !skip.has(id));
    const unreadable: Census["unreadable"][number][] = [];
    const found = await Promise.all(
      guests.map(async (guest) => {
        const reading = await this.tryRead(guest);
        if (typeof reading !== "string") return reading;
        unreadable.push({ guest, reason: reading });
        return [];
      }),
    );
    const keyOf = ({ volume }: Holder): string => (isHostPath(volume) ? fileNameOf(volume) : volume);
    return {
      holders: groupBy(found.flat(), keyOf),
      unreadable: unreadable.toSorted((a, b) => Number(a.guest.id) - Number(b.guest.id)),
    };
  }

  /** What it holds, or why that is unknown. */
  private async tryRead(guest: Guest, isRetry = false): Promise<Holder[] | string> {
    if (!this.catalog.listing.onlineNodes.includes(guest.node)) return `node ${guest.node} is down`;
    try {
      return await this.read(guest);
    } catch (cause) {
      if (!(cause instanceof ProxmoxError) || cause.status === 401) throw cause;
      if (isRetry && !isNotHere(cause)) return cause.reason;
      // It may have been destroyed, moved or rid of a snapshot since it was listed.
      const now = (await this.catalog.refresh()).guests.get(guest.id);
      if (!now) return [];
      return isRetry ? cause.reason : this.tryRead(now, true);
    }
  }

  private async read({ id, node, isContainer }: Guest): Promise<Holder[]> {
    const path = apiPath`/nodes/${node}/${apiTypeOf({ isContainer })}/${id}`;
    const rows = await this.client.get(`${path}/pending`, pendingReply);
    const valueOf = (...keys: string[]): string | undefined =>
      rows.find(({ key }) => keys.includes(key))?.value?.toString();
    const named = valueOf("name", "hostname");
    const guest = {
      guestId: id,
      guest: `${nounOf({ isContainer })} ${id}${named ? ` ("${named}")` : ""}`,
    };
    const holders = (entries: readonly [string, unknown][], snapshot?: string): Holder[] =>
      entries
        .flatMap(([key, value]) => referencesIn(key, value))
        .map(({ volume, isBase }) => ({ ...guest, volume, snapshot, isClone: isBase }));

    const mayHaveSnapshots = valueOf("parent") !== undefined || !this.withoutSnapshots.has(id);
    const listed = mayHaveSnapshots ? await this.client.get(`${path}/snapshot`, snapshotsReply) : [];
    const snapshots = listed.map(({ name }) => name).filter((name) => name !== "current");
    if (snapshots.length === 0) this.withoutSnapshots.add(id);
    else this.withoutSnapshots.delete(id);
    const inSnapshots = await Promise.all(
      snapshots.map(async (name) => {
        const config = await this.client.get(path + apiPath`/snapshot/${name}/config`, configReply);
        return holders(Object.entries(config), name);
      }),
    );
    const inConfig = rows.flatMap(({ key, value, pending }): [string, unknown][] => [
      [key, value],
      [key, pending],
    ]);
    return [...holders(inConfig), ...inSnapshots.flat()];
  }
}
