import { changeOf } from "../rules/steps";
import { poolsToMake } from "../write/membership";
import type { CheckedVm, Problem } from "./checked-vm";
import { Facts } from "./facts";
import { type Grant, grant } from "./privileges";

/** The pools that have to be made for this VM, parents first. */
export async function missingPools(facts: Facts, { plan }: CheckedVm): Promise<string[]> {
  const pool = changeOf(plan.steps, "pool")?.after;
  return pool === undefined ? [] : poolsToMake(pool, await facts.pools());
}

export async function poolProblems(facts: Facts, vm: CheckedVm): Promise<Problem[]> {
  const [outermost] = await missingPools(facts, vm);
  if (outermost === undefined || /^[a-z]/i.test(outermost)) return [];
  const summary = `The pool "${outermost}" does not exist, and a new one's name must start with a letter.`;
  return [{ code: "pool-invalid", prop: "proxmox.pool", summary, fix: "Choose another name." }];
}

/** A new VM joins its pool as it is made, for which VM.Allocate on the pool is enough. */
export async function poolGrants(facts: Facts, vm: CheckedVm): Promise<Grant[]> {
  const { before, after } = changeOf(vm.plan.steps, "pool") ?? {};
  const edited = [...(vm.create ? [] : [before, after]), ...(await missingPools(facts, vm))];
  const onPools = (pools: (string | undefined)[], privilege: string): Grant[] =>
    pools.flatMap((pool) => (pool === undefined ? [] : grant(`/pool/${pool}`, privilege)));
  return [...onPools(edited, "Pool.Allocate"), ...onPools([after], "Pool.Audit")];
}
