import { setTimeout as sleep } from "node:timers/promises";
import type { Code } from "./codes";
import { isSlotwiseError, messageOf, SlotwiseError } from "./diagnostic";
import { runSecretCommand, type SecretCommand } from "./secret-command";
import { REPLACEMENT } from "./text-encoding";
import { readTextFile } from "./text-file";

/** Where a secret can be found at apply. Specs, plans and records hold this and never the value. */
export type SecretRef = {
  /** The variable's name, the file's path, or the command. */
  readonly name: string;
  /** A password is written again when this changes. */
  readonly version?: string;
} & ({ readonly from: "env" | "file" } | ({ readonly from: "command" } & SecretCommand));

export type Environment = Readonly<Record<string, string | undefined>>;

interface RunSecrets {
  /** By command. A failure is remembered too, so that nothing runs twice. */
  readonly outputs: Map<string, string | SlotwiseError>;
  /** The commands whose output a plan will need once it is applied. */
  readonly deferred: Map<string, SecretCommand>;
  /** Set in a simulation: the one variable that is really read. */
  onlyVariable?: string;
}

/** All the clusters of a run share one environment, so that is what a run is known by. */
const runs = new WeakMap<Environment, RunSecrets>();

function runOf(env: Environment): RunSecrets {
  const run = runs.get(env) ?? { outputs: new Map(), deferred: new Map() };
  runs.set(env, run);
  return run;
}

const STAND_IN = "simulated-secret";

/** For a simulation: a copy of `env` in which each Secret but the simulator's own login has a made-up value. */
export function withStandIns(env: Environment, loginVariable: string): Environment {
  const copy = { ...env };
  runOf(copy).onlyVariable = loginVariable;
  return copy;
}

export function hasStandIn({ from, name }: SecretRef, env: Environment): boolean {
  const { onlyVariable } = runOf(env);
  return onlyVariable !== undefined && !(from === "env" && name === onlyVariable);
}

/** A plan's checks ask this first, so that planning runs no command. One that they put off is noted for the apply. */
export function isDeferred(secret: SecretRef, env: Environment): boolean {
  const { outputs, deferred } = runOf(env);
  if (secret.from !== "command" || hasStandIn(secret, env) || outputs.has(secret.name)) return false;
  deferred.set(secret.name, secret);
  return true;
}

/** Runs the commands that were put off, and throws the first failure. Returns whether there were any. */
export async function runDeferred(env: Environment): Promise<boolean> {
  const { deferred } = runOf(env);
  if (deferred.size === 0) return false;
  for (const command of deferred.values()) outputOf(command, env);
  // They have held up the event loop, which has yet to see the connections that were closed meanwhile.
  await sleep(1);
  return true;
}

function outputOf(command: SecretCommand, env: Environment): string {
  const { outputs } = runOf(env);
  const output = outputs.get(command.name) ?? runSecretCommand(command, env);
  outputs.set(command.name, output);
  if (typeof output !== "string") throw output;
  return output;
}

const refuse = (secret: SecretRef, code: Code, problem: string, fix: string): SlotwiseError =>
  new SlotwiseError({ code, summary: `The secret in ${placeOf(secret)} ${problem}.`, fix });

export function resolveSecret(secret: SecretRef, env: Environment): string {
  const value = resolveSecretLines(secret, env);
  if (!value.includes("\n")) return value;
  throw refuse(secret, "secret-invalid", "has more than one line", "Leave only the secret itself there.");
}

/** For a template, where a value may have several lines, as a private key does. They end in LF. */
export function resolveSecretLines(secret: SecretRef, env: Environment): string {
  if (hasStandIn(secret, env)) return STAND_IN;
  // A variable is as suspect as a file: `$(cat FILE)` passes on a byte-order mark, a CR, and any other bytes.
  // Blank lines go, but spaces on its own line may be part of it.
  const value = textOf(secret, env)?.replace(/^\uFEFF?(?:\s*[\r\n])?|[\r\n]\s*$/g, "");
  if (!value) {
    const fix =
      secret.from === "command"
        ? "Have it print the secret to standard output."
        : "Set it, then run the command again.";
    throw refuse(secret, "secret-missing", "is missing or empty", fix);
  }
  if (value.includes(REPLACEMENT) || value.includes("\0"))
    throw refuse(
      secret,
      "secret-invalid",
      "is not valid UTF-8",
      "If it comes from a file, save that as UTF-8.",
    );
  return value.replace(/\r\n?/g, "\n");
}

function textOf(secret: SecretRef, env: Environment): string | undefined {
  if (secret.from === "command") return outputOf(secret, env);
  return secret.from === "env" ? env[secret.name] : readSecretFile(secret.name);
}

export function placeOf({ from, name }: SecretRef): string {
  if (from === "command") return `the output of \`${name}\``;
  return `${from === "env" ? "the environment variable" : "the file"} ${name}`;
}

function readSecretFile(path: string): string {
  try {
    return readTextFile(path);
  } catch (cause) {
    if (isSlotwiseError(cause)) throw cause;
    const summary = `The secret file ${path} cannot be read: ${messageOf(cause)}.`;
    throw new SlotwiseError({ code: "secret-missing", summary, fix: "Check its path." }, { cause });
  }
}
