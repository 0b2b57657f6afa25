import { userOf } from "../access/accounts";
import { fail } from "../errors";
import type { Packet } from "../firewall/matching";
import { verdictOn, type Verdict } from "../firewall/verdict";
import type { HaManager } from "../ha/manager";
import { hardwareOf } from "../hardware/devices";
import type { Hardware } from "../hardware/state";
import type { Cluster } from "../model/cluster";
import type { Guest } from "../model/guests";
import { spellToken } from "../model/logins";
import { storageOf, type StorageDescription } from "../setup/world";
import { takeStatistics } from "../vm/status";
import { boot, crash } from "./outage";

/** The controls that act on nodes, storages, daemons and logins, and not on one VM. */
export class ClusterControls {
  constructor(
    protected readonly cluster: Cluster,
    private readonly haManager: HaManager,
  ) {}

  /** Cuts a node off, or brings it back. Its guests run on and HA leaves them alone. A crashed node boots. */
  setNodeOnline(name: string, online: boolean): void {
    const node = this.cluster.node(name);
    node.online = online;
    if (online && node.crashed) boot(this.cluster, node);
    this.cluster.ha.noticeAll();
    this.changed();
  }

  /** The node loses power, with its guests. The others notice a little later, and then HA recovers its resources. */
  crashNode(name: string): void {
    crash(this.cluster, this.cluster.node(name));
    this.changed();
  }

  /** Makes the endpoint that of another node. */
  setContactNode(name: string): void {
    this.cluster.preferredContact = this.cluster.node(name).name;
  }

  /** Stops the HA manager's rounds. Returns a function that lets them go on. */
  holdHa(): () => void {
    return this.haManager.hold();
  }

  /** Runs rounds of the HA manager now, held or not. */
  stepHa(rounds = 1): void {
    for (let round = 0; round < rounds; round++) this.haManager.round();
  }

  /** Without quorum, reads work and writes are refused. */
  setQuorum(quorate: boolean): void {
    this.cluster.quorate = quorate;
    this.cluster.ha.wake();
    this.changed();
  }

  /** Changes a storage, or adds one. */
  setStorage(id: string, changes: Partial<Omit<StorageDescription, "id">>): void {
    const { definitions } = this.cluster.storages;
    const existing = definitions.get(id);
    const storage = storageOf({ id, type: "lvmthin", ...existing, ...changes });
    definitions.set(id, Object.assign(existing ?? storage, storage));
    this.changed();
  }

  /** Someone else has the storage's lock for `ms`, or until the returned function is called. `node` matters unless it is shared. */
  holdStorageLock(id: string, { node = this.cluster.contactNode, ms = Infinity } = {}): () => void {
    const { storages } = this.cluster;
    return storages.locks.hold(id, storages.on(node, id).node, ms);
  }

  /** The next listings that look at other VMs' disks meet one that is being deleted, and answer 500. */
  disturbListings(id: string, times = 1): void {
    const { storages } = this.cluster;
    storages.disturbedListings.set(storages.get(id).id, times);
  }

  /** The next allocations by `POST content` pass ZFS's time limit and answer 500, though the volume gets made. */
  slowDownZfs(id: string, times = 1): void {
    const { storages } = this.cluster;
    if (storages.get(id).type !== "zfspool") fail(`storage '${id}' is not a ZFS pool`);
    storages.slowCommands.set(id, times);
  }

  addPool(id: string): void {
    this.cluster.pools.set(id, { id, storages: [] });
    this.changed();
  }

  setGuest(vmid: number | "default", guest: Partial<Guest>): void {
    this.cluster.guests.set(vmid, guest);
  }

  /** Has the statistics daemon look at every VM now. It matters only with `statisticsMs`. */
  refreshStatistics(): void {
    takeStatistics(this.cluster);
  }

  /** Returns `user@realm!name=secret`. Without `acl` the token is an Administrator. `name` may be a whole id. */
  addToken(name: string, acl?: Readonly<Record<string, readonly string[]>>): string {
    const { accounts, logins } = this.cluster;
    const id = name.includes("!") ? name : `${userOf(logins.firstToken.id)}!${name}`;
    this.changed();
    return spellToken(accounts.seedToken(id, acl));
  }

  /** What the firewall would do with the first packet of a connection to or from a VM or a container. */
  firewallVerdict(vmid: number, packet: Packet): Verdict {
    return verdictOn(this.cluster, vmid, packet);
  }

  /** Replaces a node's devices of the kinds given, as when a card is moved or a stick is pulled. */
  setHardware(node: string, hardware: Partial<Hardware>): void {
    Object.assign(hardwareOf(this.cluster.node(node)), structuredClone(hardware));
    this.changed();
  }

  expireTickets(): void {
    this.cluster.logins.expireTickets();
  }

  /** A password login as `user` must be finished with this code, which never changes. */
  requireSecondFactor(user: string, code: string): void {
    const { credentials } = this.cluster.logins;
    credentials.totp = { ...credentials.totp, [user]: code };
    this.changed();
  }

  /** Replaces the custom CPU models. Their names are without `custom-`. */
  setCpuModels(names: readonly string[]): void {
    this.cluster.cpuModels.clear();
    for (const name of names) this.cluster.cpuModels.add(name);
    this.changed();
  }

  /** Saving is deferred, so this may come before the change itself. */
  protected changed(): void {
    this.cluster.settings.onChange();
  }
}
