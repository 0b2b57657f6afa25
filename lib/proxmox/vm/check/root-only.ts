import { diskProp } from "../../../kinds/guest/declared";
import type { Step } from "../../../kinds/guest/step";
import { type Finding, warning } from "../../../spec/diagnostic";
import { isHostPath } from "../../codec/volume";
import { diskAt } from "../codec/devices";
import { configKeyOf } from "../codec/settings";
import type { DriverContext } from "../context";
import { type CheckedVm, isRawDevice, writtenDevice } from "./checked-vm";

const ROOT_ONLY_KEYS =
  /^(?:args|hookscript|affinity|arch|hugepages|keephugepages|ivshmem|vmgenid|spice_enhancements|amd-sev|intel-tdx|parallel\d+)$/;

const AS_ROOT =
  "For this one apply, unset PROXMOX_VE_API_TOKEN and set PROXMOX_VE_USERNAME=root@pam and PROXMOX_VE_PASSWORD.";
const BY_MAPPING = "Or use `mapping`, with a resource mapping from Datacenter > Resource Mappings.";
const BY_CONTROLLER = "Or pass the whole controller through, with a mapping in `proxmox.pci`.";

/** What only root@pam may write, and never with a token. */
export function rootOnly(step: Step, vm: CheckedVm): Finding[] {
  if (step.type === "set") {
    const key = configKeyOf(step.key);
    const isRealDevice =
      /^(?:hostpci|usb|serial)\d+$/.test(step.key) &&
      [step.before, step.after].some((value) => ![undefined, "spice", "socket"].includes(value));
    if (!ROOT_ONLY_KEYS.test(key) && !isRealDevice) return [];
    return [
      needsRoot(step.prop, `The setting ${key}`, /^(?:hostpci|usb)/.test(key) ? BY_MAPPING : undefined),
    ];
  }
  if (step.type === "attach-disk" && isHostPath(step.volume))
    return [needsRoot(diskProp(step.name), `The host disk ${step.volume}`, BY_CONTROLLER)];
  if (step.type === "update-device" && vm.live && diskAt(vm.live, step.slot)?.hostDisk)
    return [needsRoot(diskProp(step.name), `An option of the host disk at ${step.slot}`)];
  return writtenDevice(step, vm)
    .filter(({ before, after }) =>
      [before, after].some((options) => isRawDevice(options) || "romfile" in options),
    )
    .map(({ kind, name }) =>
      needsRoot(`proxmox.${kind}[${name}]`, "A device with a host address or a ROM file", BY_MAPPING),
    );
}

/** What these mean for this login: refusals, nothing for root, and warnings where root only stands in. */
export function unlessRoot(
  { client, options }: Pick<DriverContext, "client" | "options">,
  findings: readonly Finding[],
): Finding[] {
  if (!client.isRootLogin) return [...findings];
  return (options.isStandIn ? findings : []).map((each) =>
    warning({ ...each, fix: `The simulation goes ahead as root. On the real cluster: ${each.fix}` }),
  );
}

export function needsRoot(prop: string | undefined, what: string, alternative?: string): Finding {
  const summary = `${what} needs a password login as root@pam. No API token may write it, not even root's.`;
  const fix = alternative === undefined ? AS_ROOT : `${AS_ROOT} ${alternative}`;
  return { code: "root-only", prop, summary, fix };
}
