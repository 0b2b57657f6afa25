import { X509Certificate } from "node:crypto";
import type { ConnectionSpec } from "../spec/cluster";
import { isSlotwiseError, messageOf, SlotwiseError } from "../spec/diagnostic";
import type { Environment } from "../spec/secret";
import { readBytes } from "../spec/streams";
import { decodeText } from "../spec/text-encoding";

/** Whom to trust. A fingerprint outranks the rest; with nothing set, Node's own authorities decide. */
export interface TlsSettings {
  /** PEM text. */
  readonly ca?: string;
  /** SHA-256, in upper case with colons. */
  readonly fingerprint?: string;
  readonly insecure?: boolean;
}

/** The names of a platform's environment variables. */
export interface TlsVariables {
  readonly caFile: string;
  readonly fingerprint: string;
  readonly insecure: readonly string[];
}

/** A stack that says whom to trust is taken whole, so that a stray variable cannot weaken it. */
export function resolveTls(
  stated: ConnectionSpec["tls"],
  env: Environment,
  variables: TlsVariables,
): TlsSettings {
  if (stated?.ca || stated?.fingerprint || stated?.insecure) {
    return {
      ca: readCa(stated.ca, "tls.ca"),
      fingerprint: parseFingerprint(stated.fingerprint, "tls.fingerprint"),
      insecure: stated.insecure,
    };
  }
  return {
    ca: readCa(env[variables.caFile], variables.caFile),
    fingerprint: parseFingerprint(env[variables.fingerprint], variables.fingerprint),
    insecure: stated?.insecure ?? variables.insecure.some((name) => readFlag(env, name)),
  };
}

function readCa(textOrPath: string | undefined, source: string): string | undefined {
  if (!textOrPath) return undefined;
  if (textOrPath.includes("\0")) {
    const summary = "The text holds NUL characters, as a file that was saved as UTF-16 does.";
    throw invalid(source, summary, "Give the file's path, or save it as UTF-8.");
  }
  const isText = textOrPath.includes("-----BEGIN") || textOrPath.trim().includes("\n");
  const subject = isText ? "The text" : `The file ${textOrPath}`;
  const fix =
    "Give the certificate of the authority that signed the server's, in PEM format and saved as UTF-8.";
  let pem: string;
  try {
    pem = (isText ? textOrPath : readPemFile(textOrPath)).replace(/^\uFEFF/, "");
  } catch (cause) {
    if (isSlotwiseError(cause)) throw cause;
    throw invalid(source, `${subject} cannot be read: ${messageOf(cause)}.`, fix);
  }
  // Node would skip a damaged certificate in silence, and then blame the server.
  if (!readCertificate(pem)) throw invalid(source, `${subject} holds no PEM certificate.`, fix);
  return pem;
}

/** Certificates are ASCII, so the comments between them may be in any code page. */
function readPemFile(path: string): string {
  const bytes = readBytes(path);
  const text = decodeText(bytes);
  return typeof text === "string" ? text : bytes.toString();
}

function readCertificate(pem: string): X509Certificate | undefined {
  try {
    return new X509Certificate(pem);
  } catch {
    return undefined;
  }
}

/** With or without colons, and with or without the label that `openssl x509 -fingerprint` prints. */
function parseFingerprint(text: string | undefined, source: string): string | undefined {
  if (!text) return undefined;
  const digits = text.replace(/^\s*sha-?256(?: fingerprint)?[=:]/i, "").replace(/[\s:]/g, "");
  if (/^[\da-f]{64}$/i.test(digits)) return digits.toUpperCase().replace(/..(?!$)/g, "$&:");
  const fix = "Give its 64 hex digits, with or without colons.";
  throw invalid(source, `${JSON.stringify(text)} is not a SHA-256 fingerprint.`, fix);
}

function readFlag(env: Environment, name: string): boolean {
  const value = env[name]?.trim() ?? "";
  if (/^(?:1|t|true|yes)$/i.test(value)) return true;
  if (/^(?:|0|f|false|no)$/i.test(value)) return false;
  throw invalid(name, `${JSON.stringify(value)} is neither true nor false.`, 'Set it to "true" or "false".');
}

function invalid(path: string, summary: string, fix: string): SlotwiseError {
  return new SlotwiseError({ code: "tls-invalid", path, summary, fix });
}
