import { complaintOf, fail, reject } from "../errors";
import { startTask, type Call } from "../model/call";
import type { Storage, Volume } from "../model/state";
import { pluginOf } from "../model/storage-plugins";
import { isActiveOn, isOnNode } from "../model/storages";
import { spaceOf, type Store } from "../model/store";
import { backupOwnerOf, splitVolid, volidOf } from "../model/volume-name";
import { each } from "../records";
import { flag, integer, matching, oneOf, required, text, type Shape } from "../schema/field";
import * as formats from "../schema/formats";
import { KIB, parseSize } from "../schema/size";
import { isRunning } from "../vm/config";
import { checkVolumeAccess } from "../vm/permissions";
import { digestOfJson, route, type Route } from "./route";

const MAY_LOOK = ["Datastore.Audit", "Datastore.AllocateSpace"];

const ZFS_LIMIT_SECONDS = 10;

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
  return cluster.storages.active(node, params.text("storage"));
}

function definitionOf({ cluster }: Call, storage: Storage): object {
  const { id, type, content, shared, nodes, format } = storage;
  return {
    storage: id,
    type,
    content: content.join(","),
    nodes: nodes?.join(","),
    format,
    digest: digestOfJson([...cluster.storages.definitions]),
    ...pluginOf(storage).definition(id),
    ...(shared && { shared: 1 }),
    ...(storage.sparse && { sparse: 1 }),
    ...(storage.snapshotAsVolumeChain && { "snapshot-as-volume-chain": 1 }),
  };
}

function statusOf(
  { cluster, node }: Call,
  storage: Storage,
): Record<string, unknown> & Record<"total" | "used", number> {
  const { id, type, content, shared } = storage;
  const isActive = isActiveOn(storage, node);
  const total = isActive ? cluster.storages.on(node, id).capacity : 0;
  const used = isActive ? cluster.storages.on(node, id).used : 0;
  return {
    type,
    content: content.join(","),
    shared: Number(shared),
    active: Number(isActive),
    enabled: Number(isOnNode(storage, node)),
    total,
    used,
    avail: Math.max(0, total - used),
  };
}

/** Containers' `subvol` is listed, though no VM can use it. */
function formatsOf({ cluster }: Call, { storage, plugin, defaultFormat }: Store): object {
  const subvol = ["dir", "btrfs", "zfspool"].includes(storage.type) ? ["subvol"] : [];
  const supported = [...plugin.formats, ...subvol].toSorted();
  return {
    format: [each(supported, 1), defaultFormat],
    ...(cluster.release === 9 && { formats: { supported, default: defaultFormat } }),
  };
}

const visibleStorages = ({ cluster, caller }: Call): Storage[] =>
  cluster.storages.shuffled().filter(({ id }) => caller.may(`/storage/${id}`, ...MAY_LOOK));

/** Without `content` or `target`, it also lists those that are meant for other nodes. */
function listStorages(call: Call): object[] {
  const { cluster, node, params } = call;
  const contents = params.list("content");
  const target = params.get("target") ?? node;
  const holdsContent = (storage: Storage): boolean =>
    isOnNode(storage, node) && contents.some((type) => storage.content.includes(type));
  const isSharedWithTarget = (storage: Storage): boolean =>
    storage.shared && isOnNode(storage, node) && isOnNode(storage, target);
  return visibleStorages(call)
    .filter(({ id }) => params.selects("storage", id))
    .filter((storage) => contents.length === 0 || holdsContent(storage))
    .filter((storage) => target === node || isSharedWithTarget(storage))
    .map((storage) => {
      const status = statusOf(call, storage);
      const showsFormats = params.flag("format") && isOnNode(storage, node);
      return {
        ...status,
        storage: storage.id,
        used_fraction: status.total > 0 ? status.used / status.total : undefined,
        ...(showsFormats && formatsOf(call, cluster.storages.on(node, storage.id))),
      };
    });
}

function readStatus(call: Call): object {
  const id = call.params.text("storage");
  const storage = call.cluster.storages.definitions.get(id) ?? reject("storage", "No such storage.");
  call.caller.needs(`/storage/${id}`, ...MAY_LOOK);
  return statusOf(call, storage);
}

/** A disk counts as `rootdir` for as long as a container has its owner's id. */
function contentOf({ cluster }: Call, store: Store, volume: Volume): string {
  const { content, owner } = store.parse(volume.name);
  return owner !== undefined && cluster.containers.has(owner) ? "rootdir" : content;
}

const backupFields = ({ name, backup }: Volume): object => ({
  vmid: backupOwnerOf(name),
  subtype: /vzdump-(lxc|qemu)-/.exec(name)?.[1] ?? "unknown",
  notes: backup?.notes?.split("\n")[0],
  protected: backup?.isProtected ? 1 : undefined,
});

function rowOf(call: Call, store: Store, volume: Volume): object {
  const { format, owner } = store.parse(volume.name);
  const content = contentOf(call, store, volume);
  const row = { volid: volidOf(volume), content, format, ctime: volume.ctime, size: spaceOf(volume) };
  if (owner === undefined) return content === "backup" ? { ...row, ...backupFields(volume) } : row;
  const vm = call.cluster.findVm(call.node, owner);
  return { ...row, vmid: owner, ...store.plugin.diskRow?.(volume, vm !== undefined && isRunning(vm)) };
}

