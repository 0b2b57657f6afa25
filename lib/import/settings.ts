import type { Kind } from "../engine/kind";
import { isOwnedBy } from "../engine/observed";
import { planCluster } from "../engine/planner";
import type { Driver } from "../engine/platform";
import type { Draft, DraftProps } from "../kinds/guest/draft";
import { SettingsDriver } from "../kinds/settings/driver";
import type { ObservedSettings } from "../kinds/settings/model";
import type { LockStore } from "../slots/lock";
import type { KindName } from "../spec/codes";
import { propName, valueAt } from "../spec/declaration";
import { type Diagnostic, error, type Finding, isError, note, warning } from "../spec/diagnostic";
import { groupBy } from "../spec/group";
import { parseCluster } from "../spec/parse-cluster";
import { findTokens } from "../spec/token";
import { nearest } from "../spec/wording";
import { freeName, slug } from "./names";
import { printStack, type StackHead } from "./source";
import { unstate } from "./unstate";

export interface SettingsRequest {
  readonly kinds: readonly KindName[];
  /** Empty: all of those kinds. */
  readonly names: readonly string[];
  readonly stack?: string;
  /** The project's. It alone knows whose a role or a grant is. */
  readonly lock: LockStore;
}

export interface ImportedSettings {
  /** The stack, unless nothing is left for it. */
  readonly source?: string;
  readonly resources: readonly { readonly kind: KindName; readonly key: string; readonly id: string }[];
  /** An error is about something that was asked for by name. The source holds the rest. */
  readonly diagnostics: readonly Diagnostic[];
}

interface Found {
  readonly kind: Kind;
  readonly live: ObservedSettings;
  readonly draft: Draft;
}

interface Entry extends Found, Draft {
  readonly key: string;
  readonly unstated: readonly { readonly prop: string; readonly summary: string }[];
}

const NO_LOCK = { project: "rehearsal", route: "bridge", resources: new Map() };
const OPTIONS = { mode: "apply", allow: ["takeover"], only: [], rebuild: [] } as const;

/** Reads settings objects, and writes the stack that adopts them as they are. */
export async function importSettings(driver: Driver, request: SettingsRequest): Promise<ImportedSettings> {
  const { platform } = driver;
  const { kinds, names } = request;
  const inOrder = platform.kinds.map(({ kind }) => kind.name).filter((name) => kinds.includes(name));
  const surveys = await Promise.all(inOrder.map((name) => survey(driver, name, names)));
  const found = surveys.flatMap(({ selected }) => selected);
  const listed = surveys.flatMap(({ all }) => all);

  const ownerOf = (stack: string): string => `${stack}-${platform.construct.id}`;
  // Two stacks of one name would share an owner, and each would take the other's things for removed ones.
  const hasOthers = (stack: string): boolean =>
    [
      ...listed.filter((each) => isOwnedBy(each, ownerOf(stack))),
      ...(request.lock.read(ownerOf(stack))?.resources.values() ?? []),
    ].some(({ id }) => !found.some(({ live }) => live.id === id));
  const stack = request.stack ?? freeName(slug(`imported ${inOrder[0]}`), hasOthers);
  const [head, owner] = [{ platform, stack, props: {} }, ownerOf(stack)];

  const refused = new Map(
    found.flatMap((each) => obstacleTo(each, owner, names).map((why) => [each.live, why])),
  );
  const usable = found.filter(({ live }) => !refused.has(live));
  const entries = rehearse(entriesOf(usable, owner), head, owner, refused);
  const ids = listed.map(({ id }) => id);
  const diagnostics = [
    ...names
      .filter((name) => !found.some(({ live }) => isCalled(live, name)))
      .map((name) => missing(name, ids)),
    ...found.flatMap(({ kind, live }) => {
      const why = refused.get(live);
      const report = names.length > 0 ? error : warning;
      return why
        ? report({ ...why, path: `${kind.noun} "${live.id}"`, summary: `Left out. ${why.summary}` })
        : [];
    }),
    ...entries.flatMap((entry) => adviceOn(entry, owner)),
  ];
  if (entries.length === 0)
    return {
      resources: [],
      diagnostics: diagnostics.some(isError) ? diagnostics : [...diagnostics, NOTHING_FOUND],
    };
  return {
    source: printStack(
      head,
      entries.map((entry) => ({ ...entry, construct: constructOf(entry.kind.name) })),
    ),
    resources: entries.map(({ kind, key, live }) => ({ kind: kind.name, key, id: live.id })),
    diagnostics,
  };
}

/** `ip-set` is `IpSet`. */
const constructOf = (kind: KindName): string =>
  kind.replace(/(?:^|-)(\w)/g, (_, letter: string) => letter.toUpperCase());

const isCalled = ({ id, name }: ObservedSettings, given: string): boolean => given === id || given === name;

const WHAT_IT_SEES = "If you expected more, check what this login may see.";
const NOTHING_FOUND = error({ code: "no-match", summary: "There is nothing to import.", fix: WHAT_IT_SEES });

function missing(name: string, ids: readonly string[]): Diagnostic {
  const near = ids.length > 0 ? nearest(name, ids) : undefined;
  const fix = near === undefined ? WHAT_IT_SEES : `Did you mean "${near}"?`;
  return error({ code: "no-match", summary: `There is no "${name}" to import.`, fix });
}

