import { PlatformError } from "../../../engine/faults";
import { messageOf, SlotwiseError } from "../../../spec/diagnostic";
import { isNotHere, isRefusal, says } from "../../cluster/failures";
import { conflict, VmEditor } from "./editor";
import { isTagRefusal, tryIndexTag } from "./index-tag";

/** What to throw for a step that has failed. */
export async function afterFailure(editor: VmEditor, cause: unknown): Promise<unknown> {
  if (cause instanceof PlatformError && cause.kind !== "failed")
    editor.context.reader.markBusy(editor.live.id);
  return isTagRefusal(cause) && (await tryIndexTag(editor))
    ? conflict(messageOf(cause), cause)
    : reinterpret(cause);
}

/** Refusals that only mean that the VM is no longer as it was read, and one that deserves advice. */
function reinterpret(cause: unknown): unknown {
  if (!isRefusal(cause)) return cause;
  if (
    isNotHere(cause) ||
    says(
      cause,
      /(?:VM|CT) \d+ (?:is )?(?:already|not) running|is running - destroy failed|container is running|running container/,
    )
  )
    return conflict(cause.message, cause);
  if (!cause.reason.includes("hot-unplugging")) return cause;
  const fix =
    "The removal stays staged and the device holds its slot. Free it in the guest and apply again, or restart the VM.";
  return new SlotwiseError({ code: "unplug-failed", summary: cause.message, fix }, { cause });
}
