import { z } from "zod";
import type { Usage } from "../../engine/gate/unused";
import type { Located } from "../../engine/observed";
import type { Orphan, OrphanSearch } from "../../engine/orphans";
import { replacedDisks } from "../../kinds/guest/record";
import { nounOf } from "../../kinds/guest/words";
import { HOLDER_PREFIX } from "../../kinds/volume/kind";
import { compareNaturally } from "../../slots/bus";
import { groupBy } from "../../spec/group";
import { apiPath, type ProxmoxClient } from "../client";
import { parseNotes } from "../codec/notes";
import { toList } from "../codec/property-string";
import { referencesIn, withoutBase } from "../codec/references";
import { ownerOf } from "../codec/volume";
import { parseHolderNotes } from "../volume/notes";
import type { Catalog, Guest } from "./catalog";
import { unlessRefused, whyUnreadable } from "./failures";
import { apiTypeOf } from "./guest-type";
import { Memo } from "../../spec/memo";
import { pendingReply, permissionsReply } from "./replies";
import type { UserSearch } from "./users";

interface Link {
  readonly client: ProxmoxClient;
  readonly catalog: Catalog;
  readonly users: UserSearch;
}

interface Stored extends Located {
  readonly node: string;
  readonly isShared: boolean;
  readonly sizeBytes?: number;
  /** The vmid that it is filed under. */
  readonly owner?: string;
}

/** What a guest's Notes keep, beyond what its config names. */
interface Recorded {
  readonly volumes: readonly string[];
  /** Where those are, if not with the guest. */
  readonly node?: string;
  readonly doubt?: string;
}

const DISK_CONTENT = ["images", "rootdir"];
const CSI_VOLUME = /[:/]vm-\d+-pvc-/;
const replicationReply = z.array(z.object({ guest: z.coerce.string(), target: z.string() }));

const labelOf = (guest: Guest): string => `${nounOf(guest)} ${guest.id}`;

/** Only reads. */
export class OrphanFinder {
  private readonly gaps: string[] = [];
  private readonly records = new Memo<Recorded>();
  private readonly taken = new Memo<boolean>();

  constructor(private readonly link: Link) {}

  async find(): Promise<OrphanSearch> {
    const { client, catalog, users } = this.link;
    await catalog.refresh();
    // Volumes first: one that is made meanwhile is then not listed, where the other order would call it an orphan.
    const stored = await this.listVolumes();
    const [usage, replicas = [], seesAllGuests] = await Promise.all([
      users.find(stored),
      client.get("/cluster/replication", replicationReply).catch(unlessRefused),
      this.may("/vms", "VM.Audit"),
    ]);
    const hidden = "this login lacks VM.Audit on /vms, so a guest that it cannot see may use it";
    const isAt = (id: string, node: string): boolean =>
      catalog.listing.guests.get(id)?.node === node ||
      replicas.some(({ guest, target }) => guest === id && target === node);
    const bases = new Set(
      stored.flatMap((each) =>
        referencesIn("unused0", each.volume).flatMap(({ volume, isBase }) =>
          isBase ? placed({ ...each, volume }) : [],
        ),
      ),
    );
    const judged = stored.map(async (each): Promise<Orphan[]> => {
      const { volume, node, isShared, sizeBytes } = each;
      const uses = usage.uses.get(volume) ?? [];
      if (bases.has(placed(each)) || uses.some(({ guestId }) => isShared || isAt(guestId, node))) return [];
      const owner = catalog.listing.guests.get(each.owner ?? "");
      const recorded = owner && (await this.records.get(owner.id, () => this.recordOf(owner)));
      const isRecorded = recorded?.volumes.includes(withoutBase(volume));
      if (isRecorded && (isShared || node === (recorded?.node ?? owner?.node))) return [];
      // A storage can be the same on all nodes without being marked as shared.
      const namesake = uses[0]?.guest ?? (isRecorded && owner ? labelOf(owner) : undefined);
      const doubt =
        (namesake && `${namesake} has a volume of this name on another node`) ??
        recorded?.doubt ??
        (await this.doubtAbout(each, owner, usage)) ??
        (seesAllGuests ? undefined : hidden);
      return [{ volume, node: isShared ? undefined : node, sizeBytes, doubt }];
    });
    const orphans = (await Promise.all(judged)).flat();
    return {
      orphans: orphans.toSorted((a, b) => compareNaturally(`${a.volume} ${a.node}`, `${b.volume} ${b.node}`)),
      gaps: this.gaps.toSorted(),
    };
  }

