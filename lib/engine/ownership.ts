import type { LockedResource } from "../slots/lock";
import type { ResourceSpec } from "../spec/cluster";
import type { Code } from "../spec/codes";
import { type Diagnostic, error, warning } from "../spec/diagnostic";
import { groupBy } from "../spec/group";
import type { Kind } from "./kind";
import { type Inventory, isOwnedBy, type Observed, type Owned, type Unreadable } from "./observed";

/** Left alone while the rest goes ahead. */
export type Blocked = Readonly<{ state: "blocked"; why: Diagnostic; id?: string; node?: string }>;

/** What the cluster has under one key. */
export type Whereabouts =
  | { readonly state: "ours"; readonly live: Owned }
  | { readonly state: "adoptable"; readonly live: Observed }
  | { readonly state: "absent"; readonly remark?: Diagnostic }
  | Blocked
  /** Nothing goes ahead. */
  | { readonly state: "refused"; readonly why: Diagnostic };

/** Tells, for each key of one kind, what it stands for. */
export class Ownership {
  readonly byKey: ReadonlyMap<string, readonly Owned[]>;
  private readonly byId: ReadonlyMap<string, Observed>;
  private readonly byName: ReadonlyMap<string, readonly Observed[]>;
  /** What could not be read and the lock does not explain. Any missing key could be one of them. */
  private readonly unexplained: readonly Unreadable[];

  constructor(
    private readonly kind: Kind,
    private readonly owner: string,
    private readonly inventory: Inventory,
    private readonly locked: ReadonlyMap<string, LockedResource>,
    private readonly mayTakeOver: boolean,
  ) {
    const { found, unreadable } = inventory;
    this.byKey = groupBy(
      found.filter((live) => isOwnedBy(live, owner)),
      ({ record }) => record.key,
    );
    this.byId = new Map(found.map((live) => [live.id, live]));
    this.byName = groupBy(found, ({ name }) => name.toLowerCase());
    const hinted = new Set([...locked.values()].map(({ id }) => id));
    this.unexplained = unreadable.filter(({ id, mayBeOurs }) => mayBeOurs && !hinted.has(id));
  }

  /** `spec` is set where it is to exist. Without it, nothing can clash with its name or id. */
  find(
    { key, formerly, path }: Pick<ResourceSpec, "key" | "formerly" | "path">,
    spec?: ResourceSpec,
  ): Whereabouts {
    const { noun, name: kind } = this.kind;
    const keys = formerly === undefined ? [key] : [key, formerly];
    const all = keys.flatMap((each) => this.byKey.get(each) ?? []);
    const [live, another] = all;
    if (live && another) {
      const ids = all.map(({ id }) => id).join(" and ");
      const finding = all.every(({ record }) => record.key === live.record.key)
        ? {
            summary: `${noun}s ${ids} both carry this key, so neither is touched.`,
            fix: "Remove the wrong one, or its record.",
          }
        : {
            prop: "formerly",
            summary: `"${key}" and "${formerly}" are both ${noun}s, ${ids}, so neither is touched.`,
            fix: "Take `formerly` out, or rename it to a key that is free.",
          };
      return { state: "blocked", why: error({ code: "duplicate-key", path, ...finding }) };
    }
    if (live) return this.damaged(live, path) ?? { state: "ours", live };

    const hint = keys.map((each) => this.locked.get(each)?.id).find(Boolean);
    const statedId = spec && this.kind.idOf?.(spec);
    const unread =
      this.inventory.unreadable.find(({ id }) => id === hint || id === statedId) ?? this.unexplained[0];
    if (unread) {
      const summary = `Its state is unknown, so it is left alone: ${noun} ${unread.id} could not be read (${unread.reason}).`;
      const why = warning({ code: `${kind}-unknown`, path, summary, fix: "Run again once it can be." });
      return { state: "blocked", id: hint, node: unread.node, why };
    }

    const lastSeen = this.byId.get(hint ?? "");
    const wiped =
      lastSeen && !lastSeen.record && (lastSeen.indexed || lastSeen.damage) ? lastSeen : undefined;
    if (spec) return this.findWithoutRecord(spec, wiped);
    if (!wiped) return { state: "absent" };
    const summary = `${noun} ${wiped.id} has lost its record, so it is left alone.`;
    const fix = "Remove it yourself, or declare it with `adopt: true`.";
    const why = warning({ code: "record-missing", path, summary, fix });
    return this.damaged(wiped, path) ?? { state: "blocked", id: wiped.id, node: wiped.node, why };
  }

