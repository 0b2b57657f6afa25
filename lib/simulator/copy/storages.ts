import { z } from "zod";
import { groupBy } from "../../spec/group";
import { type Config, stateSchema, type Storage } from "../model/state";
import { splitList } from "../schema/field";
import { storageOf } from "../setup/world";
import { pathOf, type Reader, row } from "./reader";

const { shape } = stateSchema.shape.storages.element;

/** The nearest of the types that the simulator has. */
const STAND_INS: Readonly<Record<string, Storage["type"]>> = {
  cephfs: "nfs",
  glusterfs: "nfs",
  zfs: "zfspool",
};

const statusRows = z.array(
  z.looseObject({ format: z.tuple([z.unknown(), z.string()]).optional().catch(undefined) }),
);

/** A storage, and the bytes that it has free by node. */
export interface CopiedStorage {
  readonly storage: Storage;
  readonly free: ReadonlyMap<string, number>;
}

async function statusOn(reader: Reader, node: string): Promise<Config[]> {
  const path = pathOf("nodes", node, "storage");
  const listed = await reader.read(`the storages of ${node}`, path, statusRows, { format: "1" });
  return (listed ?? []).map(({ format, ...rest }) =>
    row.parse({ ...rest, node, format: format?.[1] ?? null }),
  );
}

function typeOf(reader: Reader, id: string, type: string, content: readonly string[]): Storage["type"] {
  const known = shape.type.safeParse(type).data;
  if (known) return known;
  const holdsFiles = content.some((each) => !["images", "rootdir", "none"].includes(each));
  const nearest = STAND_INS[type] ?? (holdsFiles ? "dir" : "lvmthin");
  reader.lacks(`the type of storage ${id}`, `the simulator has no "${type}", and takes it for "${nearest}"`);
  return nearest;
}

/** Only the named fields of a definition are taken, so no server, login or key reaches the copy. */
export async function copyStorages(
  reader: Reader,
  resources: readonly Config[],
  onlineNodes: readonly string[],
): Promise<CopiedStorage[]> {
  const [definitions, ...statuses] = await Promise.all([
    reader.list("the storages' settings", "/storage"),
    ...onlineNodes.map((node) => statusOn(reader, node)),
  ]);
  const enabled = statuses.flat().filter((status) => status.enabled !== "0");
  const listed = resources.filter(({ type }) => type === "storage");
  return [...groupBy([...listed, ...enabled], ({ storage = "" }) => storage)].map(([id, sightings]) => {
    const definition = definitions.find(({ storage }) => storage === id) ?? {};
    const active = enabled.filter((status) => status.storage === id && status.active !== "0");
    const seen = active[0] ?? sightings[0] ?? {};
    const content = splitList(seen.content ?? definition.content ?? "");
    const nodes = [...new Set(sightings.flatMap(({ node }) => node ?? []))];
    const storage = storageOf({
      id,
      type: typeOf(reader, id, seen.plugintype ?? seen.type ?? "", content),
      content,
      shared: seen.shared === "1",
      nodes,
      inactiveOn: nodes.filter(
        (node) => onlineNodes.includes(node) && !active.some((on) => on.node === node),
      ),
      format: shape.format.safeParse(seen.format).data,
      sparse: definition.sparse === "1",
      snapshotAsVolumeChain: definition["snapshot-as-volume-chain"] === "1",
    });
    return { storage, free: new Map(active.map(({ node = "", avail }) => [node, Number(avail) || 0])) };
  });
}
