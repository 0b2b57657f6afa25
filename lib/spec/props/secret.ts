import { isObject } from "../declaration";
import type { SecretRef } from "../secret";
import { isTextToken } from "../token";
import { showCommand } from "../wording";
import { duration } from "./duration";
import { Mistake, SECRET_IN_TEXT } from "./schema";

/* No message here quotes what was given, which may be the secret itself. */

const DEFAULT_TIMEOUT = "60s";

export const badSecret = (summary: string, fix: string): Mistake =>
  new Mistake({ code: "secret-invalid", summary, fix });

export function readSecretRef(value: unknown): SecretRef | Mistake {
  if (!isObject(value) || !isObject(value.$secret)) {
    return badSecret(
      "This must be a Secret, so that its value stays out of plans, state and logs.",
      'Use Secret.fromEnv("NAME"), Secret.fromFile("path") or Secret.fromCommand(["program", "argument"]).',
    );
  }
  const { from, name, version, command, timeout = DEFAULT_TIMEOUT } = value.$secret;
  if (from === "template") {
    const summary = "A Secret.template is only for user-data, vendor-data and Ignition.";
    return badSecret(summary, "Keep the whole value in one Secret, and pass that.");
  }
  if (version !== undefined && typeof version !== "string") {
    return badSecret("The version of this Secret is neither text nor a number.", 'Write { version: "2" }.');
  }
  if (from === "command") return readCommand(command, timeout, version);
  const pattern = from === "env" ? /^[A-Za-z_]\w*$/ : /^\P{Cc}+$/u;
  if (typeof name !== "string" || !(pattern.test(name) || isTextToken(name))) {
    const place = from === "env" ? "the name of an environment variable" : "the path of a file";
    return badSecret(`This Secret was not given ${place}.`, "Say where the secret is, not what it is.");
  }
  return { from: from === "env" ? "env" : "file", name, version };
}

const isArgument = (word: unknown): word is string =>
  typeof word === "string" && !word.includes("\0") && !word.includes(SECRET_IN_TEXT);

function readCommand(command: unknown, timeout: unknown, version: string | undefined): SecretRef | Mistake {
  if (!Array.isArray(command) || !command.every(isArgument) || !command[0]?.trim()) {
    return badSecret(
      "This Secret was not given a program and its arguments, as a list of plain texts.",
      'No shell reads it. Write Secret.fromCommand(["pass", "show", "db"]).',
    );
  }
  const timeoutSeconds = duration(timeout);
  if (timeoutSeconds instanceof Mistake) return timeoutSeconds;
  return { from: "command", name: showCommand(command), version, command, timeoutSeconds };
}
