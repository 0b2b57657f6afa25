import type { Finding } from "../spec/diagnostic";
import { formatSize } from "../spec/size";
import { UntrustedCertificate } from "./dispatcher";
import { isLoopback } from "./endpoint";
import type { Proxy } from "./proxy";
import { ReplyTooLarge, type RequestFailure } from "./send";
import type { TlsVariables } from "./tls";
import { ProxyFailure } from "./tunnel";

/** What a message needs to know about the server. */
export interface Service {
  /** Such as "Proxmox". */
  readonly name: string;
  readonly url: URL;
  readonly proxy?: Proxy;
  readonly defaultPort: number;
  readonly tlsVariables: TlsVariables;
}

const TIMED_OUT = new Set([
  "ETIMEDOUT",
  "UND_ERR_CONNECT_TIMEOUT",
  "UND_ERR_HEADERS_TIMEOUT",
  "UND_ERR_BODY_TIMEOUT",
]);
const UNREACHABLE = new Set(["EHOSTUNREACH", "ENETUNREACH", "EHOSTDOWN"]);
const DROPPED = new Set(["ECONNRESET", "EPIPE", "UND_ERR_SOCKET", "UND_ERR_RES_CONTENT_LENGTH_MISMATCH"]);
const TRANSIENT = new Set([...TIMED_OUT, ...UNREACHABLE, ...DROPPED, "ECONNREFUSED", "EAI_AGAIN"]);

/** Whether the same request could fare better later. It says nothing of whether resending is safe. */
export function isTransient(failure: RequestFailure): boolean {
  const { cause } = failure;
  if (!(cause instanceof ProxyFailure)) return TRANSIENT.has(codeOf(failure));
  return TRANSIENT.has(codeOf(cause)) || [502, 503, 504].includes(cause.status ?? 0);
}

/** A write that went out may have run, so it is never reported as worth sending again. */
export function faultKindOf(failure: RequestFailure, isRead = false): "uncertain" | "busy" | "failed" {
  if (failure.wasSent && !isRead) return "uncertain";
  return isTransient(failure) ? "busy" : "failed";
}

function codeOf({ cause }: { readonly cause?: Error }): string {
  return cause && "code" in cause ? String(cause.code) : "";
}

export function explainFailure(failure: RequestFailure, service: Service): Finding {
  const { cause, wasSent } = failure;
  const { name, url } = service;
  const server = `${name} at ${url.origin}`;
  if (cause instanceof UntrustedCertificate) return explainCertificate(cause, service);
  if (cause instanceof ProxyFailure) return explainProxy(cause, server);
  if (cause instanceof ReplyTooLarge) {
    const summary = `${server} sent a reply over the limit of ${formatSize(cause.limitBytes)}.`;
    return { code: "reply-too-large", summary, fix: checkEndpoint(service) };
  }
  const code = codeOf(failure);
  if (wasSent && isTransient(failure)) {
    return {
      code: "connection-lost",
      summary: `${server} ${TIMED_OUT.has(code) ? "did not answer in time" : "dropped the connection"}.`,
      fix: "Check the server and the network, then run the command again.",
    };
  }
  const mayBePlain = code === "ERR_SSL_WRONG_VERSION_NUMBER" && isLoopback(url);
  return {
    code: "connection-failed",
    summary: `Cannot reach ${server}: ${describeCause(code, cause)}.`,
    fix: mayBePlain ? `For plain HTTP, write "http://${url.host}".` : checkEndpoint(service),
  };
}

function explainProxy(failure: ProxyFailure, server: string): Finding {
  const { proxy, status, cause = failure } = failure;
  const what = status
    ? `answered HTTP ${status}`
    : `cannot be used: ${describeCause(codeOf(failure), cause)}`;
  const summary = `Cannot reach ${server}. The proxy in ${proxy.source}, ${proxy.url.origin}, ${what}.`;
  const fix =
    status === 407
      ? `Check the user name and password in ${proxy.source}.`
      : "Check that the proxy runs and allows CONNECT to that port, or name the server in NO_PROXY.";
  return { code: "proxy-failed", summary, fix };
}

function describeCause(code: string, cause: Error): string {
  if (code === "ECONNREFUSED") return "the connection was refused";
  if (code === "ENOTFOUND" || code === "EAI_AGAIN") return "DNS does not know that name";
  if (code === "ERR_SSL_WRONG_VERSION_NUMBER") return "that port does not speak TLS";
  if (TIMED_OUT.has(code)) return "the connection timed out";
  if (UNREACHABLE.has(code)) return "there is no route to it";
  return cause.message.trim() || code;
}

function checkEndpoint({ name, url, proxy, defaultPort }: Service): string {
  const advice = `Check the endpoint, and that no firewall is in the way${proxy ? `, nor the proxy in ${proxy.source}` : ""}.`;
  const port = Number(url.port || 443);
  return port === defaultPort ? advice : `${advice} ${name} normally listens on port ${defaultPort}.`;
}

const CERTIFICATE_FLAWS: Readonly<Record<string, string>> = {
  FINGERPRINT_MISMATCH: "is not the one whose fingerprint is pinned",
  DEPTH_ZERO_SELF_SIGNED_CERT: "is self-signed",
  SELF_SIGNED_CERT_IN_CHAIN: "comes from a self-signed authority",
  UNABLE_TO_VERIFY_LEAF_SIGNATURE: "is self-signed, or comes from an unknown authority",
  UNABLE_TO_GET_ISSUER_CERT_LOCALLY: "comes from an unknown authority",
  CERT_HAS_EXPIRED: "has expired",
  CERT_NOT_YET_VALID: "is not valid yet",
  ERR_TLS_CERT_ALTNAME_INVALID: "is for another host name",
};

function explainCertificate({ flaw, fingerprint }: UntrustedCertificate, service: Service): Finding {
  const { name, url, tlsVariables } = service;
  const wrong = CERTIFICATE_FLAWS[flaw] ?? `cannot be verified (${flaw})`;
  const pin = `If the server itself shows the same one, trust it with ${tlsVariables.fingerprint} or tls.fingerprint.`;
  const useCa = `Or give its authority's certificate in ${tlsVariables.caFile} or tls.ca.`;
  const summary = `The certificate of ${name} at ${url.origin} ${wrong}. Its SHA-256 fingerprint is ${fingerprint}.`;
  return { code: "certificate-untrusted", summary, fix: /SIGN|ISSUER/.test(flaw) ? `${pin} ${useCa}` : pin };
}
