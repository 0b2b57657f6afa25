import { z } from "zod";
import type { BackupJob } from "../backup/jobs";
import type { Mapping } from "../hardware/state";
import type { Config, HaService, Pool, State, Vm } from "../model/state";
import { mapValues } from "../records";
import { type Release, splitList } from "../schema/field";
import { linesOf, only, pathOf, type Reader, row, rows, without } from "./reader";

/* What the cluster keeps for all its nodes. */

export async function copyOptions(reader: Reader): Promise<Config> {
  const all = (await reader.read("the datacenter's options", "/cluster/options", row)) ?? {};
  // Others can hold secrets, as `http_proxy` does.
  const used = only(all, "next-id", "tag-style", "user-tag-access", "registered-tags", "mac_prefix");
  return mapValues(used, (value) => linesOf(value).join(";"));
}

const poolReply = z.array(z.object({ members: rows.default([]) }));

export async function copyPools(reader: Reader): Promise<Pool[]> {
  const copy = async ({ poolid: id = "", comment }: Config): Promise<Pool> => {
    const params = { poolid: id, type: "storage" };
    const [pool] = (await reader.read(`the storages of pool ${id}`, "/pools", poolReply, params)) ?? [];
    return { id, comment, storages: pool?.members.flatMap(({ storage }) => storage ?? []) ?? [] };
  };
  return Promise.all((await reader.list("the pools", "/pools")).map(copy));
}

export async function copyMappings(reader: Reader): Promise<Mapping[]> {
  const lists = (["pci", "usb", "dir"] as const).map(async (kind) =>
    (await reader.list("the mappings", pathOf("cluster", "mapping", kind))).map(
      ({ id = "", map, ...rest }) => ({
        kind,
        id,
        map: linesOf(map),
        options: without(rest, "type", "checks"),
      }),
    ),
  );
  return (await Promise.all(lists)).flat();
}

export async function copyBackupJobs(reader: Reader): Promise<BackupJob[]> {
  return (await reader.list("the backup jobs", "/cluster/backup")).map(
    ({ id = "", "exclude-path": paths, ...rest }) => ({
      id,
      options: without(rest, "type", "next-run"),
      excludedPaths: linesOf(paths),
    }),
  );
}

/** Adds each job's target to its guest. */
export async function copyReplication(reader: Reader, guests: ReadonlyMap<number, Vm>): Promise<void> {
  for (const { guest: vmid, target } of await reader.list("the replication jobs", "/cluster/replication")) {
    const guest = guests.get(Number(vmid));
    if (guest && target) guest.replicatedTo = [...(guest.replicatedTo ?? []), target];
  }
}

const vmidOf = (sid: string): number => Number(sid.replace(/.*:/, ""));

/** Settled as it is now, so that the simulator's manager has nothing to catch up on. */
function serviceOf({ vmid, node, power }: Vm, haState: string | undefined): HaService {
  const running = power !== "stopped";
  if (haState === "error") return { vmid, node, state: haState };
  return { vmid, node, state: running || haState === "started" ? "started" : "stopped", running };
}

/** Also gives each guest that is a resource its options. `listing` is the cluster's resources. */
export async function copyHa(
  reader: Reader,
  release: Release,
  guests: ReadonlyMap<number, Vm>,
  listing: readonly Config[],
): Promise<State["ha"]> {
  const [resources, rules, groups] = await Promise.all([
    reader.list("the HA resources", "/cluster/ha/resources"),
    release === 9 ? reader.list("the HA rules", "/cluster/ha/rules") : [],
    release === 8 ? reader.list("the HA groups", "/cluster/ha/groups") : [],
  ]);
  const states = new Map(listing.map(({ vmid, hastate }) => [Number(vmid), hastate]));
  const services: HaService[] = [];
  for (const { sid = "", ...options } of resources) {
    const guest = guests.get(vmidOf(sid));
    if (!guest) continue;
    guest.ha = without(options, "type");
    if (options.state !== "ignored") services.push(serviceOf(guest, states.get(guest.vmid)));
  }
  return {
    services,
    commands: [],
    rules: rules.map(({ rule: id = "", resources: sids = "", ...rest }) => ({
      id,
      vmids: splitList(sids).map(vmidOf),
      options: without(rest, "type", "order", "errors"),
    })),
    groups: Object.fromEntries(groups.map(({ group = "", ...rest }) => [group, without(rest, "type")])),
  };
}
