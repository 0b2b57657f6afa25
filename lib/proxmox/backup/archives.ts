import type { Values } from "../../kinds/guest/record";
import type { ClusterSpec } from "../../spec/cluster";
import { type ProxmoxClient, ProxmoxError } from "../client";
import type { Catalog } from "../cluster/catalog";
import { unlessRefused } from "../cluster/failures";
import { Memo } from "../../spec/memo";
import { parseBoolean, toList } from "../codec/property-string";
import { type Section, SectionFile } from "../sections/file";
import { isJobSpec } from "./props";

const JOB_FORMAT = {
  path: "/cluster/backup",
  idField: "id",
  commentField: "comment",
  derived: ["next-run", "type"],
};

export const storageOfJob = ({ storage = "local" }: Values): string => storage;

/**
 * The backup jobs of a cluster, and the backups that they have made. Both know a guest only by its id, so a new guest
 * at an old id inherits its predecessor's jobs, and then they prune its predecessor's backups.
 */
export class Archives {
  readonly file: SectionFile;
  private readonly listed = new Memo<readonly Section[]>();
  private readonly counts = new Memo<ReadonlyMap<string, number>>();

  constructor(
    private readonly link: {
      readonly client: ProxmoxClient;
      readonly catalog: Catalog;
      readonly spec: ClusterSpec;
    },
  ) {
    this.file = new SectionFile(link.client, JOB_FORMAT);
  }

  forget(): void {
    this.listed.clear();
    this.counts.clear();
  }

  /** As they are now. None, for a login that may not list them. */
  async freshJobs(): Promise<readonly Section[]> {
    return (await this.file.list().catch(unlessRefused)) ?? [];
  }

  /** As they were when this plan first asked. */
  jobs(): Promise<readonly Section[]> {
    return this.listed.get("", () => this.freshJobs());
  }

  /** How many backups a storage has of each id, on the nodes that answer. */
  countsOn(storage: string): Promise<ReadonlyMap<string, number>> {
    return this.counts.get(storage, async () => {
      const { catalog } = this.link;
      const { storages, onlineNodes } = catalog.listing;
      const nodes = storages
        .filter(
          ({ name, node, content }) =>
            name === storage && onlineNodes.includes(node) && toList(content).includes("backup"),
        )
        .map(({ node }) => node);
      const listings = nodes.slice(0, catalog.isShared(storage) ? 1 : undefined).map((node) =>
        // A backup server that is out of reach is no reason to make no guest.
        catalog.listContent(node, storage, { content: "backup" }).catch((cause: unknown) => {
          if (!(cause instanceof ProxmoxError) || cause.status === 401) throw cause;
          return [];
        }),
      );
      const counts = new Map<string, number>();
      for (const { vmid } of (await Promise.all(listings)).flat())
        if (vmid !== undefined) counts.set(vmid, (counts.get(vmid) ?? 0) + 1);
      return counts;
    });
  }

  /** The ids that a new guest had better not get: those that a job names, or has backups of. */
  async usedIds(): Promise<string[]> {
    const jobs = (await this.jobs()).map(({ fields }) => fields);
    const storages = new Set([
      ...jobs.map(storageOfJob),
      ...this.link.spec.resources.filter(isJobSpec).flatMap(({ props }) => props.storage ?? []),
    ]);
    const counts = await Promise.all([...storages].map((storage) => this.countsOn(storage)));
    return [
      ...jobs.flatMap(({ vmid, exclude }) => [...toList(vmid), ...toList(exclude)]),
      ...counts.flatMap((each) => [...each.keys()]),
    ];
  }
}

/** Without a retention of its own it follows its storage's, which may change at any time. */
export const mayPrune = (fields: Readonly<Record<string, string | undefined>>): boolean =>
  parseBoolean(fields.remove) !== false && !fields["prune-backups"]?.includes("keep-all=1");
