import { z } from "zod";
import type { Usage, Use } from "../../engine/gate/unused";
import type { Located } from "../../engine/observed";
import type { StepOf } from "../../kinds/guest/step";
import { decodeObject, list } from "../client";
import { baseName, datastoreOf, folderOf, mayBeAliasOf } from "../datastore-path";
import { failure } from "../failure";
import { disksIn } from "./read/files";
import { type Holder, isLost, isReadable, type LostMachine, type Machine } from "./read/machine";
import type { VmReader } from "./read/reader";

/* Who else holds a disk's file. */

export const layout = z
  .object({ "layoutEx.file": list(z.object({ name: z.string(), type: z.string().optional() })) })
  .transform((found) => found["layoutEx.file"]);

type Holders = readonly (Holder | LostMachine)[];

/** By volume: the VMs with a disk that is that file, or rests on it. */
function usesByDisks(volumes: readonly string[], machines: Holders): Map<string, Use[]> {
  const uses = new Map(volumes.map((volume): [string, Use[]] => [volume, []]));
  for (const { id: guestId, name, disks } of machines.filter(isReadable)) {
    for (const { volume, files } of disks)
      for (const file of files)
        usesOf(file, uses)?.push({ guestId, guest: `the VM ${name}`, isClone: file !== volume });
  }
  return uses;
}

/** A volume that was never attached may be known by an alias of its folder. */
const usesOf = (file: string, uses: ReadonlyMap<string, Use[]>): Use[] | undefined =>
  uses.get(file) ?? [...uses].find(([volume]) => mayBeAliasOf(volume, file))?.[1];

export async function findUses(
  reader: VmReader,
  targets: readonly Located[],
  skip?: ReadonlySet<string>,
): Promise<Usage> {
  const site = await reader.site();
  const machines = (await reader.holders()).filter(({ id = "" }) => !skip?.has(id));
  const volumes = targets.map(({ volume }) => volume);
  const uses = usesByDisks(volumes, machines);

  // A snapshot may hold a disk that its VM no longer has, and only the list of all the VM's files shows that.
  const withSnapshots = machines.filter(isReadable).filter(({ hasSnapshots }) => hasSnapshots);
  const layouts = await reader.client.readExisting(
    withSnapshots.map(({ ref }) => ref),
    { VirtualMachine: ["layoutEx.file"] },
  );
  for (const object of layouts) {
    const machine = withSnapshots.find(({ ref }) => ref.id === object.ref.id);
    for (const { name } of decodeObject(layout, object)) {
      if (machine && !machine.disks.some(({ files }) => files.includes(name)))
        usesOf(name, uses)?.push({ guestId: machine.id, guest: `the VM ${machine.name}`, snapshot: "" });
    }
  }

  const canReach = (machine: LostMachine, { volume }: Located): boolean => {
    const host = site.get(machine.host);
    return !host || site.mounts(host, datastoreOf(volume));
  };
  // A clone in progress holds nothing yet but its template.
  const lost = machines.filter(isLost).filter(({ isBeingMade }) => !isBeingMade);
  return {
    uses,
    unreadable: lost.map((machine) => ({
      id: machine.name ?? machine.id ?? machine.ref.id,
      reason: machine.reason,
      reaches: targets.filter((target) => canReach(machine, target)),
    })),
  };
}

/** In the VM's own folders, the files of earlier snapshots cannot be told from foreign disks. */
async function heldElsewhere({ client }: VmReader, { ref, home }: Machine): Promise<string[]> {
  const files = decodeObject(layout, await client.read(ref, ["layoutEx.file"]));
  return files
    .filter(({ name, type }) => type === "diskDescriptor" && baseName(folderOf(name)) !== baseName(home))
    .map(({ name }) => name);
}

/** Whatever lies in the VM's folder, or is held by a snapshot, may go with it. */
export async function refuseForeignDisks(
  reader: VmReader,
  machine: Machine,
  { volumes, survivors }: StepOf<"destroy">,
): Promise<void> {
  const known = [
    ...[...volumes, ...survivors].map(({ volume }) => volume),
    ...machine.disks.flatMap(({ files }) => files),
  ];
  const found = machine.hasSnapshots
    ? await heldElsewhere(reader, machine)
    : (await disksIn(reader.client, await reader.site(), machine.home)).map(({ file }) => file);
  const foreign = found.filter((file) => !known.includes(file));
  if (foreign.length === 0) return;
  const [where, fix] = machine.hasSnapshots
    ? ["a snapshot", "Delete the snapshots first."]
    : ["its folder", "Move that disk out of the folder, or delete it yourself."];
  const summary = `Destroying it could erase ${foreign.join(", ")} in ${where}, which slotwise did not make.`;
  throw failure("foreign-disk", summary, fix);
}

/** vSphere would let us attach a disk that a stopped VM, or a linked clone, still rests on. */
export function refuseIfShared(volume: string, ownerId: string | undefined, machines: Holders): void {
  const uses = usesByDisks([volume], machines).get(volume);
  const other = uses?.find(({ guestId }) => guestId !== ownerId);
  if (!other) return;
  const summary = `The disk ${volume} is in use by ${other.guest}.`;
  throw failure("disk-in-use", summary, "Detach it there, or remove that VM, first.");
}
