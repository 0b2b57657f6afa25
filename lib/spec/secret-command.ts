import { spawnSync } from "node:child_process";
import { SlotwiseError } from "./diagnostic";
import { formatSize, MiB } from "./size";

export interface SecretCommand {
  /** The command as one would type it. */
  readonly name: string;
  /** The program and its arguments. No shell reads them. */
  readonly command: readonly string[];
  readonly timeoutSeconds: number;
}

const LONGEST_OUTPUT = MiB;

/**
 * What the command prints, or why it failed. Nothing that a failing command has printed is kept, as it may be the
 * secret. It stays in our process group, so that it can ask on the terminal, and Ctrl-C reaches it.
 */
export function runSecretCommand(
  { name, command: [program = "", ...args], timeoutSeconds }: SecretCommand,
  env: NodeJS.ProcessEnv,
): string | SlotwiseError {
  const { error, status, signal, stdout } = spawnSync(program, args, {
    env: { ...process.env, ...env },
    stdio: ["ignore", "pipe", "ignore"],
    encoding: "utf8",
    timeout: Math.ceil(timeoutSeconds * 1000),
    killSignal: "SIGKILL",
    maxBuffer: LONGEST_OUTPUT,
  });
  const failure = (what: string, fix: string): SlotwiseError =>
    new SlotwiseError({
      code: "secret-command",
      summary: `The command \`${name}\` of a Secret ${what}.`,
      fix,
    });
  const reason = error && "code" in error ? String(error.code) : error?.name;
  if (reason === "ETIMEDOUT") {
    const fix = "If it waits for a login, log in first. Otherwise give the Secret a longer `timeout`.";
    return failure(`did not end within ${timeoutSeconds}s`, fix);
  }
  if (reason === "ENOBUFS")
    return failure(`printed more than ${formatSize(LONGEST_OUTPUT)}`, "Have it print only the secret.");
  if (reason !== undefined) {
    const fix =
      "Check that the program is on the PATH and executable, and that each argument is an item of the list.";
    return failure(`could not be started (${reason})`, fix);
  }
  if (status === 0) return stdout;
  const fix = "Run it yourself to see why. What it printed is not shown, since that may hold the secret.";
  return failure(status === null ? `was ended by ${signal}` : `exited with ${status}`, fix);
}
