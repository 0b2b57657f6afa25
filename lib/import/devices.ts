import { isDisk, matchRecord } from "../kinds/guest/match";
import type { ObservedDevice, ObservedDisk, ObservedVm } from "../kinds/guest/observed";
import type { RecordedDevice } from "../kinds/guest/record";
import type { Bus, DeviceKind } from "../slots/bus";
import { formatSize } from "../spec/size";
import { BOOT_DISK } from "../kinds/guest/spec";
import type { DraftProps } from "../kinds/guest/draft";
import { nameAll, slug } from "./names";

/** What a platform knows of its devices. */
export interface DeviceRules {
  readonly bootSlot: string | undefined;
  /** A word to name it by, such as a NIC's network. Without one, it goes by its kind. */
  wordFor(device: ObservedDevice): string | undefined;
  /** Its props, other than its name, its slot and a disk's volume. */
  propsOf(device: ObservedDevice): DraftProps;
}

/** The devices of one VM that a stack can declare, each with a name that no other has. */
export class Devices {
  /** Volumes that belong to something else. */
  readonly foreign: readonly ObservedDisk[];
  private readonly declared: readonly ObservedDevice[];
  private readonly names: ReadonlyMap<ObservedDevice, string>;

  constructor(
    private readonly vm: ObservedVm,
    private readonly rules: DeviceRules,
  ) {
    const isStaged = ({ slot }: ObservedDevice): boolean => vm.staged.some(({ key }) => key === slot);
    this.foreign = vm.disks.filter((disk) => !disk.owned && !disk.hostDisk);
    this.declared = [...vm.disks.filter((disk) => !this.foreign.includes(disk)), ...vm.devices].filter(
      (device) => device.role === undefined && !isStaged(device),
    );
    const stemOf = (device: ObservedDevice): string => this.stemOf(device);
    this.names = nameAll(this.declared, this.givenNames(), stemOf, (_, index) => String(index));
  }

  /** The props that hold devices on every platform. */
  props(): DraftProps {
    const disks = this.list("disk");
    const { name: _name, ...bootDisk } = disks.find(({ name }) => name === BOOT_DISK) ?? {};
    return {
      bootDisk,
      disks: disks.filter(({ name }) => name !== BOOT_DISK),
      nics: this.list("nic"),
      cdroms: this.list("cdrom"),
    };
  }

  list(kind: DeviceKind): DraftProps[] {
    return this.declared
      .filter((device) => device.kind === kind)
      .map((device) => ({
        name: this.names.get(device),
        slot: device.slot,
        ...(isDisk(device) && this.volumeProps(device)),
        ...this.rules.propsOf(device),
      }));
  }

  /** The names at these slots. Undefined if any has none, since stating the rest would drop it from the order. */
  bootOrder(slots: readonly string[]): string[] | undefined {
    const names = slots.flatMap(
      (slot) => [...this.names].find(([device]) => device.slot === slot)?.[1] ?? [],
    );
    return names.length === slots.length ? names : undefined;
  }

  /** `wanted`, less the slots of declared devices, as ranges such as `"scsi1-scsi24"`. */
  foreignSlots(wanted: readonly string[], buses: readonly Bus[]): string | string[] {
    const isReserved = (slot = ""): boolean =>
      wanted.includes(slot) && !this.declared.some((device) => device.slot === slot);
    const ranges = buses.flatMap(({ slots }) => {
      const firsts = slots.filter((slot, index) => isReserved(slot) && !isReserved(slots[index - 1]));
      const lasts = slots.filter((slot, index) => isReserved(slot) && !isReserved(slots[index + 1]));
      return firsts.map((first, index) => (first === lasts[index] ? first : `${first}-${lasts[index]}`));
    });
    return ranges.length === 1 ? ranges.join() : ranges;
  }

  private volumeProps({ hostDisk, volume, sizeBytes, storage, storageGroups }: ObservedDisk): DraftProps {
    if (hostDisk) return { device: volume };
    return {
      size: sizeBytes ? formatSize(sizeBytes) : undefined,
      storage: storageGroups?.[0] ?? storage,
      preventDestroy: this.vm.record?.disks.find((entry) => entry.volume === volume)?.preventDestroy,
    };
  }

  /** The names that an earlier record gave, and the boot disk's. */
  private givenNames(): Map<ObservedDevice, string> {
    const { disks = [], devices = [] } = this.vm.record ? matchRecord(this.vm.record, this.vm) : {};
    const matches: { entry: RecordedDevice; attached?: ObservedDevice }[] = [...disks, ...devices];
    const names = new Map<ObservedDevice, string>();
    for (const { entry, attached } of matches) {
      if (attached && this.declared.includes(attached)) names.set(attached, entry.name);
    }
    const boot = this.declared.find(({ slot }) => slot === this.rules.bootSlot);
    if (boot && !names.has(boot) && ![...names.values()].includes(BOOT_DISK)) names.set(boot, BOOT_DISK);
    return names;
  }

  private stemOf(device: ObservedDevice): string {
    if (isDisk(device) && !this.vm.isContainer) return device.hostDisk ? "host-disk" : "data";
    const word = slug(this.rules.wordFor(device) ?? "");
    return word === "" || word === BOOT_DISK ? device.kind : word;
  }
}
