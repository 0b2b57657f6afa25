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
  const fix = "Give the certificate of the authority that signed the server's, in PEM or DER format.";
  let text: string;
  try {
    text = isText ? textOrPath : readPemFile(textOrPath);
  } catch (cause) {
    if (isSlotwiseError(cause)) throw cause;
    throw invalid(source, `${subject} cannot be read: ${messageOf(cause)}.`, fix);
  }
  // Node would stop at a damaged or oddly laid out certificate in silence, and then blame the server.
  const blocks = [...text.matchAll(/-----BEGIN (?:TRUSTED |X509 )?CERTIFICATE-----([^-]*)/g)];
  const certificates = blocks.map(([, base64 = ""]) =>
    readCertificate(Buffer.from(base64.replace(/\s/g, ""), "base64")),
  );
  if (!certificates.some(Boolean)) throw invalid(source, `${subject} holds no PEM certificate.`, fix);
  const damaged = certificates.indexOf(undefined) + 1;
  if (damaged > 0)
    throw invalid(source, `${subject} is damaged: certificate ${damaged} cannot be read.`, fix);
  return certificates.join("");
}

/** Certificates are ASCII, so the comments between them may be in any code page. Windows exports DER. */
function readPemFile(path: string): string {
  const bytes = readBytes(path);
  const text = decodeText(bytes);
  if (typeof text === "string") return text;
  return (!bytes.includes("-----BEGIN") && readCertificate(bytes)?.toString()) || bytes.toString();
}

function readCertificate(der: Buffer): X509Certificate | undefined {
  try {
    return new X509Certificate(der);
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
