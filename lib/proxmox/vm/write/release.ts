import { othersOf } from "../../../kinds/guest/diff";
import { indexTag, joinSetting, tagKey } from "../codec/settings";
import { VmEditor } from "./editor";
import { isTagRefusal } from "./index-tag";

/** Where the datacenter does not let this login remove our tag, the record goes alone. */
export async function release(editor: VmEditor): Promise<void> {
  const { live, context, job } = editor;
  const tag = indexTag(context.spec.owner);
  const description = live.traits.notes || undefined;
  if (!live.indexed) return editor.edit({ description });
  const tags = joinSetting("tags", othersOf(live.settings, [tagKey(tag)]));
  await editor.edit({ description, tags }).catch(async (cause: unknown) => {
    if (!isTagRefusal(cause)) throw cause;
    job.warn(`This login may not remove the tag "${tag}". Remove it by hand.`);
    await editor.edit({ description });
  });
}
