import { compareNaturally, type DeviceName, sameDevice } from "../../../slots/bus";
import { newDiskId } from "../../../slots/disk-id";
import { type Diagnostic, error } from "../../../spec/diagnostic";
import { type DeclaredDevice, isBootDisk } from "../declared";
import { unknownOwner } from "../doubt";
import { ownSerial } from "../evidence";
import { isDisk, type Matches, matchRecord } from "../match";
import type { ObservedDevice, ObservedDisk, ObservedVm } from "../observed";
import { entriesOf, type InheritedDevice, type RecordedDisk, type VmRecord } from "../record";
import type { VmSpec } from "../spec";
import { labelOn } from "../words";
import type { PlanVmInput } from "./input";

/* Which live devices declared names take over, instead of having new ones made. */

export interface TakeoverInput {
  readonly vm: PlanVmInput;
  readonly live: ObservedVm;
  readonly record: VmRecord;
  readonly matches: Matches;
  readonly declared: readonly DeclaredDevice[];
}

export interface Takeovers {
  readonly pairs: ReadonlyMap<DeclaredDevice, ObservedDevice>;
  readonly diagnostics: readonly Diagnostic[];
}

/** Another VM's volume can never become one of ours. */
const isTakeable = (device: ObservedDevice): boolean => !isDisk(device) || device.owned;

export function findTakeovers(input: TakeoverInput): Takeovers {
  const { live, record, matches, declared } = input;
  const { spec } = input.vm;
  const pairs = new Map<DeclaredDevice, ObservedDevice>();
  const available = new Set([...matches.inherited, ...matches.foreign]);
  if (available.size === 0) return { pairs, diagnostics: [] };
  const take = (device: DeclaredDevice | undefined, fits: (each: ObservedDevice) => boolean): void => {
    if (!device || pairs.has(device)) return;
    const found = [...available].find((each) => each.kind === device.kind && fits(each));
    if (!found) return;
    pairs.set(device, found);
    available.delete(found);
  };

  // A host disk is known by its path and the cloud-init drive by its role, whoever attached them.
  const attached = [...matches.disks, ...matches.devices].filter((match) => match.attached);
  const selfEvident = declared.filter((device) => device.implicit || device.disk?.device !== undefined);
  for (const device of selfEvident) {
    if (attached.some(({ entry }) => sameDevice(entry, device))) continue;
    const isItsDisk = ({ volume, options }: ObservedDisk): boolean =>
      volume === device.disk?.device && options.path === device.disk.options.path;
    take(device, (each) => (isDisk(each) ? isItsDisk(each) : each.role === device.name));
  }

  const entries = entriesOf(record);
  const unknown = declared.filter(
    (device) => !selfEvident.includes(device) && !entries.some((entry) => sameDevice(entry, device)),
  );
  for (const device of spec.adopt ? unknown : [])
    take(
      device,
      (each) => isTakeable(each) && (isPointedAt(device, each) || isLockedMount(device, each, input)),
    );

  const boot = unknown.find(isBootDisk);
  const isNewClone = record.creatingOn !== undefined && record.origin === undefined;
  const unplaced = isNewClone ? live.disks.find(({ ownerUnknown }) => ownerUnknown) : undefined;
  if (unplaced) return { pairs, diagnostics: [error({ ...unknownOwner(unplaced), path: spec.path })] };
  if (isNewClone || (spec.adopt && boot?.pin === undefined)) {
    const cameWithIt = (each: ObservedDevice): boolean => !isNewClone || matches.inherited.includes(each);
    take(boot, (each) => each.slot === live.bootSlot && isTakeable(each) && cameWithIt(each));
  }

  // After the boot disk, so that no other name gets the system disk. A device with a role is the platform's.
  const isInherited = (each: ObservedDevice): boolean =>
    matches.inherited.includes(each) && isTakeable(each) && !each.role;
  for (const device of unknown.filter((each) => each !== boot))
    take(device, (each) => each.slot === device.pin && isInherited(each));

  const firstNic = matches.inherited.find(({ kind }) => kind === "nic");
  if (firstNic && !record.devices.some(({ kind }) => kind === "nic")) {
    const unpaired = unknown.filter((device) => !pairs.has(device));
    take(nicToTakeOver(firstNic, unpaired, input.vm), (each) => each === firstNic);
  }

  const isFirstMeeting = record.adopted && record.origin === undefined;
  const unbound = isFirstMeeting
    ? unknown.filter((device) => !pairs.has(device) && device.pin === undefined)
    : [];
  return { pairs, diagnostics: unbound.flatMap((device) => ambiguity(device, [...available], spec)) };
}

