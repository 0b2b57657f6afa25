import * as z from "zod";
import type { ObservedVm } from "../../../kinds/guest/observed";
import { type DiskEvidence, replacedDisks, type VmRecord } from "../../../kinds/guest/record";

/* Proxmox's own fields of the record. */

const ownFields = z.object({
  /** The id of a clone that a rebuild has made, and has yet to remove. */
  courier: z.string().regex(/^\d+$/).optional().catch(undefined),
  /** A container's next root disk, from when it is made until it is in place. A mark of the attempt, or its volume once that is being thrown away. */
  nextRoot: z.string().optional().catch(undefined),
  /** The mark of the keys and password that a container's root disk was made with. */
  access: z.string().optional().catch(undefined),
  /** The datacenter does not let this login set our tag. */
  untagged: z.boolean().optional().catch(undefined),
  /** A migration may rename these volumes, but keeps the `unusedN` that each has. */
  migrating: z
    .object({ from: z.string(), keys: z.record(z.string(), z.string()) })
    .optional()
    .catch(undefined),
});

type OwnFields = z.output<typeof ownFields>;

export function ownFieldsOf(record: VmRecord | undefined): OwnFields {
  return record?.others ? ownFields.parse(record.others) : {};
}

export function withOwnFields(record: VmRecord, fields: OwnFields): VmRecord {
  return { ...record, others: { ...record.others, ...fields } };
}

/** A leftover: the stored record still names volumes as they were before a migration. */
export const MIGRATION_NOTE = "the note of a migration";

/** The VM, with its record as the next write is to store it. */
export function withFollowedVolumes(vm: ObservedVm): ObservedVm {
  const { record, spareVolumes } = vm;
  const { migrating } = ownFieldsOf(record);
  if (!record || !migrating) return vm;
  const leftovers = [...vm.leftovers, MIGRATION_NOTE];
  // Until the VM has moved, other writes must keep the note.
  if (vm.node === migrating.from) return { ...vm, leftovers };
  const recorded = new Set([...record.disks, ...replacedDisks(record)].map(({ volume }) => volume));
  const follow = <Entry extends DiskEvidence>(entry: Entry): Entry => {
    const key = migrating.keys[entry.volume ?? ""];
    const spare = spareVolumes.find(
      ({ reference, owned }) => key !== undefined && reference === key && owned,
    );
    return spare && !recorded.has(spare.volume) ? { ...entry, volume: spare.volume } : entry;
  };
  const followed = {
    ...withOwnFields(record, { migrating: undefined }),
    disks: record.disks.map(follow),
    replaced: record.replaced && follow(record.replaced),
    replacedEarlier: record.replacedEarlier?.map(follow),
  };
  return { ...vm, record: followed, leftovers };
}
