import type { LaidOutDevice } from "../../lib/kinds/guest/layout";
import { mayBeUnstamped } from "../../lib/kinds/guest/literals";
import { BOOT_DISK, type NicSpec } from "../../lib/kinds/guest/spec";
import { nounOf } from "../../lib/kinds/guest/words";
import { expectedSerial } from "../../lib/kinds/volume/serial";
import { KIND_LABELS, sameDevice } from "../../lib/slots/bus";
import { lockedEntry } from "../../lib/slots/lock";
import { type ReadSlot, valueAt } from "../../lib/spec/declaration";
import { SlotwiseError } from "../../lib/spec/diagnostic";
import { staticAddress } from "../../lib/spec/props/values";
import { suggest } from "../../lib/spec/wording";
import type { Disk, Nic } from "../devices";
import type { VmModel } from "./vm";

type Kind = ReadSlot["kind"];

export function diskOf(vm: VmModel, name: string): Disk {
  return {
    name,
    get slot(): string {
      return readSlot(vm, "disk", name) ?? vm.token({ field: "slot", disk: name });
    },
    get devicePath(): string {
      return knownDevicePath(vm, name) ?? vm.token({ field: "devicePath", disk: name });
    },
  };
}

export function nicOf(vm: VmModel, name: string): Nic {
  const spec = (): NicSpec | undefined => vm.preview.spec.nics?.find((nic) => nic.name === name);
  return {
    name,
    get slot(): string {
      return readSlot(vm, "nic", name) ?? vm.token({ field: "slot", nic: name });
    },
    get mac(): string {
      return spec()?.mac ?? vm.token({ field: "mac", nic: name });
    },
    get address(): string {
      return staticAddress(spec()?.ipv4) ?? vm.token({ field: "address", nic: name });
    },
    get address6(): string {
      return staticAddress(spec()?.ipv6) ?? vm.token({ field: "address6", nic: name });
    },
  };
}

/** A VM with mistakes passes, so that they are reported together, and not hidden behind this one. */
export function requireDevice(vm: VmModel, kind: Kind, name: string): void {
  const { spec } = vm.preview;
  const names = (kind === "disk" ? spec.disks : (spec.nics ?? [])).map((device) => device.name);
  if (kind === "disk" && (spec.bootDisk || spec.source.kind !== "blank")) names.unshift(BOOT_DISK);
  const parts = [vm.preview, vm.cluster.head, vm.cluster.defaults];
  if (names.includes(name) || parts.some(({ diagnostics }) => diagnostics.length > 0)) return;
  const summary = `This ${nounOf(spec)} has no ${spec.isContainer && kind === "disk" ? "mount" : KIND_LABELS[kind]} named "${name}".`;
  const fix =
    kind === "nic" && !spec.nics
      ? `The NIC that it gets without \`nics\` has no name in the stack. Declare it, as nics: [{ name: "${name}", ipv4: "dhcp" }].`
      : suggest(name, names);
  throw new SlotwiseError({ code: "device-unknown", path: vm.path, summary, fix });
}

function laidOut(vm: VmModel, kind: Kind, name: string): LaidOutDevice | undefined {
  return vm.preview.layout.devices.find((device) => sameDevice(device, { kind, name }));
}

/** Whether the device was on the VM or its template before we came. */
function isTakenOver(vm: VmModel, { kind, name }: LaidOutDevice): boolean {
  const { adopt = false, source } = vm.preview.spec;
  const isCloned = source.kind === "template" || source.kind === "vm";
  return adopt || (isCloned && kind === "disk" && name === BOOT_DISK);
}

function readSlot(vm: VmModel, kind: Kind, name: string): string | undefined {
  const device = laidOut(vm, kind, name);
  if (!device || (device.pin === undefined && isTakenOver(vm, device))) return undefined;
  const slot = vm.slotToRead({ kind, name }) ?? device.slot;
  vm.noteRead({ kind, name, slot });
  return slot;
}

function serialOf({ cluster }: VmModel, key: string): string {
  const formerly = valueAt(cluster.resources.find((each) => each.key === key)?.declaration().props, [
    "formerly",
  ]);
  const naming = { key, formerly: typeof formerly === "string" ? formerly : undefined };
  return expectedSerial(cluster.owner, naming, cluster.locked?.resources);
}

function knownDevicePath(vm: VmModel, name: string): string | undefined {
  // A native provider cannot write a disk's wwn, so its route has paths of its own.
  if (vm.cluster.head.spec.route !== "bridge") return undefined;
  const device = laidOut(vm, "disk", name);
  if (device?.disk?.volume)
    return vm.guestKind.platform.devicePath(serialOf(vm, device.disk.volume.key), device.slot);
  if (device?.id === undefined || device.disk?.device !== undefined || isTakenOver(vm, device))
    return undefined;
  const { spec, layout } = vm.preview;
  const { platform } = vm.guestKind;
  const isMarked = layout.locked.devices.some((entry) => sameDevice(entry, device) && entry.unstamped);
  const statesOwnId = Object.keys(platform.stamp(device.id, device.slot)).some(
    (key) => device.disk?.extra[key] !== undefined,
  );
  const locked = lockedEntry(vm.cluster.locked?.resources, spec);
  if (isMarked || statesOwnId || mayBeUnstamped(spec, device, locked)) return undefined;
  return platform.devicePath(device.id, device.slot);
}
