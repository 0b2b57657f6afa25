import type { Round } from "../../engine/driver";
import { isOwnedBy } from "../../engine/observed";
import { aGuest } from "../../kinds/guest/gate/erasures";
import { holderName } from "../../kinds/volume/kind";
import type { ObservedHolder, VolumeStep, VolumeTypes } from "../../kinds/volume/model";
import { SlotwiseError } from "../../spec/diagnostic";
import { mayPurge } from "../backup/guests";
import { apiPath } from "../client";
import { isRefusal } from "../cluster/failures";
import { waitForCreations, waitForStubs } from "../cluster/tasks";
import { storageOf } from "../codec/volume";
import type { DriverContext } from "../vm/context";
import { allocateVolume, newVolumeId } from "../vm/write/allocate";
import { isTagRefusal } from "../vm/write/index-tag";
import { ensurePool } from "../vm/write/membership";
import { editHolder, holderPath, readHolder, volumeConflict, writeRecord } from "./holder";
import { fenceClaim } from "./lend";
import { HOLDER_NOTES, printHolderNotes } from "./notes";
import type { HolderSearch } from "./observe";
import { hasHolderTag, withHolderTag } from "./tag";

type StepOf<Type> = Extract<VolumeStep, { type: Type }>;
type Job = Round<VolumeTypes>;

