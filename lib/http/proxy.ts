import { BlockList, isIP } from "node:net";
import { unescape } from "node:querystring";
import { SlotwiseError } from "../spec/diagnostic";
import type { Environment } from "../spec/secret";
import { isLoopback } from "./endpoint";

export interface Proxy {
  /** The variable that names it. */
  readonly source: string;
  /** Without its credentials, so it may be shown. */
  readonly url: URL;
  /** A function, so that no dump of the settings holds the password. */
  readonly headers: () => Record<string, string>;
}

export const bareHost = ({ hostname }: URL): string => hostname.replace(/^\[|\]$/g, "");
export const portOf = ({ port, protocol }: URL): string => port || (protocol === "https:" ? "443" : "80");

/** The proxy for this server, by the variables that curl and Terraform's providers read. */
export function resolveProxy(server: URL, env: Environment): Proxy | undefined {
  const nameOf = (lower: string): string => (env[lower]?.trim() ? lower : lower.toUpperCase());
  const source = nameOf(server.protocol === "https:" ? "https_proxy" : "http_proxy");
  const text = env[source]?.trim();
  if (!text || (isLoopback(server) && env.SLOTWISE_PROXY_LOOPBACK !== "1")) return undefined;
  const exceptions = env[nameOf("no_proxy")]?.toLowerCase().split(/[\s,]+/) ?? [];
  return exceptions.some((entry) => covers(entry, server)) ? undefined : parseProxy(text, source);
}

function parseProxy(text: string, source: string): Proxy {
  const address = /^[a-z][a-z\d+.-]*:\/\//i.test(text) ? text : `http://${text}`;
  const url = URL.canParse(address) ? new URL(address) : undefined;
  // A "/" or "#" in a password ends the host early, and a part of the password would be taken for the port.
  if (!url || !/^https?:$/.test(url.protocol) || (url.pathname + url.search + url.hash).includes("@")) {
    throw new SlotwiseError({
      code: "proxy-invalid",
      path: source,
      summary:
        "This is not the address of an HTTP or HTTPS proxy. It is not shown, as it may hold a password.",
      fix: 'Write it like "http://user:password@proxy.example.com:3128", with the password percent-encoded, or name the server in NO_PROXY.',
    });
  }
  const { username, password } = url;
  const login = Buffer.from(`${unescape(username)}:${unescape(password)}`).toString("base64");
  const headers: Record<string, string> =
    username || password ? { "proxy-authorization": `Basic ${login}` } : {};
  return { source, url: new URL(url.origin), headers: () => headers };
}

/** An entry of NO_PROXY is `*`, a domain with all below it, an address or a CIDR. It may have a port. */
function covers(entry: string, server: URL): boolean {
  if (entry === "*") return true;
  const [, name = entry, port] = /^\[(.*)\](?::(\d+))?$/.exec(entry) ?? /^([^:]*):(\d+)$/.exec(entry) ?? [];
  if (port !== undefined && port !== portOf(server)) return false;
  const host = bareHost(server).replace(/\.$/, "");
  if (isIP(host)) return isWithin(host, name);
  const domain = name.replace(/^\*?\.|\.$/g, "");
  return domain !== "" && `.${host}`.endsWith(`.${domain}`);
}

function isWithin(address: string, range: string): boolean {
  const [family, width] = isIP(address) === 4 ? (["ipv4", 32] as const) : (["ipv6", 128] as const);
  const [network = "", bits = String(width)] = range.split("/");
  if (isIP(network) !== isIP(address) || !/^\d+$/.test(bits) || Number(bits) > width) return false;
  const list = new BlockList();
  list.addSubnet(network, Number(bits), family);
  return list.check(address, family);
}