function isPointedAt({ pin, nic }: DeclaredDevice, device: ObservedDevice): boolean {
  return pin === undefined ? nic?.mac !== undefined && nic.mac === device.mac : pin === device.slot;
}

/** A mount has no serial to outlast its record. The lock's slot in this very container, with the same path, is as good. */
function isLockedMount(
  device: DeclaredDevice,
  found: ObservedDevice,
  { vm: { locked }, live }: TakeoverInput,
): boolean {
  const path = device.disk?.options.path;
  if (path === undefined || device.pin !== undefined || locked?.id !== live.id) return false;
  const slot = locked.devices.find((entry) => sameDevice(entry, device))?.slot;
  return isDisk(found) && found.slot === slot && found.options.path === path;
}

/** The NIC that already claims the slot of the template's first NIC, or else the first that is declared. */
function nicToTakeOver(
  { slot }: ObservedDevice,
  unknown: readonly DeclaredDevice[],
  { locked }: PlanVmInput,
): DeclaredDevice | undefined {
  const nics = unknown.filter(({ kind }) => kind === "nic");
  const isLockedThere = (nic: DeclaredDevice): boolean =>
    (nic.pin ?? nic.readSlot) === undefined &&
    locked?.devices.find((entry) => sameDevice(entry, nic))?.slot === slot;
  // A merge may have locked several there.
  const [firstLocked] = nics.filter(isLockedThere).toSorted((a, b) => compareNaturally(a.name, b.name));
  const reader = nics.find(({ pin, readSlot }) => pin === undefined && readSlot === slot);
  return nics.find(({ pin }) => pin === slot) ?? reader ?? firstLocked ?? nics[0];
}

function ambiguity(device: DeclaredDevice, available: readonly ObservedDevice[], spec: VmSpec): Diagnostic[] {
  const candidates = available.filter((each) => each.kind === device.kind && isTakeable(each) && !each.role);
  if (candidates.length === 0) return [];
  const slots = candidates.map(({ slot }) => slot).join(", ");
  const summary = `It has ${slots}, and slotwise will not guess whether ${labelOn(spec, device)} is one of them.`;
  const path = device.disk?.options.path;
  const likely = candidates.find(({ options }) => path !== undefined && options.path === path);
  const fix = likely
    ? `If it is the one that is mounted at ${path}, state slot: "${likely.slot}". Otherwise state another \`path\`, and a free \`slot\`.`
    : "Pin it with `slot`: a taken one to adopt what is there, a free one to add it.";
  return [error({ code: "adopt-ambiguous", path: spec.path, prop: device.prop, summary, fix })];
}

export function asInherited(device: ObservedDevice): InheritedDevice {
  const { slot } = device;
  return isDisk(device)
    ? { slot, volume: device.volume, sizeBytes: device.sizeBytes, serial: device.serial }
    : { slot };
}

/** The record with `attached` entered under the device's name. */
export function takeOver(
  record: VmRecord,
  device: DeclaredDevice,
  attached: ObservedDevice,
  { vm, live }: Pick<TakeoverInput, "vm" | "live">,
): VmRecord {
  const { kind, name } = device;
  const { slot, mac } = attached;
  const others = <Entry extends DeviceName>(entries: readonly Entry[]): Entry[] =>
    entries.filter((entry) => !sameDevice(entry, device));
  if (!isDisk(attached)) {
    const inherited = record.inherited.filter((entry) => entry.volume !== undefined || entry.slot !== slot);
    const devices = [...others(record.devices), { kind, name, slot, mac, managed: [] }];
    return { ...record, inherited, devices };
  }

  const { volume, sizeBytes } = attached;
  const hostDisk = device.disk?.device !== undefined || attached.hostDisk;
  const inUse = new Set(others(record.disks).map((disk) => disk.id));
  const known = [...record.disks, ...(vm.locked?.devices ?? [])].find((entry) =>
    sameDevice(entry, device),
  )?.id;
  const id = known !== undefined && !inUse.has(known) ? known : newDiskId(vm.owner, vm.spec.key, name, inUse);
  // A serial that changed under a guest that has run could break its mounts.
  const unstamped = record.creatingOn === undefined;
  const earlier =
    live.record && matchRecord(live.record, live).disks.find((each) => each.attached === attached);
  const entry: RecordedDisk = {
    kind: "disk",
    name,
    id,
    slot,
    volume,
    sizeBytes,
    hostDisk,
    path: attached.options.path,
    unstamped,
    serial: ownSerial({ id }, attached),
    // Another owner may have had it under another name.
    preventDestroy: earlier?.entry.preventDestroy,
    managed: [],
  };
  const inherited = record.inherited.filter((each) => each.volume !== volume);
  return { ...record, inherited, disks: [...others(record.disks), entry] };
}
