import type { ClusterIdentity } from "../../../engine/approval";
import { isSameCluster, type Neighbour } from "../../../engine/neighbours";
import { isOwnedBy } from "../../../engine/observed";
import { isBare } from "../../../kinds/guest/gate/erasures";
import type { ObservedVm } from "../../../kinds/guest/observed";
import { guestsOf } from "../../../kinds/guest/spec";
import { kindOf, type Sort } from "../../../kinds/guest/words";
import type { ClusterSpec } from "../../../spec/cluster";
import type { ProxmoxClient } from "../../client";
import { type Catalog, isStub, type Listing } from "../../cluster/catalog";
import { Memo } from "../../../spec/memo";
import { nextIdReply } from "../../cluster/replies";
import { waitForStubs } from "../../cluster/tasks";
import type { ProxmoxConnection } from "../../connection";
import type { VmReader } from "./reader";

const LAST_VMID = 999_999_999;
/** proxmox-csi-plugin files its volumes under this id, and destroying a VM that had it would erase them. */
const CSI_VMID = "9999";

/** Hands out vmids, and notices VMs that appear during the run: from a lost reply, or from another run. */
export class Vmids implements Neighbour {
  /** Ids that are taken out of sight, or that another's return would need. */
  private avoided: readonly string[] = [];
  private readonly identity = new Memo<ClusterIdentity>();
  /** Listed ids that the observation has dealt with, and stubs that no task will finish. */
  private known = new Set<string>();
  /** For each VM that has appeared since: its key, if it is this owner's. */
  private readonly newcomers = new Memo<string | undefined>();
  /** Those of them that another run of this owner could still discard, and make again under another key. */
  private readonly bare = new Set<string>();
  private hasRival = false;
  /** By id: the key of our last attempt there, which may have landed although it failed. */
  private readonly attempted = new Map<string, string>();
  /** The same by key, worked out once for each listing. */
  private readonly byKey = new Memo<ReadonlyMap<string | undefined, readonly string[]>>();
  private indexed?: Listing;
  /** By id: the ends of our own attempts, but for those that have failed. */
  private readonly claims = new Map<string, Promise<unknown>>();

  constructor(
    private readonly client: ProxmoxClient,
    private readonly catalog: Catalog,
    private readonly reader: VmReader,
    private readonly spec: ClusterSpec,
    private readonly connection?: Pick<ProxmoxConnection, "identify" | "options" | "archives">,
    private readonly sort: Sort = {},
  ) {
    connection?.options.neighbours?.add(this);
  }

  identify(): Promise<ClusterIdentity> {
    const { connection, client } = this;
    return this.identity.get(
      "",
      async () => connection?.identify() ?? { endpoint: client.endpoint, marks: [] },
    );
  }

  heldIds(): string[] {
    return [
      ...this.avoided,
      ...this.catalog.reservedIds,
      ...guestsOf(this.spec).flatMap(({ vmid }) => vmid?.toString() ?? []),
    ];
  }

  /** Starts afresh from an observation, and returns up to `count` free ids. */
  async reserve(count: number, hidden: readonly string[], vms: readonly ObservedVm[]): Promise<string[]> {
    const { guests, onlineNodes } = this.catalog.listing;
    const unreadable = [...guests.values()].filter(
      (guest) => isStub(guest) || !onlineNodes.includes(guest.node),
    );
    this.known = new Set([...vms, ...unreadable].map(({ id }) => id));
    this.avoided = hidden;
    this.newcomers.clear();
    return count > 0 ? this.next(count) : [];
  }

