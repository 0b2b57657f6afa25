import { lineOfLoss } from "../spec/text-encoding";

/** What is wrong with a text that the user gave. The caller knows where it was given. */
export interface TextProblem {
  readonly problem: string;
  readonly fix: string;
}

/** Undoes what Windows editors add: a byte-order mark hides `#cloud-config`, and CR breaks a script's `#!`. */
export function normalizeText(text: string): string {
  const plain = text.replace(/^\uFEFF/, "").replace(/\r+\n/g, "\n");
  // YAML takes a lone CR for a line end, and a shell does not.
  return /^#![^\n]*$/.test(plain) ? plain.replaceAll("\r", "\n") : plain;
}

/** Catches a file that the stack has read as UTF-8, although it was saved as something else. */
export function checkEncoding(text: string): TextProblem | undefined {
  const fix = "Save the file as UTF-8.";
  if (text.includes("\0"))
    return { problem: "The text holds NUL characters, as a binary file or one saved as UTF-16 does.", fix };
  const line = lineOfLoss(text);
  if (line === undefined) return undefined;
  return {
    problem: `The text has lost a character at line ${line}, as when a file is saved as Latin-1 or "ANSI".`,
    fix,
  };
}

/** Catches a file's name given in place of its contents, and a file that was not read as the text it is. */
export function checkIsContent(text: string): TextProblem | undefined {
  const problem = checkEncoding(text);
  if (problem) return problem;
  const trimmed = text.trim();
  const looksLikePath =
    /^(?:~|\.{1,2}|[A-Za-z]:)?[/\\][^\n]{1,200}$/.test(trimmed) ||
    /^[\w./\\-]{1,200}\.(?:pub|ya?ml|cfg|txt|sh|json)$/.test(trimmed);
  // The body of a private key can start with a slash too, and must not be echoed.
  if (!looksLikePath || /^[A-Za-z0-9+/=]{40,}$/.test(trimmed)) return undefined;
  return {
    problem: `${JSON.stringify(trimmed)} looks like the path of a file, not its contents.`,
    fix: 'Pass the text itself, such as readFileSync(path, "utf8").',
  };
}
