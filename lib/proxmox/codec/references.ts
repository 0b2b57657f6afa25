import { isHostPath, storageOf } from "./volume";

export interface Reference {
  /** A volume's id without any base in it, or a host path. */
  readonly volume: string;
  /** It is the base that a linked clone's volume rests on. */
  readonly isBase?: boolean;
}

const VOLUME_KEY = /^(?:(?:scsi|virtio|sata|ide|unused|efidisk|tpmstate|mp|dev)\d+|rootfs|vmstate)$/;

/** `local:100/base-100-disk-0.qcow2/101/vm-101-disk-0.qcow2`, or `ceph:base-100-disk-0/vm-101-disk-0`. */
const LINKED = /^([^:]+):((?:\d+\/)?base(?:vol)?-[^/]+)\/(.+)$/;

/** A linked clone's volume answers to its id with or without its base. */
export const withoutBase = (volume: string): string => volume.replace(LINKED, "$1:$3");

/** What one key of a VM's or container's config, or of a snapshot's, refers to. */
export function referencesIn(key: string, value: unknown): Reference[] {
  if (!VOLUME_KEY.test(key) || typeof value !== "string") return [];
  const volume = value
    .split(",")
    .map((part) => /^(?:(?:file|volume|path)=)?([^=]+)$/.exec(part)?.[1])
    .find((each) => each !== undefined);
  if (volume === undefined || (storageOf(volume) === undefined && !isHostPath(volume))) return [];
  const base = LINKED.test(volume) ? [{ volume: volume.replace(LINKED, "$1:$2"), isBase: true }] : [];
  return [{ volume: withoutBase(volume) }, ...base];
}

/** The part that a volume's id shares with its path on a node, by which a guest may also hold it. */
export const fileNameOf = (volume: string): string => volume.split(/[:/]/).at(-1) ?? volume;
