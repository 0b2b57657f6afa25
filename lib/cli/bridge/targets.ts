import { existsSync, readFileSync } from "node:fs";
import type { Finding } from "../../spec/diagnostic";
import type { BridgeNames } from "../../terraform/bridge";
import { findCaller } from "./caller";
import { readCommandLine, TARGETING } from "./occasion";

/* Terraform tells no program what a run targets, but its command line does. */

export interface Targeting {
  readonly isExclusion: boolean;
  readonly addresses: readonly string[];
  /** The addresses of `-replace`. */
  readonly replaced?: readonly string[];
}

/** To be called in Terraform's own folder, where the paths in its flags start. */
export function findTargeting(): Targeting {
  const flags = readCommandLine(findCaller()?.args ?? [], process.env)?.flags ?? [];
  const own = flags.filter(({ name }) => TARGETING.has(name));
  const addresses = own.flatMap(({ name, value = "" }) =>
    name.endsWith("-file") && existsSync(value) ? readFileSync(value, "utf8").split("\n") : value,
  );
  return {
    isExclusion: own.some(({ name }) => name.startsWith("exclude")),
    addresses: addresses.map((each) => each.trim()).filter((each) => each !== "" && !each.startsWith("#")),
    replaced: flags.flatMap(({ name, value = "" }) => (name === "replace" ? value.trim() : [])),
  };
}

const ESCAPES: Readonly<Record<string, string>> = { n: "\n", r: "\r", t: "\t" };

/** As Terraform reads it, which also composes its characters. Undefined if the address has none. */
function keyIn(address: string): string | undefined {
  const unescape = (_all: string, hex?: string, letter = "", sigil?: string): string => {
    const code = Number.parseInt(hex?.slice(1) ?? "", 16);
    return code <= 0x10_ff_ff
      ? String.fromCodePoint(code)
      : sigil
        ? `${sigil}{`
        : (ESCAPES[letter] ?? letter);
  };
  return /\[\s*"(.*)"\s*\]$/s
    .exec(address)?.[1]
    ?.replace(/\\(u[\da-fA-F]{4}|U[\da-fA-F]{8})|\\(.)|([$%])\3\{/gs, unescape)
    .normalize();
}

const isOf = (block: string, address: string): boolean => address.replace(/\s*\[.*/s, "") === block;

/** Whether the run is for this key. Undefined if it does not single out any of the cluster's resources. */
export function selectionOf(
  { isExclusion, addresses }: Targeting,
  { resources }: BridgeNames,
): ((key: string) => boolean) | undefined {
  const ours = addresses.filter((address) => isOf(resources, address));
  if (ours.length === 0) return undefined;
  const keys = new Set(ours.map(keyIn));
  return (key) => (ours.includes(resources) || keys.has(key.normalize())) !== isExclusion;
}

/** Flags with which the run would do something else than Terraform's plan shows. `keys`: all that the cluster has. */
export function targetingProblem(
  { isExclusion, addresses, replaced = [] }: Targeting,
  names: BridgeNames,
  keys: readonly string[],
): Finding | undefined {
  const code = "target-partial";
  const roster = replaced.find((address) => isOf(`terraform_data.${names.of("roster")}`, address));
  if (roster !== undefined) {
    const summary = `${roster} cannot be replaced: in a saved plan, that could not be told from a destroy of the cluster.`;
    return { code, summary, fix: "Leave that -replace out." };
  }
  const ours = addresses.filter((address) => isOf(names.resources, address));
  const known = new Set<string | undefined>(keys.map((key) => key.normalize()));
  const stranger = ours.find((address) => address !== names.resources && !known.has(keyIn(address)));
  if (isExclusion && stranger !== undefined)
    return {
      code,
      summary: `${stranger} is excluded, but the stack has no such key.`,
      fix: "Correct the address.",
    };
  const other = addresses.find((address) => !ours.includes(address));
  if (isExclusion || ours.length === 0 || other === undefined) return undefined;
  const summary = `This run targets single resources of the cluster and also ${other}, which may depend on the others.`;
  return { code, summary, fix: "Target them in two runs." };
}
