import type { VmSpec } from "../../kinds/guest/spec";
import type { LockedDevice } from "../../slots/lock";
import { LOCK_FILE_NAME } from "../../slots/lock-file";
import { formatSize } from "../../spec/size";
import { type Body, type Entry, expression } from "./json";

/*
 * The native providers know only slots, so a lost or stale lock would renumber disks, or let one shrink.
 * These blocks keep a second copy of both facts in Terraform's state, and stop the plan where it differs.
 *
 * A slot is simple: its instance keeps the first value that it saw. A size may grow, so it is part of an
 * instance's key instead, and each growth that the lock knows is a `moved` block. Any other size makes a new
 * instance, which gives itself away by being younger than the instance of its slot.
 */

interface SlotGuard {
  /** For the VM to depend on. */
  readonly address: string;
  /** `null_resource` blocks, by name. */
  readonly resources: Body;
  readonly moved: readonly Body[];
}

const RESTORE = `Restore ${LOCK_FILE_NAME} from version control`;

/** `name` is that of the VM's resource, and `devices` are its next lines in the lock. */
export function slotGuard(name: string, spec: VmSpec, devices: readonly LockedDevice[]): SlotGuard {
  const guarded = devices.filter((device) => mustStay(device, spec));
  const sizes = `null_resource.${name}_sizes`;
  const moved = guarded.flatMap((device) => {
    const history = [...(device.grownFrom ?? []), device.sizeBytes];
    const addresses = history.map((bytes) => `${sizes}["${sizeKey(device, bytes)}"]`);
    return addresses.slice(1).map((to, index) => ({ from: addresses[index], to }));
  });
  return {
    address: `null_resource.${name}_slots`,
    resources: { [`${name}_sizes`]: sizesBlock(guarded), [`${name}_slots`]: slotsBlock(guarded, sizes) },
    moved,
  };
}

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

function slotsBlock(devices: readonly LockedDevice[], sizes: string): Body {
  const instances = devices.map((device): Entry => [
    `${device.kind} ${device.name}`,
    { slot: device.slot, size: sizeKey(device, device.sizeBytes) },
  ]);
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
          `each.value.size == "" || contains(["", ${born}], self.triggers.born)`,
          "The ${each.key} was deployed with a size that the lock does not know, so it may be about to shrink. " +
            `${RESTORE}, or delete the disk's line there and deploy once with the size that it has.`,
        ),
      ],
    },
  };
}

function check(condition: string, template: string): Body {
  return { condition: expression(condition), error_message: expression(`"${template}"`) };
}
