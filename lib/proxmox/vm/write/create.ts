import type { Job } from "../../../kinds/guest/driver";
import type { ObservedVm } from "../../../kinds/guest/observed";
import type { StepOf } from "../../../kinds/guest/step";
import { type Finding, messageOf, SlotwiseError } from "../../../spec/diagnostic";
import { apiPath, type Params, type TaskResult } from "../../client";
import type { Listing } from "../../cluster/catalog";
import { says } from "../../cluster/failures";
import { Paced } from "../../../spec/memo";
import { waitForCreations } from "../../cluster/tasks";
import { printNotes } from "../../codec/notes";
import { storageOf } from "../../codec/volume";
import { copyObstacle } from "../../storage-types";
import { EMPTY_DRIVE, encodeNic, ipconfigKeyOf } from "../codec/devices";
import { isStateVolumeKey } from "../codec/settings";
import type { DriverContext } from "../context";
import { vmPath } from "../read/reader";
import { phaseOf } from "../rules/effects";
import { COPY_TIMEOUT_SECONDS } from "./disks";
import { discardDuplicates } from "./duplicates";
import { conflict, homeStorageOf, requireStorage } from "./editor";
import { isTagRefusal } from "./index-tag";
import { ensurePool } from "./membership";
import { configEdit, isPlainSetting } from "./settings";

type Create = StepOf<"create">;

/** Between two listings. It grows as they do, so that a run's traffic stays in step with its number of VMs. */
const LISTING_GAP_MS = { least: 100, perGuest: 1 };

/** Makes VMs, and never one twice: each attempt first looks for what an earlier one, or another run, has made. */
export class Creator {
  /** By key: the id of the last attempt. */
  private readonly attempts = new Map<string, string>();
  private readonly listings: Paced<Listing>;
  /** Ids that no clone can get. */
  private readonly spoiled = new Set<string>();
  /** Until the datacenter refuses one. Then they are left to a write of their own. */
  protected setsTags = true;

  constructor(protected readonly context: DriverContext) {
    const { catalog, options } = context;
    const { least, perGuest } = LISTING_GAP_MS;
    const gapMs = (): number => (least + perGuest * catalog.listing.guests.size) * (options.pace ?? 1);
    this.listings = new Paced(catalog.refresh, gapMs);
  }

  async create(step: Create, job: Job): Promise<string> {
    const { client, catalog, reader, vmids } = this.context;
    const { key } = step.record;
    // A clone claims its id only once its task runs, so a lost reply may have left nothing to see yet.
    const earlier = this.attempts.get(key);
    if (earlier !== undefined) await waitForCreations(client, step.template?.node ?? step.node);
    // A create says at once that its id is taken. A clone may find out only in its task.
    const needsProbe = earlier !== undefined || step.template || catalog.listing.guests.has(step.id);
    const id = needsProbe ? await this.freeId(earlier ?? step.id, job) : step.id;
    await (earlier === undefined && id === step.id ? this.listings.recent() : this.listings.next());
    await vmids.waitForNewStubs();
    const existing = await vmids.newcomersOf(key);
    if (existing.length > 0) return discardDuplicates(this.context, existing, job);

    if (id === undefined) throw noFreeId(step, job);
    const { setsTags } = this;
    await this.make({ ...step, id, record: { ...step.record, id } }, job).catch((cause: unknown) => {
      throw this.reinterpret(cause, id, job, setsTags);
    });
    await this.listings.next();
    const made = new Set([id, ...(await vmids.newcomersOf(key))]);
    if (made.size > 1) return discardDuplicates(this.context, [...made], job);
    if (!this.context.dialect.isContainer) reader.foresee(id, { running: false });
    return id;
  }

  /** Two refusals that another attempt can get around. */
  private reinterpret(cause: unknown, id: string, { spec }: Job, setsTags: boolean): unknown {
    if (isTagRefusal(cause) && setsTags) {
      this.setsTags = false;
      return conflict(messageOf(cause), cause);
    }
    if (!says(cause, new RegExp(`vm-${id}-cloudinit`)) || !says(cause, /exists/)) return cause;
    if (spec?.vmid !== undefined)
      return new SlotwiseError(leftoverFinding(`vm-${id}-cloudinit`, id), { cause });
    this.spoiled.add(id);
    return conflict(
      `An earlier VM ${id} has left its cloud-init volume behind, so slotwise skips this vmid.`,
      cause,
    );
  }

  private async freeId(preferred: string, job: Job): Promise<string | undefined> {
    const { catalog, vmids } = this.context;
    if (!this.spoiled.has(preferred) && !(await catalog.isTaken(preferred))) return preferred;
    return job.spec?.vmid === undefined ? vmids.nextFree() : undefined;
  }

  private async make(step: Create, job: Job): Promise<void> {
    const pool = job.spec?.proxmox?.pool;
    if (pool) await ensurePool(this.context, pool);
    this.attempts.set(step.record.key, step.id);
    await this.context.vmids.claim(step.id, step.record.key, async () => {
      for (const message of (await this.send(step, job)).warnings) job.warn(message);
    });
  }

  protected send(step: Create, job: Job): Promise<TaskResult> {
    return step.template ? this.clone(step, step.template, job) : this.createBlank(step, job);
  }

