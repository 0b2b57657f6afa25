import type { Change } from "../../../kinds/guest/step";
import { isConversionKey, slotToConvert } from "../rules/base-volumes";
import type { VmEditor } from "./editor";

/** Proxmox passes over a volume that is converted already or cannot be, so this is safe to repeat. */
export async function convertVolumes(editor: VmEditor, changes: readonly Change[]): Promise<void> {
  const keys = changes.map(({ key }) => key).filter(isConversionKey);
  if (keys.length === 0) return;
  for (const disk of keys.flatMap((key) => slotToConvert(key, editor.record) ?? []))
    await editor.call("POST", "/template", { disk });
  const next = await editor.reread();
  const { record } = next;
  await next.writeRecord({ ...record, managed: record.managed.filter((key) => !keys.includes(key)) });
}
