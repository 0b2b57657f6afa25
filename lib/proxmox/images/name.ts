import { createHash } from "node:crypto";
import type { ImageSpec } from "../../spec/cluster";

export type ImageFormat = NonNullable<ImageSpec["format"]>;

const FINGERPRINT_DIGITS = 12;
const OUR_VOLUME = /:import\/slotwise-(?:[\w.-]*-)?([\da-f]{12})\.(?:qcow2|raw|vmdk)$/;

/** Changes when the stack names another image. A file counts by its name alone, since checkouts lie anywhere. */
export function imageFingerprint(image: ImageSpec): string {
  const source = image.url ?? sourceName(image);
  return (image.sha256 ?? createHash("sha256").update(source).digest("hex")).slice(0, FINGERPRINT_DIGITS);
}

/** Without a `sha256`, a local file may have changed since its upload, which only `ImageStore` can tell. */
export function findImage(image: ImageSpec, volids: readonly string[]): string | undefined {
  if (image.url === undefined && image.sha256 === undefined) return undefined;
  const fingerprint = imageFingerprint(image);
  return volids.find((volid) => OUR_VOLUME.exec(volid)?.[1] === fingerprint);
}

/** Proxmox trusts the extension, so it states the real format. The stem is only for people. */
export function imageFilename(image: ImageSpec, format: ImageFormat): string {
  const stem = sourceName(image)
    .replace(/(?:\.(?:img|qcow2|raw|vmdk|gz|xz|zst))+$/i, "")
    .match(/[a-z\d]+/gi)
    ?.join("-")
    .slice(0, 80);
  return `${["slotwise", stem, imageFingerprint(image)].filter(Boolean).join("-")}.${format}`;
}

/** The last segment of the URL's path, or of the file's. */
export function sourceName({ url, file = "" }: ImageSpec): string {
  const path = url?.replace(/[?#].*/s, "").replace(/^.*?\/\/[^/]*/, "") ?? file;
  return path.split(/[/\\]/).at(-1) ?? "";
}

/** A URL is shown without its query, which may be a signature. */
export function shownSource({ url, file = "" }: ImageSpec): string {
  return url?.replace(/[?#].*/s, "") ?? file;
}
