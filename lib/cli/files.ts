import { realpathSync, rmSync } from "node:fs";
import { relative } from "node:path";
import type * as z from "zod";
import { type Finding, isSlotwiseError, messageOf, SlotwiseError } from "../spec/diagnostic";
import { makeTemporaryFolder } from "../spec/temporary";
import { readTextFile } from "../spec/text-file";
import { systemAdvice } from "./errors";

/** As the user would type it. */
export function shortPath(path: string): string {
  const fromHere = relative(process.cwd(), path);
  return fromHere.startsWith("..") ? path : fromHere || ".";
}

export function readJsonFile<Value>(
  path: string,
  schema: z.ZodType<Value>,
  advice: Pick<Finding, "code" | "fix">,
): Value {
  const shown = shortPath(path);
  const refuse = (summary: string): SlotwiseError => new SlotwiseError({ ...advice, path: shown, summary });
  let text = "";
  let data: unknown;
  try {
    text = readTextFile(shown);
    data = JSON.parse(text);
  } catch (cause) {
    if (isSlotwiseError(cause)) throw cause;
    if (cause instanceof SyntaxError) throw refuse(describeSyntaxError(text, cause));
    throw refuse(`It cannot be read: ${messageOf(cause)}.`);
  }
  const result = schema.safeParse(data);
  if (result.success) return result.data;
  const [issue] = result.error.issues;
  throw refuse(`It is not as expected at "${issue?.path.join(".")}": ${issue?.message}.`);
}

/** A parser's message quotes the file, which may be the wrong one and hold a secret. */
function describeSyntaxError(text: string, { message }: SyntaxError): string {
  if (text.trim() === "") return "It is empty.";
  const position = / at position (\d+)/.exec(message)?.[1];
  const where = position ? ` at line ${text.slice(0, Number(position)).split("\n").length}` : "";
  return `It is not valid JSON${where}.`;
}

/** For cdktf.json and package.json. */
export function readConfig<Value>(path: string, schema: z.ZodType<Value>): Value {
  const fix = "Correct the file, then run the command again.";
  return readJsonFile(path, schema, { code: "config-invalid", fix });
}

/** Runs file operations, and turns their failure into a message about `path`. */
export function writingTo<Value>(path: string, write: () => Value): Value {
  try {
    return write();
  } catch (cause) {
    const summary = `It cannot be written: ${messageOf(cause)}.`;
    const fix = systemAdvice(cause) ?? "Check the path and its permissions.";
    throw new SlotwiseError({ code: "write-failed", path: shortPath(path), summary, fix }, { cause });
  }
}

/** A private folder that lasts as long as this process. */
export function scratchFolder(): string {
  const folder = realpathSync(makeTemporaryFolder());
  process.once("exit", () => rmSync(folder, { recursive: true, force: true }));
  return folder;
}
