import { win32 } from "node:path";
import type { Environment } from "../../spec/secret";

/*
 * Terraform runs a destroy-time provisioner for a targeted run or a replacement just as for `destroy`, and tells
 * it nothing of which it is. Its command line does. Only one that is understood in full counts as a whole destroy.
 */

export type Occasion =
  /** Of the whole stack. */
  | "destroy"
  /** An ordinary apply, which takes the resource away for its own reasons. */
  | "replacement"
  | "targeted"
  | "saved-plan"
  | "unreadable";

export type Uncertain = Exclude<Occasion, "destroy" | "replacement">;

/** Why a run that may not be a whole destroy needs consent, and the ways on. */
export const NEEDS_CONSENT: Readonly<Record<Uncertain, { readonly summary: string; readonly fix: string }>> =
  {
    targeted: {
      summary:
        "This run has -target or -exclude, perhaps from TF_CLI_ARGS, yet it would destroy all that the stack has " +
        "on this cluster.",
      fix:
        "To keep it, deploy the stack without its dependency on the target, and try again. " +
        "To erase it all, destroy the whole stack, or set SLOTWISE_ALLOW=data-loss.",
    },
    "saved-plan": {
      summary:
        "This would destroy all that the stack has on this cluster, and a saved plan does not say whether a destroy was meant.",
      fix: "Use `cdktf destroy`, or set SLOTWISE_ALLOW=data-loss.",
    },
    unreadable: {
      summary:
        "This would destroy all that the stack has on this cluster, and slotwise cannot read from " +
        "Terraform's command line whether the whole stack is being destroyed.",
      fix: "If it is, set SLOTWISE_ALLOW=data-loss and run it again, or use `slotwise destroy`.",
    },
  };

export const TARGETING = new Set(["target", "target-file", "exclude", "exclude-file"]);

/** Flags that take the next argument as their value, unless they have one after `=`. */
const VALUED = new Set([
  ...TARGETING,
  ..."backup deprecation json-into lock-timeout parallelism replace state state-out var var-file".split(" "),
  ..."generate-config-out out".split(" "),
]);

const SWITCHES = new Set([
  ..."auto-approve compact-warnings concise consolidate-errors consolidate-warnings destroy input".split(" "),
  ..."ignore-remote-version json lock no-color refresh show-sensitive suppress-forget-errors".split(" "),
]);

interface Flag {
  readonly name: string;
  readonly value: string | undefined;
  readonly isUnderstood: boolean;
}

/** Installers add to the name, as in `terraform_1.9.8` and `terraform-bin`. */
export const isTerraform = ([program = ""]: readonly string[]): boolean =>
  /^(?:terraform|tofu|opentofu)(?![a-z])/i.test(win32.basename(program));

/** `args` start with the program. Undefined if Terraform's variables cannot be read. */
export function readCommandLine(
  args: readonly string[],
  env: Environment,
): { command: string | undefined; flags: Flag[]; operands: string[] } | undefined {
  const [command, ...typed] = args.slice(args[1]?.startsWith("-chdir=") ? 2 : 1);
  const ofCommand = splitWords(env[`TF_CLI_ARGS_${command}`]);
  const ofAll = splitWords(env.TF_CLI_ARGS);
  if (!ofCommand || !ofAll) return undefined;
  // In the order in which Terraform joins them, since the last `-destroy` wins.
  return { command, ...parseFlags([...ofCommand, ...ofAll, ...typed]) };
}

/** Unless `isExact`, an argument that held spaces has fallen apart. */
export function occasionOf(args: readonly string[], env: Environment = {}, isExact = true): Occasion {
  const { command, flags = [], operands = [] } = readCommandLine(args, env) ?? {};
  if (!isTerraform(args) || (command !== "apply" && command !== "destroy")) return "unreadable";
  if (operands.length > 0) return command === "apply" ? "saved-plan" : "unreadable";
  const mode = flags.findLast(({ name }) => name === "destroy");
  const isDestroy = mode ? /^(?:1|t|true)$/i.test(mode.value ?? "true") : command === "destroy";
  if (!isDestroy) return command === "apply" ? "replacement" : "unreadable";
  if (flags.some(({ name }) => TARGETING.has(name))) return "targeted";

  const modeMayBeText =
    !isExact && mode && flags.slice(0, flags.indexOf(mode)).some(({ name }) => VALUED.has(name));
  const isPlain = flags.every(({ name, isUnderstood }) => isUnderstood && name !== "replace");
  return isPlain && !modeMayBeText ? "destroy" : "unreadable";
}

/** As Go's `flag` package does: one dash or two, up to the first operand. */
function parseFlags(args: readonly string[]): { flags: Flag[]; operands: string[] } {
  const flags: Flag[] = [];
  const rest = [...args];
  for (;;) {
    const [, name, joined] = /^--?([^-=][^=]*)(?:=(.*))?$/s.exec(rest[0] ?? "") ?? [];
    if (name === undefined) return { flags, operands: rest[0] === "--" ? rest.slice(1) : rest };
    rest.shift();
    const separate = joined === undefined && VALUED.has(name) ? rest.shift() : undefined;
    // Terraform takes some flags out before it parses the rest, so such a value may not be one.
    const mayBeFlag = /^-./.test(separate ?? "");
    const isUnderstood = (VALUED.has(name) || SWITCHES.has(name)) && !mayBeFlag;
    flags.push({ name, value: joined ?? separate, isUnderstood });
  }
}

/** Quoted text, an escaped character, or a character that means nothing to a shell. */
const PIECE = /'([^']*)'|"((?:[^"\\]|\\.)*)"|\\(.)|([^ \t\r\n'"\\`;&|<>()])/gs;
const WORD = new RegExp(`(?:${PIECE.source})+`, "gs");

/** Terraform splits its variables as a shell would. Nothing for text that has more to it than words. */
function splitWords(text = ""): string[] | undefined {
  if (text.replace(WORD, "").trim() !== "") return undefined;
  const unquote = ([, single, double, escaped, plain]: RegExpMatchArray): string | undefined =>
    single ?? double?.replace(/\\(.)/gs, "$1") ?? escaped ?? plain;
  return (text.match(WORD) ?? []).map((word) => Array.from(word.matchAll(PIECE), unquote).join(""));
}
