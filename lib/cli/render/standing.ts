import { type ClusterPlan, hasChanges, isChanged } from "../../engine/plan";
import type { Code } from "../../spec/codes";
import { type Line, line, listKeys } from "./text";

/** Notes of a state that may last, and needs no action. `status` and `--json` always have them. */
const STANDING = new Set<Code>([
  "origin-changed",
  "old-boot-disk-kept",
  "volume-kept",
  "volume-unattached",
  "file-kept",
  "firewall-off",
  "ha-rule-changed",
]);

/** Such a note is shown with a change of its resource, and where it says why a prune or a destroy leaves something. */
export function withoutStandingNotes(plan: ClusterPlan): ClusterPlan {
  if (plan.options.mode !== "apply") return plan;
  const changed = new Set(plan.resources.filter(isChanged).map(({ key }) => `${plan.path}/${key}`));
  const diagnostics = plan.diagnostics.filter(
    ({ severity, code, path }) =>
      severity !== "note" ||
      !STANDING.has(code) ||
      // A Volume leaves the stack by a change of the VM that had it.
      (path === undefined || code === "volume-kept" ? hasChanges(plan) : changed.has(path)),
  );
  return { ...plan, diagnostics };
}

export function outdatedLines({ resources, options }: ClusterPlan): Line[] {
  const outdated = resources.filter((each) => each.outdated && !isChanged(each));
  const text = `Outdated, and left so without --rebuild or --rebuild-outdated: ${listKeys(outdated)}`;
  return outdated.length > 0 && options.mode === "apply" && !options.rollback ? [line(text, "dim")] : [];
}
