import { existsSync, readFileSync } from "node:fs";
import type { BridgeNames } from "../../terraform/bridge";
import { findCaller } from "./caller";
import { readCommandLine, TARGETING } from "./occasion";

/* Terraform tells no program what a run targets, but its command line does. */

export interface Targeting {
  readonly isExclusion: boolean;
  readonly addresses: readonly string[];
}

/** To be called in Terraform's own folder, where the paths in its flags start. */
export function findTargeting(): Targeting {
  const flags = readCommandLine(findCaller()?.args ?? [], process.env)?.flags ?? [];
  const own = flags.filter(({ name }) => TARGETING.has(name));
  const addresses = own.flatMap(({ name, value = "" }) =>
    name.endsWith("-file") && existsSync(value) ? readFileSync(value, "utf8").split("\n") : value,
  );
  return { isExclusion: own.some(({ name }) => name.startsWith("exclude")), addresses };
}

/** Whether the run is for this key. Undefined if it does not single out any of the cluster's resources. */
export function selectionOf(
  { isExclusion, addresses }: Targeting,
  names: BridgeNames,
): ((key: string) => boolean) | undefined {
  const { resources } = names;
  const ours = new Set(
    addresses
      .map((address) =>
        address
          .trim()
          .replace(/\s*\[\s*"/, '["')
          .replace(/"\s*\]$/, '"]'),
      )
      .filter((address) => address === resources || address.startsWith(`${resources}[`)),
  );
  if (ours.size === 0) return undefined;
  return (key) => (ours.has(resources) || ours.has(names.addressOf(key))) !== isExclusion;
}
