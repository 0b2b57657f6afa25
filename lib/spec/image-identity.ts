import type { ImageSpec } from "./cluster";
import { shownUrl } from "./url";

/* When two statements mean the same image. Stored files and each VM's `origin` are named by a hash of this. */

/** The parameters by which S3, Google, CloudFront, Swift, GitLab and the like sign a link. */
const SIGNING =
  /^(?:x-(?:amz|goog|oss)-[\w-]+|(?:aws|oss)accesskeyid|googleaccessid|key-pair-id|policy|signature|expires|temp_url_\w+|(?:(?:access|private|job|auth)[_-])?token|jwt)=/i;

/** Azure's are so short that they count only beside a `sig`. */
const AZURE_SIGNING = /^(?:sig|s[eiprstv]|spr|srt|sip|sk(?:oid|tid|[estv]))=/;

/** In `/download?token=…`, the token may be all that says which file it is. */
const NAMES_A_FILE = /\.(?:img|qcow2|raw|vmdk|iso|tar|tgz|gz|xz|zst|bz2)$/i;

/**
 * The first is for what is made from now on. The other, if any, is what the first release made from the same
 * statement. A file counts by its name alone, since checkouts lie anywhere.
 */
export function imageIdentities({ path, url, file = "", sha256 }: ImageSpec): [string, ...string[]] {
  if (sha256 !== undefined) return [sha256];
  if (url === undefined) return [file.split(/[/\\]/).at(-1) ?? ""];
  // Even a hash of a Secret's value would let guesses at it be tested.
  if (typeof url !== "string") return [JSON.stringify(["secret", path, url.version])];
  const unsigned = withoutSignature(url);
  return unsigned === url ? [url] : [unsigned, url];
}

/** The rest of the query stays, since `?version=2` is another image. */
function withoutSignature(url: string): string {
  const [, query = ""] = /^[^?#]*\?([^#]*)/.exec(url) ?? [];
  const base = shownUrl(url);
  const pairs = query.split("&");
  const isAzure = pairs.some((pair) => pair.startsWith("sig="));
  const signs = (pair: string): boolean => SIGNING.test(pair) || (isAzure && AZURE_SIGNING.test(pair));
  const kept = NAMES_A_FILE.test(base) ? pairs.filter((pair) => !signs(pair)) : pairs;
  return [base, kept.join("&")].filter(Boolean).join("?");
}
