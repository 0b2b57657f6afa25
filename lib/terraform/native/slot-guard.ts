import type { VmSpec } from "../../kinds/guest/spec";
import { sameDevice } from "../../slots/bus";
import type { LockedDevice } from "../../slots/lock";
import { LOCK_FILE_NAME } from "../../slots/lock-file";
import { formatSize } from "../../spec/size";
import { blockName, type Body, type Entry, expression } from "./json";
import type { NativeVm } from "./provider";

/*
 * The native providers know only slots, so a lost or stale lock would renumber disks, or let one shrink.
 * These blocks keep a second copy of both facts in Terraform's state, and stop the plan where it differs.
 *
 * A slot is simple: its instance keeps the first value that it saw. A size may grow, so it is part of an
 * instance's key instead, and each growth that the lock knows is a `moved` block. Any other size makes a new
 * instance, which gives itself away by being younger than the instance of its slot. A disk that gains its size
 * later has a slot too old for that, and gets a second instance. Without the lock's word for it, any new size is refused.
 */

interface SlotGuard {
  /** For the VM to depend on. */
  readonly address: string;
  /** `null_resource` blocks, by name. */
  readonly resources: Body;
  readonly moved: readonly Body[];
}

const RESTORE = `Restore ${LOCK_FILE_NAME} from version control`;

/** The names of the disks that were synthesized without a size before they had one. */
export function sizedLater({ devices, before }: NativeVm): string[] {
  const known = before?.madeWith?.sizedLater?.split(",") ?? [];
  return devices.flatMap(({ name, disk, before: line }) => {
    if (!disk || !line || line.removed) return [];
    const gainsSize = line.sizeBytes === undefined && disk.sizeBytes !== undefined;
    return gainsSize || known.includes(line.name) ? name : [];
  });
}

/** `devices` are the VM's next lines in the lock. */
export function slotGuard(vm: NativeVm, devices: readonly LockedDevice[]): SlotGuard {
  const { cluster, spec } = vm;
  const name = blockName(cluster.owner, spec.key);
  const guarded = devices.filter((device) => mustStay(device, spec));
  const late = sizedLater(vm);
  const isLate = ({ kind, name: disk }: LockedDevice): boolean => kind === "disk" && late.includes(disk);
  const [slots, sizes] = [`null_resource.${name}_slots`, `null_resource.${name}_sizes`];

  // A guard that stayed behind at a rename would be made anew, and so would believe any lock.
  const formerName = spec.formerly && blockName(cluster.owner, spec.formerly);
  const ofVm = formerName
    ? [
        chain([`null_resource.${formerName}_slots`, slots]),
        chain([`null_resource.${formerName}_sizes`, sizes]),
      ]
    : [];
  const ofDevices = guarded.flatMap((device) => {
    const formerly = vm.devices.find((each) => sameDevice(each, device))?.formerly;
    const names = formerly === undefined ? [device] : [{ ...device, name: formerly }, device];
    const history = device.sizeBytes === undefined ? [] : [...(device.grownFrom ?? []), device.sizeBytes];
    return [
      chain(names.map((each) => `${slots}["${slotKey(each)}"]`)),
      isLate(device) ? chain(names.map((each) => `${slots}["${lateKey(each)}"]`)) : [],
      chain(names.flatMap((each) => history.map((bytes) => `${sizes}["${sizeKey(each, bytes)}"]`))),
    ];
  });
  return {
    address: slots,
    resources: {
      [`${name}_sizes`]: sizesBlock(guarded),
      [`${name}_slots`]: slotsBlock(guarded, isLate, sizes),
    },
    moved: [...ofVm, ...ofDevices].flat(),
  };
}

/** Leads from each address to the last. Terraform allows only one move to an address, so they go in a row. */
const chain = (addresses: readonly string[]): Body[] =>
  addresses.slice(1).map((to, index) => ({ from: addresses[index], to }));

const slotKey = ({ kind, name }: LockedDevice): string => `${kind} ${name}`;
const lateKey = (device: LockedDevice): string => `resized ${slotKey(device)}`;

/** A NIC takes its MAC along, so a pin may move it. */
function mustStay({ kind, name, removed }: LockedDevice, { nics = [] }: VmSpec): boolean {
  if (removed) return false;
  return (
    kind === "disk" || (kind === "nic" && nics.some((nic) => nic.name === name && nic.pin === undefined))
  );
}

/** Empty for a device that has no size. */
const sizeKey = ({ name }: LockedDevice, bytes: number | undefined): string =>
  bytes === undefined ? "" : `${name} ${formatSize(bytes)}`;

function sizesBlock(devices: readonly LockedDevice[]): Body {
  const keys = devices.map((device) => sizeKey(device, device.sizeBytes)).filter(Boolean);
  return {
    for_each: Object.fromEntries(keys.map((key) => [key, true])),
    triggers: { born: expression("plantimestamp()") },
    lifecycle: { ignore_changes: ["triggers"] },
  };
}

function slotsBlock(
  devices: readonly LockedDevice[],
  isLate: (device: LockedDevice) => boolean,
  sizes: string,
): Body {
  const instances = devices.flatMap((device): Entry[] => {
    const value = { slot: device.slot, size: sizeKey(device, device.sizeBytes), late: isLate(device) };
    return [[slotKey(device), value], ...(value.late ? [[lateKey(device), value] as const] : [])];
  });
  const born = `(each.value.size == "" ? "" : ${sizes}[each.value.size].triggers.born)`;
  return {
    for_each: Object.fromEntries(instances),
    triggers: { slot: expression("each.value.slot"), born: expression(born) },
    lifecycle: {
      ignore_changes: ["triggers"],
      postcondition: [
        check(
          "self.triggers.slot == each.value.slot",
          "The ${each.key} was deployed at ${self.triggers.slot}, and would now be at ${each.value.slot}. " +
            `${RESTORE}, or pin it to that slot.`,
        ),
        check(
          `each.value.size == "" || (self.triggers.born == "" ? each.value.late || ${born} != plantimestamp() : ${born} == self.triggers.born)`,
          "The ${each.key} was deployed with a size that the lock does not know, so it may be about to shrink. " +
            `${RESTORE}, or delete the disk's line there and deploy once with the size that it has. ` +
            "If the stated size is right, take this resource out with `terraform state rm`.",
        ),
      ],
    },
  };
}

function check(condition: string, template: string): Body {
  return { condition: expression(condition), error_message: expression(`"${template}"`) };
}
