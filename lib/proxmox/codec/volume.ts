import type { ObservedVolume } from "../../kinds/guest/observed";
import { parseSize } from "../../spec/size";

export const isHostPath = (volume: string): boolean => volume.startsWith("/");

export function storageOf(volume: string): string | undefined {
  return isHostPath(volume) || !volume.includes(":") ? undefined : volume.slice(0, volume.indexOf(":"));
}

/**
 * The vmid that Proxmox's own storage types take for a volume's owner: the folder on file storage, else the one in the name.
 * A linked clone's id starts with its base volume, so only the last part counts.
 */
export function ownerOf(volume: string): string | undefined {
  if (storageOf(volume) === undefined) return undefined;
  const parts = volume.slice(volume.indexOf(":") + 1).split("/");
  const folder = parts.at(-2) ?? "";
  if (/^\d+$/.test(folder)) return folder;
  if (parts.length > 1 && !/^base(?:vol)?-/.test(folder)) return undefined;
  return /^(?:vm|base|subvol|basevol)-(\d+)-/.exec(parts.at(-1) ?? "")?.[1];
}

/** What storages have said of volumes whose names do not tell: the owner's vmid, or why there is no answer. */
export type Owners = ReadonlyMap<string, { readonly vmid: string } | { readonly unknown: string }>;

export function ownership(
  volume: string,
  vmid: string,
  owners?: Owners,
): Pick<ObservedVolume, "owned" | "ownerUnknown"> {
  const named = ownerOf(volume);
  if (named !== undefined || storageOf(volume) === undefined) return { owned: named === vmid };
  const said = owners?.get(volume) ?? { unknown: "it was not asked" };
  return "vmid" in said ? { owned: said.vmid === vmid } : { owned: false, ownerUnknown: said.unknown };
}

/** A drive's `size=`, which is plain bytes where no unit divides it. */
export function parseDriveSize(text: string | undefined): number | undefined {
  if (text === undefined) return undefined;
  return /^\d+$/.test(text) ? Number(text) : parseSize(text);
}

export const isCloudInitVolume = (volume: string): boolean => /[:/]vm-\d+-cloudinit(?:\.\w+)?$/.test(volume);

/** The name says which VM a seed image is for and what it holds, so a stale one is easy to tell. */
export const seedFilename = (vmid: string, fingerprint: string): string =>
  `slotwise-seed-${vmid}-${fingerprint}.iso`;

export function parseSeedVolume(volume: string): { vmid: string; fingerprint: string } | undefined {
  const [, vmid, fingerprint] = /:iso\/slotwise-seed-(\d+)-([0-9a-f]+)\.iso$/.exec(volume) ?? [];
  return vmid && fingerprint ? { vmid, fingerprint } : undefined;
}
