import { apiPath, ProxmoxError } from "../client";
import { isStub } from "../cluster/catalog";
import { whyUnreadable } from "../cluster/failures";
import type { ProxmoxConnection } from "../connection";
import { ADDRESS, entriesIn, entryFields, EXCLUDED, INCLUDED } from "./entries";
import { firewallPath } from "./guest-reader";
import { DATACENTER, readList, readRules } from "./replies";
import { type Mention, mentionOf, mentionsOf } from "./rule";
import { RULE, versionsIn } from "./rule-fields";

/* Everything on the cluster that can name an alias, a set or a group, whoever owns it. */

/** One rule, or one entry of a set. */
export interface Item {
  /** The rule's, or else `included` or `excluded`. */
  readonly text: string;
  readonly mentions: readonly Mention[];
  /** Its field, if it is ours. */
  readonly key?: string;
}

/** What has rules or entries. */
export interface Holder {
  readonly label: string;
  /** `nodes`: the datacenter's rules, or one node's. */
  readonly kind: "nodes" | "security-group" | "ip-set" | "guest-set" | "vm" | "container";
  readonly id: string;
  readonly items: readonly Item[];
}

export const ruleItem = (text: string, key?: string): Item => ({ text, mentions: mentionsOf(text), key });

/** What one value of a plan's field stands for. Nothing, for an option or an order. */
export function itemsIn(key: string, value: string | undefined): Item[] {
  if (key.startsWith(RULE)) return versionsIn(value).map((text) => ruleItem(text, key));
  if (value === undefined || !key.startsWith(ADDRESS)) return [];
  const text = value.startsWith(EXCLUDED) ? EXCLUDED : INCLUDED;
  return [{ text, mentions: mentionOf(key.slice(ADDRESS.length)), key }];
}

const NOT_IMPLEMENTED = 501;

export class Holders {
  readonly unreadable: { id: string; label: string; reason: string }[] = [];

  constructor(private readonly connection: ProxmoxConnection) {}

  /** All but the guests. */
  async ofCluster(): Promise<Holder[]> {
    const label = "the datacenter's firewall";
    const found = await Promise.all([
      this.rules(`${DATACENTER}/rules`).then((items): Holder => ({ label, kind: "nodes", id: "", items })),
      this.groups(),
      this.sets(DATACENTER, "ip-set", ""),
      ...this.connection.catalog.listing.nodes.map((node) => this.node(node)),
    ]);
    return found.flat();
  }

  /** A guest's own sets can name only aliases. */
  async ofGuests(withSets: boolean): Promise<Holder[]> {
    const guests = [...this.connection.catalog.listing.guests.values()].filter((guest) => !isStub(guest));
    return (await Promise.all(guests.map((guest) => this.guest(guest, withSets)))).flat();
  }

  private async rules(path: string): Promise<Item[]> {
    const { rows } = await readRules(this.connection.client, path);
    return rows.map(({ name, text }) => ruleItem(text, name && RULE + name));
  }

  private async groups(): Promise<Holder[]> {
    const path = `${DATACENTER}/groups`;
    const rows = await readList(this.connection.client, path);
    const holders = rows.map(async ({ group: id = "" }): Promise<Holder> => {
      const items = await this.rules(path + apiPath`/${id}`);
      return { label: `the security group "${id}"`, kind: "security-group", id, items };
    });
    return Promise.all(holders);
  }

  private async sets(root: string, kind: Holder["kind"], whose: string): Promise<Holder[]> {
    const { client } = this.connection;
    const holders = (await readList(client, `${root}/ipset`)).map(async ({ name: id = "" }) => {
      const entries = await readList(client, root + apiPath`/ipset/${id}`);
      const items = entries.map((entry) => {
        const [{ key, isOurs, isExcluded } = {}] = entriesIn(entryFields([entry]));
        const text = isExcluded ? EXCLUDED : INCLUDED;
        return { text, mentions: mentionOf(entry.cidr), key: isOurs ? key : undefined };
      });
      return { label: `the IP set "${id}"${whose}`, kind, id, items };
    });
    return Promise.all(holders);
  }

  private async node(node: string): Promise<Holder[]> {
    try {
      const items = await this.rules(apiPath`/nodes/${node}/firewall/rules`);
      return [{ label: `the firewall of node ${node}`, kind: "nodes", id: node, items }];
    } catch (cause) {
      if (!(cause instanceof ProxmoxError && cause.status === NOT_IMPLEMENTED))
        this.unreadable.push({ id: node, label: `node ${node}`, reason: whyUnreadable(cause) });
      return [];
    }
  }

  private async guest(guest: Parameters<typeof firewallPath>[0], withSets: boolean): Promise<Holder[]> {
    const { id, isContainer } = guest;
    const label = `${isContainer ? "container" : "VM"} ${id}`;
    const path = firewallPath(guest);
    try {
      const items = await this.rules(`${path}/rules`);
      const sets = withSets ? await this.sets(path, "guest-set", ` of ${label}`) : [];
      return [{ label, kind: isContainer ? "container" : "vm", id, items }, ...sets];
    } catch (cause) {
      this.unreadable.push({ id, label, reason: whyUnreadable(cause) });
      return [];
    }
  }
}
