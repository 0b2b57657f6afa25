import { applyChanges } from "../../../kinds/guest/diff";
import type { Values, VmRecord } from "../../../kinds/guest/record";
import type { StepOf } from "../../../kinds/guest/step";
import { resolveSecret } from "../../../spec/secret";
import { BUILT_IN } from "../codec/devices";
import { printNotes, replaceMarked } from "../../codec/notes";
import { printProperties } from "../../codec/property-string";
import { configKeyOf, isStateVolumeKey, joinSetting } from "../codec/settings";
import { CLOUD_INIT_KEYS } from "../rules/effects";
import { isWindowsType } from "../rules/machine";
import { writeFirewall } from "../../firewall/guest-writer";
import { convertVolumes } from "./base-volumes";
import { setHighAvailability, setPool } from "./membership";
import type { ConfigEdit, VmEditor } from "./editor";

type Setting = StepOf<"set">;

/** Settings that are not simply a key of the config. */
const SPECIAL = new Set(["description", "cipassword", "pool", "ha", "template", "firewall"]);
const HOT_PLUGGED = new Set(["memory", "vcpus", "tablet"]);

export const isPlainSetting = ({ key }: Setting): boolean => !SPECIAL.has(configKeyOf(key));

export async function writeSettings(editor: VmEditor, steps: readonly Setting[]): Promise<void> {
  const { live } = editor;
  const find = (key: string): Setting | undefined => steps.find((step) => configKeyOf(step.key) === key);
  // Proxmox checks new memory against the old balloon floor even in the call that deletes it.
  if (find("memory") && find("balloon") && find("balloon")?.after === undefined)
    return editor.edit({ balloon: undefined });

  const [description, pool, ostype] = [find("description"), find("pool"), find("ostype")];
  // Proxmox hashes a password unless the VM is Windows already, so across such a change it waits a round.
  const password =
    isWindowsType(ostype?.before) === isWindowsType(ostype?.after) ? find("cipassword") : undefined;
  const secret = password?.after && editor.job.spec?.cloudInit?.password;
  const plain = secret ? resolveSecret(secret, editor.context.options.env) : undefined;
  const edit: ConfigEdit = {
    ...configEdit(live.settings, steps.filter(isPlainSetting), () => editor.homeStorage()),
    ...(description && { description: nextNotes(editor, description) }),
    ...(password && { cipassword: plain }),
  };
  const keys = Object.keys(edit);
  if (keys.length > 0) {
    await editor.edit(edit, {
      secrets: plain === undefined ? [] : [plain],
      slow: live.running && keys.some((key) => HOT_PLUGGED.has(key)),
      storage: keys.some(isStateVolumeKey) ? editor.homeStorage() : undefined,
    });
  }
  // After the password, so that a crash in between writes it again instead of never.
  if (password) {
    const next = await editor.reread();
    await next.writeRecord(withMark(next.record, password));
  }
  if (keys.some((key) => CLOUD_INIT_KEYS.has(key) || key === "name")) await regenerateCloudInit(editor);
  await writeFirewall(editor.context.client, live, steps, editor.job);
  if (pool) await setPool(editor, pool);
  const ha = steps.filter((step) => configKeyOf(step.key) === "ha");
  if (ha.length > 0) await setHighAvailability(editor, ha);
  if (steps.some(({ key }) => key === "template")) await editor.call("POST", "/template");
  await convertVolumes(editor, steps);
}

/** Only the keys that change, each whole, with the sub-options that others have set. */
export function configEdit(settings: Values, steps: readonly Setting[], storage: () => string): ConfigEdit {
  const next = applyChanges(settings, steps);
  const valueOf = (key: string): string | undefined => {
    if (key === "efidisk0") {
      const keys = next["efidisk0.pre-enrolled-keys"] ?? "0";
      return printProperties({ file: `${storage()}:1`, efitype: "4m", "pre-enrolled-keys": keys }, "file");
    }
    if (key === "tpmstate0") return printProperties({ file: `${storage()}:1`, version: "v2.0" }, "file");
    // An order replaces the legacy letters, which cannot stand beside it.
    if (key === "boot" && next["boot.order"] !== undefined)
      return printProperties({ order: next["boot.order"] });
    return joinSetting(key, next);
  };
  return Object.fromEntries(steps.map(({ key }) => configKeyOf(key)).map((key) => [key, valueOf(key)]));
}

function nextNotes({ record, live }: VmEditor, step: Setting): string {
  return printNotes(
    withMark(record, step),
    replaceMarked(live.traits.notes ?? "", record.marks.description, step.after),
  );
}

function withMark(record: VmRecord, { key, mark }: Setting): VmRecord {
  return { ...record, marks: applyChanges(record.marks, [{ key, after: mark }]) };
}

/** A start rebuilds Proxmox's cloud-init image, but a reboot from inside the guest does not. */
export async function regenerateCloudInit(editor: VmEditor): Promise<void> {
  const { running, devices } = editor.live;
  if (running && devices.some(({ options, staged }) => options.source === BUILT_IN && !staged))
    await editor.call("PUT", "/cloudinit");
}
