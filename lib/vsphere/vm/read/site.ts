import { z } from "zod";
import { compareNaturally } from "../../../slots/bus";
import { decodeObject, flag, integer, list, type ManagedObject, ref, type VsphereClient } from "../../client";
import { type Ref, unescapeName } from "../../data";
import { failure } from "../../failure";
import { POD_PREFIX, ROOT_POOL } from "../keys";
import { pick } from "./pick";

const SELECTION = {
  Folder: ["name", "parent"],
  ComputeResource: ["name", "resourcePool", "environmentBrowser"],
  ResourcePool: ["name", "parent"],
  HostSystem: [
    "name",
    "parent",
    "network",
    "datastore",
    "runtime.connectionState",
    "runtime.inMaintenanceMode",
  ],
  StoragePod: ["name", "parent"],
  Datastore: [
    "name",
    "parent",
    "summary.accessible",
    "summary.maintenanceMode",
    "browser",
    "summary.type",
    "summary.freeSpace",
    "capability.topLevelDirectoryCreateSupported",
  ],
  Network: ["name"],
  DistributedVirtualPortgroup: ["name", "key", "config.distributedVirtualSwitch"],
  DistributedVirtualSwitch: ["name", "uuid"],
};

const entityFields = z.object({
  name: z.string().transform(unescapeName),
  parent: ref.optional(),
  resourcePool: ref.optional(),
  browser: ref.optional(),
  environmentBrowser: ref.optional(),
  "summary.accessible": flag.optional(),
  "summary.maintenanceMode": z.string().optional(),
  "summary.type": z.string().optional(),
  "summary.freeSpace": integer.optional(),
  "capability.topLevelDirectoryCreateSupported": flag.optional(),
  network: list(ref),
  datastore: list(ref),
  key: z.string().optional(),
  uuid: z.string().optional(),
  "config.distributedVirtualSwitch": ref.optional(),
  "runtime.connectionState": z.string().optional(),
  "runtime.inMaintenanceMode": flag.optional(),
});

/** Anything in a datacenter but a VM. Each kind has only some of the fields. */
export type Entity = z.output<typeof entityFields> & { readonly ref: Ref };

export interface Storage {
  readonly name: string;
  readonly pod?: Entity;
  readonly members: readonly [Entity, ...Entity[]];
}

const isUsable = (datastore: Entity): boolean =>
  datastore["summary.accessible"] !== false &&
  (datastore["summary.maintenanceMode"] ?? "normal") === "normal";

const datacenterFields = z.object({ name: z.string().transform(unescapeName), vmFolder: ref });

function decodeReadable<Found>(
  schema: z.ZodType<Found>,
  objects: readonly ManagedObject[],
): (Found & { ref: Ref })[] {
  return objects.flatMap((object) =>
    object.unreadable ? [] : [{ ...decodeObject(schema, object), ref: object.ref }],
  );
}

const ofType = (entities: readonly Entity[], ...types: readonly string[]): Entity[] =>
  entities.filter((entity) => types.includes(entity.ref.$ref));

const includes = (refs: readonly Ref[], { ref: { id } }: Entity): boolean =>
  refs.some((each) => each.id === id);

export const isUp = (host: Entity): boolean =>
  host["runtime.connectionState"] === "connected" && !host["runtime.inMaintenanceMode"];

/** One datacenter's folders, clusters, hosts, datastores and networks, as they were when it was read. */
export class Site {
  readonly hosts: readonly Entity[];
  /** A standalone host is a cluster of its own. */
  readonly clusters: readonly Entity[];
  readonly datastores: readonly Entity[];
  /** Datastore clusters. */
  readonly #pods: readonly Entity[];
  readonly #entities: readonly Entity[];
  readonly #byId: ReadonlyMap<string, Entity>;

