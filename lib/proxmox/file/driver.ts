import type { KindDriver, Round, Search } from "../../engine/driver";
import type { Usage, Use } from "../../engine/gate/unused";
import { labelOf, type Located, type Owned, type Stamp } from "../../engine/observed";
import type { ResourcePlan } from "../../engine/plan";
import {
  type FileInventory,
  type FilePlan,
  type FileSite,
  type FileSpec,
  type FileTypes,
  isPrefix,
  type ObservedFile,
  prefixOf,
} from "../../kinds/file/model";
import { isVmPlan } from "../../kinds/guest/vm-plan";
import { lockedEntry } from "../../slots/lock";
import type { ImageSpec } from "../../spec/cluster";
import { type Diagnostic, type Finding, isSlotwiseError } from "../../spec/diagnostic";
import { apiPath } from "../client";
import { freshest } from "../../spec/memo";
import { waitForCopies } from "../cluster/tasks";
import { fileNameOf } from "../codec/references";
import { storageOf } from "../codec/volume";
import type { ProxmoxConnection } from "../connection";
import { type FileListing, listFiles, storagesFor } from "./listing";
import { filenameOf } from "./name";
import type { ProxmoxFileRules } from "./rules";
import type { Transfers } from "./transfer";

/** What the stack and the lock say of one prefix, since the files themselves say nothing. */
interface Known {
  readonly record: Stamp;
  readonly current?: string;
  /** The lock has seen it, so it may be where we cannot look. */
  readonly wasSeen: boolean;
}

export class FileDriver implements KindDriver<FileTypes> {
  private readonly known = new Map<string, Known>();
  /** By key. A local file's has its checksum. */
  private readonly sources = new Map<string, ImageSpec>();
  private readonly list = freshest(() => listFiles(this.connection, this.rules.content));
  private transfers?: Promise<Transfers>;

  constructor(
    private readonly connection: ProxmoxConnection,
    private readonly rules: ProxmoxFileRules,
  ) {}

  async observe({ specs, locked, lock, options }: Search<FileSpec>): Promise<FileInventory> {
    const { catalog, spec: cluster } = this.connection;
    const { project } = lock;
    const { owner } = cluster;
    await catalog.refresh();
    const listing = await this.list();
    const heldIds = new Set([...lock.resources.values()].flatMap(({ id }) => id ?? []));
    const claimed = new Set(specs.flatMap(({ key, formerly }) => [key, formerly]));
    const undeclared = [...locked.keys()].flatMap((key) => (claimed.has(key) ? [] : { key }));
    const sites = new Map<string, FileSite | Finding>();
    this.known.clear();
    for (const each of [...specs, ...undeclared]) {
      const { key, formerly = key }: { key: string; formerly?: string } = each;
      const { id: lockedId, unmade } = lockedEntry(locked, each) ?? {};
      const [former, own] = [formerly, key].map((name) => prefixOf(project, owner, name, heldIds));
      const derived = former !== undefined && listing.byPrefix.has(former) ? former : own;
      const id = (lockedId !== undefined && isPrefix(lockedId) ? lockedId : derived) ?? "";
      const site =
        "source" in each && options.mode !== "destroy"
          ? await this.siteOf(each, listing.byPrefix.get(id))
          : undefined;
      if (site) sites.set(key, site);
      const current = site && "volumeOf" in site ? site.volumeOf(id) : undefined;
      this.known.set(id, {
        record: { project, owner, key, id },
        current,
        wasSeen: id === lockedId && !unmade,
      });
    }
    const found = [...this.known.keys()].flatMap((id) => this.observed(id, listing) ?? []);
    return { found, unreadable: [], diagnostics: [], sites, heldIds, nodes: catalog.listing.onlineNodes };
  }

  async check(plans: readonly FilePlan[]): Promise<Diagnostic[]> {
    return (await import("./check")).checkFiles(this.connection, this.rules, plans, this.sources);
  }

  /** A guest whose drives this plan changes may be done with the file. If it is not, the gate still keeps that. */
  async findUses(targets: readonly Located[], all: readonly ResourcePlan[] = []): Promise<Usage> {
    const usage = await this.connection.findUses(targets);
    const plans = new Map(all.filter(isVmPlan).map((plan) => [plan.id, plan]));
    const ends = ({ guestId, snapshot }: Use, volume: string): boolean =>
      plans.get(guestId)?.steps.some((step) => {
        if (step.type === "destroy") return true;
        if (step.type === "update-device")
          return snapshot === undefined && step.changes.some(({ before }) => before === volume);
        const isOff =
          step.effect === "live" || plans.get(guestId)?.steps.some(({ type }) => type === "shutdown");
        return snapshot === undefined && step.type === "remove-device" && step.kind === "cdrom" && isOff;
      }) ?? false;
    const uses = [...usage.uses].map(
      ([volume, found]) => [volume, found.filter((use) => !ends(use, volume))] as const,
    );
    return { ...usage, uses: new Map(uses) };
  }

