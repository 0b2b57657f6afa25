import { z } from "zod";
import { decode, integer, list, type VsphereClient } from "../../client";
import { data, type Ref } from "../../data";
import { CUSTOMIZING_KEY } from "../keys";
import type { Machine } from "../read/machine";

/* How a guest's customization went. In API 7.0 only vCenter's events tell. */

const STARTED = "CustomizationStartedEvent";
const SUCCEEDED = "CustomizationSucceeded";
const FAILURES = ["", "LinuxIdentity", "NetworkSetup", "Sysprep"].map((what) => `Customization${what}Failed`);
const EVENT_TYPES = [STARTED, SUCCEEDED, ...FAILURES, "CustomizationUnknownFailure"];

const events = list(
  z.object({
    $type: z.string(),
    key: integer,
    fullFormattedMessage: z.string().optional(),
    logLocation: z.string().optional(),
  }),
);

export interface CustomizationEvent {
  readonly key: number;
  readonly state: "started" | "succeeded" | "failed";
  readonly message: string;
  /** In the guest. */
  readonly log?: string;
}

export async function lastCustomizationEvent(
  client: VsphereClient,
  vm: Ref,
): Promise<CustomizationEvent | undefined> {
  const target = (await client.services()).eventManager;
  const entity = data("EventFilterSpecByEntity", { entity: vm, recursion: "self" });
  const args = { filter: data("EventFilterSpec", { entity, eventTypeId: EVENT_TYPES }) };
  const reply = target && (await client.call({ method: "QueryEvents", target, args, isRead: true }));
  const [last] = decode(events, reply, "events")
    .filter(({ $type }) => EVENT_TYPES.includes($type))
    .toSorted((a, b) => b.key - a.key);
  if (!last) return undefined;
  const { $type, key, fullFormattedMessage, logLocation } = last;
  const state = $type === STARTED ? "started" : $type === SUCCEEDED ? "succeeded" : "failed";
  return { key, state, message: fullFormattedMessage || $type, log: logLocation };
}

/** A clone inherits the setting, so it names its VM. */
export const customizingNote = ({ id }: Machine, last?: CustomizationEvent): string =>
  `${id} ${last?.key ?? 0}`;

/** If a customization's outcome is still open: the key of the last event that was not about it. */
export function awaitedCustomization({ id, extraConfig }: Machine): number | undefined {
  const [vm, key] = extraConfig[CUSTOMIZING_KEY]?.split(" ") ?? [];
  return vm === id ? Number(key) : undefined;
}
