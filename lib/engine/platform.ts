import { FIRST_KIND } from "../slots/lock";
import type { ClusterSpec } from "../spec/cluster";
import type { KindName } from "../spec/codes";
import type { PlatformParser } from "../spec/parse-cluster";
import { runDeferred } from "../spec/secret";
import type { Connection, DriverOptions, KindDriver } from "./driver";
import type { Kind } from "./kind";

/** One line of a platform's registry. */
export interface KindEntry<Link extends Connection = Connection> {
  readonly kind: Kind;
  /** Whether what the kinds in use have observed shows one of the owner's. It is then looked at, even if the lock is lost. */
  isInSight?(connection: Link): boolean;
  /** Loads its driver. */
  drive(connection: Link): Promise<KindDriver>;
}

export interface Platform<Link extends Connection = Connection> extends PlatformParser {
  /** Its construct, and the id that an imported stack gives that. */
  readonly construct: { readonly name: string; readonly id: string };
  /** The environment variables that name an endpoint of it. */
  readonly endpointVariables: readonly string[];
  /** Each comes after the kinds that its props can name, since they are planned in this order. */
  readonly kinds: readonly KindEntry<Link>[];
  /** Checks the settings. No request is made until the connection is used. */
  connect(spec: ClusterSpec, options: DriverOptions): Promise<Link>;
}

export interface DrivenKind {
  readonly kind: Kind;
  readonly driver: KindDriver;
}

/** A connection to one cluster, with a driver for each kind that is in use. */
export interface Driver {
  readonly platform: Platform;
  readonly connection: Connection;
  /** Those that have been loaded. `FIRST_KIND` always is. */
  readonly kinds: readonly DrivenKind[];
  load(name: KindName): Promise<DrivenKind>;
  /** Runs the commands of the Secrets that checks have put off. Returns whether there were any. */
  fetchSecrets(): Promise<boolean>;
  close(): Promise<void>;
}

export function kindIn<Entry extends { readonly kind: Kind }>(
  entries: readonly Entry[],
  name: string,
): Entry {
  const entry = entries.find(({ kind }) => kind.name === name);
  if (entry) return entry;
  throw new Error(`The platform has no kind "${name}"`);
}

export async function openDriver(
  platform: Platform,
  spec: ClusterSpec,
  options: DriverOptions,
): Promise<Driver> {
  const connection = await platform.connect(spec, options);
  const kinds: DrivenKind[] = [];
  const loads = new Map<KindName, Promise<DrivenKind>>();
  const drive = async (entry: KindEntry): Promise<DrivenKind> => {
    const driven = { kind: entry.kind, driver: await entry.drive(connection) };
    kinds.push(driven);
    return driven;
  };
  const load = (name: KindName): Promise<DrivenKind> => {
    const loading = loads.get(name) ?? drive(kindIn(platform.kinds, name));
    loads.set(name, loading);
    return loading;
  };
  await load(FIRST_KIND);
  const close = async (): Promise<void> => {
    for (const { driver } of kinds) await driver.close?.();
    await connection.close();
  };
  return { platform, connection, kinds, load, fetchSecrets: () => runDeferred(options.env), close };
}
