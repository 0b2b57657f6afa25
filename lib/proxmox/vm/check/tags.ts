import { configKeyOf, indexTag, tagKey } from "../codec/settings";
import type { CheckedVm, Problem } from "./checked-vm";
import { Facts } from "./facts";
import { grant, Permissions } from "./privileges";

/** The tags that the datacenter keeps from this login. Our own is not among them: a VM can do without it. */
export async function tagProblems(
  facts: Facts,
  { plan }: CheckedVm,
  permissions: Permissions,
): Promise<Problem[]> {
  const ours = tagKey(indexTag(facts.context.spec.owner));
  const tags = plan.steps.flatMap((step) =>
    step.type === "set" && configKeyOf(step.key) === "tags" && step.key !== ours
      ? (step.after ?? step.before ?? [])
      : [],
  );
  if (tags.length === 0 || !(await permissions.lacks(grant("/", "Sys.Modify")))) return [];
  // Without Sys.Audit the rules are hidden, and Proxmox has the last word.
  const options = await facts.options();
  if (!options) return [];
  const isFree = (options["user-tag-access"]?.["user-allow"] ?? "free") === "free";
  return tags.map((tag) => {
    const isRegistered = options["registered-tags"].includes(tag);
    if (!isRegistered && (isFree || options["allowed-tags"].includes(tag))) return undefined;
    const setting = isRegistered ? "registered-tags" : "user-tag-access";
    const summary = `The datacenter's ${setting} keeps this login from setting or removing the tag "${tag}".`;
    const fix = "Change that under Datacenter > Options, or grant Sys.Modify on /.";
    return { code: "tag-forbidden", prop: "tags", summary, fix };
  });
}
