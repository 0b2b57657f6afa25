import { compareNaturally, type DeviceName, KIND_LABELS, sameDevice } from "../../../slots/bus";
import { knowsDevice } from "../../../slots/incarnation";
import type { LockedResource } from "../../../slots/lock";
import { type Diagnostic, note, warning } from "../../../spec/diagnostic";
import { diskProp } from "../declared";
import { lostDisk } from "../doubt";
import { type Layout, layOut } from "../layout";
import { type DeviceMatch, isDisk } from "../match";
import type { ObservedDevice, ObservedVm } from "../observed";
import type { VmContext } from "../platform";
import { entriesOf, type RecordedDevice, type VmRecord } from "../record";
import type { VmSpec } from "../spec";
import { type Action, isDeparture } from "../step";
import type { SlotRow } from "../vm-plan";
import { labelOn } from "../words";
import type { Binding } from "./bind";
import { planDevice, planInheritedNic, planRemovedDevice, untouchedRow } from "./devices";
import { planDisk } from "./disks/declared";
import { planRemovedDisk } from "./disks/removed";
import type { DeviceWork, PlanVmInput } from "./input";
import { asInherited } from "./takeover";

export interface Hardware {
  readonly context: VmContext;
  readonly recorded: Pick<VmRecord, "disks" | "devices" | "inherited">;
  readonly actions: readonly Action[];
  readonly rows: readonly SlotRow[];
  readonly locked: LockedResource;
  readonly diagnostics: readonly Diagnostic[];
}

/** Plans every device of one VM: those that it should have, those that go, and those that are left alone. */
export function planHardware(input: PlanVmInput, live: ObservedVm, binding: Binding): Hardware {
  const { spec, locked } = input;
  const { record, matches, declared } = binding;
  const allMatches: readonly DeviceMatch[] = [...matches.disks, ...matches.devices];
  const undeclared = allMatches.filter(({ entry }) => !declared.some((device) => sameDevice(device, entry)));
  // What the lock does not know is a colleague's, from a branch that we have not seen.
  const strays = undeclared.filter(
    ({ entry, attached }) => attached?.role !== entry.name && !knowsDevice(locked, entry),
  );
  const unwanted = unwantedDevices(input, binding);

  const layout = layOutLive(input, live, binding, { undeclared, strays, unwanted });
  const context: VmContext = {
    spec,
    live,
    record,
    devices: layout.devices.map((device) => {
      const match = findMatch(allMatches, device);
      return { ...device, mac: device.nic?.mac ?? match?.attached?.mac ?? match?.entry.mac };
    }),
  };

  const leftover = <Match extends DeviceMatch>(
    all: readonly Match[],
    remove: (match: Match) => DeviceWork<Match["entry"]>,
  ): DeviceWork<Match["entry"]>[] =>
    all
      .filter((match) => undeclared.includes(match))
      .map((match) => (strays.includes(match) ? leaveStray(match, input) : remove(match)));
  const disks = [
    ...layout.devices
      .filter((device) => device.disk)
      .map((device) => planDisk(input, context, device, matches)),
    ...leftover(matches.disks, (match) => planRemovedDisk(input, context, match, matches)),
  ];
  const devices = [
    ...layout.devices
      .filter((device) => !device.disk)
      .map((device) => planDevice(input, context, device, findMatch(matches.devices, device))),
    ...leftover(matches.devices, planRemovedDevice),
  ];
  const work = [...disks, ...devices];
  const actions = [
    ...work.flatMap((each) => each.actions ?? []),
    ...unwanted.map(({ kind, slot }): Action => ({ type: "remove-device", kind, name: slot, slot })),
    ...matches.inherited.flatMap((device) =>
      unwanted.includes(device) ? [] : planInheritedNic(input, device),
    ),
  ];

  return {
    context,
    recorded: {
      disks: disks.map((each) => each.entry).filter((entry) => entry !== undefined),
      devices: devices.map((each) => each.entry).filter((entry) => entry !== undefined),
      inherited: matches.inherited.map(asInherited).map((found) => {
        const stored = record.inherited.find(
          ({ slot, volume }) => slot === found.slot && volume === found.volume,
        );
        return input.isApplying ? { ...stored, ...found } : (stored ?? found);
      }),
    },
    actions,
    rows: sortRows([
      ...work.map((each) => each.row).filter((row) => row !== undefined),
      ...matches.inherited.map((device) =>
        untouchedRow(device, unwanted.includes(device) ? "removed" : "inherited"),
      ),
      ...matches.foreign.map((device) => untouchedRow(device, "foreign")),
    ]),
    locked: layout.locked,
    diagnostics: [
      ...layout.diagnostics.map((problem) => explained(problem, live, binding)),
      ...work.flatMap((each) => each.diagnostics ?? []),
      ...renameHints(actions, binding, spec),
      ...lastNicWarning(actions, live, spec),
    ],
  };
}

