import type { Job } from "../../apply/driver";
import { isBare } from "../../plan/gate";
import type { ObservedVm } from "../../plan/observed";
import { isOwnedBy } from "../../plan/ownership";
import { SlotwiseError } from "../../spec/diagnostic";
import { ProxmoxError } from "../client";
import { isNotHere } from "../read/reader";
import type { Session } from "../session";
import { conflict, VmWork } from "./work";

/**
 * Two runs may make one key at once, under different ids. Whichever finishes later sees both, and discards
 * a bare one. Both runs choose alike, and the digest settles it if one of them has just gone on.
 */
export async function settleTwins(session: Session, ids: readonly string[], job: Job): Promise<string> {
  const read = await Promise.all(ids.map((id) => session.reader.read(id)));
  const [kept, ...twins] = read
    .filter((vm) => vm !== undefined)
    .filter((vm) => isOwnedBy(vm, session.spec.owner) && vm.record.key === job.plan.key)
    .toSorted((a, b) => Number(isBare(a)) - Number(isBare(b)) || Number(a.id) - Number(b.id));
  for (const id of ids) if (id !== kept?.id) session.vmids.forget(id);
  if (!kept) throw conflict("Another run has discarded its copy of this VM.");
  if (!twins.every(isBare)) {
    const summary = `Another run has made this VM at the same time: VMs ${ids.join(" and ")} both carry its key.`;
    throw new SlotwiseError({ code: "duplicate-key", summary, fix: "Remove the wrong one." });
  }
  for (const twin of twins) await discard(new VmWork(session, twin, job), kept);
  return kept.id;
}

async function discard(work: VmWork, kept: ObservedVm): Promise<void> {
  const permit = await work.job.permitScrap({ kind: "duplicate", vm: work.live, kept });
  try {
    await work.edit({
      description: "slotwise made this VM twice. This copy is unused.",
      protection: undefined,
    });
  } catch (cause) {
    const isGoing = isNotHere(cause) || (cause instanceof ProxmoxError && cause.reason.includes("destroyed"));
    throw isGoing ? conflict(`Another run is discarding VM ${work.live.id}.`, cause) : cause;
  }
  await work.destroy(permit);
}
