import { randomUUID } from "node:crypto";
import type { Unreadable } from "../../../engine/observed";
import { pollUntil } from "../../../engine/poll";
import type { VmSearch } from "../../../kinds/guest/driver";
import type { ObservedVm, VmInventory } from "../../../kinds/guest/observed";
import type { VmSpec } from "../../../kinds/guest/spec";
import { type Diagnostic, type Finding, isSlotwiseError, warning } from "../../../spec/diagnostic";
import { datastoreOf } from "../../datastore-path";
import { ANY_HOST, LIBRARY_PREFIX, TOP_FOLDER } from "../keys";
import { statedPlace } from "../rules/wanted";
import { findInLibrary, isDeployedFor } from "./library";
import type { Listed } from "./listing";
import { type AnyMachine, isLost, isReadable, isUnfinished, type Machine } from "./machine";
import { toObserved } from "./observed";
import { NAME_IT_FULLY, notFound } from "./pick";
import type { VmReader } from "./reader";
import { type Entity, isUp, type Site } from "./site";

const UNFINISHED_WAIT_SECONDS = 600;

/** The VMs that a run may be about, in full, and the names of the datacenter's templates. */
export interface Machines {
  readonly machines: readonly AnyMachine[];
  readonly allTemplates: readonly { readonly name: string }[];
  /** By the stack's text. */
  readonly fromLibraries: ReadonlyMap<string, Machine | ObservedVm | Finding>;
}

function oursTest(owner: string, search: VmSearch): (vm: Pick<Listed, "id" | "record">) => boolean {
  const lockedIds = new Set(search.locked.values());
  return ({ id, record }) => record?.owner === owner || (id !== undefined && lockedIds.has(id));
}

const templateNames = ({ vms }: VmSearch): string[] => [
  ...new Set(vms.flatMap(({ source }) => (source.kind === "template" ? source.template : []))),
];

/** A clone that a killed run left in progress has no record yet, so it is waited for. */
export async function readMachines(reader: VmReader, owner: string, search: VmSearch): Promise<Machines> {
  const isNamesake = namesakeTest(search.vms, await reader.rereadSite());
  const isOurs = oursTest(owner, search);
  const templates = templateNames(search);
  const mayBeTemplate = ({ id, name }: Listed): boolean =>
    templates.some((each) => each === id || `/${each}`.endsWith(`/${name}`));
  const listed = await reader.list();
  const relevant = listed.filter((vm) => isOurs(vm) || isNamesake(vm) || mayBeTemplate(vm));
  const allTemplates = listed.flatMap(({ name, isTemplate }) => (isTemplate && name ? { name } : []));

  const items = templates.filter((name) => name.startsWith(LIBRARY_PREFIX));
  const fromLibraries = new Map(
    await Promise.all(items.map(async (name) => [name, await findInLibrary(reader, name, listed)] as const)),
  );

  const machines = await reader.inFull(relevant);
  const unfinished = machines.filter((machine) => isUnfinished(machine) && isNamesake(machine));
  if (unfinished.length === 0) return { machines, allTemplates, fromLibraries };
  await pollUntil(reader.client, { timeoutSeconds: UNFINISHED_WAIT_SECONDS }, async () => {
    const readings = await Promise.all(unfinished.map(({ ref }) => reader.at(ref)));
    return !readings.some(isUnfinished);
  });
  return { machines: await reader.inFull(relevant), allTemplates, fromLibraries };
}

export async function takeInventory(
  reader: VmReader,
  owner: string,
  search: VmSearch,
  { machines, allTemplates, fromLibraries }: Machines,
): Promise<VmInventory> {
  const site = await reader.site();
  const lockedIds = new Set([...search.locked.values()].flatMap((id) => id || []));
  const isOurs = oursTest(owner, search);
  const isNamesake = namesakeTest(search.vms, site);
  const unreadable = (machine: AnyMachine, reason: string): Unreadable => ({
    id: machine.id ?? machine.ref.id,
    node: site.get(machine.host)?.name,
    reason,
    mayBeOurs: true,
  });
  // The step that makes it takes it up.
  const isHalfMade = (machine: AnyMachine): boolean =>
    isReadable(machine) && search.vms.some(({ key }) => isDeployedFor(machine, { owner, key }));

  // Large vCenters always hold some orphaned VM. One that is known to be another's must stop nothing.
  const relevant = machines.filter(
    (machine) => isOurs(machine) || (isNamesake(machine) && !isHalfMade(machine)),
  );
  const tags = await reader.tagsOf(relevant.filter(isReadable));
  const readings = await Promise.all(
    relevant.map(async (machine) => {
      if (isLost(machine)) return unreadable(machine, machine.reason);
      try {
        return isOurs(machine)
          ? await reader.observe(machine, tags)
          : toObserved(machine, site, [], tags.get(machine.ref.id));
      } catch (error) {
        if (!isSlotwiseError(error)) throw error;
        return unreadable(machine, error.message.replace(/\.$/, ""));
      }
    }),
  );
  const unseen = [...lockedIds].filter((id) => !machines.some((machine) => machine.id === id));
  const elsewhere = await Promise.all(unseen.map((id) => lookElsewhere(reader, id)));

  const readable = machines.filter(isReadable);
  const fromLibrary = (name: string): ObservedVm | Finding | undefined => {
    const found = fromLibraries.get(name);
    return found && "ref" in found ? toObserved(found, site, []) : found;
  };
  const templates = new Map(
    templateNames(search).map((name) => [
      name,
      fromLibrary(name) ?? findTemplate(name, readable, site) ?? notFound(allTemplates, "template", name),
    ]),
  );
  const templateOf = ({ source }: VmSpec): ObservedVm | undefined => {
    const found = source.kind === "template" ? templates.get(source.template) : undefined;
    return found && "id" in found ? found : undefined;
  };
  return {
    found: readings.filter((each) => "settings" in each),
    unreadable: [...readings.filter((each) => "reason" in each), ...elsewhere.flat()],
    nodes: site.hosts.filter(isUp).map(({ name }) => name),
    suitableNodes: new Map(search.vms.map((spec) => [spec.key, suitableHosts(spec, templateOf(spec), site)])),
    templates: new Map([...templates].map(([name, found]) => [name, "id" in found ? [found] : found])),
    freeIds: search.vms.map(() => randomUUID()),
    diagnostics: machines.filter(isHalfMade).map(halfMade),
  };
}

