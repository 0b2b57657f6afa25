import { type DeviceName, deviceLabel, sameDevice } from "../slots/bus";
import { newDiskId, successorId } from "../slots/disk-id";
import { type Diagnostic, error, warning } from "../spec/diagnostic";
import { BOOT_DISK } from "../spec/vm";
import { type DeclaredDevice, declaredDevices, isBootDisk } from "./declared";
import { othersOf } from "./diff";
import { isDisk, type Matches, matchRecord } from "./match";
import type { ObservedDevice, ObservedVm } from "./observed";
import type { RecordedDevice, RecordedDisk, VmRecord } from "./record";
import type { Subject } from "./subject";

/** The record once every declared name is tied to the live device that it stands for. */
export interface Binding {
  readonly record: VmRecord;
  readonly matches: Matches;
  readonly declared: readonly DeclaredDevice[];
  /** Why the record differs, in words. */
  readonly reasons: readonly string[];
  readonly diagnostics: readonly Diagnostic[];
}

interface Draft {
  record: VmRecord;
  readonly reasons: string[];
  readonly diagnostics: Diagnostic[];
}

export function bind(subject: Subject, live: ObservedVm, stored: VmRecord): Binding {
  const draft: Draft = { record: stored, reasons: [], diagnostics: [] };
  const declared = declaredDevices(subject.spec, subject.platform, hasBootDisk(subject, live, stored));
  for (const device of declared) rename(draft, device, declared, subject);
  beginRebuild(draft, subject, live);

  let matches = matchRecord(draft.record, live);
  // A VM that we have just made has no origin yet, and all that it holds came with it.
  if (stored.creatingOn !== undefined && stored.origin === undefined) {
    const inherited = matches.foreign.map((device) => ({
      slot: device.slot,
      volume: isDisk(device) ? device.volume : undefined,
    }));
    draft.record = { ...draft.record, inherited };
    matches = matchRecord(draft.record, live);
  }
  for (const [device, attached] of takeovers(draft, declared, matches, subject, live))
    takeOver(draft, device, attached, subject);
  if (draft.record !== stored) matches = matchRecord(draft.record, live);
  return { ...draft, matches, declared };
}

function hasBootDisk({ spec }: Subject, live: ObservedVm, record: VmRecord): boolean {
  const entry = record.disks.find(isBootDisk);
  if (spec.source.kind === "blank")
    return live.disks.some((disk) => disk.serial === entry?.id || disk.volume === entry?.volume) && !!entry;
  return (
    entry !== undefined ||
    (record.creatingOn !== undefined && (spec.source.kind === "image" || live.bootSlot !== undefined))
  );
}

const entriesOf = (record: VmRecord): readonly RecordedDevice[] => [...record.disks, ...record.devices];

function rename(
  draft: Draft,
  device: DeclaredDevice,
  declared: readonly DeclaredDevice[],
  { locked, spec }: Subject,
): void {
  const { record } = draft;
  // The lock's id finds the disk even if `formerly` was dropped before the rename was applied.
  const lockedId = locked?.devices.find((entry) => sameDevice(entry, device))?.id;
  const old =
    entriesOf(record).find((entry) => entry.kind === device.kind && entry.name === device.formerly) ??
    record.disks.find((entry) => entry.id === lockedId && !declared.some((each) => sameDevice(each, entry)));
  if (!old) return;
  if (entriesOf(record).some((entry) => sameDevice(entry, device))) {
    const summary = `The VM has both ${deviceLabel(old)} and ${deviceLabel(device)}, so nothing is renamed.`;
    const fix = `To use the old one, declare it as "${old.name}" again.`;
    if (old.name === device.formerly)
      draft.diagnostics.push(
        warning({ code: "formerly-ignored", path: spec.path, prop: device.prop, summary, fix }),
      );
    return;
  }
  const renamed = <Entry extends DeviceName>(entry: Entry): Entry =>
    sameDevice(entry, old) ? { ...entry, name: device.name } : entry;
  draft.record = { ...record, disks: record.disks.map(renamed), devices: record.devices.map(renamed) };
  draft.reasons.push(`rename ${deviceLabel(old)} to "${device.name}"`);
}

/** Gives the boot disk a new id and no volume. From there on it is planned like any disk that is yet to be made. */
function beginRebuild(draft: Draft, { rebuildFrom, platform, origin }: Subject, live: ObservedVm): void {
  const { record } = draft;
  if (rebuildFrom === undefined) return;
  const { entry, attached, spare } =
    matchRecord(record, live).disks.find((match) => match.entry.id === rebuildFrom) ?? {};
  if (!entry) return;
  const old = attached ?? spare;
  const slot = attached?.slot ?? entry.slot;
  const held = attached
    ? othersOf(attached.options, [...entry.managed, ...Object.keys(platform.stamp(entry.id, slot))])
    : entry.held;
  const next: RecordedDisk = {
    kind: "disk",
    name: BOOT_DISK,
    id: successorId(entry.id),
    slot,
    managed: entry.managed,
    held,
    isNew: true,
  };
  draft.record = {
    ...record,
    origin,
    disks: record.disks.map((disk) => (disk === entry ? next : disk)),
    replaced: old && { volume: old.volume, sizeBytes: old.sizeBytes },
  };
  draft.reasons.push(`rebuild from ${origin}`);
}