/** Turns a Volume's steps into Proxmox calls. */
export class VolumeWriter {
  /** The holders that have appeared since the observation, by id. */
  private readonly newcomers = new Map<string, ObservedHolder>();
  /** By key: the id of the last attempt. */
  private readonly attempts = new Map<string, string>();
  private searching: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly context: DriverContext,
    private readonly search: HolderSearch,
  ) {}

  async perform(job: Job, live: ObservedHolder | undefined): Promise<string> {
    const [step] = job.batch;
    if (step?.type === "create") return this.create(step, job);
    if (!step || !live?.record) throw new Error("Cannot change a Volume that has no holder");
    if (step.type === "record") await this.record(step, live);
    else await (step.type === "allocate" ? this.allocate(step, live) : this.destroy(live, job));
    return live.id;
  }

  /** It also tags the holder, unless the datacenter keeps tags from this login. */
  private async record({ record }: StepOf<"record">, live: ObservedHolder): Promise<void> {
    const { context } = this;
    const name = live.record?.key === record.key ? undefined : holderName(record.key);
    const edit = { description: printHolderNotes(record, live.notes), name, protection: true };
    const guest = context.catalog.listing.guests.get(live.id);
    const tags = guest && !hasHolderTag(guest, record.owner) ? withHolderTag(guest, record.owner) : undefined;
    await editHolder(context, live, { ...edit, tags }).catch((cause: unknown) => {
      if (!isTagRefusal(cause)) throw cause;
      return editHolder(context, live, edit);
    });
  }

  /** Never twice: each attempt first looks for what an earlier one, or another run, has made. */
  private async create({ node, pool, record }: StepOf<"create">, job: Job): Promise<string> {
    const { client, catalog, vmids } = this.context;
    const { key } = record;
    const earlier = this.attempts.get(key);
    if (earlier !== undefined) await waitForCreations(client, node);
    const existing = await this.settle(key, job);
    if (existing !== undefined) return existing;

    const preferred = earlier ?? record.id;
    const id = (await catalog.isTaken(preferred)) ? await vmids.nextFree() : preferred;
    if (id === undefined) {
      const summary = `vmid ${preferred} has been taken since the plan.`;
      throw new SlotwiseError({ code: "no-free-id", summary, fix: "Widen `vmidRange`." });
    }
    if (pool !== undefined) await ensurePool(this.context, pool);
    this.attempts.set(key, id);
    this.search.forget(id);
    const description = printHolderNotes({ ...record, id }, HOLDER_NOTES);
    const params = { vmid: id, name: holderName(key), pool, protection: true, description };
    await client.write("POST", apiPath`/nodes/${node}/qemu`, params);
    return (await this.settle(key, job)) ?? id;
  }

  /**
   * The id of the holder of this key that has appeared, if any has. Two runs may each make one, under different ids.
   * Both then choose alike, and the digest decides if the other has just gone on with the one that is to go.
   */
  private async settle(key: string, job: Job): Promise<string | undefined> {
    const ids = await this.newcomersOf(key);
    const isOurs = (each?: ObservedHolder): each is ObservedHolder =>
      each !== undefined && isOwnedBy(each, this.context.spec.owner) && each.record.key === key;
    const [kept, ...duplicates] = (await Promise.all(ids.map((id) => readHolder(this.context, id))))
      .filter(isOurs)
      .toSorted((a, b) => Number(isBare(a)) - Number(isBare(b)) || Number(a.id) - Number(b.id));
    for (const duplicate of duplicates) {
      const summary = `Another run has made this Volume at the same time: VMs ${kept?.id} and ${duplicate.id} both hold one.`;
      const doubt = { code: "duplicate-key", summary, fix: "Remove the wrong one." } as const;
      const things: [string] = [aGuest(duplicate.id)];
      const eraser = { id: duplicate.id, isDestroyed: true };
      const permit = await job.permitScrap({
        eraser,
        things,
        targets: [],
        doubts: isBare(duplicate) ? [] : [doubt],
      });
      const description = "slotwise made this holder twice. This copy is unused.";
      await editHolder(this.context, duplicate, { description, name: "unused", protection: false });
      await this.context.client.erase({ permit, things }, "DELETE", holderPath(duplicate));
    }
    return kept?.id;
  }

  /** One search at a time, so that none misses a VM that another is still reading. */
  private async newcomersOf(key: string): Promise<string[]> {
    const { client, catalog } = this.context;
    const searched = this.searching.then(async () => {
      await waitForStubs(client, catalog, (await catalog.refresh()).stubs);
      for (const holder of await this.search.read()) this.newcomers.set(holder.id, holder);
    });
    this.searching = searched.catch(() => undefined);
    await searched;
    return [...this.newcomers.values()].filter(({ record }) => record?.key === key).map(({ id }) => id);
  }

  /** The name goes into the record first, so that a crash anywhere loses no volume and makes none twice. */
  private async allocate(
    { storage, node, sizeBytes, format }: StepOf<"allocate">,
    live: ObservedHolder,
  ): Promise<void> {
    const { context } = this;
    const { id, record } = live;
    if (!record) return;
    const isNamed =
      storageOf(record.volume ?? "") === storage && record.node === node && record.user === undefined;
    const volume = (isNamed && record.volume) || (await newVolumeId(context, { id, node }, storage, format));
    if (volume !== record.volume || sizeBytes !== record.sizeBytes)
      await writeRecord(context, live, {
        ...record,
        volume,
        node,
        sizeBytes,
        user: undefined,
        claim: undefined,
      });
    await allocateVolume(context, { id, node }, { volume, sizeBytes });
  }

  /** The holder goes last, since afterwards nothing would lead to the volume. */
  private async destroy(planned: ObservedHolder, job: Job): Promise<void> {
    const { context } = this;
    const { client } = context;
    let live = planned;
    const reread = async (): Promise<ObservedHolder> => {
      const now = await readHolder(context, planned.id);
      if (!now || now.uuid !== planned.uuid) throw volumeConflict(`The holder, VM ${planned.id}, has gone.`);
      return now;
    };
    if (live.held && live.record && !live.record.erasing) {
      // From here on no other run can attach it.
      await fenceClaim(context, live.record);
      await writeRecord(context, live, { ...live.record, erasing: true });
      live = await reread();
    }
    if (live.held) {
      const { volume, storage, node } = live.held;
      const permit = await job.permit(job.batch, live);
      const path = apiPath`/nodes/${node}/storage/${storage}/content/${volume}`;
      await client
        .erase({ permit, things: [volume] }, "DELETE", path, {}, { frees: [storage] })
        .catch(async (cause: unknown) => {
          // An earlier call, whose reply was lost, may have got there first.
          if (!isRefusal(cause) || (await reread()).held) throw cause;
        });
    }
    if (live.isGuarded) await editHolder(context, live, { protection: false });
    live = await reread();
    if (live.held) throw volumeConflict(`${live.held.volume} is still there.`);
    const purge = await mayPurge(context, live.id);
    const permit = await job.permit(job.batch, live);
    await client.erase({ permit, things: [aGuest(live.id)] }, "DELETE", holderPath(live), { purge });
  }
}

/** No run has named a volume for it. */
const isBare = ({ record, strangeDisks }: ObservedHolder): boolean =>
  record?.volume === undefined && strangeDisks.length === 0;
