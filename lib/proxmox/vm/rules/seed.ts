import type { ObservedDevice, ObservedVm, OwnFile } from "../../../kinds/guest/observed";
import type { VmSpec } from "../../../kinds/guest/spec";
import type { Step } from "../../../kinds/guest/step";
import type { SecretRef } from "../../../spec/secret";
import { BUILT_IN, cloudInitDrive, loadedSource } from "../codec/devices";
import { secretsIn } from "../../../spec/secret-text";
import { changeOf } from "./steps";

/** Proxmox cannot take custom data through its API, so then we build the cloud-init drive ourselves. */
export const usesSeed = ({ cloudInit }: VmSpec): boolean =>
  (cloudInit?.userData ?? cloudInit?.vendorData ?? cloudInit?.metaData) !== undefined;

export const hasSecretText = ({ cloudInit }: VmSpec): boolean =>
  [cloudInit?.userData, cloudInit?.vendorData].some((text) => secretsIn(text).length > 0);

/** Stands for a password wherever a value is shown or stored. */
export const passwordMark = ({ version }: SecretRef): string =>
  version ? `(secret, version ${version})` : "(secret)";

/** A drive that only moves takes its seed along. */
const isPutBack = (step: Step, drive: ObservedDevice): boolean =>
  step.type === "add-device" && step.options.source === loadedSource(drive);

/** The seeds that a new one, a migration or leaving HA makes useless. */
export function outdatedFiles(
  steps: readonly Step[],
  live: ObservedVm,
  isRestarted: boolean,
): readonly OwnFile[] {
  const drive = cloudInitDrive(live);
  const isReplaced = steps.some((step) => {
    if (!drive || !("slot" in step) || step.slot !== drive.slot || (step.effect === "staged" && !isRestarted))
      return false;
    if (step.type === "remove-device") return !steps.some((each) => isPutBack(each, drive));
    if (step.type !== "update-device") return false;
    return step.changes.some(({ key, after }) => key === "source" && after !== loadedSource(drive));
  });
  // A restart also applies what an earlier run has staged.
  const hasLeft = drive?.staged === "remove" || drive?.options.source === BUILT_IN;
  if (isReplaced || (isRestarted && hasLeft)) return live.files;

  const change = changeOf(steps, "ha");
  const isInHa = (change ? change.after : live.settings.ha) !== undefined;
  const node = steps.find((step) => step.type === "migrate")?.after ?? live.node;
  if (isInHa || (!change && node === live.node)) return [];
  return live.files.filter((file) => file.node !== node && !file.isShared);
}
