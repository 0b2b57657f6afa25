import type { ProxmoxConnection } from "../connection";
import { decodeVm } from "./codec/vm";
import { type Dialect, VmReader } from "./read/reader";
import { SeedIndex } from "./read/seed-index";
import { Vmids } from "./read/vmids";

/** A connection, and what it has learned of the VMs, or of the containers. */
export interface DriverContext extends ProxmoxConnection {
  readonly dialect: Dialect;
  readonly seeds: SeedIndex;
  readonly reader: VmReader;
  readonly vmids: Vmids;
}

export function openContext(
  connection: ProxmoxConnection,
  dialect: Dialect = { decode: decodeVm },
): DriverContext {
  const { client, catalog, spec } = connection;
  const seeds = new SeedIndex(catalog);
  const reader = new VmReader(client, catalog, seeds, spec, dialect);
  const vmids = new Vmids(client, catalog, reader, spec, connection, dialect);
  return { ...connection, dialect, seeds, reader, vmids };
}
