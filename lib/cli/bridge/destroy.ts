import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { type ClusterPlan, hasChanges, isChanged } from "../../engine/plan";
import type { ClusterRun } from "../../engine/run";
import { BridgeNames } from "../../terraform/bridge";
import type { InputValues } from "../../terraform/bridge-file";
import { planLines } from "../render/plan";
import { listKeys } from "../render/text";
import { execute, refuse, say, show } from "./apply";
import { findCaller, findOccasion } from "./caller";
import { checkedPlan, lenientSpec, readBridgeFile, withRun } from "./cluster";
import { unpack } from "./handoff";
import { NEEDS_CONSENT, type Uncertain } from "./occasion";
import { findTargeting, selectionOf } from "./targets";

/*
 * Terraform destroys `roster`, then the resources that it lists, and then `lifetime`. A run that reaches both ends
 * therefore names all in between, whatever it targets, since no plan may replace `roster`. The first leaves word for the second in a file.
 */

const wordFile = (path: string): string => resolve(path.replace(/\.json$/, ".leaving"));

/** When `roster` goes. What fails here leaves Terraform's state whole, so that the next run shows it again. */
export async function tearDown(path: string, inputs: InputValues): Promise<void> {
  const occasion = findOccasion(process.env);
  if (occasion === "replacement") return;
  const [word, targeting] = [wordFile(path), findTargeting()];
  await withDestroyPlan(path, inputs, async (run, plan) => {
    if (occasion === "destroy") return erase(run, plan);
    if (!targeting.isExclusion && selectionOf(targeting, new BridgeNames(plan.owner))) {
      const summary = "A targeted destroy cannot remove single resources of a cluster.";
      const fix = "Take them out of the stack and deploy, or use `slotwise destroy --only`.";
      refuse({ ...plan, resources: [] }, { code: "target-partial", summary, fix });
    }
    checkIntent(plan, occasion, inputs.roster);
    writeFileSync(word, `${findCaller()?.identity} ${inputs.roster}`);
  });
}

/** When `lifetime` goes. */
export async function destroy(path: string, inputs: InputValues): Promise<void> {
  const occasion = findOccasion(process.env);
  const roster = takeWord(wordFile(path));
  if (occasion === "replacement")
    return say("Terraform is only replacing this resource, so nothing is removed from the cluster.");
  await withDestroyPlan(path, inputs, (run, plan) => {
    if (occasion !== "destroy") checkIntent(plan, occasion, roster);
    return erase(run, plan);
  });
}

/** The roster, if this same run of Terraform has destroyed it. */
function takeWord(path: string): string | undefined {
  const [run, roster] = existsSync(path) ? readFileSync(path, "utf8").split(" ") : [];
  if (run !== undefined) rmSync(path);
  return run === String(findCaller()?.identity) ? roster : undefined;
}

function withDestroyPlan(
  path: string,
  inputs: InputValues,
  work: (run: ClusterRun, plan: ClusterPlan) => Promise<void>,
): Promise<void> {
  const file = readBridgeFile(path);
  return withRun(file, lenientSpec(file, inputs), async (run) =>
    work(run, await checkedPlan(run, "destroy")),
  );
}

/** Removing a firewall group or a token erases no data, but Terraform may not have meant that either. */
function checkIntent(plan: ClusterPlan, occasion: Uncertain, roster: string | undefined): void {
  if (hasChanges(plan) && !plan.options.allow.includes("data-loss"))
    refuse(plan, { code: "consent-missing", ...NEEDS_CONSENT[occasion] });
  const named = new Set(roster ? (unpack(roster) as string[]) : []);
  const unnamed = plan.resources.filter((each) => isChanged(each) && !named.has(each.key));
  // Where no command line can be read, consent is the only way to destroy anything.
  if (unnamed.length === 0 || occasion === "unreadable") return;
  const summary = `This would destroy ${listKeys(unnamed)}, which Terraform's plan does not name.`;
  const fix = "To erase all that the stack has on this cluster, use `cdktf destroy` or `slotwise destroy`.";
  refuse(plan, { code: "not-reviewed", summary, fix });
}

function erase(run: ClusterRun, plan: ClusterPlan): Promise<void> {
  show(planLines([plan]));
  return execute(run, plan, {});
}
