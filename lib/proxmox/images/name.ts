import type { ImageSpec } from "../../spec/cluster";
import { textDigest } from "../../spec/digest";
import { imageIdentities } from "../../spec/image-identity";
import { placeOf } from "../../spec/secret";
import { shownUrl } from "../../spec/url";

export type ImageFormat = NonNullable<ImageSpec["format"]>;

const FINGERPRINT_DIGITS = 12;
const OUR_VOLUME = /:import\/slotwise-(?:[\w.-]*-)?([\da-f]{12})\.(?:qcow2|raw|vmdk)$/;

/** Changes when the stack names another image. */
export function imageFingerprint(image: ImageSpec): string {
  return fingerprintOf(image, imageIdentities(image)[0]);
}

function fingerprintOf({ sha256 }: ImageSpec, identity: string): string {
  return sha256?.slice(0, FINGERPRINT_DIGITS) ?? textDigest(identity, FINGERPRINT_DIGITS);
}

/** Without a `sha256`, a local file may have changed since its upload, which only `ImageStore` can tell. */
export function findImage(image: ImageSpec, volids: readonly string[]): string | undefined {
  if (image.url === undefined && image.sha256 === undefined) return undefined;
  const fingerprints = imageIdentities(image).map((identity) => fingerprintOf(image, identity));
  return volids.find((volid) => fingerprints.includes(OUR_VOLUME.exec(volid)?.[1] ?? ""));
}

/** Proxmox trusts the extension, so it states the real format. The stem is only for people. */
export function imageFilename(image: ImageSpec, format: ImageFormat): string {
  const stem = sourceName(image)
    .replace(/(?:\.(?:img|qcow2|raw|vmdk|gz|bz2|xz|zst))+$/i, "")
    .match(/[a-z\d]+/gi)
    ?.join("-")
    .slice(0, 80);
  return `${["slotwise", stem, imageFingerprint(image)].filter(Boolean).join("-")}.${format}`;
}

/** The last segment of the URL's path, or of the file's. For a Secret, that of the image's key. */
export function sourceName({ key, url, file = "" }: ImageSpec): string {
  const path = typeof url === "string" ? shownUrl(url).replace(/^.*?\/\/[^/]*/, "") : url ? key : file;
  return path.split(/[/\\]/).at(-1) ?? "";
}

export function shownSource({ url, file = "" }: ImageSpec): string {
  if (url === undefined) return file;
  return typeof url === "string" ? shownUrl(url) : `the URL in ${placeOf(url)}`;
}
