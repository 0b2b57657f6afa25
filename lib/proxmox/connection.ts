import type { Connection, DriverOptions } from "../engine/driver";
import type { ClusterSpec } from "../spec/cluster";
import { connectProxmox, type ProxmoxClient } from "./client/client";
import { Catalog } from "./cluster/catalog";
import { nodesReply } from "./cluster/replies";
import { UserSearch } from "./cluster/users";

/** One run's connection to a cluster, and what it has learned of the cluster as a whole. */
export interface ProxmoxConnection extends Connection {
  readonly spec: ClusterSpec;
  readonly options: DriverOptions;
  readonly client: ProxmoxClient;
  readonly catalog: Catalog;
}

export function openConnection(spec: ClusterSpec, options: DriverOptions): ProxmoxConnection {
  const client = connectProxmox(spec.connection, options.env, { pace: options.pace });
  const catalog = new Catalog(client);
  const users = new UserSearch(client, catalog);
  const { endpoint } = client;
  return {
    spec,
    options,
    client,
    catalog,
    endpoint,
    identify: async () => {
      const nodes = await client.get("/nodes", nodesReply);
      const marks = nodes.map(({ node, ssl_fingerprint: mark }) => `${node} ${mark ?? ""}`).toSorted();
      return { endpoint, marks };
    },
    forget: () => catalog.reservedIds.clear(),
    findUses: (targets, skip) => users.find(targets, skip),
    pause: (milliseconds) => client.pause(milliseconds),
    close: () => client.close(),
  };
}
