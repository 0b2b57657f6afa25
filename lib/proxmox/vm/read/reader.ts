import { PlatformError } from "../../../engine/faults";
import { isOwnedBy } from "../../../engine/observed";
import { volumesOf } from "../../../kinds/guest/holdings";
import type { ObservedVm, SpareVolume } from "../../../kinds/guest/observed";
import { replacedDisks, type Values } from "../../../kinds/guest/record";
import { guestsOf } from "../../../kinds/guest/spec";
import { kindOf, nounOf, type Sort } from "../../../kinds/guest/words";
import type { ClusterSpec } from "../../../spec/cluster";
import { apiPath, type ProxmoxClient, ProxmoxError } from "../../client";
import type { Catalog, Guest, Sizes } from "../../cluster/catalog";
import { isNotHere, says } from "../../cluster/failures";
import { apiTypeOf, contentOf } from "../../cluster/guest-type";
import { VolumeOwners } from "../../cluster/owners";
import { pendingReply, statusReply } from "../../cluster/replies";
import { waitForVmTasks } from "../../cluster/tasks";
import { parseNotes } from "../../codec/notes";
import { ownerOf, ownership, storageOf } from "../../codec/volume";
import { withFollowedVolumes } from "../codec/own-fields";
import type { PendingRow, VmFacts } from "../codec/vm";
import { FirewallReader } from "../../firewall/guest-reader";
import type { SeedIndex } from "./seed-index";

export const vmPath = (guest: Sort & { readonly node: string; readonly id: string }): string =>
  apiPath`/nodes/${guest.node}/${apiTypeOf(guest)}/${guest.id}`;

/** Which sort of guest is read, and how. */
export interface Dialect extends Sort {
  decode(rows: readonly PendingRow[], facts: VmFacts): ObservedVm;
}

/** What a run knows of a VM that it has just made, from its own last call. */
interface Foresight {
  readonly running: boolean;
  readonly made?: Sizes;
}

/** Where the facts that are not in a VM's config come from: shared in a bulk read, fresh in a single one. */
export interface Lookups {
  highAvailability(): Promise<ReadonlyMap<string, Values>>;
  volumes(vm: ObservedVm, storage: string): Promise<Sizes>;
  readonly made?: Sizes;
}

export class VmReader {
  /** VMs for which a call failed in a way that may have left a task running. */
  private readonly busy = new Set<string>();
  private readonly foresights = new Map<string, Foresight>();
  private readonly wantsHa: ReadonlySet<string>;
  private readonly owners: VolumeOwners;
  private readonly firewalls: FirewallReader;

  constructor(
    private readonly client: ProxmoxClient,
    private readonly catalog: Catalog,
    private readonly seeds: SeedIndex,
    private readonly spec: ClusterSpec,
    private readonly dialect: Dialect,
  ) {
    this.owners = new VolumeOwners(catalog, contentOf(dialect));
    this.firewalls = new FirewallReader(client, spec);
    this.wantsHa = new Set(
      guestsOf(spec)
        .filter((vm) => vm.kind === kindOf(dialect) && vm.proxmox?.ha !== undefined)
        .flatMap((vm) => [vm.key, vm.formerly ?? vm.key]),
    );
  }

  markBusy(id: string): void {
    this.busy.add(id);
  }

  /** Spares the VM's next read, and only that, from asking for these facts. It gets the trait `foreseen`. */
  foresee(id: string, foresight: Foresight): void {
    this.foresights.set(id, foresight);
  }

  /** The VM as it is now, wherever it is. Undefined only if its vmid is free. */
  async read(id: string): Promise<ObservedVm | undefined> {
    const foresight = this.foresights.get(id);
    this.foresights.delete(id);
    const known = this.busy.has(id) ? await this.waitForTasks(id) : this.catalog.listing.guests.get(id);
    try {
      if (known && this.isOfItsSort(known) && !this.catalog.isDown(known.node))
        return await this.readAt(known, foresight);
    } catch (cause) {
      // Destroying a VM also drops the privileges that were granted on it.
      const mayBeGone = cause instanceof ProxmoxError && (cause.status === 403 || cause.kind === "busy");
      if (!mayBeGone && !isNotHere(cause)) throw cause;
    }
    const guest = (await this.catalog.refresh()).guests.get(id);
    if (guest ? !this.isOfItsSort(guest) : !(await this.catalog.isTaken(id))) return undefined;
    if (!guest)
      throw new PlatformError("busy", {
        code: "vm-hidden",
        summary: `${nounOf(this.dialect)} ${id} exists, but this login cannot see it.`,
        fix: `Grant VM.Audit on /vms/${id}.`,
      });
    if (this.catalog.isDown(guest.node)) {
      const summary = `Node ${guest.node} is down.`;
      throw new PlatformError("failed", { code: "node-down", summary, fix: "Bring it up, and apply again." });
    }
    return this.readAt(guest).catch((cause: unknown) => {
      if (!isNotHere(cause)) throw cause;
      const summary = `${nounOf(guest)} ${id} is moving between nodes.`;
      throw new PlatformError("conflict", { code: "vm-moving", summary }, { cause });
    });
  }

  isOfItsSort(guest: Guest): boolean {
    return kindOf(guest) === kindOf(this.dialect);
  }

