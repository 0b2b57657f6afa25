import type { Use } from "../../engine/gate/unused";
import type { ResourcePlan } from "../../engine/plan";
import type { Step } from "../../kinds/guest/step";
import { apiPath } from "../client";
import type { Guest } from "../cluster/catalog";
import { isNotHere, whyUnreadable } from "../cluster/failures";
import { configReply, pendingReply, snapshotsReply } from "../cluster/replies";
import { parseProperties } from "../codec/property-string";
import type { ProxmoxConnection } from "../connection";
import type { Bus } from "./entries";

export interface MappingUse extends Use {
  readonly mapping: string;
  readonly node: string;
  readonly slot: string;
  /** The device is to go or change at the guest's next start. */
  readonly isLeaving?: boolean;
}

export interface MappingUsers {
  readonly uses: readonly MappingUse[];
  readonly unreadable: readonly { readonly id: string; readonly reason: string }[];
}

const SLOTS = { pci: /^hostpci\d+$/, usb: /^usb\d+$/ };

/** Reads every VM that the login can see. Only VMs can use a mapping. */
export async function findUsers(link: ProxmoxConnection, bus: Bus): Promise<MappingUsers> {
  const { catalog } = link;
  const unreadable: MappingUsers["unreadable"][number][] = [];
  const tryRead = async (guest: Guest, isRetry = false): Promise<MappingUse[]> => {
    let reason = `node ${guest.node} is down`;
    try {
      if (!catalog.isDown(guest.node)) return await usesBy(link, bus, guest);
    } catch (cause) {
      reason = whyUnreadable(cause);
      if (isNotHere(cause) && !isRetry) {
        const now = (await catalog.refresh()).guests.get(guest.id);
        return now ? tryRead(now, true) : [];
      }
    }
    unreadable.push({ id: guest.id, reason });
    return [];
  };
  const vms = [...(await catalog.refresh()).guests.values()].filter(({ isContainer }) => !isContainer);
  return { uses: (await Promise.all(vms.map((vm) => tryRead(vm)))).flat(), unreadable };
}

async function usesBy({ client }: ProxmoxConnection, bus: Bus, { id, node }: Guest): Promise<MappingUse[]> {
  const path = apiPath`/nodes/${node}/qemu/${id}`;
  const rows = await client.get(`${path}/pending`, pendingReply);
  const name = rows.find(({ key }) => key === "name")?.value;
  const guest = `VM ${id}${name === undefined ? "" : ` ("${name}")`}`;
  const useIn = (slot: string, value: unknown, how: Partial<MappingUse>): MappingUse[] => {
    const mapping = SLOTS[bus].test(slot) && typeof value === "string" && parseProperties(value).mapping;
    const fix = "Take the device off that VM first, and restart it.";
    return mapping ? [{ guestId: id, guest, node, slot, mapping, fix, ...how }] : [];
  };
  const snapshots = rows.some(({ key }) => key === "parent")
    ? await client.get(`${path}/snapshot`, snapshotsReply)
    : [];
  const inSnapshots = snapshots
    .filter((each) => each.name !== "current")
    .map(async ({ name: snapshot }) => {
      const config = await client.get(path + apiPath`/snapshot/${snapshot}/config`, configReply);
      const how = {
        snapshot,
        guest: `the snapshot "${snapshot}" of ${guest}`,
        fix: "Delete that snapshot first.",
      };
      return Object.entries(config).flatMap(([slot, value]) => useIn(slot, value, how));
    });
  return [
    ...rows.flatMap(({ key, value, pending, delete: isDeleted }) => [
      ...useIn(key, value, { isLeaving: Boolean(isDeleted) || pending !== undefined }),
      ...useIn(key, pending, {}),
    ]),
    ...(await Promise.all(inSnapshots)).flat(),
  ];
}

/** The steps that these plans have for the VM of a use. */
export function stepsFor({ guestId }: MappingUse, plans: readonly ResourcePlan[]): readonly Step[] {
  // Those of a VM are a guest's.
  return (plans.find(({ kind, id }) => kind === "vm" && id === guestId)?.steps ?? []) as readonly Step[];
}

/** Whether the run ends this use. A removal that only gets staged does not. */
export function isEnded(use: MappingUse, plans: readonly ResourcePlan[]): boolean {
  const steps = stepsFor(use, plans);
  if (steps.some(({ type }) => type === "destroy")) return true;
  if (use.snapshot !== undefined) return false;
  const appliesStaged = steps.some(({ type }) => type === "shutdown" || type === "start");
  const letsGo = (step: Step): boolean =>
    (step.type === "remove-device" && step.slot === use.slot && step.to === undefined) ||
    (step.type === "update-device" &&
      step.slot === use.slot &&
      step.changes.some(({ key }) => key === "mapping"));
  return (
    (appliesStaged && use.isLeaving === true) ||
    steps.some((step) => letsGo(step) && (appliesStaged || step.effect === "live"))
  );
}
