import type { Connection, DriverOptions } from "../engine/driver";
import type { ResourcePlan } from "../engine/plan";
import type { ClusterSpec } from "../spec/cluster";
import { Archives } from "./backup/archives";
import { connectProxmox, type ProxmoxClient } from "./client/client";
import { Catalog } from "./cluster/catalog";
import { nodesReply } from "./cluster/replies";
import { UserSearch } from "./cluster/users";
import { SectionFile } from "./sections/file";

const RULE_FORMAT = {
  path: "/cluster/ha/rules",
  idField: "rule",
  commentField: "comment",
  derived: ["order", "errors"],
};

/** One run's connection to a cluster, and what it has learned of the cluster as a whole. */
export interface ProxmoxConnection extends Connection {
  readonly spec: ClusterSpec;
  readonly options: DriverOptions;
  readonly client: ProxmoxClient;
  readonly catalog: Catalog;
  readonly archives: Archives;
  readonly haRules: SectionFile;
  /** The plans of every kind, since a move or a destroy must fit the others. */
  readonly run: { plans: readonly ResourcePlan[] };
}

export function openConnection(spec: ClusterSpec, options: DriverOptions): ProxmoxConnection {
  const client = connectProxmox(spec.connection, options.env, { pace: options.pace });
  const catalog = new Catalog(client);
  const users = new UserSearch(client, catalog);
  const archives = new Archives({ client, catalog, spec });
  const run: ProxmoxConnection["run"] = { plans: [] };
  const { endpoint } = client;
  return {
    spec,
    options,
    client,
    catalog,
    archives,
    haRules: new SectionFile(client, RULE_FORMAT),
    run,
    endpoint,
    isRehearsal: options.isRehearsal,
    identify: async () => {
      const nodes = await client.get("/nodes", nodesReply);
      const marks = nodes.map(({ node, ssl_fingerprint: mark }) => `${node} ${mark ?? ""}`).toSorted();
      return { endpoint, marks };
    },
    forget: () => {
      catalog.reservedIds.clear();
      archives.forget();
    },
    foresee: (plans) => void (run.plans = plans),
    findUses: (targets, skip) => users.find(targets, skip),
    findOrphans: async () =>
      new (await import("./cluster/orphans")).OrphanFinder({ client, catalog, users }).find(),
    pause: (milliseconds) => client.pause(milliseconds),
    close: () => client.close(),
  };
}