/** `vmid` narrows the disks and backups and hides ISOs, but not the files for import or the snippets. */
function volumesFor(store: Store, vmid: number | undefined, content = "images"): Volume[] {
  if (vmid === undefined)
    return ["images", "rootdir"].includes(content) ? store.all() : store.ownedBy(undefined);
  const isListed = ({ name }: Volume): boolean =>
    /^(import|snippets)\//.test(name) || backupOwnerOf(name) === vmid;
  return [...store.ownedBy(vmid), ...store.ownedBy(undefined).filter(isListed)];
}

/** A directory opens only the disks that are asked for. The others list their whole pool, whatever the vmid. */
function meetDeletion({ cluster, params }: Call, { plugin, storage }: Store): void {
  const listsDisks = ["images", "rootdir"].some(
    (type) => params.selects("content", type) && storage.content.includes(type),
  );
  const looksAtOthers = listsDisks && !(plugin.holdsFiles && params.get("vmid"));
  if (looksAtOthers && plugin.vanished && cluster.storages.disturbedListings.strikes(storage.id))
    fail(plugin.vanished(storage.id));
}

/** Silently leaves out what the caller may not use, and what the storage is not set to hold. */
function listContent(call: Call): object[] {
  const store = storeOf(call, ...MAY_LOOK);
  meetDeletion(call, store);
  const wanted = call.params.get("content");
  const vmid = call.params.number("vmid");
  return volumesFor(store, vmid, wanted)
    .filter((volume) => {
      const content = contentOf(call, store, volume);
      if ((wanted ?? content) !== content || !store.storage.content.includes(content)) return false;
      return complaintOf(() => checkVolumeAccess(call, volidOf(volume))) === undefined;
    })
    .map((volume) => rowOf(call, store, volume));
}

async function allocate(call: Call): Promise<string> {
  const { cluster, params } = call;
  const store = storeOf(call, "Datastore.AllocateSpace");
  const owner = Number(params.text("vmid"));
  const size = parseSize(params.text("size").replace(/\d$/, "$&K")) ?? 0;
  const filename = params.text("filename");
  const asked = params.get("format");
  const format = /\.(raw|qcow2|vmdk)$/.exec(filename)?.[1] ?? asked;
  if (asked && asked !== format) reject("format", `different storage formats (${asked} != ${format})`);
  const volume = store.allocateNamed(filename, { owner, format, size });
  const { id, sparse } = store.storage;
  if (!cluster.storages.slowCommands.strikes(id)) return volidOf(volume);

  // Outside a task, Proxmox gives up on a ZFS command, and the kernel finishes it all the same.
  await cluster.tasks.pause(cluster.scaledMs(ZFS_LIMIT_SECONDS) + cluster.storages.locks.collectOwedMs());
  const command = `zfs create ${sparse ? "-s " : ""}-V ${volume.size / KIB}k ${id}/${volume.name}`;
  return fail(`command '${command}' failed: got timeout`);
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
  if (!location?.volume)
    fail(
      location?.store.plugin.missing?.(location.name) ?? `volume_size_info on '${volid}' failed - no format`,
    );
  return {
    format: ["iso", "vztmpl", "backup"].includes(location.content) ? "raw" : location.format,
    notes: location.volume.backup?.notes,
    protected: location.volume.backup?.isProtected ? 1 : undefined,
    path: location.store.pathOf(location.name),
    size: location.volume.size,
    used: 0,
  };
}

function annotateVolume(call: Call): void {
  const { cluster, node, params } = call;
  const volid = volidInPath(call);
  checkVolumeAccess(call, volid);
  const notes = params.get("notes");
  if (cluster.storages.locate(node, volid)?.content !== "backup") {
    if (notes !== undefined) fail("only backups can have notes");
    if (params.get("protected")) fail("only backups support attribute 'protected'");
    return;
  }
  const backup = (cluster.storages.existing(node, volid).volume.backup ??= { config: {}, contents: {} });
  if (notes !== undefined) backup.notes = notes || undefined;
  if (params.get("protected")) backup.isProtected = params.flag("protected");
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
  route("GET /storage", {}, (call) => visibleStorages(call).map((storage) => definitionOf(call, storage))),
  route("GET /storage/{storage}", {}, (call) => {
    call.caller.needs(`/storage/${call.params.text("storage")}`, "Datastore.Allocate");
    return definitionOf(call, call.cluster.storages.get(call.params.text("storage")));
  }),
  route(
    "GET /nodes/{node}/storage",
    { content: text, storage: formats.storageId, enabled: flag, format: flag, target: formats.nodeName },
    listStorages,
  ),
  route("GET /nodes/{node}/storage/{storage}/status", {}, readStatus),
  route("GET /nodes/{node}/storage/{storage}/content", { content: text, vmid: formats.vmid }, listContent),
  route("POST /nodes/{node}/storage/{storage}/content", ALLOCATE, allocate),
  route("GET /nodes/{node}/storage/{storage}/content/{volume*}", {}, readVolume),
  route(
    "PUT /nodes/{node}/storage/{storage}/content/{volume*}",
    { notes: text, protected: flag },
    annotateVolume,
  ),
  route("DELETE /nodes/{node}/storage/{storage}/content/{volume*}", { delay: integer(1, 30) }, deleteVolume),
];
