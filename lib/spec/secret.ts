import { readFileSync } from "node:fs";
import { messageOf, SlotwiseError } from "./diagnostic";

/** Where a secret can be found at apply. Specs, plans and records hold this and never the value. */
export interface SecretRef {
  readonly from: "env" | "file";
  /** The variable's name, or the file's path. */
  readonly name: string;
  /** A password is written again when this changes. */
  readonly version?: string;
}

export type Environment = Readonly<Record<string, string | undefined>>;

export function resolveSecret({ from, name }: SecretRef, env: Environment): string {
  const value = from === "env" ? env[name] : readSecretFile(name);
  if (value) return value;
  throw new SlotwiseError({
    code: "secret-missing",
    summary: `The secret in ${from === "env" ? "the environment variable" : "the file"} ${name} is missing or empty.`,
    fix: "Set it, then run the command again.",
  });
}

function readSecretFile(path: string): string {
  try {
    return readFileSync(path, "utf8").replace(/^\uFEFF|\r?\n$/g, "");
  } catch (cause) {
    const summary = `The secret file ${path} cannot be read: ${messageOf(cause)}.`;
    throw new SlotwiseError({ code: "secret-missing", summary, fix: "Check its path." }, { cause });
  }
}