/** The inherited devices that an empty list removes. Never a disk, and a CD drive only while the VM is new. */
function unwantedDevices({ spec }: PlanVmInput, { record, matches }: Binding): ObservedDevice[] {
  const removesCdroms = spec.hasNoCdroms === true && record.creatingOn !== undefined;
  return matches.inherited.filter(({ kind, role }) =>
    kind === "nic" ? spec.nics?.length === 0 : kind === "cdrom" && removesCdroms && !role,
  );
}

/** A pinned disk that cannot be found makes whatever is in its slot look foreign, which is not the news. */
function explained(problem: Diagnostic, live: ObservedVm, { matches }: Binding): Diagnostic {
  const lost = matches.disks.find(
    ({ entry, attached, spare }) =>
      diskProp(entry.name) === problem.prop && !attached && !spare && !entry.isNew && !entry.hostDisk,
  );
  return lost ? { ...problem, ...lostDisk(lost.entry, live, matches) } : problem;
}

function findMatch<Match extends DeviceMatch>(
  matches: readonly Match[],
  device: DeviceName,
): Match | undefined {
  return matches.find((match) => sameDevice(match.entry, device));
}

/** What the stack does not name. */
interface Others {
  readonly undeclared: readonly DeviceMatch[];
  readonly strays: readonly DeviceMatch[];
  readonly unwanted: readonly ObservedDevice[];
}

function layOutLive(
  { owner, spec, platform, locked, minted }: PlanVmInput,
  live: ObservedVm,
  { record, matches, declared }: Binding,
  { undeclared, strays, unwanted }: Others,
): Layout {
  const inTheWay = matches.inherited.filter(
    (device) => !unwanted.includes(device) || !declared.some(({ pin }) => pin === device.slot),
  );
  const describe = (device: ObservedDevice, status: string): [string, string] => [
    device.slot,
    `${status} ${KIND_LABELS[device.kind]}${isDisk(device) ? ` (${device.volume})` : ""}`,
  ];
  return layOut({
    owner,
    spec,
    platform,
    locked,
    minted,
    claims: {
      incarnation: record.incarnation,
      devices: declared,
      diskIds: record.disks.map((disk) => disk.id),
      diskNames: record.disks.map((disk) => disk.name),
      found: {
        name: live.name,
        unstamped: record.disks
          .filter((disk) => disk.unstamped && !disk.hostDisk && !spec.isContainer)
          .map(({ name }) => name),
        inherited: matches.inherited.filter(isDisk).map(({ slot }) => slot),
      },
      taken: new Map([
        ...matches.foreign.map((device) => describe(device, "a foreign")),
        ...inTheWay.map((device) => describe(device, "an inherited")),
        ...strays.flatMap(({ entry, attached }): [string, string][] =>
          attached ? [[attached.slot, `the stray ${labelOn(spec, entry)}`]] : [],
        ),
      ]),
      retired: new Set(undeclared.map(({ entry, attached }) => attached?.slot ?? entry.slot)),
      of: (device) => {
        const disk = findMatch(matches.disks, device);
        const match = disk ?? findMatch(matches.devices, device);
        const replaced =
          disk?.entry.isNew && disk.entry.slot === matches.replaced?.slot ? matches.replaced : undefined;
        const { id, incarnation } = disk?.entry ?? {};
        return { live: (match?.attached ?? replaced)?.slot, recorded: match?.entry.slot, id, incarnation };
      },
    },
  });
}

