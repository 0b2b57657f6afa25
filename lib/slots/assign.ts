import type { Finding } from "../spec/diagnostic";
import { type Bus, compareNaturally, type DeviceName, deviceLabel } from "./bus";

/** One device's claims to a slot, in their order of authority. */
export interface SlotRequest extends DeviceName {
  /** For messages, where its kind has another word for it. */
  readonly label?: () => string;
  /** Where a new slot comes from. */
  readonly bus: Bus;
  readonly pin?: string;
  readonly live?: string;
  /** Read by the stack, which may have built on it: the device ends up there, or it is an error. */
  readonly read?: string;
  readonly recorded?: string;
  readonly locked?: string;
}

export interface SlotLimits {
  /** Slots that hold something else, with words for what. */
  readonly taken: ReadonlyMap<string, string>;
  /** `foreignSlots`: never given out, though a device that is live in one stays. */
  readonly reserved: ReadonlySet<string>;
  /** Slots of removed devices: given out only when the bus has no other room. */
  readonly retired: ReadonlySet<string>;
}

export interface SlotProblem extends Finding {
  readonly device: DeviceName;
}

interface SlotAssignment<Request> {
  /** Lacks each request that has a problem. */
  readonly slots: ReadonlyMap<Request, string>;
  readonly problems: readonly SlotProblem[];
}

export const requestLabel = (request: SlotRequest): string => request.label?.() ?? deviceLabel(request);

const AUTHORITY = ["pin", "live", "read", "recorded", "locked"] as const;

/** The one function that assigns slots, on every route and platform. */
export function assignSlots<Request extends SlotRequest>(
  requests: readonly Request[],
  limits: SlotLimits,
): SlotAssignment<Request> {
  const slots = new Map<Request, string>();
  const holders = new Map<string, Request>();
  const problems: SlotProblem[] = [];
  const open = new Set(requests);

  const grant = (request: Request, slot: string): void => {
    slots.set(request, slot);
    holders.set(slot, request);
    open.delete(request);
  };
  const refuse = (request: Request, finding: Omit<SlotProblem, "device">): void => {
    problems.push({ ...finding, device: { kind: request.kind, name: request.name } });
    open.delete(request);
  };
  const obstacleAt = (slot: string, request: Request): string | undefined => {
    const holder = holders.get(slot);
    if (holder) return requestLabel(holder);
    if (slot === request.live) return undefined;
    return limits.taken.get(slot) ?? (limits.reserved.has(slot) ? "foreignSlots" : undefined);
  };

  for (const claim of AUTHORITY) {
    for (const request of claim === "locked" ? inLockOrder(open) : open) {
      const slot = request[claim];
      if (slot === undefined) continue;
      const obstacle = obstacleAt(slot, request);
      if (request.read !== undefined && request.read !== slot) refuse(request, misread(request, slot));
      else if (obstacle === undefined) grant(request, slot);
      else if (claim !== "recorded" && claim !== "locked")
        refuse(request, contested(request, slot, obstacle));
    }
  }

  for (const request of inLockOrder(open)) {
    const free = request.bus.slots.filter((slot) => obstacleAt(slot, request) === undefined);
    const slot = free.find((each) => !limits.retired.has(each)) ?? free[0];
    if (slot === undefined) refuse(request, busFull(request, limits));
    else grant(request, slot);
  }
  return { slots, problems };
}

/** A merge may lock one slot twice. Going by name, it does not matter which branch came first. New devices go last. */
function inLockOrder<Request extends SlotRequest>(requests: Iterable<Request>): Request[] {
  return [...requests].toSorted((a, b) =>
    a.locked === undefined || b.locked === undefined
      ? Number(a.locked === undefined) - Number(b.locked === undefined)
      : compareNaturally(a.locked, b.locked) ||
        compareNaturally(a.name, b.name) ||
        (a.name < b.name ? -1 : 1),
  );
}

function contested(request: SlotRequest, slot: string, obstacle: string): Finding {
  const summary = `${slot} is claimed by both ${obstacle} and ${requestLabel(request)}.`;
  return { code: "slot-conflict", summary, fix: "Pin one of them to a free slot with `slot`." };
}

function misread(request: SlotRequest, slot: string): Finding {
  const summary = `The stack read the slot of ${requestLabel(request)} as ${request.read}, but it is at ${slot}.`;
  return { code: "slot-misread", summary, fix: `Pin it with slot: "${slot}".` };
}

function busFull(request: SlotRequest, { taken, reserved }: SlotLimits): Finding {
  const { name, slots } = request.bus;
  const others = slots.filter((slot) => taken.has(slot) || reserved.has(slot)).length;
  return {
    code: "bus-full",
    summary:
      `There is no room for ${requestLabel(request)}: the ${name} bus has ${slots.length} slots ` +
      `(${slots[0]} to ${slots.at(-1)})${others > 0 ? `, of which ${others} are foreign or inherited` : ""}.`,
    fix: request.kind === "disk" ? "Remove a disk, or put it on another `bus`." : "Remove one.",
  };
}
