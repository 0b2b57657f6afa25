import type { Layout } from "../../kinds/guest/layout";
import type { VmPlatform } from "../../kinds/guest/platform";
import { compareNaturally, sameDevice } from "../../slots/bus";
import type { LockedDevice, LockedResource } from "../../slots/lock";
import { isToken } from "../../spec/token";
import type { VmSpec } from "../../kinds/guest/spec";
import type { MacPool } from "./macs";
import type { NativeDevice } from "./provider";

/* A provider cannot ask the VM what it has, so the lock remembers sizes, places and MACs for it. */

interface DeviceSources {
  readonly owner: string;
  readonly platform: VmPlatform;
  readonly spec: VmSpec;
  readonly layout: Layout;
  readonly before?: LockedResource;
  readonly macs: MacPool;
}

export function completeDevices(sources: DeviceSources): NativeDevice[] {
  const { owner, spec, layout, before, macs, platform } = sources;
  const entries = before?.devices ?? [];
  const [firstNicSlot] = platform.nicBus.slots;
  const devices = [...layout.devices, ...defaultNic(sources)].toSorted((a, b) =>
    compareNaturally(a.slot, b.slot),
  );

  return devices.map((device): NativeDevice => {
    const { kind, name, formerly, slot, disk, nic } = device;
    const named = (wanted?: string): LockedDevice | undefined =>
      entries.find((entry) => entry.kind === kind && entry.name === wanted);
    const entry = device.implicit ? undefined : (named(formerly) ?? named(name));
    if (nic) {
      // The first declared NIC takes over the default one, MAC and all.
      const inherited = slot === firstNicSlot ? before?.madeWith : undefined;
      // By the former names, so that a rename gives the same MAC even if the lock is lost.
      const identity = [spec.formerly ?? spec.key, formerly ?? name];
      const mac = nic.mac ?? entry?.mac ?? inherited?.defaultMac ?? macs.take([owner, ...identity]);
      const place = nic.network ?? entry?.place ?? inherited?.defaultNetwork ?? spec.placement.network;
      return { ...device, before: entry, mac, place };
    }
    if (!disk) return { ...device, before: entry };
    // A disk that comes back is made anew, so it may go elsewhere.
    const existing = entry?.removed ? undefined : entry;
    const place = disk.storage ?? existing?.place ?? spec.placement.storage;
    return { ...device, before: entry, place, format: disk.format ?? existing?.format };
  });
}

/** Both providers take away a NIC that the JSON lacks, so an unstated `nics` must be spelled out. */
function defaultNic({ spec, platform }: DeviceSources): NativeDevice[] {
  const [slot] = platform.nicBus.slots;
  if (spec.nics || slot === undefined) return [];
  const nic = { name: "default", extra: {} };
  return [{ kind: "nic", name: nic.name, prop: "nics", bus: platform.nicBus, slot, implicit: true, nic }];
}

export const unlessToken = (value: string | undefined): string | undefined =>
  isToken(value) ? undefined : value;

/** The VM's next lines in the lock. */
export function rememberDevices(layout: Layout, devices: readonly NativeDevice[]): LockedDevice[] {
  return layout.locked.devices.map((entry) => {
    const device = devices.find((each) => !each.implicit && sameDevice(each, entry));
    if (!device) return entry;
    const sizeBytes = device.disk?.sizeBytes ?? entry.sizeBytes;
    return {
      ...entry,
      sizeBytes,
      grownFrom: smallerSizes(entry, sizeBytes),
      mac: unlessToken(device.mac),
      place: unlessToken(device.place),
      format: device.format,
    };
  });
}

function smallerSizes({ grownFrom = [], sizeBytes }: LockedDevice, now = 0): number[] | undefined {
  const sizes = new Set([...grownFrom, sizeBytes ?? now].filter((size) => size < now));
  return sizes.size > 0 ? [...sizes] : undefined;
}

export function macsIn({ devices, madeWith }: LockedResource): string[] {
  return [...devices.map(({ mac }) => mac), madeWith?.defaultMac].filter((mac) => mac !== undefined);
}
