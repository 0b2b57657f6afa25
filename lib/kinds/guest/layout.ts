import { assignSlots, type SlotLimits, type SlotProblem, type SlotRequest } from "../../slots/assign";
import { type DeviceName, sameDevice } from "../../slots/bus";
import { type Contest, findContests } from "../../slots/contests";
import { newDiskId } from "../../slots/disk-id";
import { declaredIncarnations } from "../../slots/incarnation";
import type { LockedDevice, LockedResource } from "../../slots/lock";
import { type Diagnostic, error } from "../../spec/diagnostic";
import { type DeclaredDevice, declaredDevices } from "./declared";
import { type Findings, withMarks } from "./literals";
import type { VmPlatform } from "./platform";
import { BOOT_DISK, type VmSpec } from "./spec";
import { labelOn } from "./words";

export interface LaidOutDevice extends DeclaredDevice {
  readonly slot: string;
  /** A disk's permanent id. */
  readonly id?: string;
  readonly incarnation?: string;
}

export interface Layout {
  /** Lacks each device that has a problem. */
  readonly devices: readonly LaidOutDevice[];
  /** The VM's next entry in the lock. */
  readonly locked: LockedResource;
  readonly diagnostics: readonly Diagnostic[];
  readonly contests: readonly Contest[];
}

/** What the live VM and its record add to the lock. Synth has none of it. */
export interface LiveClaims extends Pick<SlotLimits, "taken" | "retired"> {
  readonly devices: readonly DeclaredDevice[];
  readonly of: (device: DeclaredDevice) => {
    live?: string;
    recorded?: string;
    id?: string;
    incarnation?: string;
  };
  /** The VM's own, by its record. */
  readonly incarnation?: string;
  readonly diskIds: readonly string[];
  readonly diskNames: readonly string[];
  readonly found: Findings;
}

export interface LayoutInput {
  readonly owner: string;
  readonly spec: VmSpec;
  readonly platform: VmPlatform;
  readonly locked?: LockedResource;
  readonly claims?: LiveClaims;
  /** The incarnation for any name that is new. */
  readonly minted?: string;
}

/** Gives each of a VM's devices its slot, and each disk its id. */
export function layOut({ owner, spec, platform, locked, claims, minted }: LayoutInput): Layout {
  const entries = locked?.devices ?? [];
  const declared = claims?.devices ?? declaredDevices(spec, platform, expectsBootDisk(spec, entries));
  const entryOf = new Map(declared.map((device) => [device, findEntry(entries, device)]));
  const stillDeclared = (entry: DeviceName): boolean =>
    declared.some(
      ({ kind, name, formerly }) => kind === entry.kind && (name === entry.name || formerly === entry.name),
    );
  const removed = entries.filter((entry) => !stillDeclared(entry));

  const requests = declared.map((device): SlotRequest & { device: DeclaredDevice } => {
    const { kind, name, bus, pin, readSlot: read } = device;
    const { live, recorded } = claims?.of(device) ?? {};
    // A stated bus moves the disk there, so claims on any other bus lapse.
    const isOnBus = (slot: string): boolean => device.disk?.bus === undefined || bus.slots.includes(slot);
    const fitting = (slot?: string): string | undefined =>
      slot !== undefined && isOnBus(slot) && (slot === pin || !device.unfitSlots?.includes(slot))
        ? slot
        : undefined;
    const held = {
      live: fitting(live),
      recorded: fitting(recorded),
      locked: fitting(entryOf.get(device)?.slot),
    };
    return { device, kind, name, label: () => labelOn(spec, device), bus, pin, read, ...held };
  });
  const { slots, problems } = assignSlots(requests, {
    taken: claims?.taken ?? new Map(),
    reserved: new Set(spec.foreignSlots),
    retired: new Set([...removed.map((entry) => entry.slot), ...(claims?.retired ?? [])]),
  });

  const idsInUse = (): Set<string> =>
    new Set([...(claims?.diskIds ?? []), ...entries.flatMap((entry) => entry.id ?? [])]);
  const idOf = (device: DeclaredDevice): string => {
    const lockedId = entryOf.get(device)?.id;
    const unclaimed = lockedId !== undefined && !claims?.diskIds.includes(lockedId) ? lockedId : undefined;
    return claims?.of(device).id ?? unclaimed ?? newDiskId(owner, spec.key, device.name, idsInUse());
  };
  const devices: LaidOutDevice[] = [];
  const nextEntries: LockedDevice[] = [];
  for (const request of requests) {
    const { device, kind, name } = request;
    const slot = slots.get(request);
    const entry = entryOf.get(device);
    const incarnations = device.disk && declaredIncarnations(entry, claims?.of(device).incarnation, minted);
    const id = slot === undefined ? entry?.id : device.disk && idOf(device);
    if (slot !== undefined) devices.push({ slot, id, incarnation: incarnations?.at(-1), ...device });
    const lockedSlot = slot ?? entry?.slot;
    if (lockedSlot !== undefined && !device.implicit)
      nextEntries.push({ ...entry, kind, name, slot: lockedSlot, id, incarnations, removed: undefined });
  }
  const diagnosticOf = ({ device, code, summary, fix }: SlotProblem): Diagnostic => {
    const prop = declared.find((each) => sameDevice(each, device))?.prop;
    return error({ code, summary, fix, path: spec.path, prop });
  };
  const next: LockedResource = {
    ...(spec.isContainer && { kind: spec.kind }),
    id: locked?.id,
    unmade: locked?.unmade,
    protected: locked?.protected,
    sightings: locked?.sightings,
    fleet: spec.fleet,
    ...forRemoval(spec),
    incarnations: declaredIncarnations(locked, claims?.incarnation, minted),
    devices: [
      ...nextEntries,
      ...removed.map((entry) => ({ ...withoutErased(entry, claims?.diskNames), removed: true })),
    ],
  };
  return {
    devices,
    locked: withMarks(next, locked, { spec, declared, found: claims?.found }),
    diagnostics: problems.map(diagnosticOf),
    contests: findContests(requests, slots),
  };
}

/** What only the lock can tell once the guest has left the stack. */
function forRemoval({ whenRemoved, hooks }: VmSpec): Pick<LockedResource, "whenRemoved" | "hooks"> {
  return {
    ...(whenRemoved && whenRemoved !== "destroy" && { whenRemoved }),
    ...(hooks?.beforeStop && {
      hooks: { beforeStop: hooks.beforeStop, timeoutSeconds: hooks.timeoutSeconds },
    }),
  };
}

/** Once a removed disk is gone, one that a stale branch makes under its name is not this lock's to remove. */
export function withoutErased(entry: LockedDevice, recorded: readonly string[] | undefined): LockedDevice {
  return recorded && !recorded.includes(entry.name) ? { ...entry, incarnations: undefined } : entry;
}

/** The old name wins: a synth before `formerly` was added may have given the new one an entry of its own. */
function findEntry(entries: readonly LockedDevice[], device: DeclaredDevice): LockedDevice | undefined {
  const named = (name?: string): LockedDevice | undefined =>
    entries.find((entry) => entry.kind === device.kind && entry.name === name);
  return named(device.formerly) ?? named(device.name);
}

function expectsBootDisk(spec: VmSpec, entries: readonly LockedDevice[]): boolean {
  const isLocked = entries.some(
    (entry) => entry.kind === "disk" && entry.name === BOOT_DISK && !entry.removed,
  );
  return isLocked || spec.isContainer === true || (spec.source.kind !== "blank" && !spec.adopt);
}
