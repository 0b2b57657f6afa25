import type { ObservedVm } from "../../plan/observed";
import { isOwnedBy } from "../../plan/ownership";
import type { ClusterSpec } from "../../spec/cluster";
import type { ProxmoxClient } from "../client";
import type { Catalog } from "./catalog";
import type { VmReader } from "./reader";
import { nextIdReply } from "./replies";
import { isStub, settleStubs } from "./tasks";

const LAST_VMID = 999_999_999;
/** proxmox-csi-plugin files its volumes under this id, and destroying a VM that had it would erase them. */
const CSI_VMID = "9999";

/** Hands out vmids, and notices VMs that appear during the run: from a lost reply, or from another run. */
export class Vmids {
  /** Ids that are planned, stated or found to be taken. */
  private spoken = new Set<string>();
  /** Listed ids that need no further look. */
  private examined = new Set<string>();
  private readonly idByKey = new Map<string, string>();
  private readonly inFlight = new Set<string>();

  constructor(
    private readonly client: ProxmoxClient,
    private readonly catalog: Catalog,
    private readonly reader: VmReader,
    private readonly spec: ClusterSpec,
  ) {}

  /** Starts afresh from an observation, and returns up to `count` free ids. */
  async reserve(count: number, hidden: readonly string[], vms: readonly ObservedVm[]): Promise<string[]> {
    const { guests } = this.catalog.listing;
    this.idByKey.clear();
    this.spoken = new Set([
      CSI_VMID,
      ...hidden,
      ...this.spec.vms.flatMap(({ vmid }) => vmid?.toString() ?? []),
    ]);
    const wereRead = new Set(vms.map(({ id }) => id));
    const isSettled = (id: string): boolean => {
      const guest = guests.get(id);
      return (
        wereRead.has(id) ||
        guest?.isContainer === true ||
        isStub(guest ?? {}) ||
        !this.catalog.listing.onlineNodes.includes(guest?.node ?? "")
      );
    };
    this.examined = new Set([...guests.keys()].filter(isSettled));
    return count > 0 ? this.next(count) : [];
  }

  async next(count: number): Promise<string[]> {
    // Without a range of our own, the datacenter's decides where ids start.
    const [first, last] = this.spec.vmidRange ?? [
      await this.client.get("/cluster/nextid", nextIdReply),
      LAST_VMID,
    ];
    const ids: string[] = [];
    for (let vmid = first; vmid <= last && ids.length < count; vmid++) {
      const id = String(vmid);
      if (this.spoken.has(id) || this.catalog.listing.guests.has(id)) continue;
      this.spoken.add(id);
      ids.push(id);
    }
    return ids;
  }

  /** The id of a VM with this key that has appeared since the observation. */
  async findNewcomer(key: string): Promise<string | undefined> {
    const unknown = (): string[] =>
      [...this.catalog.listing.guests.keys()].filter(
        (id) => !this.examined.has(id) && !this.inFlight.has(id),
      );
    await this.catalog.refresh();
    const ids = unknown();
    const stubs = ids.flatMap((id) => this.catalog.listing.guests.get(id) ?? []).filter(isStub);
    if (stubs.length > 0) await settleStubs(this.client, this.catalog, stubs);

    for (const id of ids) {
      const guest = this.catalog.listing.guests.get(id);
      if (!guest || this.examined.has(id)) continue;
      const vm = guest.isContainer || isStub(guest) ? undefined : await this.reader.read(id);
      if (vm && isOwnedBy(vm, this.spec.owner)) this.idByKey.set(vm.record.key, id);
      this.examined.add(id);
    }
    return this.idByKey.get(key);
  }

  /** While `make` runs, the stub at this id is ours and nobody need wait for it. */
  async claim(id: string, make: () => Promise<void>): Promise<void> {
    this.inFlight.add(id);
    this.examined.delete(id);
    try {
      await make();
      this.examined.add(id);
    } finally {
      this.inFlight.delete(id);
    }
  }
}
