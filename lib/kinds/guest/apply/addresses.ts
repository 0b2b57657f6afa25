import ipaddr from "ipaddr.js";
import type { Assignment } from "../../../engine/driver";
import { pollUntil } from "../../../engine/poll";
import { SlotwiseError } from "../../../spec/diagnostic";
import { staticAddress } from "../../../spec/props/values";
import type { GuestReport, VmDriver } from "../driver";
import { matchRecord } from "../match";
import type { ObservedVm } from "../observed";
import type { VmTypes } from "../plan/task";
import { hasAddress, type NicSpec, type VmSpec } from "../spec";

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
  /** Nothing names it or gives it an address, so it counts only while its link is up. */
  readonly isImplied?: boolean;
}

function awaitedNics({ nics = [], waitFor }: VmSpec, live: ObservedVm): AwaitedNic[] {
  const matches = live.record ? matchRecord(live.record, live).devices : [];
  const declared = nics.map((nic) => {
    const { attached } = matches.find(({ entry }) => entry.kind === "nic" && entry.name === nic.name) ?? {};
    return { name: nic.name, nic, mac: attached?.mac, slot: attached?.slot };
  });
  const names = waitFor?.nics;
  if (names !== undefined && names !== "all") return declared.filter(({ name }) => names.includes(name));
  if (names === undefined && nics.some(hasAddress)) return declared.filter(({ nic }) => hasAddress(nic));
  // The guest sets up its own network, also on the NICs that came with its template.
  return live.devices
    .filter(({ kind, isDisconnected, staged }) => kind === "nic" && !isDisconnected && !staged)
    .map(({ slot, mac }) => {
      const { name = slot, nic } = declared.find((each) => each.slot === slot) ?? {};
      return { name, mac, nic, isImplied: !nic || !hasAddress(nic) };
    });
}

function howToNarrow(up: readonly AwaitedNic[]): string {
  const names = up.flatMap(({ nic }) => (nic ? JSON.stringify(nic.name) : []));
  const narrow = "If a NIC is not meant to get an address,";
  return names.length > 0
    ? `${narrow} name only the others, as in waitFor: { nics: [${names.join(", ")}] }.`
    : `${narrow} declare the others in \`nics\`, and name them in waitFor: { nics: [...] }.`;
}

function isUp({ mac, nic }: AwaitedNic, report: GuestReport): boolean {
  const isReported = (family: Family): boolean => {
    const addresses = usableAddresses(report, mac, family);
    const declared = staticAddress(nic?.[family]);
    return declared === undefined
      ? addresses.length > 0
      : addresses.includes(ipaddr.parse(declared).toString());
  };
  const families = (["ipv4", "ipv6"] as const).filter((family) => nic?.[family] !== undefined);
  return families.length > 0 ? families.every(isReported) : usableAddresses(report, mac).length > 0;
}

/** While no link is up at all, the guest is only starting. */
function stillMissing(awaited: readonly AwaitedNic[], report: GuestReport): AwaitedNic[] {
  const isUnplugged = ({ mac, isImplied }: AwaitedNic): boolean =>
    isImplied === true &&
    report.nics.some((each) => each.isDisconnected && each.mac.toLowerCase() === mac?.toLowerCase());
  const plugged = awaited.every(isUnplugged) ? awaited : awaited.filter((nic) => !isUnplugged(nic));
  return plugged.filter((nic) => !isUp(nic, report));
}

/** Returns false if it was interrupted. A time-out is an error, and leaves the VM as it is. */
export async function waitForAddresses(
  driver: VmDriver,
  live: ObservedVm,
  assignment: Assignment<VmTypes>,
): Promise<boolean> {
  const { task, signal, tell } = assignment;
  // Until then it has its template's addresses.
  if (live.isBeingSetUp && (await driver.awaitSetUp?.(live, assignment)) === false) return false;
  const { spec } = task.intent;
  if (!spec?.waitFor) return true;
  tell("waiting for its addresses");
  const { timeoutSeconds } = spec.waitFor;
  // Which links stay down shows only now.
  const current = live.isBeingSetUp ? await driver.read(live.id) : undefined;
  const awaited = awaitedNics(spec, current ?? live);
  let report: GuestReport = { nics: [] };
  const outcome = await pollUntil(driver, { timeoutSeconds, signal }, async () => {
    report = await driver.guestReport(live);
    return stillMissing(awaited, report).length === 0;
  });
  if (outcome !== "timeout") return outcome === "done";

  const missing = stillMissing(awaited, report).map(({ name, mac }) => `"${name}" (${mac})`);
  const reported = report.nics.map(
    ({ mac, addresses }) => `${mac}: ${addresses.map(({ address }) => address).join(" ") || "no address"}`,
  );
  throw new SlotwiseError({
    code: "wait-timeout",
    prop: "waitFor",
    summary:
      `After ${timeoutSeconds} s the guest has not reported the address of NIC ${missing.join(", ")}. ` +
      `It reported ${reported.join("; ") || "nothing"}${report.remark ? ` (${report.remark})` : ""}.`,
    fix:
      "It is left as it is. Check its console and its guest agent or tools, or allow more time, and apply again. " +
      howToNarrow(awaited.filter((nic) => isUp(nic, report))),
  });
}
