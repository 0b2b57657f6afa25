import { createHash } from "node:crypto";
import { applyChanges } from "../diff";
import type { Matches } from "../match";
import type { ObservedVm } from "../observed";
import type { Values, VmRecord } from "../record";
import { encodeRecord } from "../record-format";
import { type Action, isArrival, isDeparture, type Step } from "../step";

/*
 * Tells a change made outside slotwise from an edit of the stack. The record's `seen` has, for each stated value, a short
 * digest of its place and one of what the last apply left there. It only labels steps, so a collision does no harm.
 */

const DIGITS = 3;
/** The record shares a field of limited size with the user's notes, and this is the first to give way. */
const ROOM = 4000;

const digest = (text: string): string => createHash("sha1").update(text).digest("base64").slice(0, DIGITS);
const placeOf = (key: string, name = ""): string => digest(`${name} ${key}`);

const [POWER, NODE, PRESENCE] = [" power", " node", " presence"];

/** `pending` are the steps that finish a new guest, which are not worth another write of the record. */
export function seenOf(
  record: VmRecord,
  live: ObservedVm,
  { disks, devices }: Matches,
  pending: readonly Action[],
): string | undefined {
  const facts = (keys: readonly string[], values: Values, name?: string): string[] =>
    keys.map((key) => placeOf(key, name) + digest(values[key] ?? ""));
  const settings = applyChanges(
    live.settings,
    pending.filter((step) => step.type === "set"),
  );
  const running = live.running || pending.some(({ type }) => type === "start");
  const seen = [
    // What has a mark may hold a secret.
    ...facts(
      record.managed.filter((key) => !(key in record.marks)),
      settings,
    ),
    ...facts([POWER, NODE], { [POWER]: String(running), [NODE]: live.node }),
    ...[...disks, ...devices].flatMap(({ entry: { name, managed, off }, attached }) =>
      attached && !off ? facts([PRESENCE, ...managed], attached.options, name) : [],
    ),
  ]
    .toSorted()
    .join("");
  const size = encodeRecord({ ...record, seen }).length + (live.settings.description?.length ?? 0);
  return size <= ROOM ? seen : undefined;
}

/** The places of the steps that undo such a change. */
export function driftIn(steps: readonly Step[], { seen }: VmRecord, live: ObservedVm): number[] | undefined {
  if (seen === undefined) return undefined;
  const entries = seen.match(new RegExp(`.{${2 * DIGITS}}`, "g")) ?? [];
  const before = new Map(entries.map((entry) => [entry.slice(0, DIGITS), entry.slice(DIGITS)]));
  const hasMoved = (key: string, now = "", name?: string): boolean =>
    (before.get(placeOf(key, name)) ?? digest(now)) !== digest(now);
  const isDrift = (step: Step): boolean => {
    if (step.type === "set") return hasMoved(step.key, step.before);
    if (step.type === "update-device")
      return step.changes.some((change) => hasMoved(change.key, change.before, step.name));
    if (step.type === "migrate") return hasMoved(NODE, live.node);
    if (step.type === "start" || step.type === "shutdown") return hasMoved(POWER, String(live.running));
    if (!isArrival(step) || ("source" in step && step.source)) return false;
    const isMoved = steps.some((other) => isDeparture(other) && other.name === step.name);
    return !isMoved && before.has(placeOf(PRESENCE, step.name));
  };
  // What a run of ours left half done is no one else's change.
  const isUnfinished = live.record?.resume === true || live.record?.rollingBack === true;
  return steps.flatMap((step, index) =>
    isDrift(step) && !(isUnfinished && step.type !== "set") ? index : [],
  );
}
