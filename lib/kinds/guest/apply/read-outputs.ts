import type { Owned } from "../../../engine/observed";
import { isSlotwiseError } from "../../../spec/diagnostic";
import { staticAddress } from "../../../spec/props/values";
import type { GuestReport, VmDriver } from "../driver";
import { matchRecord } from "../match";
import type { ObservedVm } from "../observed";
import type { DiskOutput, NicOutput, VmOutput } from "../output";
import type { VmSpec } from "../spec";
import { type Family, usableAddresses } from "./addresses";

/** Only where the stack does not tell the addresses. A guest that cannot say leaves them out. */
async function askGuest(driver: VmDriver, { nics }: VmSpec, vm: Owned<ObservedVm>): Promise<GuestReport> {
  const isKnown = nics?.every(
    (nic) => staticAddress(nic.ipv4) && (nic.ipv6 === undefined || staticAddress(nic.ipv6)),
  );
  try {
    return isKnown || !vm.running ? { nics: [] } : await driver.guestReport(vm);
  } catch (cause) {
    if (isSlotwiseError(cause)) return { nics: [] };
    throw cause;
  }
}

export async function readOutput(driver: VmDriver, spec: VmSpec, vm: Owned<ObservedVm>): Promise<VmOutput> {
  const report = await askGuest(driver, spec, vm);
  const matches = matchRecord(vm.record, vm);
  const named = [
    ...matches.devices.flatMap(({ entry, attached }) =>
      attached ? [{ name: entry.name, device: attached }] : [],
    ),
    // A NIC that the stack never named goes by its slot.
    ...matches.inherited.map((device) => ({ name: device.slot, device })),
  ];
  const nics = named
    .filter(({ device }) => device.kind === "nic")
    .map(({ name, device: { slot, mac } }): [string, NicOutput] => {
      const address = (family: Family): string | undefined =>
        staticAddress(spec.nics?.find((nic) => nic.name === name)?.[family]) ??
        usableAddresses(report, mac, family)[0];
      return [name, { slot, mac, address: address("ipv4"), address6: address("ipv6") }];
    });
  const disks = matches.disks.flatMap(({ entry, attached }): [string, DiskOutput][] => {
    if (!attached) return [];
    const { slot, volume, storage, sizeBytes, devicePath, options } = attached;
    return [
      [
        entry.name,
        { slot, volume, storage, sizeBytes, devicePath, ...(options.path && { path: options.path }) },
      ],
    ];
  });
  return {
    name: vm.name,
    vmid: /^\d+$/.test(vm.id) ? Number(vm.id) : vm.id,
    node: vm.node,
    running: vm.running,
    tags: spec.tags ?? [],
    user: spec.isContainer ? "root" : spec.cloudInit?.user,
    nics: Object.fromEntries(nics),
    disks: Object.fromEntries(disks),
  };
}