  async pendingRows(guest: Guest): Promise<PendingRow[]> {
    const rows = await this.client.get(`${vmPath(guest)}/pending`, pendingReply);
    // A write that failed halfway may have staged the record that finishes a new VM, but not all that goes with it.
    const isPremature = ({ key, value = "", pending }: PendingRow): boolean =>
      key === "description" &&
      pending !== undefined &&
      parseNotes(String(value), guest.id).record?.creatingOn !== undefined;
    return rows.map((row) => (isPremature(row) ? { ...row, pending: undefined } : row));
  }

  async assemble(
    guest: Guest,
    rows: readonly PendingRow[],
    running: boolean,
    lookups: Lookups,
  ): Promise<ObservedVm> {
    const { owner } = this.spec;
    const membership: Values = guest.pool === undefined ? {} : { pool: guest.pool };
    const facts = { ...guest, running, owner, membership };
    const byName = this.dialect.decode(rows, facts);
    const unclear = volumesOf(byName).flatMap(({ volume, ownerUnknown }) => (ownerUnknown ? volume : []));
    const decoded =
      unclear.length > 0
        ? this.dialect.decode(rows, { ...facts, owners: await this.owners.of(unclear, guest.node) })
        : byName;
    const vm = await this.firewalls.complete(withFollowedVolumes(decoded));
    const mayBeAdopted = !isOwnedBy(vm, owner) && this.wantsHa.size > 0;
    const needsHa =
      mayBeAdopted || this.wantsHa.has(vm.record?.key ?? "") || vm.record?.managed.includes("ha");
    const ha = needsHa ? (await lookups.highAvailability()).get(vm.id) : undefined;
    const localVolumes = volumesOf(vm).flatMap(({ volume, storage, owned }) =>
      owned && !this.catalog.isShared(storage) ? volume : [],
    );
    const withHa = { ...vm, localVolumes, settings: ha ? { ...vm.settings, ...ha } : vm.settings };
    return isOwnedBy(vm, owner)
      ? this.seeds.complete(await withSpareVolumes(withHa, lookups, this.owners))
      : withHa;
  }

  private async readAt(guest: Guest, foresight?: Foresight): Promise<ObservedVm> {
    const [rows, current] = await Promise.all([
      this.pendingRows(guest),
      foresight ? undefined : this.client.get(`${vmPath(guest)}/status/current`, statusReply),
    ]);
    const vm = await this.assemble(guest, rows, foresight?.running ?? current?.status !== "stopped", {
      made: foresight?.made,
      highAvailability: () => this.catalog.highAvailability(),
      volumes: ({ node, id }, storage) =>
        this.catalog.content(node, storage, { content: contentOf(guest), vmid: id }),
    });
    if (foresight) return { ...vm, traits: { ...vm.traits, foreseen: "1" } };
    return current?.ha?.managed
      ? { ...vm, traits: { ...vm.traits, haState: current.ha.state ?? "queued" } }
      : vm;
  }

  private async waitForTasks(id: string): Promise<Guest | undefined> {
    const { guests, onlineNodes } = await this.catalog.refresh();
    const node = guests.get(id)?.node;
    if (node !== undefined && onlineNodes.includes(node)) await waitForVmTasks(this.client, node, id);
    const guest = (await this.catalog.refresh()).guests.get(id);
    this.busy.delete(id);
    return guest;
  }
}

/** Asks the storage about each recorded volume that is in no slot: whether it exists, and its size. */
async function withSpareVolumes(vm: ObservedVm, lookups: Lookups, owners: VolumeOwners): Promise<ObservedVm> {
  const recorded = (vm.record ? [...vm.record.disks, ...replacedDisks(vm.record)] : [])
    .map((entry) => entry.volume)
    .filter((volume) => volume !== undefined);
  const inNoSlot = [...new Set(recorded)].filter(
    (volume) => storageOf(volume) && !vm.disks.some((disk) => disk.volume === volume),
  );
  const unclear = inNoSlot.filter((volume) => ownerOf(volume) === undefined);
  const said = unclear.length > 0 ? await owners.of(unclear, vm.node) : undefined;
  // One whose owner is unknown is looked for all the same, so that a failed listing is never taken for its absence.
  const detached = inNoSlot.filter((volume) => {
    const { owned, ownerUnknown } = ownership(volume, vm.id, said);
    // A container's volume names are given out again, so one that its config does not list may be anything.
    const isListed = !vm.isContainer || vm.spareVolumes.some((spare) => spare.volume === volume);
    return isListed && (owned || ownerUnknown !== undefined);
  });
  if (detached.length === 0) return vm;

  const storages = [...new Set(detached.flatMap((volume) => storageOf(volume) ?? []))];
  const { made } = lookups;
  const listings =
    made && detached.every((volume) => made.has(volume))
      ? [made]
      : await Promise.all(
          storages.map((storage) => lookups.volumes(vm, storage).catch(emptyIfNoSuchStorage)),
        );
  const found = detached.flatMap((volume): SpareVolume[] => {
    const listing = listings.find((each) => each.has(volume));
    const reference = vm.spareVolumes.find((spare) => spare.volume === volume)?.reference;
    if (!listing) return [];
    const sizeBytes = listing.get(volume);
    return [{ volume, storage: storageOf(volume), sizeBytes, ...ownership(volume, vm.id, said), reference }];
  });
  return {
    ...vm,
    spareVolumes: [...vm.spareVolumes.filter(({ volume }) => !detached.includes(volume)), ...found],
  };
}

/** The record may name a volume on a storage that the VM has since been moved away from. */
function emptyIfNoSuchStorage(cause: unknown): Sizes {
  if (says(cause, /storage '.*' (?:does not exist|is not available on node)/)) return new Map();
  throw cause;
}
