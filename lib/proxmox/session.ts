import type { DriverOptions } from "../apply/driver";
import type { ClusterSpec } from "../spec/cluster";
import { connectProxmox, type ProxmoxClient } from "./client";
import { Catalog } from "./read/catalog";
import { VmReader } from "./read/reader";
import { SeedShelf } from "./read/seed-shelf";
import { Vmids } from "./read/vmids";

/** One run's connection to a cluster, and what it has learned of it. */
export interface Session {
  readonly spec: ClusterSpec;
  readonly options: DriverOptions;
  readonly client: ProxmoxClient;
  readonly catalog: Catalog;
  readonly seeds: SeedShelf;
  readonly reader: VmReader;
  readonly vmids: Vmids;
}

export function openSession(spec: ClusterSpec, options: DriverOptions): Session {
  const client = connectProxmox(spec.connection, options.env, { pace: options.pace });
  const catalog = new Catalog(client);
  const seeds = new SeedShelf(catalog);
  const reader = new VmReader(client, catalog, seeds, spec);
  return { spec, options, client, catalog, seeds, reader, vmids: new Vmids(client, catalog, reader, spec) };
}
