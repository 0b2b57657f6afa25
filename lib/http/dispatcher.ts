import { TLSSocket } from "node:tls";
import { buildConnector, type Dispatcher, Pool } from "undici";
import type { Proxy } from "./proxy";
import type { TlsSettings } from "./tls";
import { openTunnel } from "./tunnel";

const CONNECT_TIMEOUT_MS = 10_000;

/** Proxmox drops a connection after 5 idle seconds, and a write that races with that has an unknown fate. */
const KEEP_ALIVE_MS = 3000;

export class UntrustedCertificate extends Error {
  constructor(
    /** OpenSSL's or Node's code, or `FINGERPRINT_MISMATCH`. */
    readonly flaw: string,
    readonly fingerprint: string,
  ) {
    super(`untrusted certificate (${flaw})`);
  }
}

interface Route {
  readonly url: URL;
  readonly tls: TlsSettings;
  readonly proxy?: Proxy;
}

/** A pool of connections to one server. It opens none until the first request. */
export function createDispatcher({ url, tls, proxy }: Route): Dispatcher {
  const connect = buildConnector({
    timeout: CONNECT_TIMEOUT_MS,
    ca: tls.ca,
    // The verdict is ours, below, so that a refusal can show the certificate's fingerprint.
    rejectUnauthorized: false,
    // A resumed session presents no certificate to check.
    maxCachedSessions: 0,
  });
  const connectChecked: buildConnector.connector = (options, callback) => {
    connect(options, (error, socket) => {
      if (error) return callback(error, null);
      const refusal = socket instanceof TLSSocket ? checkCertificate(socket, tls) : undefined;
      if (!refusal) return callback(null, socket);
      socket.destroy();
      callback(refusal, null);
    });
  };
  return new Pool(url.origin, {
    keepAliveTimeout: KEEP_ALIVE_MS,
    keepAliveMaxTimeout: KEEP_ALIVE_MS,
    connect: (options, callback): void => {
      if (!proxy) return connectChecked(options, callback);
      openTunnel(proxy, url, CONNECT_TIMEOUT_MS).then(
        (httpSocket) =>
          url.protocol === "https:"
            ? connectChecked({ ...options, httpSocket }, callback)
            : callback(null, httpSocket),
        (error: Error) => callback(error, null),
      );
    },
  });
}

function checkCertificate(socket: TLSSocket, tls: TlsSettings): UntrustedCertificate | undefined {
  if (!tls.fingerprint && (tls.insecure || socket.authorized)) return undefined;
  const presented = socket.getPeerCertificate().fingerprint256;
  if (!tls.fingerprint) return new UntrustedCertificate(String(socket.authorizationError), presented);
  if (presented === tls.fingerprint) return undefined;
  return new UntrustedCertificate("FINGERPRINT_MISMATCH", presented);
}
