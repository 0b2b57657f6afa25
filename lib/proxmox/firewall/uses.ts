import type { Use } from "../../engine/gate/unused";
import type { ResourcePlan } from "../../engine/plan";
import { apiPath, ProxmoxError } from "../client";
import { isStub } from "../cluster/catalog";
import { whyUnreadable } from "../cluster/failures";
import type { ProxmoxConnection } from "../connection";
import { ADDRESS, entriesIn, entryFields } from "./entries";
import { firewallPath } from "./guest-reader";
import { firewallChanges, planOf } from "./plans";
import { DATACENTER, readList, readRules } from "./replies";
import { mayMean, type Mention, mentionOf, mentionsOf, type ObjectKind } from "./rule";
import { RULE } from "./rule-fields";

/* Proxmox removes an alias, set or group that is in use, and then skips the rules that name it: a DROP opens. */

/** One rule, or one entry of a set. */
interface Item {
  readonly mentions: readonly Mention[];
  /** Its field, if it is ours. */
  readonly key?: string;
}

/** What has rules or entries. */
interface Holder {
  readonly label: string;
  readonly kind?: string;
  readonly id: string;
  readonly items: readonly Item[];
}

const NOT_IMPLEMENTED = 501;

class Search {
  readonly unreadable: { id: string; label: string; reason: string }[] = [];

  constructor(
    private readonly connection: ProxmoxConnection,
    private readonly kind: ObjectKind,
  ) {}

  async holders(): Promise<Holder[]> {
    const { guests, nodes } = await this.connection.catalog.refresh();
    const found = await Promise.all([
      this.rules(`${DATACENTER}/rules`).then((items) => ({
        label: "the datacenter's firewall",
        id: "",
        items,
      })),
      this.groups(),
      this.kind === "security-group" ? [] : this.sets(DATACENTER, "ip-set", ""),
      ...nodes.map((node) => this.node(node)),
      ...[...guests.values()].filter((guest) => !isStub(guest)).map((guest) => this.guest(guest)),
    ]);
    return found.flat();
  }

  private async rules(path: string): Promise<Item[]> {
    const { rows } = await readRules(this.connection.client, path);
    return rows.map(({ name, text }) => ({ mentions: mentionsOf(text), key: name && RULE + name }));
  }

  private async groups(): Promise<Holder[]> {
    const path = `${DATACENTER}/groups`;
    const holders = (await readList(this.connection.client, path)).map(async ({ group: id = "" }) => {
      const items = await this.rules(path + apiPath`/${id}`);
      return { label: `the security group "${id}"`, kind: "security-group", id, items };
    });
    return Promise.all(holders);
  }

  private async sets(root: string, kind: string | undefined, whose: string): Promise<Holder[]> {
    const { client } = this.connection;
    const holders = (await readList(client, `${root}/ipset`)).map(async ({ name: id = "" }) => {
      const entries = await readList(client, root + apiPath`/ipset/${id}`);
      const items = entries.map((entry) => {
        const [{ key, isOurs } = {}] = entriesIn(entryFields([entry]));
        return { mentions: mentionOf(entry.cidr), key: isOurs ? key : undefined };
      });
      return { label: `the IP set "${id}"${whose}`, kind, id, items };
    });
    return Promise.all(holders);
  }

  private async node(node: string): Promise<Holder[]> {
    try {
      const items = await this.rules(apiPath`/nodes/${node}/firewall/rules`);
      return [{ label: `the firewall of node ${node}`, id: node, items }];
    } catch (cause) {
      if (!(cause instanceof ProxmoxError && cause.status === NOT_IMPLEMENTED))
        this.unreadable.push({ id: node, label: `node ${node}`, reason: whyUnreadable(cause) });
      return [];
    }
  }

  private async guest(guest: Parameters<typeof firewallPath>[0]): Promise<Holder[]> {
    const { id, isContainer } = guest;
    const label = `${isContainer ? "container" : "VM"} ${id}`;
    const path = firewallPath(guest);
    try {
      const items = await this.rules(`${path}/rules`);
      const sets = this.kind === "alias" ? await this.sets(path, undefined, ` of ${label}`) : [];
      return [{ label, kind: isContainer ? "container" : "vm", id, items }, ...sets];
    } catch (cause) {
      this.unreadable.push({ id, label, reason: whyUnreadable(cause) });
      return [];
    }
  }
}

/** The holder's rules or entries, as they will be once its plan is applied. */
function itemsAfter({ kind = "", id, items }: Holder, all: readonly ResourcePlan[]): readonly Item[] {
  const plan = planOf(all, kind, id);
  if (!plan) return items;
  if (plan.action === "destroy") return [];
  const changes = new Map(firewallChanges(plan).map(({ key, after }) => [key, after]));
  return items.flatMap((item) => {
    if (item.key === undefined || !changes.has(item.key)) return item;
    const after = changes.get(item.key);
    if (after === undefined) return [];
    return item.key.startsWith(ADDRESS) ? item : { ...item, mentions: mentionsOf(after) };
  });
}

export async function findUses(
  connection: ProxmoxConnection,
  kind: ObjectKind,
  ids: readonly string[],
  all: readonly ResourcePlan[] = [],
): Promise<{ uses: Map<string, Use[]>; unreadable: Search["unreadable"] }> {
  const search = new Search(connection, kind);
  const holders = await search.holders();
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
  return { uses: new Map(ids.map((id) => [id, usesOf(id)])), unreadable: search.unreadable };
}
