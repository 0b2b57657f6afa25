import { PlatformError } from "../../../engine/faults";
import type { Values } from "../../../kinds/guest/record";
import { decode, isFault, ref } from "../../client";
import { data, escapeName, type Fields, type Ref } from "../../data";
import { pick } from "../read/pick";
import type { Reader } from "../read/reader";
import { type Entity, isUp, type Site } from "../read/site";
import type { Work } from "./work";

/** Makes whichever folders of the path are missing. They are never removed. */
export async function ensureFolder(reader: Reader, path: string): Promise<Ref> {
  let folder = (await reader.site()).vmFolder;
  for (const name of path.split("/").filter(Boolean).map(escapeName)) {
    const child = (await reader.child(folder, name)) ?? (await createFolder(reader, folder, name));
    if (child.$ref !== "Folder") {
      throw new PlatformError("failed", {
        code: "folder-name-taken",
        summary: `The folder "${path}" cannot be made, because "${name}" is a ${child.$ref}.`,
        fix: "Choose another folder.",
      });
    }
    folder = child;
  }
  return folder;
}

async function createFolder(reader: Reader, parent: Ref, name: string): Promise<Ref> {
  try {
    return decode(
      ref,
      await reader.client.call({ method: "CreateFolder", target: parent, args: { name } }),
      name,
    );
  } catch (error) {
    // Another VM of the same run may have been quicker.
    const made = isFault(error, "DuplicateName") ? await reader.child(parent, name) : undefined;
    if (made) return made;
    throw error;
  }
}

export interface Compute {
  readonly host: Entity;
  readonly pool: Ref;
}

/** The pool at `resourcePool` in the host's cluster, which must be `cluster` if that is stated. */
export function computeOn(site: Site, node: string, { cluster, resourcePool = "" }: Values): Compute {
  const host = pick(site.hosts, "host", node);
  const own = site.get(host.parent);
  if (own && (cluster === undefined || pick(site.clusters, "cluster", cluster) === own)) {
    return { host, pool: site.pool(own, resourcePool) };
  }
  throw new PlatformError("failed", {
    code: "host-outside-cluster",
    summary: `The host ${node} is not in ${cluster ? `the cluster ${cluster}` : "a cluster that this user can see"}.`,
    fix: "Make node and vsphere.cluster agree, or leave one of them out.",
  });
}

/** The hosts of a cluster that can take a VM. */
function hostsUpIn(site: Site, cluster: string): string[] {
  return site
    .hostsOf(pick(site.clusters, "cluster", cluster))
    .filter(isUp)
    .map(({ name }) => name);
}

/** To another host. Its disks stay where they are. */
async function relocate(
  { reader, machine }: Work,
  to: Pick<Fields<"VirtualMachineRelocateSpec">, "host" | "pool">,
): Promise<void> {
  const spec = data("VirtualMachineRelocateSpec", to);
  await reader.client.runTask({ method: "RelocateVM_Task", target: machine.ref, args: { spec } });
}

export async function moveToFolder({ reader, machine }: Work, path: string): Promise<void> {
  const target = await ensureFolder(reader, path);
  await reader.client.runTask({ method: "MoveIntoFolder_Task", target, args: { list: [machine.ref] } });
}

/** Within its cluster, a VM keeps its pool unless another is stated. */
export function moveToHost(work: Work, node: string, place: Values): Promise<void> {
  const { site, machine } = work;
  const { host, pool } = computeOn(site, node, place);
  const keepsPool =
    place.resourcePool === undefined && host.parent?.id === site.get(machine.host)?.parent?.id;
  return relocate(work, { host: host.ref, pool: keepsPool ? undefined : pool });
}

/** The host for a VM that is to be in `cluster`: its own if that will do, else one that the stack allows. */
export function hostWithin(
  site: Site,
  cluster: string | undefined,
  current: string,
  allowed: readonly string[] = [],
): string {
  if (cluster === undefined) return current;
  const hosts = hostsUpIn(site, cluster);
  return [current, ...allowed].find((name) => hosts.includes(name)) ?? allowed[0] ?? hosts[0] ?? current;
}
