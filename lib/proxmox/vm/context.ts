import type { ProxmoxConnection } from "../connection";
import { VmReader } from "./read/reader";
import { SeedIndex } from "./read/seed-index";
import { Vmids } from "./read/vmids";

/** A connection, and what it has learned of the VMs. */
export interface DriverContext extends ProxmoxConnection {
  readonly seeds: SeedIndex;
  readonly reader: VmReader;
  readonly vmids: Vmids;
}

export function openContext(connection: ProxmoxConnection): DriverContext {
  const { client, catalog, spec } = connection;
  const seeds = new SeedIndex(catalog);
  const reader = new VmReader(client, catalog, seeds, spec);
  return { ...connection, seeds, reader, vmids: new Vmids(client, catalog, reader, spec, connection) };
}