  private constructor(
    readonly datacenter: Ref,
    readonly vmFolder: Ref,
    readonly isStandalone: boolean,
    objects: readonly ManagedObject[],
  ) {
    this.#entities = decodeReadable(entityFields, objects).toSorted((a, b) =>
      compareNaturally(a.name, b.name),
    );
    this.#byId = new Map(this.#entities.map((entity) => [entity.ref.id, entity]));
    this.hosts = ofType(this.#entities, "HostSystem");
    this.clusters = ofType(this.#entities, "ClusterComputeResource", "ComputeResource");
    this.#pods = ofType(this.#entities, "StoragePod");
    this.datastores = ofType(this.#entities, "Datastore");
  }

  static async read(client: VsphereClient, name: string | undefined): Promise<Site> {
    const { rootFolder, about } = await client.services();
    const found = await client.readAll(rootFolder, { Datacenter: Object.keys(datacenterFields.shape) });
    const datacenter = pick(decodeReadable(datacenterFields, found), "datacenter", name);
    const objects = await client.readAll(datacenter.ref, SELECTION);
    return new Site(datacenter.ref, datacenter.vmFolder, about.apiType === "HostAgent", objects);
  }

  get(target: Ref | undefined): Entity | undefined {
    return this.#byId.get(target?.id ?? "");
  }

  /** Below the datacenter's VM folder, or below a cluster's root pool. Empty for those two themselves. */
  pathOf(target: Ref | undefined): string {
    const entity = this.get(target);
    if (!entity || entity.parent?.$ref !== entity.ref.$ref) return "";
    return [this.pathOf(entity.parent), entity.name].filter(Boolean).join("/");
  }

  hostsOf(cluster: Entity): Entity[] {
    return this.hosts.filter(({ parent }) => parent?.id === cluster.ref.id);
  }

  mounts(host: Entity, datastore: string | undefined): boolean {
    const pod = this.#pod(datastore);
    return host.datastore.some((each) =>
      pod ? this.get(each)?.parent?.id === pod.ref.id : this.get(each)?.name === datastore,
    );
  }

  hasNetwork(host: Entity, name: string | undefined): boolean {
    return host.network.some((each) => this.get(each)?.name === name);
  }

  /** Undefined if the user may not see it, or a pool on the way to it. */
  clusterOf(pool: Ref | undefined): Entity | undefined {
    const parent = this.get(pool)?.parent;
    return parent?.$ref === "ResourcePool" ? this.clusterOf(parent) : this.get(parent);
  }

  /** Without a cluster, among all that the user can see. A user who sees only one pool need not name it. */
  pool(cluster: Entity | undefined, path: string): Ref {
    const pools = ofType(this.#entities, "ResourcePool")
      .filter((pool) => !cluster || (this.clusterOf(pool.ref) ?? cluster) === cluster)
      .map((pool) => ({ ref: pool.ref, name: this.pathOf(pool.ref) || ROOT_POOL }));
    const root = pools.some(({ name }) => name === ROOT_POOL) ? ROOT_POOL : undefined;
    return pick(pools, "resource-pool", path || root).ref;
  }

  /** The folder at this path below the VM folder, or else the deepest of those above it that exists. */
  nearestFolder(path: string): { readonly ref: Ref; readonly exists: boolean } {
    const folders = ofType(this.#entities, "Folder");
    let folder = this.vmFolder;
    for (const name of path.split("/").filter(Boolean)) {
      const child = folders.find((each) => each.name === name && each.parent?.id === folder.id);
      if (!child) return { ref: folder, exists: false };
      folder = child.ref;
    }
    return { ref: folder, exists: true };
  }

  datastore(name: string | undefined, host?: Entity): Entity {
    const mounted = this.datastores.filter((datastore) => !host || includes(host.datastore, datastore));
    return pick(mounted, "datastore", name);
  }

  /** What a stack's `storage` names: a datastore, or a datastore cluster with those of its members that can take a disk. */
  storage(name: string | undefined, host?: Entity): Storage {
    const isPod = name?.startsWith(POD_PREFIX) && !this.datastores.some((each) => each.name === name);
    const pod =
      this.#pod(name) ??
      (isPod ? pick(this.#pods, "datastore-cluster", name?.slice(POD_PREFIX.length)) : undefined);
    if (!pod) {
      const datastore = this.datastore(name, host);
      return { name: datastore.name, members: [datastore] };
    }
    const [first, ...others] = this.datastores.filter(
      (each) => each.parent?.id === pod.ref.id && isUsable(each) && (!host || includes(host.datastore, each)),
    );
    if (first) return { name: pod.name, pod, members: [first, ...others] };
    const summary = `The datastore cluster "${pod.name}" has no datastore that ${host ? host.name : "a host"} can use.`;
    throw failure(
      "datastore-missing",
      summary,
      "Take one out of maintenance mode, or choose another storage.",
    );
  }

  podOf(datastore: string | undefined): Entity | undefined {
    if (this.#pods.length === 0) return undefined;
    const parent = this.datastores.find(({ name }) => name === datastore)?.parent;
    return this.#pods.find((pod) => pod.ref.id === parent?.id);
  }

  /** Without the prefix, a datastore of the same name comes first. */
  #pod(name: string | undefined): Entity | undefined {
    const pod = this.#pods.find((each) => name === each.name || name === POD_PREFIX + each.name);
    return pod && !this.datastores.some((each) => each.name === name) ? pod : undefined;
  }

  /** Port groups on different switches may share a name. The VM's host tells them apart, if anything does. */
  network(name: string | undefined, host?: Entity): Entity {
    const networks = ofType(this.#entities, "Network", "DistributedVirtualPortgroup");
    const onHost = networks.filter((network) => host && includes(host.network, network));
    return pick(onHost.some((network) => network.name === name) ? onHost : networks, "network", name);
  }

  portgroup(key: string): Entity | undefined {
    return this.#entities.find((entity) => entity.key === key);
  }
}
