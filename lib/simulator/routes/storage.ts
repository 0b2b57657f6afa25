import { complaintOf, fail, reject } from "../errors";
import { startTask, type Call } from "../model/call";
import type { Storage, Volume } from "../model/state";
import { PLUGINS } from "../model/storage-plugins";
import { spaceOf, type Store } from "../model/store";
import { splitVolid, volidOf } from "../model/volume-name";
import { flag, integer, matching, oneOf, required, text, type Shape } from "../schema/field";
import * as formats from "../schema/formats";
import { parseSize } from "../schema/size";
import { checkVolumeAccess } from "../vm/permissions";
import { digestOfJson, route, type Route } from "./route";

const MAY_LOOK = ["Datastore.Audit", "Datastore.AllocateSpace"];

const ALLOCATE: Shape = {
  vmid: required(formats.vmid),
  filename: required(text),
  size: required(matching(/^\d+[MG]?$/)),
  format: oneOf("raw qcow2 subvol vmdk"),
};

export function visibleStores({ cluster, caller }: Call, node: string): Store[] {
  return cluster.storages
    .allOn(node)
    .filter(({ storage }) => caller.may(`/storage/${storage.id}`, ...MAY_LOOK));
}

/** The storage in the path, on which the caller needs any one of `privileges`. */
export function storeOf({ cluster, caller, node, params }: Call, ...privileges: string[]): Store {
  caller.needs(`/storage/${params.text("storage")}`, ...privileges);
  return cluster.storages.on(node, params.text("storage"));
}

function definitionOf({ cluster }: Call, { id, type, content, shared, nodes }: Storage): object {
  return {
    storage: id,
    type,
    content: content.join(","),
    nodes: nodes?.join(","),
    digest: digestOfJson([...cluster.storages.definitions]),
    ...PLUGINS[type].definition(id),
    ...(shared && { shared: 1 }),
  };
}

function statusOf({ storage, used }: Store): object {
  const { type, content, shared, capacity } = storage;
  return {
    type,
    content: content.join(","),
    shared: Number(shared),
    active: 1,
    enabled: 1,
    total: capacity,
    used,
    avail: Math.max(0, capacity - used),
  };
}

function listStorages(call: Call): object[] {
  const { params } = call;
  const contents = params.list("content");
  return visibleStores(call, call.node)
    .filter(({ storage }) => params.selects("storage", storage.id))
    .filter(({ storage }) => contents.length === 0 || contents.some((type) => storage.content.includes(type)))
    .map((store) => ({
      ...statusOf(store),
      storage: store.storage.id,
      used_fraction: store.used / store.storage.capacity,
    }));
}

function readStatus(call: Call): object {
  if (!call.cluster.storages.definitions.has(call.params.text("storage")))
    reject("storage", "No such storage.");
  return statusOf(storeOf(call, ...MAY_LOOK));
}

function rowOf(store: Store, volume: Volume): object {
  const { content, format, owner } = store.parse(volume.name);
  const row = { volid: volidOf(volume), content, format, ctime: volume.ctime, size: spaceOf(volume) };
  return owner === undefined ? row : { ...row, vmid: owner, ...store.plugin.diskRow?.(volume) };
}

/** Silently leaves out what the caller may not use, and what the storage is not set to hold. */
function listContent(call: Call): object[] {
  const store = storeOf(call, ...MAY_LOOK);
  const wanted = call.params.get("content");
  const vmid = call.params.number("vmid");
  const isNarrow = vmid !== undefined || (wanted !== undefined && wanted !== "images");
  return (isNarrow ? store.ownedBy(vmid) : store.all())
    .filter((volume) => {
      const { content } = store.parse(volume.name);
      if ((wanted ?? content) !== content || !store.storage.content.includes(content)) return false;
      return complaintOf(() => checkVolumeAccess(call, volidOf(volume))) === undefined;
    })
    .map((volume) => rowOf(store, volume));
}

function allocate(call: Call): string {
  const { params } = call;
  const store = storeOf(call, "Datastore.AllocateSpace");
  const owner = Number(params.text("vmid"));
  const size = parseSize(params.text("size").replace(/\d$/, "$&K")) ?? 0;
  const named = store.plugin.requested(params.text("filename"), owner, params.get("format"));
  return volidOf(store.allocate({ ...named, owner, size }));
}

/** The path holds either a whole volume id or just the name. */
function volidInPath({ params }: Call): string {
  const volume = params.text("volume");
  const storage = splitVolid(volume)?.storage;
  if (storage === undefined) return `${params.text("storage")}:${volume}`;
  if (storage !== params.text("storage"))
    reject("volume", `storage ID mismatch (${storage} != ${params.text("storage")})`);
  return volume;
}

function readVolume(call: Call): object {
  const volid = volidInPath(call);
  checkVolumeAccess(call, volid);
  const location = call.cluster.storages.locate(call.node, volid);
  if (!location?.volume) fail(`volume_size_info on '${volid}' failed - no format`);
  return {
    format: location.format,
    path: location.store.pathOf(location.name),
    size: location.volume.size,
    used: 0,
  };
}

/** Does not look at whether a VM uses the volume. */
function deleteVolume(call: Call): string {
  const { cluster, node } = call;
  const store = storeOf(call, "Datastore.Allocate");
  const volid = volidInPath(call);
  const owner = cluster.storages.locate(node, volid)?.owner;
  return startTask(call, {
    type: "imgdel",
    id: owner === undefined ? store.storage.id : `${owner}@${store.storage.id}`,
    finish() {
      if (!store.plugin.holdsFiles) cluster.storages.existing(node, volid);
      cluster.storages.free(node, volid);
    },
  });
}

export const storageRoutes: readonly Route[] = [
  route("GET /storage", {}, (call) =>
    [...call.cluster.storages.definitions.values()]
      .filter(({ id }) => call.caller.may(`/storage/${id}`, ...MAY_LOOK))
      .map((storage) => definitionOf(call, storage)),
  ),
  route("GET /storage/{storage}", {}, (call) => {
    call.caller.needs(`/storage/${call.params.text("storage")}`, "Datastore.Allocate");
    return definitionOf(call, call.cluster.storages.get(call.params.text("storage")));
  }),
  route(
    "GET /nodes/{node}/storage",
    { content: text, storage: formats.storageId, enabled: flag, format: flag },
    listStorages,
  ),
  route("GET /nodes/{node}/storage/{storage}/status", {}, readStatus),
  route("GET /nodes/{node}/storage/{storage}/content", { content: text, vmid: formats.vmid }, listContent),
  route("POST /nodes/{node}/storage/{storage}/content", ALLOCATE, allocate),
  route("GET /nodes/{node}/storage/{storage}/content/{volume*}", {}, readVolume),
  route("DELETE /nodes/{node}/storage/{storage}/content/{volume*}", { delay: integer(1, 30) }, deleteVolume),
];
