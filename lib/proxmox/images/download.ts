import { unescape } from "node:querystring";
import { Agent, type Dispatcher, EnvHttpProxyAgent, request } from "undici";
import { isLoopback } from "../../http/endpoint";
import { HEAD_BYTES } from "./sniff";

const MAX_REDIRECTS = 10;
const SILENCE_MS = 60_000;
/** The node may reach what this machine cannot, so a look from here must not hold it up for long. */
const PEEK_TIMEOUT_MS = 15_000;

export class HttpStatusError extends Error {
  constructor(readonly status: number) {
    super(`the server answered HTTP ${status}`);
  }
}

/** Fetches from the web, through the proxy in HTTPS_PROXY if there is one. */
export class Downloader {
  private direct?: Dispatcher;
  private proxied?: Dispatcher;

  /** With `offline`, only loopback is contacted, even after a redirect. */
  constructor(private readonly offline: boolean) {}

  mayContact(url: URL): boolean {
    return !this.offline || isLoopback(url);
  }

  async open(url: URL): Promise<{ body: AsyncIterable<Uint8Array>; size?: number }> {
    const { body, headers } = await this.get(url, {});
    return { body, size: Number(headers["content-length"]) || undefined };
  }

  /** The first bytes. A server that ignores the range is cut short. */
  async peek(url: URL): Promise<Buffer> {
    const range = { range: `bytes=0-${HEAD_BYTES - 1}` };
    const { body } = await this.get(url, range, AbortSignal.timeout(PEEK_TIMEOUT_MS));
    let head = Buffer.alloc(0);
    for await (const chunk of body) {
      head = Buffer.concat([head, chunk]);
      if (head.length >= HEAD_BYTES) break;
    }
    return head.subarray(0, HEAD_BYTES);
  }

  async close(): Promise<void> {
    await Promise.all([this.direct?.destroy(), this.proxied?.destroy()]);
  }

  private async get(
    start: URL,
    headers: Record<string, string>,
    signal?: AbortSignal,
  ): Promise<Dispatcher.ResponseData> {
    let url = start;
    for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
      if (!this.mayContact(url))
        throw new Error(`it leads to ${url.host}, which a simulation does not contact`);
      const reply = await request(url, {
        dispatcher: this.dispatcherFor(url),
        headers: {
          "user-agent": "slotwise",
          ...headers,
          ...(url.origin === start.origin && basicAuth(start)),
        },
        headersTimeout: SILENCE_MS,
        bodyTimeout: SILENCE_MS,
        signal,
      });
      const { statusCode } = reply;
      if (statusCode === 200 || (statusCode === 206 && "range" in headers)) return reply;
      await reply.body.dump();
      const { location } = reply.headers;
      if (statusCode >= 400 || typeof location !== "string") throw new HttpStatusError(statusCode);
      url = new URL(location, url);
    }
    throw new Error(`it redirects more than ${MAX_REDIRECTS} times`);
  }

  private dispatcherFor(url: URL): Dispatcher {
    return isLoopback(url) ? (this.direct ??= new Agent()) : (this.proxied ??= new EnvHttpProxyAgent());
  }
}

function basicAuth({ username, password }: URL): { authorization: string } | undefined {
  if (!username && !password) return undefined;
  const pair = `${unescape(username)}:${unescape(password)}`;
  return { authorization: `Basic ${Buffer.from(pair).toString("base64")}` };
}
