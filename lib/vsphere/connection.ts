import type { Connection, DriverOptions } from "../engine/driver";
import { vmsOf } from "../kinds/guest/spec";
import type { ClusterSpec } from "../spec/cluster";
import type { Environment } from "../spec/secret";
import { VsphereClient } from "./client/client";
import { findUses } from "./vm/holders";
import { VmReader } from "./vm/read/reader";

export interface VsphereConnection extends Connection {
  readonly spec: ClusterSpec;
  readonly env: Environment;
  readonly reader: VmReader;
  readonly runProgram: DriverOptions["runProgram"];
}

export function openConnection(
  spec: ClusterSpec,
  { env, pace, runProgram }: DriverOptions,
): VsphereConnection {
  const client = new VsphereClient(spec.connection, env, { pace });
  const datacenter = spec.connection.datacenter ?? (env.VSPHERE_DATACENTER || undefined);
  const reader = new VmReader(
    client,
    datacenter,
    vmsOf(spec).some(({ tags = [] }) => tags.length > 0),
  );
  const { endpoint } = client;
  return {
    spec,
    env,
    reader,
    runProgram,
    endpoint,
    identify: async () => {
      // An ESXi host has no id of its own.
      const { instanceUuid } = (await client.services()).about;
      return { endpoint, marks: instanceUuid ? [instanceUuid] : [] };
    },
    findUses: (targets, skip) => findUses(reader, targets, skip),
    findOrphans: async () => (await import("./vm/orphans")).findOrphans(reader),
    pause: (milliseconds) => client.pause(milliseconds),
    close: () => client.close(),
  };
}