  private async next(count: number): Promise<string[]> {
    // Without a range of our own, the datacenter's decides where ids start.
    const [[first, last], backedUp = []] = await Promise.all([
      this.spec.vmidRange ??
        this.client.get("/cluster/nextid", nextIdReply).then((next) => [next, LAST_VMID] as const),
      this.connection?.archives.usedIds(),
    ]);
    const holders = [this, ...(await this.neighboursHere())];
    const held = new Set([CSI_VMID, ...backedUp, ...holders.flatMap((each) => each.heldIds())]);
    const ids: string[] = [];
    for (let vmid = first; vmid <= last && ids.length < count; vmid++) {
      const id = String(vmid);
      if (held.has(id) || this.catalog.listing.guests.has(id)) continue;
      this.catalog.reservedIds.add(id);
      ids.push(id);
    }
    return ids;
  }

  /** The run's other clusters that lead to this Proxmox. One that holds no id is not asked. */
  private async neighboursHere(): Promise<Neighbour[]> {
    const here: Neighbour[] = [];
    for (const other of this.connection?.options.neighbours ?? []) {
      if ((other instanceof Vmids && other.catalog === this.catalog) || other.heldIds().length === 0)
        continue;
      if (isSameCluster(await this.identify(), await other.identify())) here.push(other);
    }
    return here;
  }

  /** The next id that is also free of VMs that the login cannot see. */
  async nextFree(): Promise<string | undefined> {
    const [id] = await this.next(1);
    return id !== undefined && (await this.catalog.isTaken(id)) ? this.nextFree() : id;
  }

  /** Waits for others' new stubs, which have no record yet and may turn out to have our key. */
  async waitForNewStubs(): Promise<void> {
    const stubs = this.catalog.listing.stubs.filter(({ id }) => !this.known.has(id) && !this.claims.has(id));
    await waitForStubs(this.client, this.catalog, stubs);
    for (const { id } of this.catalog.listing.stubs)
      if (stubs.some((stub) => stub.id === id) && !this.claims.has(id)) this.known.add(id);
  }

  /** The finished VMs with this key that have appeared since the observation, by the latest listing. */
  async newcomersOf(key: string): Promise<readonly string[]> {
    const { listing } = this.catalog;
    if (listing !== this.indexed) this.byKey.clear();
    this.indexed = listing;
    return (await this.byKey.get("", () => this.index(listing))).get(key) ?? [];
  }

  /** For an id whose VM is gone, and that may be given out again. */
  forget(id: string): void {
    this.newcomers.delete(id);
    this.byKey.clear();
  }

  /** Unless `make` fails, a stub at this id is ours, and is not waited for. A listing may still show it afterwards. */
  async claim(id: string, key: string, make: () => Promise<void>): Promise<void> {
    this.known.delete(id);
    this.newcomers.delete(id);
    this.bare.add(id);
    this.attempted.set(id, key);
    const attempt = make().then(() => this.newcomers.set(id, key));
    this.claims.set(
      id,
      attempt.catch(() => this.claims.delete(id)),
    );
    await attempt;
  }

  private async index(listing: Listing): Promise<Map<string | undefined, string[]>> {
    const { hasRival } = this;
    if (hasRival) for (const id of this.bare) this.newcomers.delete(id);
    const appeared = [...listing.guests.values()].filter(
      (guest) => !this.known.has(guest.id) && kindOf(guest) === kindOf(this.sort) && !isStub(guest),
    );
    const keys = await Promise.all(appeared.map(({ id }) => this.keyAt(id)));
    if (this.hasRival !== hasRival) return this.index(listing);
    const ids = new Map<string | undefined, string[]>(keys.map((key) => [key, []]));
    for (const [index, { id }] of appeared.entries()) ids.get(keys[index])?.push(id);
    return ids;
  }

  private async keyAt(id: string): Promise<string | undefined> {
    // Only the end of our attempt at this id tells whether the VM there is ours, or another run's.
    await this.claims.get(id);
    return this.newcomers.get(id, async () => {
      const vm = await this.reader.read(id);
      const key = vm && isOwnedBy(vm, this.spec.owner) ? vm.record.key : undefined;
      if (vm?.record && !isBare(vm)) this.bare.delete(id);
      else this.bare.add(id);
      this.hasRival ||= key !== undefined && key !== this.attempted.get(id);
      return key;
    });
  }
}
