import type { ImageSpec } from "../../spec/cluster";
import { imageError } from "./errors";
import type { ImageFormat } from "./name";

export type Compression = "gz" | "bz2" | "xz" | "zst";

/** Enough for every signature below. */
export const HEAD_BYTES = 512;

const COMPRESSIONS: readonly [Compression, signature: RegExp][] = [
  // oxlint-disable no-control-regex
  ["gz", /^\x1F\x8B\x08/],
  ["bz2", /^BZh[1-9](?:1AY&SY|\x17rE8P\x90)/],
  ["xz", /^\xFD7zXZ\0/],
  // A frame, or a skippable one, such as pzstd starts with.
  ["zst", /^(?:\x28\xB5\x2F\xFD|[\x50-\x5F]\x2A\x4D\x18)/],
  // oxlint-enable no-control-regex
];

const FORMATS: readonly [ImageFormat, signature: string][] = [
  ["qcow2", "QFI\xFB"],
  ["vmdk", "KDMV"],
];

/** What a wrong URL or path leads to. */
const STRAYS: readonly [RegExp, what: string][] = [
  [/^$/, "empty"],
  [/^(?:\xEF\xBB\xBF)?\s*<(?:!doctype|html|head|\?xml|!--)/i, "a web page"],
  [/^version https:\/\/git-lfs/, "a Git LFS pointer"],
  [/^PK\p{Cc}{2}/u, "a zip archive"],
  [/^7z\xBC\xAF/, "a 7z archive"],
];

/** A raw image has no signature, so what is surely not one has to be listed. */
const NOT_IMAGES: readonly [RegExp, what: string][] = [
  ...STRAYS,
  [/^# Disk DescriptorFile/, "a VMDK descriptor without its data"],
  [/^.{257}ustar/s, "a tar or OVA archive"],
  [/^(?:vhdxfile|conectix|<<< .* Disk Image >>>)/, "a VHD, VHDX or VDI disk"],
];

export const strayContent = (head: Buffer): string | undefined =>
  STRAYS.find(([shape]) => shape.test(head.toString("latin1")))?.[1];

export function compressionOf(head: Buffer): Compression | undefined {
  return COMPRESSIONS.find(([, signature]) => signature.test(head.toString("latin1")))?.[0];
}

/** The real format of an unpacked image, whatever its name. Throws where that is no disk, or not as stated. */
export function formatOf(image: ImageSpec, head: Buffer): ImageFormat {
  const text = head.toString("latin1");
  const what = compressionOf(head) ? "packed twice" : NOT_IMAGES.find(([shape]) => shape.test(text))?.[1];
  if (what) {
    const fix = "Point at a qcow2, raw or vmdk disk image, bare or packed with gz, bz2, xz or zst.";
    throw imageError(image, "image-format", `is ${what}`, fix);
  }
  const format = FORMATS.find(([, signature]) => text.startsWith(signature))?.[0] ?? "raw";
  if (image.format === undefined || image.format === format) return format;
  const fix = "Correct the format prop, or leave it out.";
  throw imageError(image, "image-format", `is ${format}, not ${image.format} as stated`, fix);
}