  private findWithoutRecord(spec: ResourceSpec, wiped: Observed | undefined): Whereabouts {
    const { noun } = this.kind;
    const { path, adopt, name = spec.defaultName } = spec;
    const refuse = (code: Code, summary: string, fix: string, prop?: string): Whereabouts => ({
      state: "refused",
      why: error({ code, path, prop, summary, fix }),
    });
    const id = this.kind.idOf?.(spec);
    const namesakes = (this.byName.get(name.toLowerCase()) ?? []).filter(
      (each) => !this.kind.isApart?.(spec, each),
    );
    // An id of its own says that it is not someone else's of that name.
    const rivals = namesakes.filter((each) => id === undefined || isOwnedBy(each, this.owner));
    const others = adopt && id !== undefined ? [] : [...rivals, wiped];
    const [live, another] = [...new Set([this.byId.get(id ?? ""), ...others])].filter(
      (each) => each !== undefined,
    );

    if (!live) {
      const summary = `There is no ${noun} ${id ?? `named "${name}"`} to adopt.`;
      const fix = "Check its name or id, or remove `adopt` to create it.";
      return adopt ? refuse("adopt-missing", summary, fix, "adopt") : this.absent(spec, namesakes[0]);
    }
    const damaged = this.damaged(live, path);
    if (damaged) return damaged;
    const conflict = `${this.kind.name}-conflict` as const;
    const exists = `${noun} ${live.name === live.id ? `"${live.id}"` : `${live.id} ("${live.name}")`} already exists`;
    const { record } = live;
    const owner = record?.id === live.id ? record.owner : undefined;
    if (owner === this.owner) {
      const fix = `If this is that ${noun}, add formerly: "${record?.key}". Otherwise give this one a name and id of its own.`;
      return refuse(conflict, `${exists}, under the key "${record?.key}".`, fix);
    }
    if (adopt && another) {
      const summary = `${noun}s ${live.id} and ${another.id} both fit, and slotwise will not guess which to adopt.`;
      return refuse("adopt-ambiguous", summary, "State its id, or rename one of them.", "adopt");
    }
    if (this.kind.isImplied && !record && !another) return { state: "adoptable", live };
    if (adopt && (owner === undefined || this.mayTakeOver)) return { state: "adoptable", live };
    if (owner !== undefined) {
      const fix =
        `Give this one a name and id of its own. If the stack or its cluster was renamed, state owner: "${owner}" on the cluster. ` +
        `To take the ${noun} away from "${owner}", use ${adopt ? "" : "`adopt: true` and "}--allow takeover.`;
      return refuse(adopt ? "takeover-needed" : conflict, `${exists}, and belongs to "${owner}".`, fix);
    }
    const whose = record ? `is a copy of ${noun} ${record.id}` : "has no slotwise record";
    const fix = "To take it over, add `adopt: true`. Otherwise give this one a name and id of its own.";
    return refuse(conflict, `${exists}, and ${whose}.`, fix);
  }

  private absent({ path }: ResourceSpec, namesake: Observed | undefined): Whereabouts {
    if (!namesake) return { state: "absent" };
    const { noun, name: kind } = this.kind;
    const summary = `${noun} ${namesake.id} is also named "${namesake.name}". It is someone else's, and is left alone.`;
    return { state: "absent", remark: warning({ code: `${kind}-namesake`, path, prop: "name", summary }) };
  }

  private damaged({ id, node, damage }: Observed, path: string): Whereabouts | undefined {
    if (!damage) return undefined;
    const summary = `${this.kind.noun} ${id} is left alone. ${damage.summary}`;
    return { state: "blocked", id, node, why: error({ ...damage, path, summary }) };
  }
}