  private async doubtAbout(
    stored: Stored,
    owner: Guest | undefined,
    usage: Usage,
  ): Promise<string | undefined> {
    if (CSI_VOLUME.test(stored.volume))
      return "it is a CSI volume, and only Kubernetes knows whether it is claimed";
    if (owner?.lock) return `${labelOf(owner)} is locked (${owner.lock}), and that task may be using it`;
    const unread = usage.unreadable.find(({ reaches }) => reaches.includes(stored));
    if (unread) return `guest ${unread.id} can reach it, and cannot be read (${unread.reason})`;
    const { owner: id } = stored;
    if (owner || id === undefined) return undefined;
    const isHidden = await this.taken.get(id, () => this.link.catalog.isTaken(id));
    return isHidden ? `it is filed under guest ${id}, which this login cannot see` : undefined;
  }

  /** Whichever project's the record is. A kept disk and a Volume are always filed under the guest that records them. */
  private async recordOf(guest: Guest): Promise<Recorded> {
    const { id, node, tags } = guest;
    const unknown = (why: string): Recorded => ({
      volumes: [],
      doubt: `${labelOf(guest)} may keep it, and ${why}`,
    });
    if (this.link.catalog.isDown(node)) return unknown(`its node ${node} is down`);
    const rows = await this.link.client
      .get(apiPath`/nodes/${node}/${apiTypeOf(guest)}/${id}/pending`, pendingReply)
      .catch(whyUnreadable);
    if (typeof rows === "string") return unknown(`cannot be read (${rows})`);
    const { value = "", pending = "" } = rows.find(({ key }) => key === "description") ?? {};
    const held = parseHolderNotes(String(value));
    if (held.record) return { volumes: [held.record.volume ?? ""], node: held.record.node };
    const notes = [value, pending].map((text) => parseNotes(String(text), id));
    const records = notes.flatMap(({ record }) => record ?? []);
    const isMarked =
      tags.some((tag) => tag.startsWith("slotwise-")) || guest.lastName?.startsWith(HOLDER_PREFIX);
    if (held.damage || notes.some(({ damage }) => damage) || (records.length === 0 && isMarked))
      return unknown("the record in its Notes is missing or cannot be read");
    const disks = records.flatMap((record) => [...record.disks, ...replacedDisks(record)]);
    return { volumes: disks.flatMap(({ volume }) => (volume ? withoutBase(volume) : [])) };
  }

  private async listVolumes(): Promise<Stored[]> {
    const { catalog } = this.link;
    const { storages, nodes } = catalog.listing;
    for (const node of nodes.filter((each) => catalog.isDown(each)))
      this.gaps.push(`Node ${node} is down, so its local storages were not searched.`);
    if (!(await this.may("/storage", "Datastore.Allocate")))
      this.gaps.push("This login lacks Datastore.Allocate on /storage, so Proxmox may hide volumes from it.");
    const forDisks = storages.filter(
      ({ node, content }) =>
        !catalog.isDown(node) && toList(content).some((each) => DISK_CONTENT.includes(each)),
    );
    const places = groupBy(forDisks, ({ node, name }) => catalog.placeOf(node, name));
    const listings = [...places.values()].map(async (viewpoints) => {
      let gap = "";
      for (const { node, name, content, shared: isShared } of viewpoints) {
        const types = DISK_CONTENT.filter((each) => toList(content).includes(each));
        const lists = types.map((type) => catalog.listContent(node, name, { content: type }));
        const listed = await Promise.all(lists).catch(whyUnreadable);
        if (typeof listed === "string") {
          gap = `The storage ${name} on ${node} was not searched (${listed}).`;
          continue;
        }
        const distinct = new Map(listed.flat().map((row) => [row.volid, row]));
        return [...distinct].map(([volume, { size, vmid }]): Stored => {
          return { volume, node, isShared, sizeBytes: size, owner: vmid ?? ownerOf(volume) };
        });
      }
      this.gaps.push(gap);
      return [];
    });
    return (await Promise.all(listings)).flat();
  }

  /** On that path and all below it. */
  private async may(path: string, privilege: string): Promise<boolean> {
    const held = await this.link.client.get("/access/permissions", permissionsReply, { path });
    return held[path]?.[privilege] === true;
  }
}

function placed({ volume, node, isShared }: Stored): string {
  return isShared ? volume : `${node}/${volume}`;
}
