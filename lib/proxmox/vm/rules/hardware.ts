import { diskProp } from "../../../kinds/guest/declared";
import { applyChanges } from "../../../kinds/guest/diff";
import type { ObservedVm } from "../../../kinds/guest/observed";
import { entriesOf, type Values } from "../../../kinds/guest/record";
import { isArrival, isDeparture, type Step } from "../../../kinds/guest/step";
import type { DeviceKind, DeviceName } from "../../../slots/bus";
import { CLOUD_INIT } from "../codec/devices";

export interface Part {
  readonly kind: DeviceKind;
  readonly slot: string;
  /** Its name in the stack, or else its slot. */
  readonly name: string;
  readonly options: Values;
}

/** What a VM would start with. */
export interface Hardware {
  readonly settings: Values;
  readonly parts: readonly Part[];
}

export function hardwareAfter(live: ObservedVm | undefined, steps: readonly Step[]): Hardware {
  const recorded = live?.record ? entriesOf(live.record).filter(({ off }) => !off) : [];
  const parts = new Map<string, Part>();
  for (const { kind, slot, options, staged, role } of [...(live?.disks ?? []), ...(live?.devices ?? [])]) {
    const name = role ?? recorded.find((entry) => entry.slot === slot)?.name ?? slot;
    if (staged !== "remove") parts.set(slot, { kind, slot, name, options });
  }
  for (const step of steps) {
    if (isDeparture(step)) parts.delete(step.slot);
    if (step.type === "create" && step.defaultNic)
      parts.set("net0", { kind: "nic", slot: "net0", name: "default", options: step.defaultNic });
    if (!isArrival(step) && step.type !== "update-device") continue;
    const { slot, name } = step;
    const options = isArrival(step)
      ? step.options
      : applyChanges(parts.get(slot)?.options ?? {}, step.changes);
    parts.set(slot, { kind: "kind" in step ? step.kind : "disk", slot, name, options });
  }
  const changes = steps.filter((step) => step.type === "set");
  return { settings: applyChanges(live?.settings ?? {}, changes), parts: [...parts.values()] };
}

export function propOfPart({ kind, name }: DeviceName): string {
  if (kind === "disk") return diskProp(name);
  if (name === CLOUD_INIT) return "cloudInit";
  return kind === "pci" || kind === "usb" ? `proxmox.${kind}[${name}]` : `${kind}s[${name}]`;
}

export const hasArmCpu = ({ arch }: Values): boolean => arch === "aarch64";

/** As `major * 100 + minor`. Undefined for a machine that follows the node's QEMU. */
export function machineVersion(machine = ""): number | undefined {
  const [, major, minor] = /-(\d+)\.(\d+)/.exec(machine) ?? [];
  return major === undefined ? undefined : Number(major) * 100 + Number(minor);
}
