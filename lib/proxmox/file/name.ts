import type { ImageSpec } from "../../spec/cluster";
import { imageFingerprint, sourceName } from "../images/name";
import type { Compression } from "../images/sniff";
import type { ProxmoxFileRules } from "./rules";

type Content = ProxmoxFileRules["content"];

const PACKINGS: Readonly<Record<string, Compression>> = {
  gz: "gz",
  tgz: "gz",
  xz: "xz",
  txz: "xz",
  zst: "zst",
  tzst: "zst",
  bz2: "bz2",
};

/** How a file of this name is packed. Undefined if the name does not tell. */
export function packingByName(name: string): Compression | "none" | undefined {
  const extension = /\.(gz|tgz|xz|txz|zst|tzst|bz2|tar|iso|img)$/.exec(name.toLowerCase())?.[1];
  return extension === undefined ? undefined : (PACKINGS[extension] ?? "none");
}

/**
 * How the stored file is packed. Proxmox unpacks a template by its extension, which a plan must settle without a
 * look at the file. So one whose name does not tell is stored with gzip, whatever it came in.
 */
export function storedPacking(content: Content, source: ImageSpec): Compression | "none" {
  if (content === "iso") return "none";
  return (typeof source.url === "object" ? undefined : packingByName(sourceName(source))) ?? "gz";
}

/** A local file's `source` has its checksum by now. */
export function filenameOf(content: Content, prefix: string, source: ImageSpec): string {
  const packing = storedPacking(content, source);
  const extension = content === "iso" ? "iso" : packing === "none" ? "tar" : `tar.${packing}`;
  return `${prefix}-${imageFingerprint(source)}.${extension}`;
}

/** The prefix in the id of a file that we may have made. */
export const prefixIn = (volume: string): string | undefined =>
  /^[^:]+:(?:iso|vztmpl)\/(slotwise-[a-z\d-]+)-[\da-f]{12}\.(?:iso|tar(?:\.(?:gz|xz|zst|bz2))?)$/.exec(
    volume,
  )?.[1];
