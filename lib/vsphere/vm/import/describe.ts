import { Devices } from "../../../import/devices";
import { describeNotes, type Draft, leftAlone, type Props } from "../../../import/draft";
import type { ObservedDevice, ObservedVm } from "../../../kinds/guest/observed";
import { formatSize, MiB } from "../../../spec/size";
import { ANY_CDROM, BALLOON_KEY, DEFAULT_NIC_MODEL, ROOT_POOL } from "../keys";
import { DISK_BUSES } from "../slots";

/** The props that say what this VM has. Its host is left to DRS, and its first-boot data is never read. */
export function describeVsphereVm(vm: ObservedVm): Draft {
  const { settings, traits } = vm;
  const devices = new Devices(vm, {
    bootSlot: vm.bootSlot,
    wordFor: ({ options }) => options.network,
    propsOf: optionProps,
  });
  const foreign = devices.foreign.map(({ slot }) => slot);
  const { description, remarks } = describeNotes(settings.annotation);

  const props = {
    name: vm.name,
    description,
    cores: Number(settings.numCPUs),
    memory: formatSize(Number(settings.memoryMB) * MiB),
    balloon: settings[BALLOON_KEY] === "0" ? false : undefined,
    firmware: settings.firmware === "efi" ? "uefi" : undefined,
    secureBoot: settings.efiSecureBootEnabled === "true" || undefined,
    ...devices.props(),
    bootOrder: devices.bootOrder(bootSlots(vm)),
    foreignSlots: devices.foreignSlots(foreign, DISK_BUSES),
    vsphere: {
      cluster: settings.cluster || undefined,
      resourcePool: settings.resourcePool === ROOT_POOL ? undefined : settings.resourcePool,
      // A VM is adopted by its name, and only its folder tells it from a namesake.
      folder: settings.folder || (traits.hasNamesake === "true" ? "/" : undefined),
      guestId: settings.guestId,
    },
  };
  return {
    props,
    remarks: [...remarks, ...leftAlone("disks that are not this VM's", foreign)],
    warnings: [],
  };
}

function optionProps({ options: { network, model, mac, iso } }: ObservedDevice): Props {
  return { network: network || undefined, model: model === DEFAULT_NIC_MODEL ? undefined : model, mac, iso };
}

function bootSlots({ settings, devices }: ObservedVm): string[] {
  const cdrom = devices.find(({ kind }) => kind === "cdrom");
  return (
    settings.bootOrder?.split(",").map((slot) => (slot === ANY_CDROM && cdrom ? cdrom.slot : slot)) ?? []
  );
}
