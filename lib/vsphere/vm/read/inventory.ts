import { randomUUID } from "node:crypto";
import type { Unreadable } from "../../../engine/observed";
import { pollUntil } from "../../../engine/poll";
import type { VmSearch } from "../../../kinds/guest/driver";
import type { ObservedVm, VmInventory } from "../../../kinds/guest/observed";
import type { VmSpec } from "../../../kinds/guest/spec";
import { type Finding, isSlotwiseError } from "../../../spec/diagnostic";
import { datastoreOf } from "../../datastore-path";
import { TOP_FOLDER } from "../keys";
import { statedPlace } from "../rules/wanted";
import { type AnyMachine, isLost, isReadable, isUnfinished, type Machine } from "./machine";
import { toObserved } from "./observed";
import { NAME_IT_FULLY, notFound } from "./pick";
import type { VmReader } from "./reader";
import { isUp, type Site } from "./site";

const UNFINISHED_WAIT_SECONDS = 600;

/** Every VM of the datacenter. A clone that a killed run left in progress has no record yet, so it is waited for. */
export async function readMachines(reader: VmReader, search: VmSearch): Promise<AnyMachine[]> {
  const isNamesake = namesakeTest(search.vms, await reader.rereadSite());
  const machines = await reader.all();
  const unfinished = machines.filter((machine) => isUnfinished(machine) && isNamesake(machine));
  if (unfinished.length === 0) return machines;
  await pollUntil(reader.client, { timeoutSeconds: UNFINISHED_WAIT_SECONDS }, async () => {
    const readings = await Promise.all(unfinished.map(({ ref }) => reader.at(ref)));
    return !readings.some(isUnfinished);
  });
  return reader.all();
}

export async function takeInventory(
  reader: VmReader,
  owner: string,
  search: VmSearch,
  machines: readonly AnyMachine[],
): Promise<VmInventory> {
  const site = await reader.site();
  const lockedIds = new Set([...search.locked.values()].flatMap((id) => id || []));
  const isOurs = ({ id, record }: AnyMachine): boolean =>
    record?.owner === owner || (id !== undefined && lockedIds.has(id));
  const isNamesake = namesakeTest(search.vms, site);
  const unreadable = (machine: AnyMachine, reason: string): Unreadable => ({
    id: machine.id ?? machine.ref.id,
    node: site.get(machine.host)?.name,
    reason,
    mayBeOurs: true,
  });

  // Large vCenters always hold some orphaned VM. One that is known to be another's must stop nothing.
  const relevant = machines.filter((machine) => isOurs(machine) || isNamesake(machine));
  const readings = await Promise.all(
    relevant.map(async (machine) => {
      if (isLost(machine)) return unreadable(machine, machine.reason);
      try {
        return isOurs(machine) ? await reader.observe(machine) : toObserved(machine, site, []);
      } catch (error) {
        if (!isSlotwiseError(error)) throw error;
        return unreadable(machine, error.message.replace(/\.$/, ""));
      }
    }),
  );
  const unseen = [...lockedIds].filter((id) => !machines.some((machine) => machine.id === id));
  const elsewhere = await Promise.all(unseen.map((id) => lookElsewhere(reader, id)));

  const readable = machines.filter(isReadable);
  const names = new Set(
    search.vms.flatMap(({ source }) => (source.kind === "template" ? source.template : [])),
  );
  const templates = new Map([...names].map((name) => [name, findTemplate(name, readable, site)]));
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
    diagnostics: [],
  };
}

/** Folders exist so that names can repeat: a VM that states its folder has no namesake in any other. */
function namesakeTest(specs: readonly VmSpec[], site: Site): (machine: AnyMachine) => boolean {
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
function findTemplate(name: string, machines: readonly Machine[], site: Site): ObservedVm | Finding {
  const pathOf = (machine: Machine): string =>
    [site.pathOf(machine.folder), machine.name].filter(Boolean).join("/");
  const named = machines.filter((machine) => [machine.name, machine.id, pathOf(machine)].includes(name));
  const marked = named.filter(({ isTemplate }) => isTemplate);
  const [found, another] = marked.length > 0 ? marked : named;
  const templates = machines.filter(({ isTemplate }) => isTemplate);
  if (!found) return notFound(templates, "template", name);
  if (!another) return toObserved(found, site, []);
  const choices = [found, another].map((machine) => `"${pathOf(machine)}" (${machine.id})`).join(" and ");
  return { code: "template-ambiguous", summary: `"${name}" could mean ${choices}.`, fix: NAME_IT_FULLY };
}

/** The hosts of its cluster, or of its template's, that see its datastore. Empty if the cluster is in doubt. */
function suitableHosts(spec: VmSpec, template: ObservedVm | undefined, site: Site): string[] {
  const name = spec.vsphere?.cluster ?? template?.settings.cluster;
  const [cluster, another] = site.clusters.filter((each) => name === undefined || each.name === name);
  if (!cluster || another) return [];
  const storage =
    spec.bootDisk?.storage ?? spec.placement.storage ?? datastoreOf(template?.disks[0]?.volume ?? "");
  const hosts = site.hostsOf(cluster);
  const mounting = hosts.filter((host) => site.mounts(host, storage));
  return (mounting.length > 0 ? mounting : hosts).map((host) => host.name);
}
