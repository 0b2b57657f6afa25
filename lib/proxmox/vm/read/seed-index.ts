import type { Located } from "../../../engine/observed";
import type { ObservedVm } from "../../../kinds/guest/observed";
import type { Catalog } from "../../cluster/catalog";
import { unlessRefused } from "../../cluster/failures";
import { Memo } from "../../../spec/memo";
import { parseSeedVolume, storageOf } from "../../codec/volume";
import { CLOUD_INIT } from "../codec/devices";

export function attachedSeed({ devices }: ObservedVm): { slot: string; volume: string } | undefined {
  const drive = devices.find(
    ({ role, options }) => role === CLOUD_INIT && parseSeedVolume(options.iso ?? ""),
  );
  return drive && { slot: drive.slot, volume: drive.options.iso ?? "" };
}

/** A leftover: Proxmox adds a drive that is loaded to the boot order, and a run was cut off before undoing that. */
export const SEED_BOOT_ENTRY = "the seed's place in the boot order";

/** The first release left no note in the record, and there it shows only on a running VM. */
function isJoiningBootOrder({ record, settings, traits }: ObservedVm, slot: string): boolean {
  return !record?.managed.includes("boot.order") && settings["boot.order"] === `${traits.bootOrder};${slot}`;
}

/** The seed images on the cluster's storages: listed once, then kept current by our own uploads and deletions. */
export class SeedIndex {
  private readonly listed = new Memo<void>();
  private readonly byVmid = new Map<string, Located[]>();
  /** As `node/storage`. */
  private readonly unreachable = new Set<string>();

  constructor(private readonly catalog: Catalog) {}

  forget(): void {
    this.listed.clear();
    this.byVmid.clear();
    this.unreachable.clear();
  }

  /** The nodes that are up and hold a copy of their own of this storage's files. For shared storage, one. */
  nodesOf(storage: string, preferred: string): string[] {
    if (this.catalog.isShared(storage)) return [preferred];
    const reachable = this.nodesWith(storage).filter((node) => !this.unreachable.has(`${node}/${storage}`));
    return [...new Set([preferred, ...reachable])];
  }

  private nodesWith(storage: string | undefined): string[] {
    const { storages, onlineNodes } = this.catalog.listing;
    return onlineNodes.filter((each) => storages.some(({ name, node }) => name === storage && node === each));
  }

  async load(storage: string, vmNode: string): Promise<void> {
    const loads = this.nodesOf(storage, vmNode).map(async (node) => {
      const listing = this.listed.get(this.catalog.placeOf(node, storage), async () => {
        for (const volume of (await this.catalog.content(node, storage, { content: "iso" })).keys())
          this.add({ node, volume });
      });
      // Another node's copies can wait for a later run.
      await (node === vmNode ? listing : listing.catch(() => this.unreachable.add(`${node}/${storage}`)));
    });
    await Promise.all(loads);
  }

  private filesOf(vmid: string): readonly Located[] {
    return this.byVmid.get(vmid) ?? [];
  }

  has(file: Located): boolean {
    return this.filesOf(parseSeedVolume(file.volume)?.vmid ?? "").some((each) => this.isSame(each, file));
  }

  add(file: Located): void {
    const vmid = parseSeedVolume(file.volume)?.vmid;
    if (vmid !== undefined && !this.has(file)) this.byVmid.set(vmid, [...this.filesOf(vmid), file]);
  }

  remove(file: Located): void {
    const vmid = parseSeedVolume(file.volume)?.vmid ?? "";
    const others = this.filesOf(vmid).filter((each) => !this.isSame(each, file));
    this.byVmid.set(vmid, others);
  }

  /** Adds the VM's seeds, and whether the one in its drive is missing. */
  async complete(vm: ObservedVm): Promise<ObservedVm> {
    const seed = attachedSeed(vm);
    if (seed) await this.load(storageOf(seed.volume) ?? "", vm.node);
    for (const volume of vm.record?.oldFiles ?? [])
      await this.load(storageOf(volume) ?? "", vm.node).catch(unlessRefused);
    const isCutOff = vm.record?.unbootable !== undefined || (seed && isJoiningBootOrder(vm, seed.slot));
    if (!seed && !isCutOff && this.filesOf(vm.id).length === 0) return vm;

    const isLeaving = ({ volume }: Located): boolean =>
      vm.staged.some(({ before }) => before?.includes(volume));
    // The vmid in a name proves nothing: another cluster may keep its seeds on the same share.
    const isOurs = (file: Located): boolean =>
      file.volume === seed?.volume ||
      isLeaving(file) ||
      (vm.record?.oldFiles?.includes(file.volume) ?? false);
    // HA may start the VM on any node, so there every copy stays.
    const isNeeded = (file: Located): boolean =>
      isLeaving(file) ||
      vm.devices.some(({ slot, options }) => slot !== seed?.slot && options.iso === file.volume) ||
      (file.volume === seed?.volume &&
        (vm.settings.ha !== undefined || this.isSame(file, { ...file, node: vm.node })));
    const lacking =
      seed && parseSeedVolume(seed.volume)?.vmid === vm.id ? this.nodesLacking(seed.volume, vm) : [];
    return {
      ...vm,
      leftovers: [...vm.leftovers, ...(isCutOff ? [SEED_BOOT_ENTRY] : [])],
      files: this.filesOf(vm.id)
        .filter(isOurs)
        .map((file) => {
          const storage = storageOf(file.volume);
          const isShared = this.catalog.isShared(storage);
          // Two runs must name a shared file alike, whichever node each has listed it on.
          const node = (isShared ? this.nodesWith(storage)[0] : undefined) ?? file.node;
          return { volume: file.volume, node, isShared, needed: isNeeded(file) };
        }),
      devices: vm.devices.map((device) =>
        lacking.length > 0 && device.slot === seed?.slot
          ? { ...device, options: { ...device.options, source: `missing on ${lacking.join(", ")}` } }
          : device,
      ),
    };
  }

  private nodesLacking(volume: string, { node: home, settings }: ObservedVm): string[] {
    const nodes = settings.ha === undefined ? [home] : this.nodesOf(storageOf(volume) ?? "", home);
    return nodes.filter((node) => !this.has({ node, volume }));
  }

  private isSame(a: Located, b: Located): boolean {
    return a.volume === b.volume && (a.node === b.node || this.catalog.isShared(storageOf(a.volume)));
  }
}
