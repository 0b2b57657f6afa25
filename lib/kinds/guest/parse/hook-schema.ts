import { duration } from "../../../spec/props/duration";
import { fixed, notA, optional, props } from "../../../spec/props/schema";
import { isToken } from "../../../spec/token";
import type { Hooks } from "../spec";

const DEFAULT_HOOK_SECONDS = 600;

/** The lock keeps a hook for the day that its guest is removed, so it can hold no token. */
const command = fixed((value) => {
  const expected = 'a program and its arguments, such as ["kubectl", "drain", "worker-1"]';
  if (typeof value === "string")
    return notA(expected, value, 'No shell reads it. For one, write ["sh", "-c", "…"].');
  const words: unknown[] = Array.isArray(value) ? value : [];
  if (words.some(isToken))
    return notA("known at synth", value, "Let the program read SLOTWISE_ID, SLOTWISE_NAME or SLOTWISE_NODE.");
  const isText = (word: unknown): word is string => typeof word === "string" && !word.includes("\0");
  if (!words[0]) return notA(expected, value);
  if (words.every(isText)) return words;
  const index = words.findIndex((word) => !isText(word));
  return notA(`text, which item ${index + 1} of the command must be`, words[index] ?? null);
});

export const hookSchema = props(
  optional({ beforeStop: command, ready: command, afterStart: command, timeout: fixed(duration) }),
).transform((hooks): Hooks | undefined => {
  const { timeout: timeoutSeconds = DEFAULT_HOOK_SECONDS, ...commands } = hooks ?? {};
  return hooks && { ...commands, timeoutSeconds };
});