  async read(id: string): Promise<ObservedFile | undefined> {
    return this.observed(id, await this.list());
  }

  async perform(round: Round<FileTypes>, live: ObservedFile | undefined): Promise<string> {
    const { client } = this.connection;
    const { task, plan, batch } = round;
    const [first] = batch;
    const { id = "" } = plan;
    if (live && first?.type === "erase-file") {
      const permit = await round.permit(batch, live);
      for (const { volume, node } of batch) {
        const label = labelOf({ volume, node });
        const path = apiPath`/nodes/${node}/storage/${storageOf(volume) ?? ""}/content/${volume}`;
        if (permit.covers(label)) await client.erase({ permit, things: [label] }, "DELETE", path);
        else round.warn(`${label} is kept, since a guest may still use it.`);
      }
      return id;
    }
    const { project, owner, key } = task.intent;
    const source = this.sources.get(key);
    if (!first || !source) throw new Error(`There is nothing to fetch for "${key}"`);
    this.known.set(id, { record: { project, owner, key, id }, current: first.volume, wasSeen: false });
    // An earlier attempt may still be under way, or have ended well although its reply was lost.
    const hasWaited = await waitForCopies(client, fileNameOf(first.volume));
    const now = hasWaited || !live ? await this.read(id) : live;
    if (
      now?.copies.some(
        ({ volume, node }) => volume === first.volume && (plan.isShared || node === first.node),
      )
    )
      return id;
    this.transfers ??= import("./transfer").then(
      ({ Transfers }) => new Transfers(this.connection, this.rules.content),
    );
    await (await this.transfers).put(source, first, round.progress);
    return id;
  }

  output(_spec: FileSpec, { current, copies }: Owned<ObservedFile>): Promise<object> {
    const { catalog } = this.connection;
    const storage = storageOf(current ?? "");
    const having = copies.filter(({ volume }) => volume === current).map(({ node }) => node);
    const isEverywhere = having.length > 0 && catalog.isShared(storage);
    return Promise.resolve({
      volume: current,
      storage,
      nodes: isEverywhere ? this.nodesWith(storage) : having,
    });
  }

  async close(): Promise<void> {
    await (await this.transfers)?.close();
  }

  private observed(id: string, { byPrefix, isWhole }: FileListing): ObservedFile | undefined {
    const known = this.known.get(id);
    const copies = byPrefix.get(id) ?? [];
    if (!known || (copies.length === 0 && (isWhole || !known.wasSeen))) return undefined;
    const { record, current } = known;
    return { id, name: id, record, copies, current, version: copies.map(labelOf).join() };
  }

  private nodesWith(storage: string | undefined): string[] {
    const { storages, onlineNodes } = this.connection.catalog.listing;
    return onlineNodes.filter((node) => storages.some((row) => row.node === node && row.name === storage));
  }

  /** With no storage stated it stays where it is, and a new one goes to a shared one, else `local`, else any. */
  private async siteOf(spec: FileSpec, copies: readonly Located[] = []): Promise<FileSite | Finding> {
    const { catalog } = this.connection;
    const { content } = this.rules;
    const source = await withChecksum(spec.source);
    if ("code" in source) return source;
    this.sources.set(spec.key, source);

    const rows = storagesFor(catalog.listing, content);
    const fitting = [...new Set(rows.map(({ name }) => name))];
    const isCurrent = ({ volume }: Located): boolean => volume.endsWith(filenameOf(content, "", source));
    const storage =
      source.storage ??
      storageOf((copies.find(isCurrent) ?? copies[0])?.volume ?? "") ??
      (rows.find(({ shared }) => shared) ?? rows.find(({ name }) => name === "local") ?? rows[0])?.name;
    const nodes = this.nodesWith(storage);
    if (storage !== undefined && (fitting.includes(storage) || nodes.length > 0)) {
      const volumeOf = (prefix: string): string =>
        `${storage}:${content}/${filenameOf(content, prefix, source)}`;
      return { isShared: catalog.isShared(storage), nodes, volumeOf };
    }
    const fix =
      fitting.length > 0
        ? `These take "${content}": ${fitting.join(", ")}.`
        : `Enable the content type "${content}" on a storage, under Datacenter > Storage.`;
    const summary =
      storage === undefined
        ? `No storage takes the content type "${content}".`
        : `No node that is up has a storage "${storage}", or this login may not see it.`;
    return {
      code: storage === undefined ? "storage-content" : "storage-missing",
      prop: "storage",
      summary,
      fix,
    };
  }
}

/** A local file is known by its contents, so that one that has changed gets a new name. */
async function withChecksum(source: ImageSpec): Promise<ImageSpec | Finding> {
  if (source.file === undefined || source.sha256 !== undefined) return source;
  try {
    const file = await (await import("../images/prepare")).openFile(source);
    await file.close();
    return { ...source, sha256: file.sha256 };
  } catch (cause) {
    const [problem] = isSlotwiseError(cause) ? cause.diagnostics : [];
    if (!problem) throw cause;
    return { ...problem, prop: "file" };
  }
}
