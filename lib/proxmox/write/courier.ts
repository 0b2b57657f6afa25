import type { ObservedVm } from "../../plan/observed";
import type { BootSource } from "../../plan/step";
import { SlotwiseError } from "../../spec/diagnostic";
import type { Params } from "../client";
import { CLOUD_INIT, EMPTY_DRIVE, encodeCdrom } from "../codec/devices";
import { vmPath } from "../read/reader";
import { isStub, waitForCreations } from "../read/tasks";
import { COPY_TIMEOUT_SECONDS } from "./disks";
import { type ConfigEdit, requireStorage, VmWork } from "./work";

/*
 * Proxmox copies a template's disk only on the template's node, even from shared storage. So a rebuild
 * elsewhere takes it from a courier: a clone that is brought to the VM's node, never started, and then
 * destroyed. The VM's record names the courier before it is made, so that the next run finds it.
 */

type Template = Extract<BootSource, { kind: "template" }>;

const notesFor = ({ record }: VmWork): string =>
  `slotwise removes this VM once it has rebuilt VM ${record.id} of project ${record.project}.`;

const notesOf = (work: VmWork, template: Template): string =>
  `${notesFor(work)} It is a copy of template ${template.id}.`;

/** Returns the courier's system disk, once that is on `node`. */
export async function bringTemplateDisk(
  work: VmWork,
  template: Template,
  { node, storage }: { readonly node: string; readonly storage?: string },
): Promise<string | undefined> {
  const earlier = await findCourier(work);
  let courier =
    earlier?.live.traits.notes === notesOf(work, template)
      ? earlier
      : await makeCourier(earlier ? await removeCourier(work) : work, template, storage);
  if (courier.live.node !== node) {
    await unburden(courier);
    const params = { target: node, targetstorage: requireStorage(storage) };
    const permit = await work.job.permitScrap({
      kind: "courier",
      vm: courier.live,
      target: (await work.reread()).live,
    });
    await courier.migrate(permit, params, { timeoutSeconds: COPY_TIMEOUT_SECONDS });
    courier = await courier.reread();
  }
  const { disks, bootSlot } = courier.live;
  return disks.find(({ slot }) => slot === bootSlot)?.volume;
}

/** Returns the VM as it is afterwards. */
export async function removeCourier(work: VmWork): Promise<VmWork> {
  if (work.record.courier === undefined) return work;
  const courier = await findCourier(work);
  if (courier) {
    const permit = await work.job.permitScrap({ kind: "courier", vm: courier.live, target: work.live });
    await unburden(courier);
    await courier.destroy(permit);
  }
  await work.writeRecord({ ...work.record, courier: undefined });
  return work.reread();
}

/** The recorded vmid may have gone to someone else, so only the notes prove that a VM is the courier. */
async function findCourier(work: VmWork): Promise<VmWork | undefined> {
  const { session, job, record } = work;
  const { client, catalog, reader } = session;
  if (record.courier === undefined) return undefined;
  await Promise.all(catalog.listing.onlineNodes.map((node) => waitForCreations(client, node)));
  if (!(await catalog.refresh()).guests.has(record.courier)) return undefined;
  reader.unsettle(record.courier);
  const live = await reader.read(record.courier);
  const isCourier = live?.traits.notes?.startsWith(notesFor(work)) && !isStub(live.traits);
  return live && isCourier ? new VmWork(session, live, job) : undefined;
}

async function makeCourier(work: VmWork, template: Template, wanted?: string): Promise<VmWork> {
  const { session, job, record } = work;
  const id = await freeId(work);
  await work.writeRecord({ ...record, courier: id });
  const storage = (await session.catalog.storage(template.node, wanted))?.storage;
  const params: Params = {
    newid: id,
    name: `slotwise-courier-${record.id}`,
    description: notesOf(work, template),
    full: true,
    storage,
    pool: job.spec?.proxmox?.pool || undefined,
  };
  await session.client.write("POST", `${vmPath(template)}/clone`, params, {
    storage: storage ?? template.disk?.storage,
    timeoutSeconds: COPY_TIMEOUT_SECONDS,
  });
  const live = await session.reader.read(id);
  if (live) return new VmWork(session, live, job);
  throw new SlotwiseError({
    code: "vm-gone",
    summary: `VM ${id}, the copy of its template, has disappeared.`,
    fix: "Apply again.",
  });
}

async function freeId({ session: { vmids, catalog } }: VmWork): Promise<string> {
  for (let [id] = await vmids.next(1); id !== undefined; [id] = await vmids.next(1))
    if (!(await catalog.isTaken(id))) return id;
  throw new SlotwiseError({
    code: "no-free-id",
    summary: "A rebuild from a template on another node needs one more vmid for a while, and none is free.",
    fix: "Widen `vmidRange`.",
  });
}

/** Drops what a clone inherits that would block its migration or its removal, or start it with its node. */
async function unburden(courier: VmWork): Promise<void> {
  const edit = unburdeningEdit(courier.live);
  if (Object.keys(edit).length > 0) await courier.edit(edit);
}

function unburdeningEdit({ settings, devices }: ObservedVm): ConfigEdit {
  const flags = ["protection", "onboot"].filter((key) => key in settings);
  const passedThrough = devices.filter(({ kind }) => kind === "pci" || kind === "usb");
  const loaded = devices.filter(
    ({ kind, role, options }) => kind === "cdrom" && role !== CLOUD_INIT && options.iso !== EMPTY_DRIVE,
  );
  const dropped = [...flags, ...passedThrough.map(({ slot }) => slot)];
  return {
    ...Object.fromEntries(dropped.map((key) => [key, undefined])),
    ...Object.fromEntries(loaded.map(({ slot }) => [slot, encodeCdrom(EMPTY_DRIVE, {})])),
  };
}
