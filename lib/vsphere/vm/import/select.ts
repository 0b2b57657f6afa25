import type { Selected, SelectedVm, Selection } from "../../../kinds/guest/driver";
import { compareNaturally } from "../../../slots/bus";
import { type Finding, isSlotwiseError } from "../../../spec/diagnostic";
import { type AnyMachine, isLost, unreadableFinding } from "../read/machine";
import { toObserved } from "../read/observed";
import { NAME_IT_FULLY, notFound } from "../read/pick";
import type { VmReader } from "../read/reader";
import type { Site } from "../read/site";
import { spellingsOf, type Tag } from "../tags";

/** A VM of the datacenter, with the words by which it can be asked for. */
interface Entry {
  readonly machine: AnyMachine;
  readonly id: string;
  readonly name: string;
  /** `/folder/name`. */
  readonly path: string;
  readonly pool: string;
}

const rooted = (...parts: readonly string[]): string =>
  `/${parts.flatMap((part) => part.split("/").filter(Boolean)).join("/")}`;

const isWithin = (path: string, top: string): boolean => `${path}/`.startsWith(top.replace(/\/?$/, "/"));

export async function select(reader: VmReader, selection: Selection): Promise<Selected> {
  const site = await reader.site();
  const entries = (await reader.inFull(await reader.list()))
    .map((machine) => toEntry(machine, site))
    .toSorted((a, b) => compareNaturally(a.path, b.path));
  const tags = await tagsOf(reader, site, entries, selection.tags.length > 0);
  const groups = [
    ...selection.tags.map((text) => ({
      what: `has the tag "${text}"`,
      members: entries.filter(({ machine }) =>
        tags?.get(machine.ref.id)?.flatMap(spellingsOf).includes(text),
      ),
    })),
    ...selection.folders.map((folder) => ({
      what: `is in the folder "${folder}"`,
      members: entries.filter(({ machine }) => isWithin(rooted(site.pathOf(machine.folder)), rooted(folder))),
    })),
    ...selection.pools.map((pool) => ({
      what: `is in the resource pool "${pool}"`,
      members: entries.filter((entry) => isWithin(entry.pool, rooted(pool))),
    })),
  ];
  const named = new Map(selection.vms.map((text) => [text, findOne(text, entries)]));
  const namedEntries = new Set(named.values());
  const members = new Set(selection.all ? entries : groups.flatMap((group) => group.members));

  return {
    vms: [
      ...[...named].flatMap(([id, found]) => ("code" in found ? [{ id, isNamed: true, found }] : [])),
      ...entries
        .filter((entry) => members.has(entry) || namedEntries.has(entry))
        .map((entry) => ({
          id: entry.id,
          isNamed: namedEntries.has(entry),
          found: read(entry, entries, site, tags),
        })),
    ],
    misses: groups
      .filter((group) => group.members.length === 0)
      .map(({ what }) => ({
        code: "vm-missing",
        summary: `No VM that this user can see ${what}.`,
        fix: "Check the spelling, or use --all.",
      })),
    idsOf: (owner) =>
      entries
        .filter(({ id, machine: { record } }) => record?.owner === owner && record.id === id)
        .map(({ id }) => id),
  };
}

/** Undefined if they cannot be read. */
type TagsByVm = ReadonlyMap<string, readonly Tag[]> | undefined;

async function tagsOf(
  reader: VmReader,
  site: Site,
  entries: readonly Entry[],
  isNeeded: boolean,
): Promise<TagsByVm> {
  try {
    return await reader.tags.attachedTo(site.isStandalone ? [] : entries.map(({ machine }) => machine.ref));
  } catch (error) {
    if (isNeeded || !isSlotwiseError(error)) throw error;
    return undefined;
  }
}

function toEntry(machine: AnyMachine, site: Site): Entry {
  const { id = machine.ref.id, name = id } = machine;
  const pool = rooted(isLost(machine) ? "" : site.pathOf(machine.pool));
  return { machine, id, name, path: rooted(site.pathOf(machine.folder), name), pool };
}

function findOne(text: string, entries: readonly Entry[]): Entry | Finding {
  const fitting = entries.filter(
    ({ id, name, path }) => id === text.toLowerCase() || name === text || path === rooted(text),
  );
  const [entry, another] = fitting;
  if (!another) return entry ?? notFound(entries, "vm", text);
  const summary = `It could mean ${fitting.map(({ id, path }) => `"${path}" (${id})`).join(" or ")}.`;
  return { code: "vm-ambiguous", summary, fix: NAME_IT_FULLY };
}

function read(entry: Entry, entries: readonly Entry[], site: Site, tags: TagsByVm): SelectedVm["found"] {
  const { machine } = entry;
  if (isLost(machine)) return unreadableFinding(machine, entry.name);
  const vm = toObserved(machine, site, [], tags?.get(machine.ref.id));
  const name = entry.name.toLowerCase();
  const hasNamesake = entries.some((other) => other !== entry && other.name.toLowerCase() === name);
  return { ...vm, traits: { ...vm.traits, hasNamesake: String(hasNamesake), hasUnreadTags: String(!tags) } };
}
