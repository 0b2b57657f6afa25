import { get as httpGet, type IncomingMessage } from "node:http";
import { get as httpsGet, type RequestOptions } from "node:https";
import ipaddr from "ipaddr.js";
import { fail } from "../errors";

const MAX_REDIRECTS = 5;
const SILENCE_MS = 30_000;

export function isLoopback({ hostname, protocol }: URL): boolean {
  const address = hostname.replace(/^\[|\]$/g, "");
  const isLocal =
    hostname === "localhost" || (ipaddr.isValid(address) && ipaddr.parse(address).range() === "loopback");
  return isLocal && /^https?:$/.test(protocol);
}

type FetchOptions = Pick<RequestOptions, "method" | "rejectUnauthorized" | "signal">;

function request(url: URL, options: FetchOptions): Promise<IncomingMessage> {
  const get = url.protocol === "https:" ? httpsGet : httpGet;
  return new Promise((resolve, reject) => {
    const sent = get(url, { ...options, agent: false, timeout: SILENCE_MS }, resolve);
    sent.on("error", reject).on("timeout", () => sent.destroy(new Error("timed out")));
  });
}

/** The simulator contacts no other machine. It returns nothing for a URL, or a redirect, that leads to one. */
export async function fetchIfLoopback(
  address: string,
  options: FetchOptions,
): Promise<IncomingMessage | undefined> {
  let url = URL.canParse(address) ? new URL(address) : fail(`invalid URL '${address}'`);
  for (let hop = 0; hop <= MAX_REDIRECTS; hop++) {
    if (!isLoopback(url)) return undefined;
    const response = await request(url, options);
    const { statusCode = 0, headers } = response;
    if (statusCode < 300 || statusCode >= 400 || !headers.location) return response;
    response.destroy();
    url = new URL(headers.location, url);
  }
  return fail("too many redirects");
}
