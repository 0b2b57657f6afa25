import type { Values } from "../../kinds/guest/record";
import { compareNaturally } from "../../slots/bus";
import { apiPath, type ProxmoxClient } from "../client";
import { ProxmoxError } from "../client/errors";
import { toList } from "../codec/property-string";
import { typeOf } from "../storage-types";
import { says } from "./failures";
import { idOfSid } from "./guest-type";
import { freshest, Memo } from "../../spec/memo";
import {
  type Content,
  contentReply,
  haReply,
  nextIdReply,
  resourcesReply,
  type Storage,
  storagesReply,
} from "./replies";

/** Only the fields that are live. A guest's name and status in the cluster's listing lag by seconds. */
export interface Guest {
  readonly id: string;
  readonly node: string;
  readonly isContainer: boolean;
  readonly tags: readonly string[];
  readonly lock?: string;
  readonly pool?: string;
  /** It lags, and goes some minutes after its node has. */
  readonly lastName?: string;
}

/** It holds a vmid, but its task has not finished it, and may never. */
export const isStub = ({ lock }: { readonly lock?: string }): boolean =>
  lock === "create" || lock === "clone";

export interface Listing {
  /** By vmid. It silently lacks those that the login may not see. */
  readonly guests: ReadonlyMap<string, Guest>;
  readonly stubs: readonly Guest[];
  readonly nodes: readonly string[];
  readonly onlineNodes: readonly string[];
  /** By node. Unset while its statistics are missing, or hidden from the login. */
  readonly cpus: ReadonlyMap<string, number>;
  readonly memory: ReadonlyMap<string, number>;
  readonly storages: readonly ListedStorage[];
}

type ListedStorage = Readonly<{ node: string; name: string; type: string; content: string; shared: boolean }>;

/** Listing a node's storages activates them, so those that hold only backups and the like are left out. */
const OUR_CONTENT = ["images", "iso", "import"];

const NOTHING: Listing = {
  guests: new Map(),
  stubs: [],
  nodes: [],
  onlineNodes: [],
  cpus: new Map(),
  memory: new Map(),
  storages: [],
};

/** By volume. */
export type Sizes = ReadonlyMap<string, number | undefined>;

type ContentFilter = { readonly content: string; readonly vmid?: string };

/** What is known of the cluster as a whole, read once and shared by all VMs. */
export class Catalog {
  listing = NOTHING;
  readonly refresh = freshest(async () => (this.listing = await this.list()));
  private readonly storageLists = new Memo<Storage[]>();
  private readonly unreachable = new Set<string>();
  /** The vmids that this run has planned for guests of any kind. */
  readonly reservedIds = new Set<string>();
  /** Each kind that is in use adds the content types that it needs. */
  readonly contents = new Set(OUR_CONTENT);
  private readonly haResources = freshest(() => this.client.get("/cluster/ha/resources", haReply));

  constructor(private readonly client: ProxmoxClient) {}

  forget(): void {
    this.storageLists.clear();
    this.unreachable.clear();
  }

  /** For a node that has died too lately for the cluster to know. */
  markDown(node: string): void {
    this.unreachable.add(node);
    this.listing = { ...this.listing, onlineNodes: this.listing.onlineNodes.filter((each) => each !== node) };
  }

  /** By name, since Proxmox's own order changes from call to call. */
  storagesOn(node: string): Promise<Storage[]> {
    return this.storageLists.get(node, async () => {
      const list = (content?: string): Promise<Storage[]> =>
        this.client.get(apiPath`/nodes/${node}/storage`, storagesReply, { format: true, content });
      const ours = await list([...this.contents].join()).catch((cause: unknown) => {
        // An early version 8 does not know `import`.
        if (cause instanceof ProxmoxError && cause.status === 400) return list();
        throw cause;
      });
      const others = this.listing.storages
        .filter((row) => row.node === node && !row.content.split(",").some((each) => this.contents.has(each)))
        .map((row) => ({ ...row, storage: row.name }));
      return [...ours, ...storagesReply.parse(others)]
        .filter((storage) => storage.enabled)
        .toSorted((a, b) => compareNaturally(a.storage, b.storage));
    });
  }

