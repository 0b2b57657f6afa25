import { z } from "zod";
import { PlatformError } from "../../engine/faults";
import type { Usage, Use } from "../../engine/gate/unused";
import type { Located } from "../../engine/observed";
import type { StepOf } from "../../kinds/guest/step";
import { decodeObject, list } from "../client";
import { baseName, datastoreOf, folderOf } from "../datastore-path";
import { disksIn } from "./read/files";
import { isLost, type LostMachine, type Machine } from "./read/machine";
import type { Reader } from "./read/reader";

/* Who else holds a disk's file. */

const layout = z.object({
  "layoutEx.file": list(z.object({ name: z.string(), type: z.string().optional() })),
});

export async function findUses(
  reader: Reader,
  targets: readonly Located[],
  skip?: ReadonlySet<string>,
): Promise<Usage> {
  const site = await reader.site();
  const machines = (await reader.all()).filter(({ id = "" }) => !skip?.has(id));
  const readable = machines.filter((machine): machine is Machine => !isLost(machine));
  const uses = new Map(targets.map(({ volume }): [string, Use[]] => [volume, []]));
  for (const { id: guestId, name, disks } of readable) {
    for (const { volume, files } of disks)
      for (const file of files)
        uses.get(file)?.push({ guestId, guest: `the VM ${name}`, isClone: file !== volume });
  }

  // A snapshot may hold a disk that its VM no longer has, and only the list of all the VM's files shows that.
  const withSnapshots = readable.filter(({ hasSnapshots }) => hasSnapshots);
  const layouts = await reader.client.readMany(
    withSnapshots.map(({ ref }) => ref),
    { VirtualMachine: ["layoutEx.file"] },
  );
  for (const object of layouts) {
    const machine = withSnapshots.find(({ ref }) => ref.id === object.ref.id);
    for (const { name } of decodeObject(layout, object)["layoutEx.file"]) {
      if (machine && !machine.disks.some(({ files }) => files.includes(name)))
        uses.get(name)?.push({ guestId: machine.id, guest: `the VM ${machine.name}`, snapshot: "" });
    }
  }

  const canReach = ({ host }: LostMachine, { volume }: Located): boolean =>
    site.get(host)?.datastore.some((each) => site.get(each)?.name === datastoreOf(volume)) ?? true;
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

/** In the VM's own folders, the files of earlier snapshots cannot be told from strangers. */
async function heldElsewhere({ client }: Reader, { ref, home }: Machine): Promise<string[]> {
  const files = decodeObject(layout, await client.read(ref, ["layoutEx.file"]))["layoutEx.file"];
  return files
    .filter(({ name, type }) => type === "diskDescriptor" && baseName(folderOf(name)) !== baseName(home))
    .map(({ name }) => name);
}

/** Whatever lies in the VM's folder, or is held by a snapshot, may go with it. */
export async function refuseStrangers(
  reader: Reader,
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
  const strangers = found.filter((file) => !known.includes(file));
  if (strangers.length === 0) return;
  throw new PlatformError("failed", {
    code: "foreign-disk",
    summary: `Destroying it could erase ${strangers.join(", ")} in ${machine.hasSnapshots ? "a snapshot" : "its folder"}, which slotwise did not make.`,
    fix: machine.hasSnapshots
      ? "Delete the snapshots first."
      : "Move that disk out of the folder, or delete it yourself.",
  });
}

/** vSphere would let us attach a disk that a stopped VM, or a linked clone, still rests on. */
export function refuseIfShared(
  files: readonly string[],
  ownerId: string | undefined,
  machines: readonly (Machine | LostMachine)[],
): void {
  for (const machine of machines) {
    if (isLost(machine) || machine.id === ownerId) continue;
    const file = machine.disks.flatMap((disk) => disk.files).find((each) => files.includes(each));
    if (file === undefined) continue;
    throw new PlatformError("failed", {
      code: "disk-in-use",
      summary: `The disk ${file} is in use by the VM ${machine.name}.`,
      fix: "Detach it there, or remove that VM, first.",
    });
  }
}
