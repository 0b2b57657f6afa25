import type { DriverOptions } from "../../kinds/guest/driver";
import type { ClusterSpec } from "../../spec/cluster";
import { connectProxmox, type ProxmoxClient } from "../client";
import { Catalog } from "../cluster/catalog";
import { VmReader } from "./read/reader";
import { SeedIndex } from "./read/seed-index";
import { Vmids } from "./read/vmids";

/** One run's connection to a cluster, and what it has learned of it. */
export interface DriverContext {
  readonly spec: ClusterSpec;
  readonly options: DriverOptions;
  readonly client: ProxmoxClient;
  readonly catalog: Catalog;
  readonly seeds: SeedIndex;
  readonly reader: VmReader;
  readonly vmids: Vmids;
}

export function openContext(spec: ClusterSpec, options: DriverOptions): DriverContext {
  const client = connectProxmox(spec.connection, options.env, { pace: options.pace });
  const catalog = new Catalog(client);
  const seeds = new SeedIndex(catalog);
  const reader = new VmReader(client, catalog, seeds, spec);
  return { spec, options, client, catalog, seeds, reader, vmids: new Vmids(client, catalog, reader, spec) };
}
