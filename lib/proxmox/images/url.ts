import { unescape } from "node:querystring";
import type { ClusterSpec, ImageSpec } from "../../spec/cluster";
import { SlotwiseError } from "../../spec/diagnostic";
import { type Environment, hasStandIn, isDeferred, placeOf, resolveSecret } from "../../spec/secret";
import { parseHttpUrl } from "../../spec/url";

/* The one way from a plan's image to its real URL. */

/** A shorter value, such as the `1` of `dl=1`, is no secret, and hiding it would garble a message. */
const SHORTEST_SECRET = 8;

/** A simulation fetches nothing from it. */
const STAND_IN_URL = "https://secret.invalid/simulated.qcow2";

export function declaredImage({ images }: ClusterSpec, { key }: { readonly key: string }): ImageSpec {
  const image = images.find((each) => each.key === key);
  if (!image) throw new Error(`A plan names the image "${key}", which the stack does not declare`);
  return image;
}

export const hasSecretUrl = ({ url }: ImageSpec): boolean => typeof url === "object";

/** For a plan's checks: its URL comes from a command that has yet to run. */
export const hasDeferredUrl = ({ url }: ImageSpec, env: Environment): boolean =>
  typeof url === "object" && isDeferred(url, env);

/** Undefined for a local file. */
export function urlOf({ path, url }: ImageSpec, env: Environment): URL | undefined {
  if (typeof url !== "object") return url === undefined ? undefined : new URL(url);
  if (hasStandIn(url, env)) return new URL(STAND_IN_URL);
  const parsed = parseHttpUrl(resolveSecret(url, env).trim());
  if (parsed) return parsed;
  const summary = `The secret in ${placeOf(url)} is not an http or https URL.`;
  const fix =
    "Put the whole URL there, and nothing else. Percent-encode a space, and any / ? # in a password.";
  throw new SlotwiseError({ code: "secret-invalid", path, prop: "url", summary, fix });
}

/** What to hide in the words of a server or a library, which may quote any part of the URL by itself. */
export function secretParts(image: ImageSpec, url: URL): string[] {
  const { search, hash, username, password, pathname } = url;
  const pairs = search.slice(1).split("&");
  const pieces = [...pairs, ...pairs.map((pair) => pair.replace(/^[^=]*=/, "")), hash.slice(1), username];
  const parts = [search, password];
  if (hasSecretUrl(image)) {
    pieces.push(pathname, ...pathname.split("/"));
    parts.push(url.origin + pathname, url.host, url.hostname);
  }
  parts.push(...pieces.filter((piece) => piece.length >= SHORTEST_SECRET));
  return parts.flatMap((part) => [part, unescape(part)]);
}
