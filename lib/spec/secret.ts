import type { Code } from "./codes";
import { isSlotwiseError, messageOf, SlotwiseError } from "./diagnostic";
import { REPLACEMENT } from "./text-encoding";
import { readTextFile } from "./text-file";

/** Where a secret can be found at apply. Specs, plans and records hold this and never the value. */
export interface SecretRef {
  readonly from: "env" | "file";
  /** The variable's name, or the file's path. */
  readonly name: string;
  /** A password is written again when this changes. */
  readonly version?: string;
}

export type Environment = Readonly<Record<string, string | undefined>>;

export function resolveSecret(secret: SecretRef, env: Environment): string {
  const refuse = (code: Code, problem: string, fix: string): SlotwiseError =>
    new SlotwiseError({ code, summary: `The secret in ${placeOf(secret)} ${problem}.`, fix });
  const text = secret.from === "env" ? env[secret.name] : readSecretFile(secret.name);
  // A variable is as suspect as a file: `$(cat FILE)` passes on a byte-order mark, a CR, and any other bytes.
  // Blank lines go, but spaces on its own line may be part of it.
  const value = text?.replace(/^\uFEFF?(?:\s*[\r\n])?|[\r\n]\s*$/g, "");
  if (!value) throw refuse("secret-missing", "is missing or empty", "Set it, then run the command again.");
  if (value.includes(REPLACEMENT))
    throw refuse("secret-invalid", "is not valid UTF-8", "If it comes from a file, save that as UTF-8.");
  if (/[\r\n]/.test(value))
    throw refuse("secret-invalid", "has more than one line", "Leave only the secret itself there.");
  return value;
}

export const placeOf = ({ from, name }: SecretRef): string =>
  `${from === "env" ? "the environment variable" : "the file"} ${name}`;

function readSecretFile(path: string): string {
  try {
    return readTextFile(path);
  } catch (cause) {
    if (isSlotwiseError(cause)) throw cause;
    const summary = `The secret file ${path} cannot be read: ${messageOf(cause)}.`;
    throw new SlotwiseError({ code: "secret-missing", summary, fix: "Check its path." }, { cause });
  }
}
