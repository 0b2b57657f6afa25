import { groupBy } from "../spec/group";
import { deviceLabel, sameDevice } from "./bus";
import { mergeIncarnations } from "./incarnation";
import type { LockedCluster, LockedDevice, LockedResource, Sighting, Site } from "./lock";
import type { Line, Refuse, ResourceLine } from "./lock-lines";
import { inFixedOrder, mergeDevices, mergeSightings } from "./merge";

type Gathered = { -readonly [Key in Exclude<keyof LockedResource, "devices">]?: LockedResource[Key] } & {
  readonly devices: LockedDevice[];
};

type Disagree = (subject: string, earlier: unknown, later: unknown) => never;

/** By owner. After a merge there may be several lines about one thing. */
export function gather(lines: readonly Line[], refuse: Refuse): Map<string, LockedCluster> {
  const disagree: Disagree = (subject, earlier, later) => {
    const summary = `The lock has two lines for ${subject}: ${JSON.stringify(earlier)} and ${JSON.stringify(later)}.`;
    return refuse("lock-duplicate", summary, "Keep the one that was applied, and delete the other.");
  };
  const clusters = [...groupBy(lines, ({ owner }) => owner)].map(([owner, own]): [string, LockedCluster] => {
    const ordered = inFixedOrder(own, subjectOf);
    const [header, ...more] = ordered.filter((line) => "project" in line);
    if (!header) refuse("lock-damaged", `The lock has VMs of "${owner}", but no line with its project id.`);
    const { project, route } = header;
    const rerouted = more.find((each) => each.route !== route);
    if (rerouted) disagree(`the cluster "${owner}"`, route, rerouted.route);
    const rivals = [...new Set(more.map((each) => each.project))].filter((each) => each !== project);
    const sites = sitesIn(ordered);
    const resources = resourcesIn(ordered, route === "bridge", disagree);
    return [
      owner,
      { project, route, resources, ...(rivals.length > 0 && { rivals }), ...(sites.length > 0 && { sites }) },
    ];
  });
  return new Map(clusters);
}

function subjectOf(line: Line): string {
  const part = "slot" in line ? `${line.kind} ${line.name}` : "site" in line ? line.site : "";
  return `${"vm" in line ? line.vm : ""}\n${part}`;
}

function sitesIn(lines: readonly Line[]): Site[] {
  const sites = new Map<string, Site>();
  for (const { site: id, endpoint, marks } of lines.filter((line) => "marks" in line))
    sites.set(id, {
      id,
      endpoint,
      marks: [...new Set([...(sites.get(id)?.marks ?? []), ...marks])].toSorted(),
    });
  return [...sites.values()];
}

function resourcesIn(lines: readonly Line[], canLook: boolean, disagree: Disagree): Map<string, Gathered> {
  const resources = new Map<string, Gathered>();
  for (const line of lines.filter((each) => "vm" in each)) {
    const resource = resources.get(line.vm) ?? { devices: [] };
    resources.set(line.vm, resource);
    const together = (earlier: Sighting, later: Sighting): Sighting =>
      mergeSightings(earlier, later) ?? disagree(`the id of "${line.vm}"`, earlier.id, later.id);
    if ("slot" in line) {
      const { owner: _owner, vm: key, incarnation, ...fields } = line;
      const incarnations = mergeIncarnations(incarnation?.split(" "));
      const device = incarnations ? { ...fields, incarnations } : fields;
      const { devices } = resource;
      const earlier = devices.find((each) => sameDevice(each, device));
      if (!earlier) devices.push(device);
      else
        devices[devices.indexOf(earlier)] =
          mergeDevices(earlier, device, canLook) ??
          disagree(`${deviceLabel(device)} of "${key}"`, earlier, device);
    } else if ("site" in line) {
      const earlier = resource.sightings?.get(line.site);
      const gone = line.gone && (!earlier || earlier.gone);
      resource.sightings = new Map(resource.sightings).set(line.site, {
        ...together(earlier ?? {}, line),
        gone,
      });
    } else {
      Object.assign(resource, together(resource, line));
      addDeclared(resource, line, disagree);
    }
  }
  return resources;
}

function addDeclared(resource: Gathered, line: ResourceLine, disagree: Disagree): void {
  resource.incarnations = mergeIncarnations(resource.incarnations, line.incarnation?.split(" "));
  resource.kind ??= line.type;
  resource.fleet ??= line.fleet;
  resource.ownName ||= line.ownName;
  resource.inherited ??= line.inherited;
  resource.whenRemoved ??= line.whenRemoved;
  resource.hooks ??= line.hooks;
  resource.removed ||= line.removed;
  if (!line.settled) return;
  if (resource.madeWith && JSON.stringify(resource.madeWith) !== JSON.stringify(line.settled))
    disagree(`"${line.vm}"`, resource.madeWith, line.settled);
  resource.madeWith = line.settled;
}
