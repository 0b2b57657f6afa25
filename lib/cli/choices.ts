import { closest } from "fastest-levenshtein";
import { type Allowance, ALLOWANCES, type PlanOptions } from "../engine/plan";
import { selects } from "../engine/select";
import type { LockStore } from "../slots/lock";
import type { ClusterSpec } from "../spec/cluster";
import { SlotwiseError } from "../spec/diagnostic";
import type { Environment } from "../spec/secret";
import { isSettings } from "./render/settings";
import { abridge } from "./render/text";

/* Checks what flags name: consents, stacks and keys. */

/** `source` is the flag or variable that gave the value, and `noun` what it should have named. */
function noSuchChoice(source: string, noun: string, given: string, known: readonly string[]): SlotwiseError {
  const choices = [...new Set(known)];
  const others = choices.length > 1 ? ` The choices are ${abridge(choices, 8)}.` : "";
  const summary = `${JSON.stringify(given)} matches no ${noun}.`;
  const fix = choices.length > 0 ? `Did you mean "${closest(given, choices)}"?${others}` : "There are none.";
  return new SlotwiseError({ code: "no-match", path: source, summary, fix });
}

/** From `--allow` and SLOTWISE_ALLOW together. Each value may be a list with commas. */
export function readAllowances(flagged: readonly string[], env: Environment): Allowance[] {
  const read = (source: string, list: string): Allowance[] =>
    (list.match(/[^,\s]+/g) ?? []).map((word) => {
      const allowance = ALLOWANCES.find((each) => each === word);
      if (!allowance) throw noSuchChoice(source, "consent", word, ALLOWANCES);
      return allowance;
    });
  const all = [...read("--allow", flagged.join(",")), ...read("SLOTWISE_ALLOW", env.SLOTWISE_ALLOW ?? "")];
  return [...new Set(all)];
}

export function selectStacks(clusters: readonly ClusterSpec[], names: readonly string[]): ClusterSpec[] {
  if (clusters.length === 0) {
    const summary = "The stack declares no cluster.";
    const fix = "Put its VMs in a ProxmoxCluster or a VsphereCluster. `slotwise init` makes an example.";
    throw new SlotwiseError({ code: "no-cluster", summary, fix });
  }
  const stacks = clusters.map((cluster) => cluster.stack);
  const unknown = names.find((name) => !stacks.includes(name));
  if (unknown !== undefined) throw noSuchChoice("--stack", "stack with a cluster", unknown, stacks);
  return clusters.filter(({ stack }) => names.length === 0 || names.includes(stack));
}

/** A misspelt key would otherwise look like a run with nothing to do. */
export function checkKeys(
  clusters: readonly ClusterSpec[],
  lock: LockStore,
  { only, rebuild }: Pick<PlanOptions, "only" | "rebuild">,
): void {
  const declared = clusters.flatMap((cluster) => cluster.resources);
  if (only.length > 0) {
    const entries = clusters.flatMap(({ owner }) => [...(lock.read(owner)?.resources ?? [])]);
    const locked = entries.map(([key, { fleet }]) => ({ key, fleet }));
    requireMatches("--only", "VM or other resource", only, [...declared, ...locked]);
  }
  const selected = only.length > 0 ? declared.filter((each) => selects(only, each)) : declared;
  requireMatches("--rebuild", only.length > 0 ? "VM that --only selects" : "declared VM", rebuild, selected);
  if (rebuild.length === 0) return;
  const chosen = new Set(selected);
  const guests = clusters.flatMap(({ platform, resources }) =>
    resources.filter((each) => chosen.has(each) && !isSettings({ platform }, each)),
  );
  const idle = rebuild.find((pattern) => !guests.some((each) => selects([pattern], each)));
  if (idle === undefined) return;
  const summary = `${JSON.stringify(idle)} has no boot disk to replace.`;
  const fix = "Name a guest. An ApiToken gets a new secret from a new `secretVersion`.";
  throw new SlotwiseError({ code: "no-match", path: "--rebuild", summary, fix });
}

function requireMatches(
  flag: string,
  noun: string,
  patterns: readonly string[],
  resources: readonly { key: string; fleet?: string }[],
): void {
  const unmatched = patterns.find((pattern) => !resources.some((each) => selects([pattern], each)));
  const keys = resources.map(({ key }) => key);
  if (unmatched !== undefined) throw noSuchChoice(flag, noun, unmatched, keys);
}
