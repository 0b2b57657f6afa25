import { applyChanges } from "../../../kinds/guest/diff";
import { says } from "../../cluster/failures";
import { withOwnFields } from "../codec/own-fields";
import { indexTag, joinSetting, tagKey } from "../codec/settings";
import { changeOf } from "../rules/steps";
import { VmEditor } from "./editor";

/** What Proxmox says of a tag that the datacenter does not allow this login. */
export const isTagRefusal = (cause: unknown): boolean => says(cause, /Sys\.Modify for modifying tag/);

/**
 * After such a refusal: tries our own tag by itself, and records it if the VM has to do without. The lock still
 * leads to the VM. Returns false if this plan does not set that tag, so that the refusal was for another.
 */
export async function tryIndexTag(editor: VmEditor): Promise<boolean> {
  const step = changeOf(editor.job.plan.steps, tagKey(indexTag(editor.context.spec.owner)));
  if (step?.after === undefined) return false;
  const fresh = await editor.reread();
  try {
    await fresh.edit({ tags: joinSetting("tags", applyChanges(fresh.live.settings, [step])) });
  } catch (cause) {
    if (!isTagRefusal(cause)) throw cause;
    const refused = await fresh.reread();
    await refused.writeRecord(withOwnFields(refused.record, { untagged: true }));
  }
  return true;
}
