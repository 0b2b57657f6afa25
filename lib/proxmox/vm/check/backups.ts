import { inheritedBackups, orphanedJobs } from "../../backup/guests";
import type { CheckedVm, Problem } from "./checked-vm";
import type { Facts } from "./facts";
import { grant, type Permissions } from "./privileges";

/** What making or destroying a guest would do to backups, and to the jobs that make them. */
export async function backupProblems(
  facts: Facts,
  vm: CheckedVm,
  permissions: Permissions,
): Promise<Problem[]> {
  const { context } = facts;
  const { plan, spec, live, create } = vm;
  const { key, id = "" } = plan;
  if (create) return inheritedBackups(context, { key, id, pool: spec?.proxmox?.pool });
  if (plan.action !== "destroy" || !live) return [];
  const problems = await orphanedJobs(context, id, async () => (await facts.replicas(live)).length > 0);
  // Without `purge`, leaving HA is a call of its own.
  const leavesHa = problems.length > 0 && !context.client.isRootLogin && (await facts.haResource(id));
  return leavesHa ? [...problems, await permissions.lacks(grant("/", "Sys.Console"))] : problems;
}