/** A list need not have all the fields, so each that is wanted is read by itself. */
async function survey(
  cluster: Driver,
  name: KindName,
  names: readonly string[],
): Promise<{ all: readonly ObservedSettings[]; selected: Found[] }> {
  const { kind, driver } = await cluster.load(name);
  if (!(driver instanceof SettingsDriver)) throw new Error(`The kind "${name}" has no settings driver`);
  const { store } = driver;
  const all = await store.list({ specs: [], locked: new Map(), options: OPTIONS, lock: NO_LOCK });
  const wanted = all
    .filter((each) => names.length === 0 || names.some((given) => isCalled(each, given)))
    .toSorted((a, b) => (a.id < b.id ? -1 : 1));
  const read = await Promise.all(wanted.map(({ id }) => store.read(id)));
  return { all, selected: read.flatMap((live) => (live ? { kind, live, draft: store.draft(live) } : [])) };
}

const otherOwnerOf = ({ id, record }: ObservedSettings, owner: string): string | undefined =>
  record?.id === id && record.owner !== owner ? record.owner : undefined;

function obstacleTo({ live }: Found, owner: string, names: readonly string[]): Finding[] {
  const other = otherOwnerOf(live, owner);
  if (live.damage) return [live.damage];
  if (other === undefined || names.length > 0) return [];
  const summary = `slotwise already manages it, for "${other}".`;
  return [{ code: "already-managed", summary, fix: "To take it over, import it by its name." }];
}

/** A key starts with its kind, so that the code can go into a stack that has others of that name. */
function entriesOf(found: readonly Found[], owner: string): Entry[] {
  const formerKey = ({ live }: Found): string | undefined =>
    isOwnedBy(live, owner) ? live.record.key : undefined;
  const taken = new Set(found.map(formerKey));
  return found.map((each) => {
    const { kind, live, draft } = each;
    const former = formerKey(each);
    // A construct's id cannot hold the slash of a nested key.
    const key =
      former?.replaceAll("/", "--") ?? freeName(slug(`${kind.name} ${live.name}`), (name) => taken.has(name));
    taken.add(key);
    const formerly = former === key ? undefined : former;
    const props: DraftProps = {
      adopt: true,
      formerly,
      ...draft.props,
      preventDestroy: live.record?.preventDestroy,
    };
    return { ...each, ...draft, key, props, unstated: [] };
  });
}

/** Takes out each prop that the parser or the planner would refuse or act on. What cannot do without it is refused. */
function rehearse(
  entries: readonly Entry[],
  head: StackHead,
  owner: string,
  refused: Map<ObservedSettings, Finding>,
): readonly Entry[] {
  const objections = groupBy(objectionsTo(entries, head, owner), ({ path = "" }) => path);
  if (entries.every(({ key }) => !objections.has(key))) return entries;
  const revised = entries.flatMap((entry): Entry[] => {
    const [why] = objections.get(entry.key) ?? [];
    if (!why) return [entry];
    // Only a whole prop: a list that lacks an item would remove that item.
    const prop = /^\w*/.exec(why.prop ?? "")?.[0] ?? "";
    const [cause = why] = entry.unstated.filter((each) => each.prop === prop);
    if (unstate(entry.props, prop)) {
      const props = { ...entry.props, [prop]: undefined };
      return [{ ...entry, props, unstated: [...entry.unstated, { prop, summary: why.summary }] }];
    }
    refused.set(entry.live, { code: why.code, summary: cause.summary });
    return [];
  });
  return rehearse(revised, head, owner, refused);
}

/** Each has an entry's key as its path. */
function objectionsTo(entries: readonly Entry[], { platform, stack }: StackHead, owner: string): Finding[] {
  const tokens = entries.flatMap(({ key, props }) =>
    findTokens(props).map(({ path }): Finding => {
      const summary = "cdktf would take it for one of its tokens.";
      return { code: "token", path: key, prop: propName(props, path), summary };
    }),
  );
  if (tokens.length > 0) return tokens;

  // As a construct hands them on, with nothing undefined.
  const plain = (props: DraftProps): unknown => JSON.parse(JSON.stringify(props));
  const resources = entries.map(({ kind, key, props }) => ({
    kind: kind.name,
    key,
    path: key,
    props: plain(props),
  }));
  const cluster = { platform: platform.name, stack, path: stack, defaultOwner: owner, props: {} };
  const { spec, diagnostics } = parseCluster(
    { ...cluster, images: [], fleets: [], vms: [], resources },
    platform,
  );
  if (diagnostics.some(isError)) return diagnostics.filter(isError);

  const kinds = [...groupBy(entries, ({ kind }) => kind)].map(([kind, group]) => ({
    kind,
    inventory: { found: group.map(({ live }) => live), unreadable: [], diagnostics: [] },
  }));
  const { plan } = planCluster({ spec, kinds, lock: NO_LOCK, options: OPTIONS });
  const changes = plan.resources.flatMap(({ key, steps }) =>
    steps
      // A step for the prop `owner` only stamps a part of it, such as a rule.
      .filter((step) => step.type !== "record" && valueAt(step, ["prop"]) !== "owner")
      .map((step): Finding => {
        const prop = valueAt(step, ["prop"]);
        const summary = "No prop says exactly what it has, so stating it would change it.";
        return {
          code: "import-would-change",
          path: key,
          prop: typeof prop === "string" ? prop : undefined,
          summary,
        };
      }),
  );
  return [...plan.diagnostics.filter(isError), ...changes];
}

function adviceOn({ key: path, live, warnings, unstated }: Entry, owner: string): Diagnostic[] {
  const other = otherOwnerOf(live, owner);
  const summary = `slotwise already manages it, for "${other}". Applying this stack takes it away from there.`;
  const fix = "Apply this stack first, with --allow takeover, and then remove it from the other.";
  return [
    ...unstated.map((each) => note({ ...each, code: "prop-unstated", path, fix: "It is left unstated." })),
    ...warnings.map((each) => warning({ ...each, path })),
    ...(other === undefined ? [] : [warning({ code: "already-managed", path, summary, fix })]),
  ];
}
