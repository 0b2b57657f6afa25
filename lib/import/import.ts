import { isOwnedBy } from "../engine/observed";
import type { Driver, Platform } from "../engine/platform";
import { GuestDriver } from "../kinds/guest/apply/driver";
import { compact, type Describe, type DraftProps, type ImportedVm } from "../kinds/guest/draft";
import type { Selected, SelectedVm, Selection } from "../kinds/guest/driver";
import type { ObservedVm } from "../kinds/guest/observed";
import { isGuestKind, kindOf, nounOf } from "../kinds/guest/words";
import { type Diagnostic, error, type Finding, isError, note, warning } from "../spec/diagnostic";
import { freeName, keysOf, slug } from "./names";
import { rehearse } from "./rehearse";
import { printStack, type StackHead } from "./source";

interface ImportRequest {
  readonly selection: Selection;
  /** Unstated: named after the selection, and unlike any stack that has other VMs there. */
  readonly stack?: string;
  readonly clusterProps?: DraftProps;
}

export interface Imported {
  /** The stack, unless no VM is left for it. */
  readonly source?: string;
  readonly vms: readonly { readonly key: string; readonly id: string; readonly name: string }[];
  /** How many of them are containers. */
  readonly containers: number;
  /** An error is about something that was asked for by name. The source holds the rest. */
  readonly diagnostics: readonly Diagnostic[];
}

/** Reads the selected VMs, and writes the stack that adopts them as they are. */
export async function importVms(driver: Driver, request: ImportRequest): Promise<Imported> {
  const { platform } = driver;
  const { selected, describe } = await selectGuests(driver, request.selection);
  const head: StackHead = {
    platform,
    stack: request.stack ?? stackNameFor(request.selection, selected, platform),
    props: compact(request.clusterProps ?? {}),
  };
  const owner = ownerOf(head.stack, platform);

  const obstacles = new Map(selected.vms.map((each) => [each.id, obstacleTo(each, owner)]));
  const usable = selected.vms.flatMap(({ id, found }) =>
    "code" in found || obstacles.get(id) ? [] : [found],
  );
  const { entries, refused } = rehearse(draftAll(usable, owner, describe), head, owner);
  for (const [id, why] of refused) obstacles.set(id, asObstacle(why));

  const diagnostics = [
    ...selected.misses.map(error),
    ...selected.vms.flatMap((each) => leftOut(each, obstacles.get(each.id))),
    ...entries.flatMap(adviceOn),
  ];
  if (entries.length === 0) {
    return {
      vms: [],
      containers: 0,
      diagnostics: diagnostics.some(isError) ? diagnostics : [...diagnostics, NOTHING_FOUND],
    };
  }
  return {
    source: printStack(head, entries),
    vms: entries.map(({ key, vm: { id, name } }) => ({ key, id, name })),
    containers: entries.filter(({ vm }) => vm.isContainer).length,
    diagnostics: [...diagnostics, ...othersOfStack(head.stack, selected.idsOf(owner), entries)],
  };
}

async function selectGuests(
  opened: Driver,
  selection: Selection,
): Promise<{ selected: Selected; describe: Describe }> {
  const parts: Selected[] = [];
  const describers = new Map<string, Describe>();
  for (const { kind } of opened.platform.kinds.filter((each) => isGuestKind(each.kind.name))) {
    const { driver } = await opened.load(kind.name);
    if (!(driver instanceof GuestDriver))
      throw new Error(`The platform's ${kind.noun}s have no guest driver`);
    parts.push(await driver.vms.select(selection));
    describers.set(kind.name, await driver.vms.describer());
  }
  return {
    selected: {
      vms: parts.flatMap(({ vms }) => vms),
      misses: parts.flatMap(({ misses }) => misses),
      idsOf: (owner) => parts.flatMap((part) => part.idsOf(owner)),
    },
    describe: (vm) => describers.get(kindOf(vm))?.(vm) ?? { props: {}, remarks: [], warnings: [] },
  };
}

const NOTHING_FOUND = error({
  code: "vm-missing",
  summary: "There is no VM to import.",
  fix: "If you expected some, check what this login may see.",
});

