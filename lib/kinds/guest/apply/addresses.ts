import ipaddr from "ipaddr.js";
import type { Assignment } from "../../../engine/driver";
import { pollUntil } from "../../../engine/poll";
import { SlotwiseError } from "../../../spec/diagnostic";
import { staticAddress } from "../../../spec/props/values";
import type { GuestReport, VmDriver } from "../driver";
import { matchRecord } from "../match";
import type { ObservedVm } from "../observed";
import type { VmTypes } from "../plan/task";
import type { NicSpec, VmSpec } from "../spec";

export type Family = "ipv4" | "ipv6";

const UNUSABLE_RANGES = new Set(["unspecified", "broadcast", "multicast", "linkLocal", "loopback"]);

/** A guest reports link-local addresses before real ones, and interfaces that are none of our NICs. */
export function usableAddresses(report: GuestReport, mac: string | undefined, family?: Family): string[] {
  return report.nics
    .filter((nic) => nic.mac.toLowerCase() === mac?.toLowerCase())
    .flatMap((nic) => nic.addresses)
    .filter(({ address, problem }) => problem === undefined && ipaddr.isValid(address))
    .map(({ address }) => ipaddr.parse(address))
    .filter(
      (address) => !UNUSABLE_RANGES.has(address.range()) && (family ?? address.kind()) === address.kind(),
    )
    .map((address) => address.toString());
}

interface AwaitedNic {
  readonly name: string;
  readonly mac?: string;
  readonly nic?: NicSpec;
}

function awaitedNics({ nics = [], waitFor }: VmSpec, live: ObservedVm): AwaitedNic[] {
  const matches = live.record ? matchRecord(live.record, live).devices : [];
  const awaited = nics
    .filter((nic) => waitFor?.nics?.includes(nic.name) ?? (nic.ipv4 !== undefined || nic.ipv6 !== undefined))
    .map((nic) => ({
      name: nic.name,
      nic,
      mac: matches.find(({ entry }) => entry.kind === "nic" && entry.name === nic.name)?.attached?.mac,
    }));
  if (awaited.length > 0 || waitFor?.nics) return awaited;
  // With no address stated, the VM runs on the NIC of its template or of the defaults.
  const first = live.devices.find((device) => device.kind === "nic");
  return first ? [{ name: first.slot, mac: first.mac }] : [];
}

function isUp({ mac, nic }: AwaitedNic, report: GuestReport): boolean {
  const hasAddress = (family: Family): boolean => {
    const addresses = usableAddresses(report, mac, family);
    const declared = staticAddress(nic?.[family]);
    return declared === undefined
      ? addresses.length > 0
      : addresses.includes(ipaddr.parse(declared).toString());
  };
  const families = (["ipv4", "ipv6"] as const).filter((family) => nic?.[family] !== undefined);
  return families.length > 0 ? families.every(hasAddress) : usableAddresses(report, mac).length > 0;
}

/** Returns false if it was interrupted. A time-out is an error, and leaves the VM as it is. */
export async function waitForAddresses(
  driver: VmDriver,
  live: ObservedVm,
  { task, signal, tell }: Assignment<VmTypes>,
): Promise<boolean> {
  const { spec } = task.intent;
  if (!spec?.waitFor) return true;
  tell("waiting for its addresses");
  const { timeoutSeconds } = spec.waitFor;
  const awaited = awaitedNics(spec, live);
  let report: GuestReport = { nics: [] };
  const outcome = await pollUntil(driver, { timeoutSeconds, signal }, async () => {
    report = await driver.guestReport(live);
    return awaited.every((nic) => isUp(nic, report));
  });
  if (outcome !== "timeout") return outcome === "done";

  const missing = awaited.filter((nic) => !isUp(nic, report)).map(({ name, mac }) => `"${name}" (${mac})`);
  const reported = report.nics.map(
    ({ mac, addresses }) => `${mac}: ${addresses.map(({ address }) => address).join(" ") || "no address"}`,
  );
  throw new SlotwiseError({
    code: "wait-timeout",
    prop: "waitFor",
    summary:
      `After ${timeoutSeconds} s the guest has not reported the address of NIC ${missing.join(", ")}. ` +
      `It reported ${reported.join("; ") || "nothing"}${report.remark ? ` (${report.remark})` : ""}.`,
    fix: "It is left as it is. Check its console and its guest agent or tools, or allow more time, and apply again.",
  });
}
