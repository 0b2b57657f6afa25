import type { VmRecord } from "../../../kinds/guest/record";
import { printNotes } from "../../codec/notes";
import { joinSetting } from "../codec/settings";
import type { VmEditor } from "./editor";

/*
 * Proxmox adds a CD drive to the boot order whenever it is written. Afterwards nothing tells that from an order
 * which always had the drive, so the record says beforehand that it is to come out again.
 */

/** The record to write before the drive at `slot`. */
export function keepingOutOfBoot({ record, live }: VmEditor, slot: string): VmRecord {
  const order = live.settings["boot.order"]?.split(";");
  return order && !order.includes(slot) ? { ...record, unbootable: slot } : record;
}

/** `before` is the order that the drive's write met, where this run knows it: Proxmox also drops a staged one. */
export async function restoreBootOrder(editor: VmEditor, before?: string): Promise<void> {
  const { record, live } = editor;
  if (record.unbootable === undefined) return editor.revert(["boot"]);
  const now = live.settings["boot.order"];
  const without = now
    ?.split(";")
    .filter((slot) => slot !== record.unbootable)
    .join(";");
  const order = before ?? without;
  const hasJoined = order && without !== now;
  await editor.edit({
    ...(hasJoined && { boot: joinSetting("boot", { ...live.settings, "boot.order": order }) }),
    description: printNotes({ ...record, unbootable: undefined }, live.traits.notes ?? ""),
  });
}

/** For a step that would fix the order as it stands, until the next restart. */
export async function withBootOrderRestored(editor: VmEditor): Promise<VmEditor> {
  if (editor.live.record?.unbootable === undefined) return editor;
  await restoreBootOrder(editor);
  return editor.reread();
}
