import { applyChanges, diffValues, othersOf } from "../diff";
import type { LaidOutDevice } from "../layout";
import { type DeviceMatch, isDisk } from "../match";
import type { ObservedDevice } from "../observed";
import type { VmContext } from "../platform";
import type { RecordedDevice } from "../record";
import type { Action } from "../step";
import type { SlotRow } from "../vm-plan";
import type { DeviceWork, PlanVmInput } from "./input";

type Work = DeviceWork<RecordedDevice>;

/** Brings one declared NIC, CD drive or host device to its slot and options. */
export function planDevice(
  { platform, spec }: PlanVmInput,
  context: VmContext,
  device: LaidOutDevice,
  match: DeviceMatch | undefined,
): Work {
  const { kind, name, slot, nic } = device;
  const { live, record } = context;
  const attached = match?.attached;
  const actual = attached?.options ?? match?.entry.held ?? {};
  const { changes, managed } = diffValues({
    platform,
    kind,
    wanted: platform.options(device, context),
    actual,
    managed: match?.entry.managed ?? [],
    isNew: record.creatingOn !== undefined || (!attached && !match?.entry.held),
  });
  const mac = nic?.mac ?? attached?.mac ?? match?.entry.mac;
  const add: Action = { type: "add-device", kind, name, slot, mac, options: applyChanges(actual, changes) };
  const placed = attached && record.creatingOn === undefined ? undefined : spec.placement.network;
  const network = nic && (nic.network ?? placed ?? attached?.network);
  const row: SlotRow = { kind, status: "ours", name, slot, mac, network, address: nic?.ipv4 ?? nic?.ipv6 };

  if (!match || !attached) {
    const off = [...live.disks, ...live.devices].some((each) => each.slot === slot);
    return { entry: { ...match?.entry, kind, name, slot, mac, managed, off }, actions: [add], row };
  }
  const entry: RecordedDevice = {
    kind,
    name,
    slot: attached.slot,
    mac: attached.mac,
    managed,
    others: match.entry.others,
  };
  if (attached.slot !== slot) {
    const remove: Action = { type: "remove-device", kind, name, slot: attached.slot, to: slot };
    return { entry: { ...entry, held: othersOf(attached.options, managed) }, actions: [remove, add], row };
  }
  if (attached.staged === "remove") return { entry, actions: [add], row };
  const update: Action = { type: "update-device", kind, name, slot, changes };
  return { entry, actions: changes.length > 0 ? [update] : [], row };
}

export function planRemovedDevice({ entry, attached }: DeviceMatch): Work {
  const { kind, name } = entry;
  // Only a NIC has something worth coming back to: its MAC.
  if (!attached) return entry.mac === undefined ? {} : { entry: { ...entry, off: true } };
  const { slot, mac } = attached;
  return {
    entry: { kind, name, slot, mac, managed: entry.managed, others: entry.others },
    actions: [{ type: "remove-device", kind, name, slot }],
    row: { kind, status: "removed", name, slot, mac },
  };
}

/** An inherited NIC has no entry, so these options stay when the stack stops asking for them. */
export function planInheritedNic({ platform, spec }: PlanVmInput, device: ObservedDevice): Action[] {
  const { kind, slot, options: actual } = device;
  if (kind !== "nic") return [];
  const wanted = { stated: new Map(), defaults: platform.inheritedNicOptions?.(spec) ?? {} };
  const { changes } = diffValues({ platform, kind, wanted, actual, managed: [], isNew: true });
  return changes.length > 0 ? [{ type: "update-device", kind, name: slot, slot, changes }] : [];
}

/** The row of a device that we leave alone. */
export function untouchedRow(device: ObservedDevice, status: SlotRow["status"], name?: string): SlotRow {
  const { kind, slot, mac, network } = device;
  if (!isDisk(device)) return { kind, status, slot, name: name ?? device.role, mac, network };
  const { volume, storage, sizeBytes } = device;
  return { kind, status, slot, name, volume, storage, sizeBytes, path: device.options.path };
}
