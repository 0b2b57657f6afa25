import { checkIsContent, normalizeText, type TextProblem } from "./normalize";

/** How many length-prefixed fields each type's blob has, its own name included. */
const FIELD_COUNTS: ReadonlyMap<string, number> = new Map([
  ["ssh-ed25519", 2],
  ["ssh-rsa", 3],
  ["ssh-dss", 5],
  ["ecdsa-sha2-nistp256", 3],
  ["ecdsa-sha2-nistp384", 3],
  ["ecdsa-sha2-nistp521", 3],
  ["sk-ssh-ed25519@openssh.com", 3],
  ["sk-ecdsa-sha2-nistp256@openssh.com", 4],
]);

/** A line of authorized_keys: options (whose quoted values may hold spaces), type, blob, comment. */
const KEY_LINE = /^(?:(?:[^\s"]|"(?:[^"\\]|\\.)*")+\s+)??((?:ssh|ecdsa|sk)-[\w@.-]+)\s+(\S+)/;

const USE_PUB_FILE = 'Give the contents of the ".pub" file: one line that starts like "ssh-ed25519 AAAA".';

/** The public keys in a text laid out like authorized_keys. No problem quotes a key, which may be private. */
export function parseSshKeys(text: string): { keys: string[] } | TextProblem {
  // Comment lines never reach the guest, so they may be in any code page.
  const problem = checkKeyFormat(text) ?? checkIsContent(text.replace(/^[ \t]*#[^\0\r\n]*/gm, ""));
  if (problem) return problem;

  const lines = normalizeText(text)
    .trim()
    .split(/[\r\n]/);
  const keys: string[] = [];
  for (const [index, untrimmed] of lines.entries()) {
    const line = untrimmed.trim();
    if (line === "" || line.startsWith("#")) continue;
    const flaw = findFlaw(line);
    if (flaw) {
      return { problem: `${lines.length > 1 ? `Line ${index + 1}` : "This"} ${flaw}.`, fix: USE_PUB_FILE };
    }
    keys.push(line);
  }
  return keys.length > 0 ? { keys } : { problem: "This holds no SSH key.", fix: USE_PUB_FILE };
}

function checkKeyFormat(text: string): TextProblem | undefined {
  if (/BEGIN [A-Z0-9 ]*PRIVATE KEY|PuTTY-User-Key-File/.test(text)) {
    return { problem: "This is a private key, which must never leave your machine.", fix: USE_PUB_FILE };
  }
  if (text.includes("BEGIN SSH2 PUBLIC KEY")) {
    return {
      problem: "This public key is in the RFC 4716 format that PuTTY saves, not in OpenSSH's.",
      fix: 'Convert it with "ssh-keygen -i -f FILE".',
    };
  }
  if (/BEGIN (?:RSA )?PUBLIC KEY/.test(text)) {
    return {
      problem: "This public key is in PEM format, not in OpenSSH's.",
      fix: 'Convert it with "ssh-keygen -i -m PKCS8 -f FILE".',
    };
  }
  return undefined;
}

function findFlaw(line: string): string | undefined {
  const [, type, base64] = KEY_LINE.exec(line) ?? [];
  if (!type || !base64) return "is not an OpenSSH public key";
  const isCertificate = type.endsWith("-cert-v01@openssh.com");
  if (!isCertificate && !FIELD_COUNTS.has(type)) return `has the unknown key type "${type}"`;

  const blob = Buffer.from(base64, "base64");
  const damaged = `is a damaged or cut-off ${type} key`;
  if (blob.toString("base64").replace(/=+$/, "") !== base64.replace(/=+$/, "")) return damaged;
  const { fields, isWhole } = splitFields(blob);
  const innerType = fields[0]?.toString() ?? "";
  if (innerType !== type) {
    return FIELD_COUNTS.has(innerType) ? `is marked ${type} but holds an ${innerType} key` : damaged;
  }
  // A certificate mixes plain numbers with its fields, so only its type can be checked this way.
  return isCertificate || (isWhole && fields.length === FIELD_COUNTS.get(type)) ? undefined : damaged;
}

function splitFields(blob: Buffer): { fields: Buffer[]; isWhole: boolean } {
  const fields: Buffer[] = [];
  let offset = 0;
  while (offset + 4 <= blob.length) {
    const start = offset + 4;
    offset = start + blob.readUInt32BE(offset);
    fields.push(blob.subarray(start, offset));
  }
  return { fields, isWhole: offset === blob.length };
}
