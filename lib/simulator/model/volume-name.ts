import { fail } from "../errors";
import { VOLUME_ID } from "../schema/formats";
import type { Volume } from "./state";

/** What a volume's name says about it. */
export interface VolumeName {
  readonly name: string;
  readonly base?: string;
  readonly content: string;
  readonly format: string;
  /** The vmid in the name, which alone decides whose a disk is. */
  readonly owner?: number;
  /** Whether it is a template's disk. */
  readonly isBase: boolean;
}

const FILE_NAMES: Readonly<Record<string, RegExp>> = {
  iso: /^iso\/[^/]+\.(iso|img)$/i,
  import: /^import\/[^/]+\.(ova|ovf|qcow2|raw|vmdk)$/,
  vztmpl: /^vztmpl\/[^/]+\.tar(\.(gz|xz|zst|bz2))?$/,
  backup: /^backup\/[^/]+$/,
  snippets: /^snippets\/[^/]+$/,
};

export const extensionOf = (name: string): string => name.slice(name.lastIndexOf(".") + 1);

export const isFileName = (content: string, name: string): boolean =>
  FILE_NAMES[content]?.test(name) ?? false;

/** The guest that a backup is of. It is not the file's owner: no destroy erases it. */
export function backupOwnerOf(name: string): number | undefined {
  const vmid = /^backup\/vzdump-(?:lxc|qemu)-(\d+)-/.exec(name)?.[1];
  return vmid === undefined ? undefined : Number(vmid);
}

function formatOfFile(content: string, name: string): string {
  const extension = extensionOf(name);
  if (content === "vztmpl") return extension === "tar" ? extension : `t${extension}`;
  if (content === "backup") return /\.((?:tar|vma)(?:\.\w+)?)$/.exec(name)?.[1] ?? extension;
  return content === "iso" ? "iso" : extension;
}

export function parseDirectoryName(volname: string): VolumeName {
  const [, base, owner, file] = /^(?:(\d+\/[^\s/]+)\/)?(\d+)\/(\S+)$/.exec(volname) ?? [];
  if (file) {
    if (!/^[^/]+\.(raw|qcow2|vmdk|subvol)$/.test(file)) fail(`unable to parse volume filename '${file}'`);
    const name = `${owner}/${file}`;
    const isBase = file.startsWith("base-");
    return { name, base, content: "images", format: extensionOf(file), owner: Number(owner), isBase };
  }
  const content =
    Object.keys(FILE_NAMES).find((candidate) => isFileName(candidate, volname)) ??
    fail(`unable to parse directory volume name '${volname}'`);
  return { name: volname, content, format: formatOfFile(content, volname), isBase: false };
}

/** LINSTOR's own names end with the owner. It has no base volumes. */
export function parseLinstorName(name: string): VolumeName {
  const [, owner] =
    /^pm-[\da-f]{8}_(\d+)$/.exec(name) ??
    /^vm-(\d+)-[a-z][\w.-]*$/.exec(name) ??
    fail(`unable to parse PVE volume name '${name}'`);
  return { name, content: "images", format: "raw", owner: Number(owner), isBase: false };
}

/** Thick LVM has no base volumes. Only the name says that a volume holds qcow2. */
export function parseThickLvmName(name: string): VolumeName {
  const [, owner] = /^vm-(\d+)-[^\s/]+$/.exec(name) ?? fail(`unable to parse lvm volume name '${name}'`);
  const format = name.endsWith(".qcow2") ? "qcow2" : "raw";
  return { name, content: "images", format, owner: Number(owner), isBase: false };
}

/** Only ZFS has subvolumes. */
export function parseBlockName(plugin: string, volname: string): VolumeName {
  const [, base, name = "", kind = "", owner] =
    /^(?:(base(?:vol)?-\d+-[^\s/]+)\/)?((vm|base|subvol|basevol)-(\d+)-[^\s/]+)$/.exec(volname) ?? [];
  const format = kind.endsWith("vol") ? "subvol" : "raw";
  if (!owner || (format === "subvol" && plugin !== "zfs"))
    fail(`unable to parse ${plugin} volume name '${volname}'`);
  return { name, base, content: "images", format, owner: Number(owner), isBase: kind.startsWith("base") };
}

/** Nothing for `none`, `cdrom` or a host path. */
export function splitVolid(volid: string): { storage: string; volname: string } | undefined {
  const [, storage, volname] = VOLUME_ID.exec(volid) ?? [];
  return storage && volname ? { storage, volname } : undefined;
}

export const volidOf = ({ storage, base, name }: Volume): string =>
  `${storage}:${base ? `${base}/` : ""}${name}`;
