import { isOwnedBy } from "../../../engine/observed";
import type { Job } from "../../../kinds/guest/driver";
import { isBare } from "../../../kinds/guest/gate/erasures";
import type { ObservedVm } from "../../../kinds/guest/observed";
import { SlotwiseError } from "../../../spec/diagnostic";
import { isNotHere, says } from "../../cluster/failures";
import type { DriverContext } from "../context";
import { destroyWhole } from "./destroy-whole";
import { conflict, VmEditor } from "./editor";

/**
 * Two runs may make one key at once, under different ids. Whichever finishes later sees both, and discards
 * a bare one. Both runs choose alike, and the digest decides if one of them has just gone on.
 */
export async function discardDuplicates(
  context: DriverContext,
  ids: readonly string[],
  job: Job,
): Promise<string> {
  const read = await Promise.all(ids.map((id) => context.reader.read(id)));
  const [kept, ...duplicates] = read
    .filter((vm) => vm !== undefined)
    .filter((vm) => isOwnedBy(vm, context.spec.owner) && vm.record.key === job.plan.key)
    .toSorted((a, b) => Number(isBare(a)) - Number(isBare(b)) || Number(a.id) - Number(b.id));
  for (const id of ids) if (id !== kept?.id) context.vmids.forget(id);
  if (!kept) throw conflict("Another run has discarded its copy of this VM.");
  if (!duplicates.every(isBare)) {
    const summary = `Another run has made this VM at the same time: VMs ${ids.join(" and ")} both carry its key.`;
    throw new SlotwiseError({ code: "duplicate-key", summary, fix: "Remove the wrong one." });
  }
  for (const duplicate of duplicates) await discard(new VmEditor(context, duplicate, job), kept);
  return kept.id;
}

async function discard(editor: VmEditor, kept: ObservedVm): Promise<void> {
  const permit = await editor.job.permitScrap({ kind: "duplicate", vm: editor.live, kept });
  try {
    await editor.edit({
      description: "slotwise made this VM twice. This copy is unused.",
      protection: undefined,
    });
  } catch (cause) {
    const isGoing = isNotHere(cause) || says(cause, /destroyed/);
    throw isGoing ? conflict(`Another run is discarding VM ${editor.live.id}.`, cause) : cause;
  }
  await destroyWhole(editor, permit);
}
