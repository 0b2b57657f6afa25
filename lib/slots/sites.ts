import { digestOf } from "../spec/digest";
import { sameDevice } from "./bus";
import { mergeIncarnations } from "./incarnation";
import type { LockedCluster, LockedResource, Sighting, Site } from "./lock";

/*
 * One owner may be applied to several real clusters, its sites, such as staging and prod. They share names, slots
 * and incarnations. What a run has seen is kept for each, and an entry stays until it is gone from them all.
 */

const shortDigest = (text: string): string => digestOf([text], 10);

export const endpointDigest = shortDigest;

/** The known site that this is, or else a new one. `marks` are those that tell one cluster from another. */
export function recognise(known: readonly Site[], endpoint: string, marks: readonly string[]): Site {
  const fresh = { endpoint: endpointDigest(endpoint), marks: marks.map(shortDigest).toSorted() };
  const byMark = known.find((site) => site.marks.some((mark) => fresh.marks.includes(mark)));
  // Certificates are renewed, so the same address with none in common is still the same cluster.
  const byEndpoint = known.find((site) => site.endpoint === fresh.endpoint);
  return byMark ?? { id: byEndpoint?.id ?? fresh.marks[0] ?? fresh.endpoint, ...fresh };
}

export const isNewSite = ({ sites = [] }: LockedCluster, { id }: Site): boolean =>
  sites.length > 0 && !sites.some((site) => site.id === id);

function sightingIn({ id, unmade, protected: isProtected, claim, revision }: Sighting): Sighting {
  return { id, unmade, protected: isProtected, claim, revision };
}

/** The lock as it would be if this were its only site. */
export function seenFrom(cluster: LockedCluster, site: Site): LockedCluster {
  const isNew = isNewSite(cluster, site);
  const resources = [...cluster.resources].map(([key, entry]): [string, LockedResource] => {
    const sighting = entry.sightings?.get(site.id) ?? (isNew ? {} : entry);
    return [key, { ...entry, ...sightingIn(sighting), sightings: undefined }];
  });
  return { ...cluster, resources: new Map(resources) };
}

/** The lock once a run on `site` has changed its view to `next`. `renames` gives the earlier key by the new one. */
export function withView(
  stored: LockedCluster | undefined,
  next: LockedCluster,
  site: Site,
  renames: ReadonlyMap<string, string>,
): LockedCluster {
  const others = stored?.sites?.filter(({ id }) => id !== site.id) ?? [];
  // A takeover starts afresh, so that no other project's entries can remove anything.
  if (!stored || others.length === 0 || ![stored.project, ...(stored.rivals ?? [])].includes(next.project))
    return { ...next, sites: [site] };

  const shared = (
    entry: LockedResource,
    before: LockedResource | undefined,
    here: Sighting,
  ): LockedResource => {
    const elsewhere = others.map(
      ({ id }) => [id, before?.sightings?.get(id) ?? sightingIn(before ?? {})] as const,
    );
    const sightings = [...elsewhere, [site.id, here] as const].filter(([, each]) =>
      Object.values(each).some(Boolean),
    );
    return { ...withIncarnationsOf(before, entry), ...sightingIn({}), sightings: new Map(sightings) };
  };
  const resources = new Map<string, LockedResource>();
  const left = new Map(stored.resources);
  for (const [key, entry] of next.resources) {
    const formerly = renames.get(key) ?? key;
    const source = stored.resources.has(formerly) && !next.resources.has(formerly) ? formerly : key;
    const before = stored.resources.get(source);
    const gone = entry.id === undefined ? before?.sightings?.get(site.id)?.gone : undefined;
    resources.set(key, shared(entry, before, { ...sightingIn(entry), gone }));
    left.delete(key);
    left.delete(source);
  }
  for (const [key, entry] of left) {
    const mayBeElsewhere = others.some(({ id }) => !entry.sightings?.get(id)?.gone);
    if (mayBeElsewhere) resources.set(key, shared(entry, entry, { gone: true }));
  }
  return { ...next, sites: [...others, site], resources };
}

/** Another site may still have an incarnation that this one has left behind. */
function withIncarnationsOf(before: LockedResource | undefined, entry: LockedResource): LockedResource {
  const devices = entry.devices.map((device) => {
    const earlier = before?.devices.find((each) => sameDevice(each, device));
    return { ...device, incarnations: mergeIncarnations(earlier?.incarnations, device.incarnations) };
  });
  return { ...entry, devices, incarnations: mergeIncarnations(before?.incarnations, entry.incarnations) };
}