function leaveStray<Entry extends RecordedDevice>(
  { entry, attached }: { entry: Entry; attached?: ObservedDevice },
  { spec, locked }: PlanVmInput,
): DeviceWork<Entry> {
  if (!attached) return { entry };
  const why = locked?.devices.some((known) => sameDevice(known, entry))
    ? "the lock knows only an earlier or later disk of that name"
    : "neither the stack nor the lock knows it";
  const summary = `The ${labelOn(spec, entry)} at ${attached.slot} is ours, but ${why}. It is left alone.`;
  const fix = "Pull the branch that added it, or declare it.";
  return {
    entry,
    row: untouchedRow(attached, "stray", entry.name),
    diagnostics: [note({ code: "stray-device", path: spec.path, summary, fix })],
  };
}

function renameHints(actions: readonly Action[], { record }: Binding, spec: VmSpec): Diagnostic[] {
  if (actions.length === 0) return [];
  const named = (action: Action): DeviceName[] => {
    if (action.type === "add-disk" || action.type === "detach-disk")
      return [{ kind: "disk", name: action.name }];
    return (action.type === "add-device" || action.type === "remove-device") && action.kind === "nic"
      ? [action]
      : [];
  };

  const gone = actions.filter((action) => isDeparture(action) && action.to === undefined).flatMap(named);
  const known = entriesOf(record);
  const added = actions
    .filter((action) => !isDeparture(action))
    .flatMap(named)
    .filter((device) => !known.some((entry) => sameDevice(entry, device)));
  return (["disk", "nic"] as const).flatMap((kind) => {
    const [before, after] = [gone, added].map((devices) => devices.find((device) => device.kind === kind));
    if (!before || !after) return [];
    const summary = `The ${labelOn(spec, before)} goes, and ${labelOn(spec, after)} is new.`;
    const fix = `If that is a rename, add formerly: "${before.name}" to it.`;
    return note({ code: "rename-hint", path: spec.path, summary, fix });
  });
}

/** Only a new guest gets a NIC for an unstated `nics`. */
function lastNicWarning(
  actions: readonly Action[],
  { devices }: ObservedVm,
  { nics, path }: VmSpec,
): Diagnostic[] {
  const present = devices.filter(({ kind }) => kind === "nic");
  const goes = ({ slot }: ObservedDevice): boolean =>
    actions.some((action) => isDeparture(action) && action.slot === slot);
  if (nics || present.length === 0 || !present.every(goes)) return [];
  const summary =
    "The stack no longer states `nics`, so it is left with no NIC. Only a new guest gets one by default.";
  const fix = "Declare one, or state `nics: []` if that is meant.";
  return [warning({ code: "no-network", path, prop: "nics", summary, fix })];
}

const KIND_ORDER = ["disk", "cdrom", "nic", "pci", "usb", "device"];

export function sortRows(rows: readonly SlotRow[]): SlotRow[] {
  return rows.toSorted(
    (a, b) =>
      KIND_ORDER.indexOf(a.kind) - KIND_ORDER.indexOf(b.kind) ||
      // A slot without a number is the root's.
      Number(/^\D+$/.test(b.slot ?? "0")) - Number(/^\D+$/.test(a.slot ?? "0")) ||
      compareNaturally(a.slot ?? "~", b.slot ?? "~"),
  );
}
