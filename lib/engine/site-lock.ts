import type { LockedCluster, LockStore, Site } from "../slots/lock";
import { endpointDigest, isNewSite, recognise, seenFrom, withView } from "../slots/sites";
import type { ClusterSpec } from "../spec/cluster";
import { type Diagnostic, SlotwiseError, warning } from "../spec/diagnostic";
import type { Connection } from "./driver";

/** One owner's part of the lock, as the real cluster that a run is connected to sees it. */
export class SiteLock {
  /** Unset until it matters, and in a rehearsal, which stands in for whichever cluster its lock is of. */
  private site?: Site;
  private isIdentified = false;

  constructor(
    readonly store: LockStore,
    private readonly spec: ClusterSpec,
    private readonly connection: Connection,
  ) {}

  /** Before a read. The cluster is asked who it is only if the lock leaves a doubt. */
  async locate(): Promise<void> {
    const [first, another] = this.stored()?.sites ?? [];
    if (!first || this.site || this.connection.isRehearsal) return;
    if (!another && first.endpoint === endpointDigest(this.connection.endpoint)) this.site = first;
    else await this.identify();
  }

  /** Before a write. */
  async identify(): Promise<void> {
    if (this.isIdentified || this.connection.isRehearsal) return;
    const { endpoint, marks } = await this.connection.identify();
    // A node's name with no fingerprint after it proves nothing.
    const telling = marks.filter((mark) => !mark.endsWith(" "));
    this.site = recognise(this.stored()?.sites ?? [], endpoint, telling);
    this.isIdentified = true;
  }

  read(): LockedCluster | undefined {
    const stored = this.stored();
    return stored && this.site ? seenFrom(stored, this.site) : stored;
  }

  write(next: LockedCluster): void {
    const { site, spec, store } = this;
    if (!site) return store.write(spec.owner, next);
    const stored = this.stored();
    if (stored && store.frozen) this.refuseUnrecorded(stored, next, site);
    const renames = new Map(
      spec.resources.flatMap(({ key, formerly }) => (formerly ? [[key, formerly]] : [])),
    );
    store.write(spec.owner, withView(stored, next, site, renames));
  }

  /** A wrong endpoint looks just like a second environment, so the plan says which it takes this for. */
  remarks(): Diagnostic[] {
    const stored = this.stored();
    if (!stored || !this.site || !isNewSite(stored, this.site)) return [];
    const { owner, path } = this.spec;
    const summary = `"${owner}" has been applied to another cluster, and not yet to ${this.connection.endpoint}. The lock will keep track of each.`;
    return [
      warning({ code: "new-site", path, summary, fix: "If you meant the other one, correct the endpoint." }),
    ];
  }

  private stored(): LockedCluster | undefined {
    return this.store.read(this.spec.owner);
  }

  /** A run on another site would drop the lines of whatever the lock does not expect here. */
  private refuseUnrecorded(stored: LockedCluster, next: LockedCluster, site: Site): void {
    const { endpoint } = this.connection;
    const [returning] =
      [...next.resources].find(
        ([key, { id }]) => id !== undefined && stored.resources.get(key)?.sightings?.get(site.id)?.gone,
      ) ?? [];
    if (returning === undefined && !isNewSite(stored, site)) return;
    const lack =
      returning === undefined
        ? `it knows "${this.spec.owner}" on another cluster, and not on ${endpoint}`
        : `it says that "${returning}" is gone from ${endpoint}`;
    const summary = `The lock is frozen, but it is out of date: ${lack}.`;
    const fix = "Apply to this cluster once without --frozen and SLOTWISE_FROZEN, and commit the lock.";
    throw new SlotwiseError({ code: "lock-frozen", path: this.store.location, summary, fix });
  }
}