  /** The settings that can go with the create call. */
  protected firstSettings({ plan, spec }: Job): StepOf<"set">[] {
    return (
      plan.steps
        .filter((step) => step.type === "set")
        .filter((step) => isPlainSetting(step) && phaseOf(step) === "before-devices")
        // Tags are checked on the VM's own path, where a pool's grants count only once the VM has joined it.
        .filter((step) => !step.key.startsWith("tags.") || (this.setsTags && !spec?.proxmox?.pool))
    );
  }

  /** With its NICs, so that the first read has their MACs. The password is left for an update: only that hashes it. */
  private createBlank({ id, name, node, record, defaultNic }: Create, job: Job): Promise<TaskResult> {
    const steps = this.firstSettings(job);
    const storage = (): string => requireStorage(homeStorageOf(job));
    const settings = configEdit({}, steps, storage);
    const nics = job.plan.steps
      .filter((step) => step.type === "add-device")
      .filter(({ kind }) => kind === "nic");
    const cards = (defaultNic ? [{ slot: "net0", options: defaultNic }] : nics).flatMap(
      ({ slot, options }) => {
        const { net, ipconfig } = encodeNic(options);
        return Object.entries({ [slot]: net, [ipconfigKeyOf(slot)]: ipconfig });
      },
    );
    const devices = nics.map((nic) => ({ kind: nic.kind, name: nic.name, slot: nic.slot, managed: [] }));
    const params = {
      name,
      ...Object.fromEntries(cards),
      ...settings,
      vmid: id,
      pool: job.spec?.proxmox?.pool || undefined,
      description: printNotes({ ...record, devices }, ""),
    };
    const allocates = Object.keys(settings).some(isStateVolumeKey);
    return this.context.client.write("POST", apiPath`/nodes/${node}/qemu`, params, {
      storage: allocates ? storage() : undefined,
    });
  }

  /** Where Proxmox cannot clone straight to the VM's node, the clone is made beside its template and migrated. */
  protected async clone(
    { id, name, node, record, storage: wanted }: Create,
    source: NonNullable<Create["template"]>,
    job: Job,
  ): Promise<TaskResult> {
    const { reader, catalog, client } = this.context;
    const template = await reader.read(source.id);
    if (!template?.isTemplate) {
      const summary = `Template ${source.id} has gone since the plan.`;
      throw new SlotwiseError({ code: "template-missing", prop: "template", summary, fix: "Plan again." });
    }
    const storage = await catalog.activeStorage(template.node, wanted);
    const isDirect =
      template.node !== node &&
      (wanted === undefined || storage?.shared) &&
      (await isOnSharedStorage(this.context, template));
    const own = storage?.storage ?? source.disk?.storage;
    const isCopiedDisk = !source.linked && !template.isContainer;
    const travelling = await travelFormat(this.context, template.node, node, own, wanted);
    const notes = job.spec?.description === undefined ? (template.traits.notes ?? "") : "";
    const params: Params = {
      newid: id,
      [template.isContainer ? "hostname" : "name"]: name,
      full: !source.linked,
      storage: storage?.storage,
      format: isCopiedDisk ? (travelling ?? job.spec?.bootDisk?.format) : undefined,
      target: isDirect ? node : undefined,
      pool: job.spec?.proxmox?.pool || undefined,
      description: printNotes(record, notes),
    };
    return client.write("POST", `${vmPath(template)}/clone`, params, {
      storage: own,
      timeoutSeconds: COPY_TIMEOUT_SECONDS,
    });
  }
}

export function leftoverFinding(volume: string, id: string): Finding {
  const summary = `An earlier VM ${id} has left ${volume} behind, and no clone can get that vmid while it is there.`;
  const fix = 'It holds nothing of a guest\'s. Erase it with "pvesm free", or state another `vmid`.';
  return { code: "leftover-volume", prop: "vmid", summary, fix };
}

/** Raw, for a clone that has to migrate to a storage which could not take its template's format. */
export async function travelFormat(
  { catalog }: DriverContext,
  from: string,
  to: string,
  own?: string,
  wanted = own,
): Promise<string | undefined> {
  if (from === to) return undefined;
  const [source, target] = await Promise.all([catalog.storage(from, own), catalog.storage(to, wanted)]);
  const mayBeOther = source && !source.shared && source.formats.supported.includes("qcow2");
  return mayBeOther && target && copyObstacle("qcow2", source, target) ? "raw" : undefined;
}

function noFreeId({ id }: Create, { spec }: Job): SlotwiseError {
  const fix = spec?.vmid === undefined ? "Widen `vmidRange`." : "State another `vmid`.";
  return new SlotwiseError({ code: "no-free-id", summary: `vmid ${id} has been taken since the plan.`, fix });
}

export async function isOnSharedStorage(
  { catalog }: DriverContext,
  { node, disks, devices, systemVolumes }: ObservedVm,
): Promise<boolean> {
  const media = devices.flatMap(({ options: { iso } }) =>
    iso === undefined || iso === EMPTY_DRIVE ? [] : [iso],
  );
  const volumes = [...[...disks, ...systemVolumes].map(({ volume }) => volume), ...media];
  const storages = await Promise.all(volumes.map((volume) => catalog.storage(node, storageOf(volume))));
  return storages.every((storage) => storage?.shared);
}
