import { z } from "zod";
import type { GuestAddress, GuestReport } from "../../../kinds/guest/driver";
import { decodeObject, fields, flag, list, type VsphereClient } from "../../client";
import type { Ref } from "../../data";

const UNUSABLE_STATES = new Set(["tentative", "duplicate", "invalid", "inaccessible"]);

const guestNic = z.object({
  macAddress: z.string().optional(),
  connected: flag.default(true),
  ipAddress: list(z.string()),
  ipConfig: fields({ ipAddress: list(z.object({ ipAddress: z.string(), state: z.string().optional() })) }),
});

const guest = z.object({
  "guest.toolsRunningStatus": z.string().optional(),
  "guest.ipAddress": z.string().optional(),
  "guest.net": list(guestNic),
});

/** `guest.ipAddress` is set before `guest.net` fills, and belongs to no NIC. It is only ever a remark. */
export async function readGuest(client: VsphereClient, vm: Ref): Promise<GuestReport> {
  const found = decodeObject(guest, await client.read(vm, Object.keys(guest.shape)));
  if (found["guest.toolsRunningStatus"] === "guestToolsNotRunning") {
    // Whatever is listed is left from before the last start.
    return { nics: [], remark: "VMware Tools is not running in the guest" };
  }
  const nics = found["guest.net"].flatMap((nic) =>
    nic.macAddress
      ? [{ mac: nic.macAddress.toUpperCase(), addresses: addressesOf(nic), isDisconnected: !nic.connected }]
      : [],
  );
  const primary = found["guest.ipAddress"];
  return {
    nics,
    remark: primary && nics.length === 0 ? `the guest reports ${primary}, but no NIC yet` : undefined,
  };
}

/** The plain list is deprecated, and has no states. */
function addressesOf({ ipConfig, ipAddress: plain }: z.output<typeof guestNic>): GuestAddress[] {
  if (ipConfig.ipAddress.length === 0) return plain.map((address) => ({ address }));
  return ipConfig.ipAddress.map(({ ipAddress: address, state = "" }) => ({
    address,
    problem: UNUSABLE_STATES.has(state) ? state : undefined,
  }));
}
