import type { Use } from "../../engine/gate/unused";
import type { ResourcePlan } from "../../engine/plan";
import type { ProxmoxConnection } from "../connection";
import { grant, Permissions } from "../vm/check/privileges";
import { type Holder, Holders, type Item, itemsIn } from "./holders";
import { firewallChanges, planOf } from "./plans";
import { mayMean, type ObjectKind } from "./rule";

/* Proxmox removes an alias, set or group that is in use, and then skips the rules that name it: a DROP opens. */

/** The holder's rules or entries, as they will be once its plan is applied. */
function itemsAfter({ kind, id, items }: Holder, all: readonly ResourcePlan[]): readonly Item[] {
  const plan = planOf(all, kind, id);
  if (!plan) return items;
  if (plan.action === "destroy") return [];
  const changes = firewallChanges(plan);
  const changed = new Set<string | undefined>(changes.map(({ key }) => key));
  return [
    ...items.filter(({ key }) => !changed.has(key)),
    ...changes.flatMap(({ key, after }) => itemsIn(key, after)),
  ];
}

/** Proxmox leaves the guests that a login may not see out of its list, with no error. */
async function hiddenGuests(connection: ProxmoxConnection): Promise<Holders["unreadable"]> {
  if (connection.client.isRootLogin) return [];
  const lack = await new Permissions(connection).lacks(grant("/vms", "VM.Audit"));
  return lack
    ? [{ id: "", label: "other people's guests", reason: "this login lacks VM.Audit on /vms" }]
    : [];
}

export async function findUses(
  connection: ProxmoxConnection,
  kind: ObjectKind,
  ids: readonly string[],
  all: readonly ResourcePlan[] = [],
): Promise<{ uses: Map<string, Use[]>; unreadable: Holders["unreadable"] }> {
  const [hidden] = await Promise.all([hiddenGuests(connection), connection.catalog.refresh()]);
  const search = new Holders(connection);
  const holders = (await Promise.all([search.ofCluster(), search.ofGuests(kind === "alias")])).flat();
  const left = holders.map((holder) => ({ ...holder, items: itemsAfter(holder, all) }));
  const use = (guest: string, fix: string): Use => ({ guest, guestId: guest, fix });
  const usesOf = (id: string): Use[] => {
    const users = left.filter(({ items }) =>
      items.some(({ mentions }) => mentions.some((each) => mayMean(each, kind, id))),
    );
    const own = holders.find((holder) => holder.kind === kind && holder.id === id);
    const others = own?.items.filter(({ key }) => key === undefined).length ?? 0;
    const things = `${others} ${kind === "ip-set" ? "address(es)" : "rule(s)"}`;
    return [
      ...users.map(({ label }) => use(label, "Take it out of there first, or keep it in the stack.")),
      ...(others > 0
        ? [use(`someone else, who has put ${things} in it`, "Delete those in Proxmox first.")]
        : []),
    ];
  };
  return { uses: new Map(ids.map((id) => [id, usesOf(id)])), unreadable: [...search.unreadable, ...hidden] };
}