/** The live devices that declared names take over, instead of having new ones made. */
function takeovers(
  draft: Draft,
  declared: readonly DeclaredDevice[],
  matches: Matches,
  subject: Subject,
  live: ObservedVm,
): Map<DeclaredDevice, ObservedDevice> {
  const { spec, locked } = subject;
  const { record } = draft;
  const pairs = new Map<DeclaredDevice, ObservedDevice>();
  const available = new Set([...matches.inherited, ...matches.foreign]);
  const take = (device: DeclaredDevice | undefined, test: (each: ObservedDevice) => boolean): void => {
    const found =
      device && !pairs.has(device) && [...available].find((each) => each.kind === device.kind && test(each));
    if (!found) return;
    pairs.set(device, found);
    available.delete(found);
  };
  const isAttached = (device: DeviceName): boolean =>
    [...matches.disks, ...matches.devices].some((match) => match.attached && sameDevice(match.entry, device));
  const unknown = declared.filter((device) => !entriesOf(record).some((entry) => sameDevice(entry, device)));

  for (const device of declared.filter((each) => (each.implicit || each.disk?.device) && !isAttached(each))) {
    take(device, (each) => (isDisk(each) ? each.volume === device.disk?.device : each.role === device.name));
  }
  const isOurs = (each: ObservedDevice): boolean => !isDisk(each) || each.owned;
  if (spec.adopt) {
    for (const device of unknown.filter((each) => !each.disk?.device)) {
      take(
        device,
        (each) =>
          isOurs(each) &&
          (device.pin ? each.slot === device.pin : !!each.mac && each.mac === device.nic?.mac),
      );
    }
  }
  const boot = unknown.find(isBootDisk);
  if (record.creatingOn !== undefined || (spec.adopt && !boot?.pin))
    take(boot, (each) => each.slot === live.bootSlot && isOurs(each));

  const firstNic = matches.inherited.find((device) => device.kind === "nic");
  if (firstNic && !record.devices.some((entry) => entry.kind === "nic")) {
    const nics = unknown.filter((device) => device.kind === "nic");
    const claimed = (nic: DeclaredDevice): string | undefined =>
      nic.pin ?? nic.readSlot ?? locked?.devices.find((entry) => sameDevice(entry, nic))?.slot;
    const heir =
      nics.find((nic) => nic.pin === firstNic.slot) ??
      nics.find((nic) => claimed(nic) === firstNic.slot) ??
      nics[0];
    take(heir, (each) => each === firstNic);
  }

  // On the first meeting with an adopted VM, an unpinned name could mean any of its devices.
  if (record.adopted && record.origin === undefined) {
    for (const device of unknown.filter(
      (each) => !pairs.has(each) && !each.pin && !each.implicit && !each.disk?.device,
    )) {
      const slots = [...available]
        .filter((each) => each.kind === device.kind && isOurs(each) && !each.role)
        .map((each) => each.slot);
      if (slots.length === 0) continue;
      const summary = `The VM has ${slots.join(", ")}, and slotwise will not guess whether ${deviceLabel(device)} is one of them.`;
      const fix = "Pin it with `slot`: a taken one to adopt what is there, a free one to add it.";
      draft.diagnostics.push(
        error({ code: "adopt-ambiguous", path: spec.path, prop: device.prop, summary, fix }),
      );
    }
  }
  return pairs;
}

function takeOver(
  draft: Draft,
  device: DeclaredDevice,
  attached: ObservedDevice,
  { owner, spec, locked }: Subject,
): void {
  const { record } = draft;
  const { kind, name } = device;
  const { slot } = attached;
  const others = <Entry extends DeviceName>(entries: readonly Entry[]): Entry[] =>
    entries.filter((entry) => !sameDevice(entry, device));
  const inherited = record.inherited.filter((entry) =>
    entry.volume ? !isDisk(attached) || entry.volume !== attached.volume : entry.slot !== slot,
  );
  const isCreating = record.creatingOn !== undefined;

  if (isDisk(attached)) {
    const inUse = new Set(others(record.disks).map((disk) => disk.id));
    const known = [...record.disks, ...(locked?.devices ?? [])].find((entry) =>
      sameDevice(entry, device),
    )?.id;
    const id = known !== undefined && !inUse.has(known) ? known : newDiskId(owner, spec.key, name, inUse);
    const { volume, sizeBytes, hostDisk } = attached;
    // A serial that changed under a guest that has run could break its mounts.
    const entry: RecordedDisk = {
      kind: "disk",
      name,
      id,
      slot,
      volume,
      sizeBytes,
      hostDisk,
      unstamped: !isCreating,
      managed: [],
    };
    draft.record = { ...record, inherited, disks: [...others(record.disks), entry] };
  } else {
    draft.record = {
      ...record,
      inherited,
      devices: [...others(record.devices), { kind, name, slot, mac: attached.mac, managed: [] }],
    };
  }
  // When a whole VM is made or adopted, its slot table says this.
  if (record.origin !== undefined && !device.implicit)
    draft.reasons.push(`take over ${slot} as ${deviceLabel(device)}`);
}