function halfMade({ name }: AnyMachine): Diagnostic {
  const summary = `The deployment of the VM "${name}" was cut short, and it has no record yet.`;
  return warning({
    code: "record-missing",
    summary,
    fix: "An apply finishes it. Until then, no run removes it.",
  });
}

/** Folders exist so that names can repeat: a VM that states its folder has no namesake in any other. */
function namesakeTest(
  specs: readonly VmSpec[],
  site: Site,
): (machine: Pick<AnyMachine, "name" | "folder">) => boolean {
  const wanted = specs.map((spec) => ({
    name: (spec.name ?? spec.defaultName).toLowerCase(),
    folder: statedPlace(spec).folder,
  }));
  return (machine) => {
    if (machine.name === undefined) return true;
    const name = machine.name.toLowerCase();
    const folder = machine.folder && (site.pathOf(machine.folder) || TOP_FOLDER);
    return wanted.some((each) => each.name === name && (each.folder ?? folder) === (folder ?? each.folder));
  };
}

/** A VM that the lock knows and the datacenter does not show may have been moved out of it. */
async function lookElsewhere(reader: VmReader, id: string): Promise<Unreadable[]> {
  if (!(await reader.locate(id))) return [];
  return [{ id, reason: "it exists, but cannot be read in this datacenter", mayBeOurs: true }];
}

/** By name, by `folder/name`, or by instance UUID. A template outranks a VM of the same name. */
function findTemplate(
  name: string,
  machines: readonly Machine[],
  site: Site,
): ObservedVm | Finding | undefined {
  const pathOf = (machine: Machine): string =>
    [site.pathOf(machine.folder), machine.name].filter(Boolean).join("/");
  const named = machines.filter((machine) => [machine.name, machine.id, pathOf(machine)].includes(name));
  const marked = named.filter(({ isTemplate }) => isTemplate);
  const [found, another] = marked.length > 0 ? marked : named;
  if (!found || !another) return found && toObserved(found, site, []);
  const choices = [found, another].map((machine) => `"${pathOf(machine)}" (${machine.id})`).join(" and ");
  return { code: "template-ambiguous", summary: `"${name}" could mean ${choices}.`, fix: NAME_IT_FULLY };
}

/** The hosts of its cluster, or of its template's, that have its datastore and networks. Empty if the cluster is in doubt. */
function suitableHosts(spec: VmSpec, template: ObservedVm | undefined, site: Site): string[] {
  if (site.hosts.length === 0) return [ANY_HOST];
  const name = spec.vsphere?.cluster ?? (template?.settings.cluster || undefined);
  const [cluster, another] = site.clusters.filter((each) => name === undefined || each.name === name);
  if (!cluster || another) return [];
  const { bootDisk, placement, nics } = spec;
  const storage = bootDisk?.storage ?? placement.storage ?? datastoreOf(template?.disks[0]?.volume ?? "");
  const networks =
    nics?.map(({ network }) => network ?? placement.network) ?? (template ? [] : [placement.network]);
  const needs = [
    (host: Entity): boolean => site.mounts(host, storage),
    ...networks.map((network) => (host: Entity) => site.hasNetwork(host, network)),
  ];
  // What no host has is for the checks to report.
  const hosts = needs.reduce(
    (left, has) => (left.some(has) ? left.filter(has) : left),
    site.hostsOf(cluster),
  );
  return hosts.length > 0 ? hosts.map((host) => host.name) : [ANY_HOST];
}
