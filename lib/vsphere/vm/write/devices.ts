import type { Values, VmRecord } from "../../../kinds/guest/record";
import type { StepOf } from "../../../kinds/guest/step";
import { failure } from "../../failure";
import { deviceChangesFor, inSlot, reconfigure, reread, type VmWriteContext } from "./context";

export async function addDevices(
  context: VmWriteContext,
  steps: readonly StepOf<"add-device">[],
): Promise<void> {
  const devices = deviceChangesFor(context);
  for (const { kind, slot, options, mac } of steps) {
    if (kind === "nic") devices.addNic(slot, { ...(mac && { mac }), ...options });
    else devices.addCdrom(slot, options.iso);
  }
  await reconfigure(context, { devices });
  const nicSlots = steps.filter(({ kind }) => kind === "nic").map(({ slot }) => slot);
  if (nicSlots.length > 0) await checkNicUnits(context, nicSlots);
}

/** vSphere may give a NIC another unit than it was asked for. Each run would then add one more. */
async function checkNicUnits(before: VmWriteContext, asked: readonly string[]): Promise<void> {
  const context = await reread(before);
  const { nics, name } = context.machine;
  const missing = asked.filter((slot) => !nics.some((nic) => nic.slot === slot));
  if (missing.length === 0) return;

  const expected = [...asked, ...before.machine.nics.map(({ slot }) => slot)];
  const misplaced = nics.filter(({ slot }) => !expected.includes(slot));
  if (misplaced.length === missing.length) await removeDevices(context, misplaced);
  const summary = `vSphere did not put the new NIC of ${name} in ${missing.join(", ")}.`;
  throw failure("nic-misplaced", summary, "Pin it to the lowest free slot.");
}

export function updateDevices(
  context: VmWriteContext,
  steps: readonly StepOf<"update-device">[],
): Promise<void> {
  const { machine, live } = context;
  const devices = deviceChangesFor(context);
  for (const { kind, slot, changes } of steps) {
    const changed: Values = Object.fromEntries(
      changes.flatMap(({ key, after }) => (after ? [[key, after]] : [])),
    );
    if (kind === "disk") {
      devices.editDisk(inSlot(machine.disks, slot), changes);
    } else if (kind === "nic") {
      const current = live.devices.find((device) => device.slot === slot)?.options;
      devices.editNic(inSlot(machine.nics, slot), { ...current, ...changed }, Object.keys(changed));
    } else {
      devices.editCdrom(inSlot(machine.cdroms, slot), changed.iso);
    }
  }
  return reconfigure(context, { devices });
}

/** Disks too: their files stay. */
export function removeDevices(
  context: VmWriteContext,
  removed: readonly { readonly slot: string }[],
  record?: VmRecord,
): Promise<void> {
  const { disks, nics, cdroms } = context.machine;
  const devices = deviceChangesFor(context);
  for (const { slot } of removed) devices.remove(inSlot([...disks, ...nics, ...cdroms], slot));
  return reconfigure(context, { devices, record });
}
