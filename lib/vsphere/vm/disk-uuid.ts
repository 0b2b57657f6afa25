/* vSphere has no serial numbers for disks. Ours carry their id in their UUID, which the guest sees as a WWN. */

/** VMware's own prefix, and then a constant that tells our UUIDs from those that vSphere draws. */
const PREFIX = "6000C2951075e00000";

export function diskUuid(id: string): string {
  return `${PREFIX}${id}`.replace(/^(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
}

export const bareUuid = (uuid: string): string => uuid.replace(/[\s-]/g, "").toLowerCase();

export function idInUuid(uuid: string): string | undefined {
  const bare = bareUuid(uuid);
  return bare.startsWith(PREFIX.toLowerCase()) ? bare.slice(PREFIX.length) : undefined;
}

/** Only a SCSI disk is named after its UUID. */
export function devicePathOf(uuid: string, slot: string): string | undefined {
  return slot.startsWith("scsi") ? `/dev/disk/by-id/wwn-0x${bareUuid(uuid)}` : undefined;
}
