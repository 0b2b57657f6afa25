import { Devices } from "../../../import/devices";
import { compact, describeNotes, type Draft, leftAlone } from "../../../kinds/guest/draft";
import type { ObservedVm } from "../../../kinds/guest/observed";
import { isObject } from "../../../spec/declaration";
import { ANY_CDROM } from "../keys";
import { NIC_OPTIONS, SETTINGS } from "../props";
import { DISK_BUSES } from "../slots";

/** The props that say what this VM has. Its host is left to DRS, and its first-boot data is never read. */
export function describeVsphereVm(vm: ObservedVm): Draft {
  const { settings, traits } = vm;
  const devices = new Devices(vm, {
    bootSlot: vm.bootSlot,
    wordFor: ({ options }) => options.network,
    propsOf: ({ slot, options }) => ({
      ...NIC_OPTIONS.imported(options),
      iso: options.iso,
      eagerZeroed: traits.eagerSlots?.split(",").includes(slot) || undefined,
    }),
  });
  const foreign = devices.foreign.map(({ slot }) => slot);
  const { description, remarks } = describeNotes(settings.annotation);

  const { name, vsphere, ...common } = compact(SETTINGS.imported(settings));
  const props = {
    name,
    description,
    ...common,
    tags: traits.tags?.split("\n").filter(Boolean),
    ...devices.props(),
    bootOrder: devices.bootOrder(bootSlots(vm)),
    foreignSlots: devices.foreignSlots(foreign, DISK_BUSES),
    // A VM is adopted by its name, and only its folder tells it from a namesake.
    vsphere: { ...(traits.hasNamesake === "true" && { folder: "/" }), ...(isObject(vsphere) && vsphere) },
  };
  return {
    props,
    remarks: [
      ...remarks,
      ...leftAlone("disks that are not this VM's", foreign),
      ...(traits.hasUnreadTags === "true" ? ["Left alone: its tags, which could not be read."] : []),
    ],
    warnings: [],
  };
}

function bootSlots({ settings, devices }: ObservedVm): string[] {
  const cdrom = devices.find(({ kind }) => kind === "cdrom");
  return (
    settings.bootOrder?.split(",").map((slot) => (slot === ANY_CDROM && cdrom ? cdrom.slot : slot)) ?? []
  );
}
