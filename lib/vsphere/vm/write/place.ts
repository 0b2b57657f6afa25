import type { Values } from "../../../kinds/guest/record";
import { decode, isFault, ref } from "../../client";
import { data, escapeName, type Ref } from "../../data";
import { failure } from "../../failure";
import { ANY_HOST } from "../keys";
import { pick } from "../read/pick";
import type { VmReader } from "../read/reader";
import { type Entity, isUp, type Site } from "../read/site";
import { statedPlace } from "../rules/wanted";
import type { VmWriteContext } from "./context";

/** Makes whichever folders of the path are missing. They are never removed. */
export async function ensureFolder(reader: VmReader, path: string): Promise<Ref> {
  let folder = (await reader.site()).vmFolder;
  for (const name of path.split("/").filter(Boolean).map(escapeName)) {
    const child = (await reader.child(folder, name)) ?? (await createFolder(reader, folder, name));
    if (child.$ref !== "Folder") {
      const summary = `The folder "${path}" cannot be made, because "${name}" is a ${child.$ref}.`;
      throw failure("folder-name-taken", summary, "Choose another folder.");
    }
    folder = child;
  }
  return folder;
}

async function createFolder(reader: VmReader, parent: Ref, name: string): Promise<Ref> {
  try {
    const made = await reader.client.call({ method: "CreateFolder", target: parent, args: { name } });
    return decode(ref, made, name);
  } catch (error) {
    // Another VM of the same run may have been quicker.
    const made = isFault(error, "DuplicateName") ? await reader.child(parent, name) : undefined;
    if (made) return made;
    throw error;
  }
}

interface Compute {
  /** Unset where the user may see none. vCenter then chooses. */
  readonly host?: Entity;
  readonly pool: Ref;
}

/** The pool at `resourcePool` in the host's cluster, which must be `cluster` if that is stated. */
export function computeOn(site: Site, node: string, { cluster, resourcePool = "" }: Values): Compute {
  if (node === ANY_HOST) {
    const stated = cluster === undefined ? undefined : pick(site.clusters, "cluster", cluster);
    return { pool: site.pool(stated, resourcePool) };
  }
  const host = pick(site.hosts, "host", node);
  const own = site.get(host.parent);
  if (cluster === undefined || pick(site.clusters, "cluster", cluster) === own) {
    return { host, pool: site.pool(own, resourcePool) };
  }
  const fix = "Make node and vsphere.cluster agree, or leave one of them out.";
  throw failure("host-outside-cluster", `The host ${node} is not in the cluster ${cluster}.`, fix);
}

export async function moveToFolder({ reader, machine }: VmWriteContext, path: string): Promise<void> {
  const target = await ensureFolder(reader, path);
  await reader.client.runTask({ method: "MoveIntoFolder_Task", target, args: { list: [machine.ref] } });
}

/** Its disks stay where they are. Within its cluster, it keeps its pool unless another is stated. */
export async function moveToHost(
  { reader, site, machine, spec: vm }: VmWriteContext,
  node: string,
): Promise<void> {
  const place = statedPlace(vm);
  const { host, pool } = computeOn(site, node, place);
  const keepsPool =
    place.resourcePool === undefined && host && host.parent?.id === site.get(machine.host)?.parent?.id;
  const spec = data("VirtualMachineRelocateSpec", { host: host?.ref, pool: keepsPool ? undefined : pool });
  await reader.client.runTask({ method: "RelocateVM_Task", target: machine.ref, args: { spec } });
}

/** The host for a VM that is to be in `cluster`: its own if that will do, else one that the stack allows. */
export function hostWithin(
  site: Site,
  cluster: string | undefined,
  current: string,
  allowed: readonly string[] = [],
): string {
  if (cluster === undefined) return current;
  const members = site.hostsOf(pick(site.clusters, "cluster", cluster));
  if (members.length === 0) return allowed[0] ?? ANY_HOST;
  const hosts = members.filter(isUp).map(({ name }) => name);
  return [current, ...allowed].find((name) => hosts.includes(name)) ?? allowed[0] ?? hosts[0] ?? current;
}
