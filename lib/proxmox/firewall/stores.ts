import type { KindDriver } from "../../engine/driver";
import { parseNetwork } from "../../kinds/firewall/addresses";
import type { Draft, DraftProps } from "../../kinds/guest/draft";
import type { Values } from "../../kinds/guest/record";
import { SettingsDriver, type SettingsWrite } from "../../kinds/settings/driver";
import type { ObservedSettings } from "../../kinds/settings/model";
import { apiPath, type Erasure } from "../client";
import type { ProxmoxConnection } from "../connection";
import { draftRules } from "./draft";
import { ADDRESS, entriesIn, ENTRY_STAMP, entryFields, entryKey, EXCLUDED } from "./entries";
import { DATACENTER, readList, readRules } from "./replies";
import { fieldsOf, RULE, rulesIn } from "./rule-fields";
import { RuleWriter } from "./rule-writer";
import { ObjectStore } from "./store";

function draftOf({ id, fields }: ObservedSettings, own: DraftProps, remarks: string[] = []): Draft {
  return { props: { name: id, comment: fields.comment, ...own }, remarks, warnings: [] };
}

const below = (path: string, name: string): string => path + apiPath`/${name}`;

class AliasStore extends ObjectStore {
  protected readonly kind = "alias";
  protected readonly path = `${DATACENTER}/aliases`;

  protected contentsOf(_id: string, { cidr = "" }: Values): Promise<Values> {
    return Promise.resolve({ address: parseNetwork(cidr)?.text ?? cidr });
  }

  protected stamped(): string[] {
    return [];
  }

  protected writeRow(
    id: string,
    comment: string,
    { address: cidr }: Values,
    live?: ObservedSettings,
  ): Promise<unknown> {
    return live
      ? this.client.write("PUT", below(this.path, live.name), { cidr, comment })
      : this.client.write("POST", this.path, { name: id, cidr, comment });
  }

  /** Its row is all that it has. */
  protected writeContents(): Promise<void> {
    return Promise.resolve();
  }

  protected erase({ name }: ObservedSettings, erasure: Erasure): Promise<unknown> {
    return this.client.erase(erasure, "DELETE", below(this.path, name));
  }

  draft(live: ObservedSettings): Draft {
    return draftOf(live, { address: live.fields.address });
  }
}

class IpSetStore extends ObjectStore {
  protected readonly kind = "ip-set";
  protected readonly path = `${DATACENTER}/ipset`;

  protected async contentsOf(id: string): Promise<Values> {
    return entryFields(await readList(this.client, below(this.path, id)));
  }

  protected stamped(fields: Values): string[] {
    return entriesIn(fields).flatMap(({ key, isOurs }) => (isOurs ? key : []));
  }

  protected writeRow(
    id: string,
    comment: string,
    _fields: Values,
    live?: ObservedSettings,
  ): Promise<unknown> {
    return this.client.write("POST", this.path, { name: id, comment, rename: live?.id });
  }

  /**
   * The narrowest entry that holds an address decides, as the first rule does in a list. So new entries come narrowest
   * first, and then old ones go widest first: each address is in the set as it was, or as it will be.
   */
  protected async writeContents(id: string, { changes }: SettingsWrite<unknown>): Promise<void> {
    const { client } = this;
    const path = below(this.path, id);
    const ofEntries = changes.filter(({ key }) => key.startsWith(ADDRESS));
    if (ofEntries.length === 0) return;
    const namesAlias = ofEntries.some(({ key }) => key.startsWith(`${ADDRESS}dc/`));
    const aliases = namesAlias ? await readList(client, `${DATACENTER}/aliases`) : [];
    const widths = new Map(
      ofEntries.map(({ key }) => {
        const address =
          aliases.find(({ name = "" }) => entryKey(name) === key)?.cidr ?? key.slice(ADDRESS.length);
        return [key, parseNetwork(address)?.hostBits ?? 0];
      }),
    );
    const narrowestFirst = ofEntries.toSorted((a, b) => (widths.get(a.key) ?? 0) - (widths.get(b.key) ?? 0));
    const listed = new Map(
      (await readList(client, path)).map((entry) => [entryKey(entry.cidr ?? ""), entry]),
    );

    for (const { key, after } of narrowestFirst.filter((change) => change.after !== undefined)) {
      const { cidr, comment = "" } = listed.get(key) ?? {};
      const params = {
        nomatch: after === EXCLUDED,
        comment: comment.includes(ENTRY_STAMP) ? comment : `${comment} ${ENTRY_STAMP}`.trimStart(),
      };
      if (cidr === undefined)
        await client.write("POST", path, { ...params, cidr: key.slice(ADDRESS.length) });
      else await client.write("PUT", below(path, cidr), params);
    }
    for (const { key } of narrowestFirst.filter(({ after }) => after === undefined).toReversed()) {
      const cidr = listed.get(key)?.cidr;
      if (cidr !== undefined) await client.removeFromFirewall(below(path, cidr));
    }
  }

  protected erase({ id }: ObservedSettings, erasure: Erasure): Promise<unknown> {
    return this.client.erase(erasure, "DELETE", below(this.path, id), { force: true });
  }

  draft(live: ObservedSettings): Draft {
    const listOf = (wanted: boolean): string[] =>
      entriesIn(live.fields).flatMap(({ address, isExcluded }) => (isExcluded === wanted ? address : []));
    return draftOf(live, { addresses: listOf(false), except: listOf(true) });
  }
}

class GroupStore extends ObjectStore {
  protected readonly kind = "security-group";
  protected readonly path = `${DATACENTER}/groups`;

  protected async contentsOf(id: string): Promise<Values> {
    return fieldsOf((await readRules(this.client, below(this.path, id))).rows);
  }

  protected stamped(fields: Values): string[] {
    return Object.keys(fields).filter((key) => key.startsWith(RULE));
  }

  protected writeRow(
    id: string,
    comment: string,
    _fields: Values,
    live?: ObservedSettings,
  ): Promise<unknown> {
    return this.client.write("POST", this.path, { group: id, comment, rename: live?.id });
  }

  protected async writeContents(
    id: string,
    { changes, fields, round }: SettingsWrite<unknown>,
  ): Promise<void> {
    if (changes.every(({ key }) => key === "comment")) return;
    const goal = { rules: rulesIn(fields), mayClaim: round.task.intent.spec?.adopt };
    const rules = new RuleWriter(this.client, below(this.path, id), goal);
    await rules.add();
    await rules.remove();
  }

  /** Proxmox removes only a group that is empty. */
  protected async erase({ id }: ObservedSettings, erasure: Erasure): Promise<unknown> {
    await new RuleWriter(this.client, below(this.path, id), { rules: [] }).remove();
    return this.client.erase(erasure, "DELETE", below(this.path, id));
  }

  draft(live: ObservedSettings): Draft {
    const { rules, remarks } = draftRules(live.fields);
    return draftOf(live, { rules }, remarks);
  }
}

export const driveAliases = (link: ProxmoxConnection): KindDriver =>
  new SettingsDriver("alias", new AliasStore(link));

export const driveIpSets = (link: ProxmoxConnection): KindDriver =>
  new SettingsDriver("IP set", new IpSetStore(link));

export const driveSecurityGroups = (link: ProxmoxConnection): KindDriver =>
  new SettingsDriver("security group", new GroupStore(link));
