import type { Search } from "../../engine/driver";
import { isOwnedBy, type Unreadable } from "../../engine/observed";
import { guestsOf } from "../../kinds/guest/spec";
import { HOLDER_PREFIX } from "../../kinds/volume/kind";
import type { ObservedHolder, VolumeInventory, VolumeSpec } from "../../kinds/volume/model";
import { type LockedCluster, lockedEntry } from "../../slots/lock";
import { groupBy } from "../../spec/group";
import { type Guest, isStub, type Sizes } from "../cluster/catalog";
import { isNotHere, whyUnreadable } from "../cluster/failures";
import { Memo } from "../../spec/memo";
import { waitForStubs } from "../cluster/tasks";
import { preferredNodes } from "../ha/nodes";
import { indexTag } from "../vm/codec/settings";
import type { DriverContext } from "../vm/context";
import { placeOf, readConfig, withVolume } from "./holder";
import { hasHolderTag } from "./tag";

/** The VMs that have been read so far, in search of holders. */
export class HolderSearch {
  readonly unreadable: Unreadable[] = [];
  private readonly visited = new Set<string>();

  constructor(private readonly context: DriverContext) {}

  /** Of those in the latest listing that have not been read yet. */
  async read(isWanted: (guest: Guest) => boolean = () => true): Promise<ObservedHolder[]> {
    const guests = [...this.context.catalog.listing.guests.values()].filter(
      (guest) => !guest.isContainer && !isStub(guest) && !this.visited.has(guest.id) && isWanted(guest),
    );
    const found = await Promise.all(guests.map((guest) => this.readOne(guest)));
    return found.filter((vm) => vm !== undefined).filter(({ record, damage }) => record ?? damage);
  }

  /** For an id whose VM is gone, or is ours to read again. */
  forget(id: string): void {
    this.visited.delete(id);
  }

  private async readOne(guest: Guest): Promise<ObservedHolder | undefined> {
    const { id, node } = guest;
    this.visited.add(id);
    const giveUp = (reason: string): undefined =>
      void this.unreadable.push({ id, node, reason, mayBeOurs: seemsHolder(guest, this.context.spec.owner) });
    if (this.context.catalog.isDown(node)) return giveUp(`node ${node} is down`);
    try {
      return await readConfig(this.context, guest);
    } catch (cause) {
      if (isNotHere(cause)) this.visited.delete(id);
      return giveUp(whyUnreadable(cause));
    }
  }
}

const seemsHolder = (guest: Guest, owner: string): boolean =>
  hasHolderTag(guest, owner) || guest.lastName?.startsWith(HOLDER_PREFIX) === true;

/**
 * One request for each holder, and one for each storage that has their volumes. Only when a key is not among those is
 * every other VM read too: a holder can be renamed, and a duplicate must never be made.
 */
export async function observeVolumes(
  context: DriverContext,
  search: HolderSearch,
  { specs, locked, lock }: Search<VolumeSpec>,
): Promise<VolumeInventory> {
  const { catalog, client, spec: cluster } = context;
  await catalog.refresh();
  const lockedIds = [...locked.values()].flatMap(({ id }) => id ?? []);
  const holders = await search.read(
    (guest) => lockedIds.includes(guest.id) || seemsHolder(guest, cluster.owner),
  );
  const isFound = ({ key, formerly = key }: { key: string; formerly?: string }): boolean =>
    holders.some((each) => isOwnedBy(each, cluster.owner) && [key, formerly].includes(each.record.key));
  const isClaimed = (key: string): boolean => specs.some((spec) => spec.key === key || spec.formerly === key);
  if (!specs.every(isFound) || [...locked.keys()].some((key) => !isClaimed(key) && !isFound({ key }))) {
    await waitForStubs(client, catalog, catalog.listing.stubs);
    holders.push(...(await search.read()));
  }

  const { guests, onlineNodes, storages } = catalog.listing;
  const unreadable = [...search.unreadable];
  // The listing silently omits what the login may not see, so being absent from it proves nothing.
  for (const id of lockedIds.filter((each) => !guests.has(each)))
    if (await catalog.isTaken(id))
      unreadable.push({ id, reason: `no VM.Audit on /vms/${id}`, mayBeOurs: false });
  const matters = (holder: ObservedHolder): boolean =>
    !holder.record ||
    isOwnedBy(holder, cluster.owner) ||
    specs.some(({ adopt, defaultName }) => adopt && defaultName === holder.name);
  const found = await withVolumes(context, holders.filter(matters), unreadable);
  // The id of a holder that has vanished is not given out again, since its volume may still be filed under it.
  const held = [...lock.resources.values()].flatMap(({ id, unmade }) => (unmade ? [] : (id ?? [])));
  return {
    found,
    unreadable,
    diagnostics: [],
    nodes: onlineNodes,
    storages: new Map(
      [...groupBy(storages, ({ name }) => name)].map(([name, rows]) => [
        name,
        { isShared: catalog.isShared(name), nodes: rows.map(({ node }) => node) },
      ]),
    ),
    guestNodes: guestNodes(context, lock),
    preferredNodes: preferredNodes(guestsOf(cluster), onlineNodes),
    freeIds: await context.vmids.reserve(specs.filter((spec) => !isFound(spec)).length, held, []),
  };
}

/** Guests are observed later, so the listing has to tell. One that the lock does not know goes by its vmid or name. */
function guestNodes({ catalog, spec }: DriverContext, lock: LockedCluster): Map<string, string> {
  const { guests } = catalog.listing;
  const byName = groupBy([...guests.values()], ({ lastName }) => lastName?.toLowerCase());
  const entries = guestsOf(spec).flatMap((declared) => {
    const { key, adopt, vmid, name = declared.defaultName } = declared;
    const alike = vmid === undefined ? byName.get(name.toLowerCase()) : [guests.get(String(vmid))];
    const guest =
      guests.get(lockedEntry(lock.resources, declared)?.id ?? "") ??
      alike?.find((each) => adopt === true || each?.tags.includes(indexTag(spec.owner)));
    return guest ? [[key, guest.node] as const] : [];
  });
  return new Map(entries);
}

/** Holders that share a storage share its listing. One whose storage does not answer joins `unreadable`. */
async function withVolumes(
  context: DriverContext,
  holders: readonly ObservedHolder[],
  unreadable: Unreadable[],
): Promise<ObservedHolder[]> {
  const { catalog } = context;
  const places = groupBy(
    holders.flatMap((holder) => placeOf(context, holder) ?? []),
    ({ node, storage }) => catalog.placeOf(node, storage),
  );
  const listings = new Memo<Sizes>();
  const list = (node: string, storage: string, id: string): Promise<Sizes> => {
    const place = catalog.placeOf(node, storage);
    const vmid = places.get(place)?.length === 1 ? id : undefined;
    return listings.get(place, () => catalog.content(node, storage, { content: "images", vmid }));
  };
  const all = await Promise.all(
    holders.map((holder) =>
      withVolume(context, holder, list).catch((cause: unknown) => {
        unreadable.push({ id: holder.id, node: holder.node, reason: whyUnreadable(cause), mayBeOurs: true });
      }),
    ),
  );
  return all.filter((holder) => holder !== undefined);
}
