import type { ResourcePlan } from "../../engine/plan";
import type { Change } from "../../kinds/guest/step";
import { EXCLUDED, INCLUDED } from "./entries";
import { type Holder, type Item, itemsIn } from "./holders";
import { matchingChanges } from "./plans";
import { mayMean, type Mention, mentionOf, parseRule, printRule } from "./rule";
import { ORDER } from "./rule-fields";

/* Which plans have a say in whether a packet passes a list of rules, and which way. In doubt it is both ways. */

export interface Effect {
  readonly plan: ResourcePlan;
  /** It may let more through. Otherwise less. */
  readonly opens: boolean;
  /** Which of a packet's addresses it goes by, for a set or an alias. */
  readonly end?: string;
}

/** A packet passes by any one route, unless something bars it. For a set or an alias, to pass is to be in it. */
export interface Passage {
  /** What changes along each. */
  readonly routes: readonly (readonly Effect[])[];
  /** What changes among the things that could bar it. */
  readonly bars: readonly Effect[];
}

const NOTHING: Passage = { routes: [], bars: [] };

const along = (...effects: Effect[]): Passage => ({ routes: [effects], bars: [] });

const bothWays = (plan: ResourcePlan): Effect[] => [true, false].map((opens) => ({ plan, opens }));

const nameOf = ({ plan, opens, end }: Effect): string => `${opens} ${end} ${plan.key}`;

function distinct<Value>(values: readonly Value[], name: (value: Value) => string): Value[] {
  return [...new Map(values.map((value) => [name(value), value])).values()];
}

export function anyOf(all: readonly Passage[]): Passage {
  const [routes, bars] = [all.flatMap((each) => each.routes), all.flatMap((each) => each.bars)];
  return { routes: distinct(routes, (route) => route.map(nameOf).join()), bars: distinct(bars, nameOf) };
}

const allOf = (a: Passage, b: Passage): Passage => ({
  routes: a.routes.flatMap((one) => b.routes.map((other) => [...one, ...other])),
  bars: [...a.bars, ...b.bars],
});

/** What is refused where it would have passed. */
const barred = ({ routes, bars }: Passage): Passage => ({
  routes: [],
  bars: [...routes.flat(), ...bars].map((effect) => ({ ...effect, opens: !effect.opens })),
});

const mapEffects = ({ routes, bars }: Passage, map: (effect: Effect) => Effect | Effect[]): Passage => ({
  routes: routes.map((route) => route.flatMap(map)),
  bars: bars.flatMap(map),
});

/** Without what has no say in whether a packet passes. */
function essenceOf({ text }: Item): string {
  const rule = parseRule(text);
  const action = rule.action === "REJECT" ? "DROP" : rule.action;
  return printRule({ ...rule, action, log: undefined, comment: undefined });
}

function isReordered({ before = "", after = "" }: Change): boolean {
  const among = (order: string, other: string): string =>
    [...new Set(order.split(", "))].filter((name) => other.split(", ").includes(name)).join();
  return among(before, after) !== among(after, before);
}

export type Waits = (plan: ResourcePlan, other: ResourcePlan) => boolean;

/** For the packets of one direction. */
export class Passages {
  private readonly holders: ReadonlyMap<string, Holder>;
  private readonly plans: ReadonlyMap<string, ResourcePlan>;
  private readonly known = new Map<string, Passage>();

  constructor(
    private readonly direction: "in" | "out",
    holders: readonly Holder[],
    all: readonly ResourcePlan[],
    private readonly waitsFor: Waits,
  ) {
    this.holders = new Map(holders.map((each) => [`${each.kind} ${each.id}`, each]));
    this.plans = new Map(all.map((each) => [`${each.kind} ${each.id}`, each]));
  }

  /** Through a guest's rules, a group, a set or an alias. */
  of(kind: string, id: string): Passage {
    const name = `${kind} ${id}`;
    const passage = this.known.get(name) ?? this.find(kind, this.holders.get(name), this.plans.get(name));
    this.known.set(name, passage);
    return passage;
  }

  /** By one rule or entry. `own` is its coming or going. */
  by({ text, mentions }: Item, own = along()): Passage {
    const rule = parseRule(text);
    const named = ([mention]: readonly Mention[]): Passage =>
      mention && mayMean(mention, mention.kind, mention.name) ? this.of(mention.kind, mention.name) : along();
    if (text === INCLUDED || text === EXCLUDED) {
      const held = allOf(own, named(mentions));
      return text === EXCLUDED ? barred(held) : held;
    }
    if (rule.enable === "0") return NOTHING;
    if (rule.type === "group")
      return anyOf([allOf(own, named(mentions)), this.refuses(rule.action ?? "") ? barred(own) : NOTHING]);
    if (rule.type !== this.direction) return NOTHING;
    const matched = ["source", "dest"]
      .map((end) => mapEffects(named(mentionOf(rule[end])), (effect) => ({ ...effect, end })))
      .reduce(allOf, own);
    return rule.action === "ACCEPT" ? matched : barred(matched);
  }

  private find(kind: string, holder: Holder | undefined, plan: ResourcePlan | undefined): Passage {
    const changes = plan ? matchingChanges(plan) : [];
    if (kind === "alias") return plan && changes.length > 0 ? along(...bothWays(plan)) : along();
    const changed = new Set<string | undefined>(changes.map(({ key }) => key));
    return anyOf([
      // A policy that stays is a route too.
      along(),
      ...(holder?.items ?? []).flatMap((item) => (changed.has(item.key) ? [] : this.by(item))),
      ...changes.flatMap((change) => (plan ? this.byChange(plan, change) : [])),
    ]);
  }

  private byChange(plan: ResourcePlan, change: Change): Passage[] {
    const { key, before, after } = change;
    const [old, wanted] = [itemsIn(key, before), itemsIn(key, after)];
    if (key.startsWith("policy_")) {
      const accepts = (policy = key === "policy_in" ? "DROP" : "ACCEPT"): boolean => policy === "ACCEPT";
      const isSwitched = key === `policy_${this.direction}` && accepts(before) !== accepts(after);
      return isSwitched ? [along({ plan, opens: accepts(after) })] : [];
    }
    if (old.length + wanted.length === 0) {
      const isIdle = key === ORDER ? !isReordered(change) : /^(?:log_|rule\.)/.test(key);
      return isIdle ? [] : [{ routes: [], bars: bothWays(plan) }];
    }
    const isAmong = (item: Item, others: readonly Item[]): boolean =>
      others.some((other) => essenceOf(other) === essenceOf(item));
    // What is finished before a rule comes to name it is never met in its old state.
    const unlessFinished = (effect: Effect): Effect[] => (this.waitsFor(plan, effect.plan) ? [] : [effect]);
    return [
      ...old.map((item) => this.by(item, isAmong(item, wanted) ? along() : along({ plan, opens: false }))),
      ...wanted
        .filter((item) => !isAmong(item, old))
        .map((item) => mapEffects(this.by(item, along({ plan, opens: true })), unlessFinished)),
    ];
  }

  /** Whether the group has a rule that is no ACCEPT, before or after its plan. */
  private refuses(group: string): boolean {
    const name = `security-group ${group.toLowerCase()}`;
    const plan = this.plans.get(name);
    const written = plan ? matchingChanges(plan).flatMap(({ key, after }) => itemsIn(key, after)) : [];
    return [...(this.holders.get(name)?.items ?? []), ...written]
      .map(({ text }) => parseRule(text))
      .some(({ type, action }) => type === this.direction && action !== "ACCEPT");
  }
}