const ownerOf = (stack: string, platform: Platform): string => `${stack}-${platform.construct.id}`;

/** Two stacks of one name would share an owner, and each would take the other's VMs for removed ones. */
function stackNameFor(selection: Selection, selected: Selected, platform: Platform): string {
  const { vms, tags, pools, folders, all } = selection;
  const [first = ""] = all ? [] : [...tags, ...pools, ...folders, ...vms];
  const ids = new Set(selected.vms.map(({ id }) => id));
  return freeName(slug(`imported ${first}`), (stack) =>
    selected.idsOf(ownerOf(stack, platform)).some((id) => !ids.has(id)),
  );
}

/** The stack that manages this VM, if it is another. A copy's record is its source's, and does not count. */
function otherOwnerOf({ id, record }: ObservedVm, owner: string): string | undefined {
  return record?.id === id && record.owner !== owner ? record.owner : undefined;
}

function obstacleTo({ found, isNamed }: SelectedVm, owner: string): Finding | undefined {
  if ("code" in found) return found;
  const other = otherOwnerOf(found, owner);
  if (found.damage || isNamed || other === undefined) return found.damage;
  const fix = "To take it over, import it by itself.";
  return { code: "vm-managed", summary: `slotwise already manages it, for "${other}".`, fix };
}

/** The parser's advice is for the author of a stack, and a clash has a better way out here. */
function asObstacle({ code, summary, fix }: Finding): Finding {
  return { code, summary, fix: code === "name-clash" ? "Import it by itself, as a stack of its own." : fix };
}

function leftOut({ id, isNamed, found }: SelectedVm, why: Finding | undefined): Diagnostic[] {
  if (!why) return [];
  if (why.code === "vm-missing") return [(isNamed ? error : warning)(why)];
  const path = "code" in found ? `VM ${id}` : `${nounOf(found)} ${id} ("${found.name}")`;
  return [(isNamed ? error : warning)({ ...why, path, summary: `Left out. ${why.summary}` })];
}

function adviceOn({ key: path, warnings, unstated }: ImportedVm): Diagnostic[] {
  const fix = "It is left unstated, and stays as it is.";
  return [
    ...unstated.map((each) => note({ ...each, code: "prop-unstated", path, fix })),
    ...warnings.map((each) => warning({ ...each, path })),
  ];
}

function draftAll(vms: readonly ObservedVm[], owner: string, describe: Describe): ImportedVm[] {
  const ours = vms.filter((vm) => isOwnedBy(vm, owner));
  // A construct's id cannot hold the slash of a nested key.
  const keys = keysOf(vms, new Map(ours.map((vm) => [vm, vm.record.key.replaceAll("/", "--")])));
  return vms.map((vm) => {
    const key = keys.get(vm) ?? vm.id;
    const { props, remarks, warnings } = describe(vm);
    const formerly = isOwnedBy(vm, owner) && vm.record.key !== key ? vm.record.key : undefined;
    return {
      key,
      vm,
      props: compact({ adopt: true, formerly, ...props, preventDestroy: vm.record?.preventDestroy }),
      remarks,
      unstated: [],
      warnings: [...warnings, ...takeoverWarning(otherOwnerOf(vm, owner))],
    };
  });
}

function takeoverWarning(other: string | undefined): Finding[] {
  if (other === undefined) return [];
  const summary = `slotwise already manages it, for "${other}". Applying this stack takes it away from there.`;
  const fix = "Apply this stack first, with --allow takeover, and then remove the VM from the other.";
  return [{ code: "vm-managed", summary, fix }];
}

function othersOfStack(stack: string, ids: readonly string[], entries: readonly ImportedVm[]): Diagnostic[] {
  const others = ids.filter((id) => !entries.some(({ vm }) => vm.id === id));
  if (others.length === 0) return [];
  const listed = others.map((id) => `VM ${id}`).join(", ");
  const summary = `The stack "${stack}" also has ${listed}. Applied without them, it would plan to destroy them.`;
  const fix = "Copy the new VMs into that stack's file, or choose another --stack.";
  return [warning({ code: "stack-incomplete", summary, fix })];
}
