import { z } from "zod";
import type { Diagnostic } from "../../spec/diagnostic";
import { ROOT } from "../access/accounts";
import { releaseOf } from "../model/cluster";
import { type Config, type State, stateSchema } from "../model/state";
import { StateFile } from "../setup/state-file";
import { completeWorld, emptyState } from "../setup/world";
import { copyAccess } from "./access";
import { copyBackupJobs, copyHa, copyMappings, copyOptions, copyPools, copyReplication } from "./datacenter";
import { copyFirewall } from "./firewall";
import { copyGuests } from "./guests";
import { copyNode } from "./nodes";
import { pathOf, Reader, rows, type Source } from "./reader";
import { copyStorages } from "./storages";
import { copyVolumes, hostDisksOf, namedVolumes } from "./volumes";

export interface ClusterCopy {
  readonly counts: Readonly<Record<"node" | "storage" | "VM" | "container" | "volume", number>>;
  /** What it lacks, and why. */
  readonly warnings: readonly Diagnostic[];
  /** As a state file of the simulator. */
  save(path: string): void;
}

/** The lists that are silently cut short for a login without any of these privileges. */
const FILTERED = [
  ["guests", "/vms", "VM.Audit"],
  ["storages", "/storage", "Datastore.Audit", "Datastore.AllocateSpace"],
  ["bridges", "/sdn", "SDN.Audit", "SDN.Use"],
  ["pools", "/pool", "Pool.Audit"],
  ["mappings", "/mapping", "Mapping.Audit", "Mapping.Use", "Mapping.Modify"],
  ["users and grants", "/access", "Sys.Audit"],
] as const;

const versionReply = z.object({ release: z.string(), version: z.string(), repoid: z.string().default("") });

async function noteHidden(reader: Reader): Promise<void> {
  for (const [things, path, ...privileges] of FILTERED) {
    if (await reader.may(path, ...privileges)) continue;
    reader.lacks(`any ${things} that this login cannot see`, `it lacks ${privileges[0]} on ${path}`);
  }
}

async function customCpuModels(reader: Reader, node: string | undefined): Promise<string[]> {
  if (node === undefined) return [];
  const models = await reader.list("the CPU models", pathOf("nodes", node, "capabilities", "qemu", "cpu"));
  return models.flatMap(({ name = "" }) => /^custom-(.+)/.exec(name)?.[1] ?? []);
}

/** Reads a cluster into a world for the simulator. A guest's firewall is read only if it is wanted. */
export async function copyCluster(
  source: Source,
  wantsFirewall: (vmid: number, config: Config) => boolean,
): Promise<ClusterCopy> {
  const reader = new Reader(source);
  const version = await source.get("/version", versionReply);
  const release = releaseOf(version);
  const blank = emptyState(completeWorld({ tokenId: `${ROOT}!simulator` }));
  const [resources, members, vnets, mappings, seesAllDisks] = await Promise.all([
    source.get("/cluster/resources", rows),
    reader.list("the cluster's name and quorum", "/cluster/status"),
    reader.list("the VNets", "/cluster/sdn/vnets"),
    copyMappings(reader),
    reader.may("/storage", "Datastore.Allocate"),
    noteHidden(reader),
  ]);
  const nodes = await Promise.all(
    resources
      .filter(({ type }) => type === "node")
      .map((listed) => copyNode(reader, listed, { members, vnets, mappings })),
  );
  const online = nodes.flatMap((node) => (node.online ? node.name : []));
  const [guests, storages] = await Promise.all([
    copyGuests(reader, resources, online),
    copyStorages(reader, resources, online),
  ]);

  const byVmid = new Map(guests.map((guest) => [guest.vmid, guest]));
  const named = namedVolumes(reader, guests);
  // A clone gets its template's firewall.
  const guarded = guests.filter(
    ({ vmid, node, config }) =>
      online.includes(node) && (config.template === "1" || wantsFirewall(vmid, config)),
  );
  const [volumes, firewall, ha, access, realms, pools, backupJobs, options, cpuModels] = await Promise.all([
    Promise.all(storages.map((storage) => copyVolumes(reader, storage, named, seesAllDisks))),
    copyFirewall(reader, guarded),
    copyHa(reader, release, byVmid, resources),
    copyAccess(reader, release, blank.credentials),
    reader.list("the realms", "/access/domains"),
    copyPools(reader),
    copyBackupJobs(reader),
    copyOptions(reader),
    customCpuModels(reader, online[0]),
    copyReplication(reader, byVmid),
  ]);
  const whole = members.find(({ type }) => type === "cluster");
  const state = stateSchema.parse({
    ...blank,
    name: whole?.name ?? blank.name,
    quorate: whole?.quorate !== "0",
    proxmox: version,
    nodes,
    storages: storages.map(({ storage }) => storage),
    volumes: volumes.flat(),
    vms: guests.filter(({ type }) => type !== "lxc"),
    containers: guests.filter(({ type }) => type === "lxc"),
    hostDisks: hostDisksOf(named),
    realms: realms.flatMap(({ realm }) => realm ?? []),
    mappings,
    firewall,
    ha,
    access,
    pools,
    backupJobs,
    options,
    cpuModels,
  } satisfies State);
  return {
    counts: {
      node: nodes.length,
      storage: storages.length,
      VM: state.vms.length,
      container: state.containers.length,
      volume: state.volumes.length,
    },
    warnings: reader.warnings(),
    save: (path) => new StateFile(path).save(state),
  };
}
