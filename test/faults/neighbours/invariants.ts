import { expect } from "vitest";
import type { Ledger } from "../../checker/ledger";
import { isAttached, recordOf, type World } from "../../checker/world";
import type { Checkout } from "./checkout";

/* What must hold after a run, beside all that the plan checker asks. */

export const vmsOf = (world: World, owner?: string) =>
  world.guests.flatMap((guest) => {
    const record = recordOf(guest);
    return record && (owner ?? record.owner) === record.owner ? [{ ...guest, record }] : [];
  });

export function expectOwnersKept(ledger: Ledger, world: World) {
  for (const vm of vmsOf(world))
    expect(vm.record.owner, `VM ${vm.vmid} changes owner only by a takeover`).toBe(ledger.of(vm).owner);
}

export function expectNamesKeepTheirData(ledger: Ledger, before: World, after: World) {
  for (const vm of vmsOf(after)) {
    const { disks } = ledger.of(vm);
    const earlier = before.guest(vm.vmid);
    const held = earlier?.identity === vm.identity ? before.holdings(earlier).filter(isAttached) : [];
    for (const { serial, volume } of after.holdings(vm).filter(isAttached)) {
      const name = vm.record.disks.find(({ id }) => id === serial)?.name;
      if (!name || held.some((each) => each.serial === serial && each.volume.mark === volume.mark)) continue;
      expect(disks.get(volume.mark)?.name, `${vm.record.key}'s "${name}" leads to its own data`).toBe(name);
    }
  }
}

/** A disk that is attached under the id in the lock is never made a second time, whatever the Notes say. */
export function expectNoBlankTwin(locked, before: World, plan) {
  for (const { key, id, action, steps } of plan.resources) {
    const serials =
      action === "create"
        ? []
        : before
            .guest(id)
            ?.references.filter(isAttached)
            .map(({ serial }) => serial);
    const added = steps.filter(({ type, source }) => type === "add-disk" && !source).map(({ name }) => name);
    const twins = (locked?.resources.get(key)?.devices ?? []).filter(
      (device) => device.id && added.includes(device.name) && serials?.includes(device.id),
    );
    expect(twins, "a disk that is there is not made anew").toEqual([]);
  }
}

/** A protected VM that has vanished may yet be restored, so it is not made again unasked. */
export function expectNoBlankReturn(checkout: Checkout, locked, before: World, plan) {
  if (plan.options.allow.includes("recreate")) return;
  for (const { key, action } of plan.resources) {
    const id = locked?.resources.get(key)?.id;
    const hasVanished = id !== undefined && !before.guest(id);
    if (hasVanished && checkout.units[key]?.props.preventDestroy)
      expect(action, `the protected ${key} has vanished`).not.toBe("create");
  }
}

/** The next plan is empty, and not because what was to go has been taken for someone else's. */
export async function expectAllDone(checkout: Checkout, { mode = "apply", only = [] }, world: World) {
  const vms = vmsOf(world, checkout.owner);
  const keys = vms.map(({ record }) => String(record.key)).toSorted();
  if (mode === "apply" && only.length === 0) {
    expect(await checkout.changes(checkout.stack)).toEqual([]);
    expect(keys).toEqual(checkout.keys().toSorted());
  }
  if (mode === "destroy" && only.length === 0) expect(keys).toEqual([]);
  if (mode !== "prune" || only.length > 0) return;
  for (const vm of vms) {
    const unit = checkout.units[vm.record.key];
    if (!unit?.isDeclared || unit.isFleet) continue;
    const kept = vm.record.disks.filter(
      ({ name, volid }) =>
        unit.disks[name]?.isDeclared === false &&
        vm.references.some((each) => each.volid === volid && !isAttached(each)),
    );
    expect(kept, "a prune leaves no kept disk").toEqual([]);
  }
}
