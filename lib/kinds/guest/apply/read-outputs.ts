import pLimit from "p-limit";
import { matchRecord } from "../match";
import type { OwnedVm } from "../../../engine/ownership";
import { isSlotwiseError } from "../../../spec/diagnostic";
import type { VmSpec } from "../spec";
import { type Family, staticAddress, usableAddresses } from "./addresses";
import type { Driver, GuestReport } from "../driver";
import type { DiskOutput, NicOutput, VmOutput } from "../output";

/** A guest agent that does not answer holds one of a node's three API workers for seconds. */
const GUESTS_AT_ONCE = 4;

export async function readOutputs(
  driver: Driver,
  specs: readonly VmSpec[],
  vms: readonly OwnedVm[],
): Promise<Map<string, VmOutput>> {
  const byKey = new Map(vms.map((vm) => [vm.record.key, vm]));
  const entries = await pLimit(GUESTS_AT_ONCE).map(specs, async (spec): Promise<[string, VmOutput][]> => {
    const vm = byKey.get(spec.key) ?? byKey.get(spec.formerly ?? spec.key);
    return vm ? [[spec.key, outputOf(spec, vm, await askGuest(driver, spec, vm))]] : [];
  });
  return new Map(entries.flat());
}

/** Only where the stack does not tell the addresses. A guest that cannot say leaves them out. */
async function askGuest(driver: Driver, { nics }: VmSpec, vm: OwnedVm): Promise<GuestReport> {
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

function outputOf(spec: VmSpec, vm: OwnedVm, report: GuestReport): VmOutput {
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
    const { slot, volume, storage, sizeBytes, devicePath } = attached;
    return [[entry.name, { slot, volume, storage, sizeBytes, devicePath }]];
  });
  return {
    name: vm.name,
    vmid: /^\d+$/.test(vm.id) ? Number(vm.id) : vm.id,
    node: vm.node,
    running: vm.running,
    tags: spec.tags ?? [],
    user: spec.cloudInit?.user,
    nics: Object.fromEntries(nics),
    disks: Object.fromEntries(disks),
  };
}