  isDown(node: string): boolean {
    return this.listing.nodes.includes(node) && !this.listing.onlineNodes.includes(node);
  }

  async storage(node: string, name: string | undefined): Promise<Storage | undefined> {
    return (await this.storagesOn(node)).find(({ storage }) => storage === name);
  }

  async activeStorage(node: string, name: string | undefined): Promise<Storage | undefined> {
    const storage = await this.storage(node, name);
    return storage?.active ? storage : undefined;
  }

  /** Of those that take this content: a shared one, else `local`, else any. */
  async storageFor(node: string, content: string): Promise<Storage | undefined> {
    const fitting = (await this.storagesOn(node)).filter(
      (storage) => storage.active && holds(storage, content) && !typeOf(storage).takesNoUpload,
    );
    return (
      fitting.find(({ shared }) => shared) ?? fitting.find(({ storage }) => storage === "local") ?? fitting[0]
    );
  }

  imageStorage(node: string, stated: string | undefined): Promise<Storage | undefined> {
    return stated === undefined ? this.storageFor(node, "import") : this.storage(node, stated);
  }

  isShared(storage: string | undefined): boolean {
    return this.listing.storages.some(({ name, shared }) => name === storage && shared);
  }

  /** One key for all the nodes that see the same files on this storage. */
  placeOf(node: string, storage: string): string {
    return this.isShared(storage) ? storage : `${node}/${storage}`;
  }

  async content(node: string, storage: string, filter: ContentFilter): Promise<Sizes> {
    return new Map((await this.listContent(node, storage, filter)).map(({ volid, size }) => [volid, size]));
  }

  listContent(node: string, storage: string, filter: ContentFilter): Promise<Content[]> {
    return this.client.get(apiPath`/nodes/${node}/storage/${storage}/content`, contentReply, filter);
  }

  /** The HA settings of each VM that is an HA resource, by vmid. */
  async highAvailability(): Promise<Map<string, Values>> {
    return new Map(
      (await this.haResources()).map(({ sid, state, failback: _failback, ...options }) => {
        const settings: Record<string, string> = { ha: state === "ignored" ? state : "on" };
        for (const [key, value] of Object.entries(options))
          if (value !== undefined) settings[`ha.${key}`] = value;
        return [idOfSid(sid), settings];
      }),
    );
  }

  /** Unlike the listing, this also knows of VMs that the login may not see. */
  async isTaken(vmid: string): Promise<boolean> {
    try {
      await this.client.get("/cluster/nextid", nextIdReply, { vmid });
      return false;
    } catch (cause) {
      if (says(cause, /already exists/)) return true;
      throw cause;
    }
  }

  private async list(): Promise<Listing> {
    const rows = await this.client.get("/cluster/resources", resourcesReply);
    const guests = new Map<string, Guest>();
    for (const { type, vmid: id, node = "", tags = "", lock, pool, name: lastName } of rows) {
      if (id === undefined) continue;
      const isContainer = type !== "qemu";
      guests.set(id, { id, node, isContainer, tags: toList(tags.toLowerCase()), lock, pool, lastName });
    }
    for (const { storage, shared } of rows) if (storage && shared) this.client.noteShared(storage);
    const nodes = rows.filter(({ type }) => type === "node");
    const namesOf = (some: typeof rows): string[] => some.flatMap(({ node }) => node ?? []).toSorted();
    return {
      guests,
      stubs: [...guests.values()].filter(isStub),
      nodes: namesOf(nodes),
      // A node is "unknown" while its statistics are missing, and may well answer.
      onlineNodes: namesOf(nodes.filter(({ status }) => status !== "offline")).filter(
        (node) => !this.unreachable.has(node),
      ),
      cpus: new Map(nodes.flatMap(({ node, maxcpu }) => (node && maxcpu ? [[node, maxcpu]] : []))),
      memory: new Map(nodes.flatMap(({ node, maxmem }) => (node && maxmem ? [[node, maxmem]] : []))),
      storages: rows.flatMap(({ type, node, storage: name, plugintype = "", content = "", shared = false }) =>
        type === "storage" && node && name ? [{ node, name, type: plugintype, content, shared }] : [],
      ),
    };
  }
}

export const holds = (storage: Storage, content: string): boolean =>
  storage.content.split(",").includes(content);
