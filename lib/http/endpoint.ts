import { isIPv4, isIPv6 } from "node:net";
import { SlotwiseError } from "../spec/diagnostic";

export function isLoopback({ hostname }: URL): boolean {
  return (
    hostname === "localhost" || hostname === "[::1]" || (isIPv4(hostname) && hostname.startsWith("127."))
  );
}

/**
 * Reads an address as people type it or paste it from a browser. `source` names the prop or variable.
 * `defaultPort` applies only without a scheme: `https://host` means port 443, where a reverse proxy listens.
 */
export function parseEndpoint(text: string, options: { source: string; defaultPort: number }): URL {
  const { source, defaultPort } = options;
  const refuse = (summary: string, fix: string): SlotwiseError =>
    new SlotwiseError({ code: "endpoint-invalid", path: source, summary, fix });
  const typed = text.trim();

  // Checked on the text, since a password can hold characters that keep it from parsing as a URL.
  if (typed.includes("@")) {
    throw refuse("The endpoint holds a user name or password.", "Give the credentials separately.");
  }
  const address = /^[a-z][a-z\d+.-]*:\/\//i.test(typed) ? typed : completeAddress(typed, defaultPort);
  const hasBrokenScheme = /^https?(?:\/|:\/(?!\/))/i.test(typed);
  const url = !hasBrokenScheme && URL.canParse(address) ? new URL(address) : undefined;
  if (!url || !/^https?:$/.test(url.protocol) || !/^(?:[\w.-]+|\[.+\])$/.test(url.hostname)) {
    const fix = `Write it like "https://server.example.com:${defaultPort}".`;
    throw refuse(`${JSON.stringify(typed)} is not the address of a server.`, fix);
  }
  if (url.protocol === "http:" && !isLoopback(url)) {
    const fix = 'Use "https://". Plain HTTP is for loopback only.';
    throw refuse(`${url.origin} is plain HTTP, which would send the credentials unencrypted.`, fix);
  }
  url.search = "";
  url.hash = "";
  return url;
}

function completeAddress(typed: string, defaultPort: number): string {
  const [, authority = "", rest = ""] = /^([^/?#]*)(.*)$/s.exec(typed) ?? [];
  const host = isIPv6(authority) ? `[${authority}]` : authority;
  return `https://${/:\d+$/.test(host) ? host : `${host}:${defaultPort}`}${rest}`;
}
