import type { Values, VmRecord } from "../../../kinds/guest/record";
import type { StepOf } from "../../../kinds/guest/step";
import { failure } from "../../failure";
import { ISOS_KEY } from "../keys";
import { addressTypeOf } from "../macs";
import { storedNames } from "../volumes";
import { deviceChangesFor, inSlot, reconfigure, reread, type VmWriteContext } from "./context";

export async function addDevices(
  context: VmWriteContext,
  steps: readonly StepOf<"add-device">[],
): Promise<void> {
  const devices = deviceChangesFor(context);
  const isos: Record<string, string | undefined> = {};
  for (const { kind, name, slot, options, mac = options.mac } of steps) {
    if (kind === "nic") {
      const isStated = context.spec?.nics?.some((nic) => nic.name === name && nic.mac !== undefined) ?? false;
      devices.addNic(slot, { ...options, ...(mac && { mac }) }, addressTypeOf(mac, isStated));
    } else {
      devices.addCdrom(slot, (isos[slot] = options.iso));
    }
  }
  await reconfigure(context, { devices, extraConfig: isoNames(context, isos) });
  const nics = steps.filter(({ kind }) => kind === "nic");
  if (nics.length > 0) await checkNewNics(context, nics);
}

/** Notes each ISO as the stack names it, where it is in a folder, whose name may be an alias. */
function isoNames(
  { machine }: VmWriteContext,
  changed: Readonly<Record<string, string | undefined>>,
): Values {
  const all = Object.entries({ ...storedNames(machine, ISOS_KEY), ...changed }).filter(([, iso]) =>
    iso?.includes("/"),
  );
  const text = all.length > 0 ? JSON.stringify(Object.fromEntries(all)) : "";
  return text === (machine.extraConfig[ISOS_KEY] ?? "") ? {} : { [ISOS_KEY]: text };
}

/** vSphere may give a NIC another unit than it was asked for. Each run would then add one more. */
async function checkNewNics(before: VmWriteContext, steps: readonly StepOf<"add-device">[]): Promise<void> {
  const context = await reread(before);
  const { nics, name } = context.machine;
  for (const step of steps) {
    const { mac } = nics.find(({ slot }) => slot === step.slot) ?? {};
    if (mac && step.mac && mac !== step.mac)
      context.warn(
        `vSphere gave the NIC "${step.name}" the MAC ${mac} in place of ${step.mac}. To keep a MAC, state it.`,
      );
  }
  const asked = steps.map(({ slot }) => slot);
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
  const isos: Record<string, string | undefined> = {};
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
      devices.editCdrom(inSlot(machine.cdroms, slot), (isos[slot] = changed.iso));
    }
  }
  return reconfigure(context, { devices, extraConfig: isoNames(context, isos) });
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
