import { GuestDriver } from "../../kinds/guest/apply/driver";
import type { GuestReport } from "../../kinds/guest/driver";
import type { ObservedVm } from "../../kinds/guest/observed";
import { SlotwiseError } from "../../spec/diagnostic";
import { ProxmoxError } from "../client";
import { interfacesReply } from "../cluster/replies";
import type { ProxmoxConnection } from "../connection";
import { type DriverContext, openContext } from "./context";
import { observe } from "./read/observe";
import { vmPath } from "./read/reader";
import { proxmoxVms } from "./rules";
import type { Writer } from "./write/writer";

export function driveVms(connection: ProxmoxConnection): GuestDriver {
  const context = openContext(connection);
  let observed: readonly ObservedVm[] = [];
  // Loaded on first use, since a plan with no changes needs neither the checks nor the writer.
  let loading: Promise<Writer> | undefined;
  const writer = (): Promise<Writer> =>
    (loading ??= import("./write/writer").then(({ Writer }) => new Writer(context)));

  return new GuestDriver(
    proxmoxVms,
    {
      observe: async (search) => {
        const inventory = await observe(context, search);
        observed = inventory.found;
        return inventory;
      },
      select: async (selection) => (await import("./import/select")).select(context, selection),
      check: async (plans, all) => (await import("./check/check")).check(context, plans, observed, all),
      describer: async () => (await import("./import/describe")).describeProxmoxVm,
      prepare: async (job) => (await writer()).prepare(job),
      create: async (step, job) => (await writer()).creator.create(step, job),
      read: (id) => context.reader.read(id),
      perform: async (batch, live, job) => (await writer()).perform(batch, live, job),
      guestReport: (live) => guestReport(context, live),
      pause: (milliseconds) => context.client.pause(milliseconds),
      close: async () => (await loading)?.close(),
    },
    connection.options.runProgram,
  );
}

async function guestReport({ client }: DriverContext, live: ObservedVm): Promise<GuestReport> {
  try {
    const path = `${vmPath(live)}/agent/network-get-interfaces`;
    const { result } = await client.get(path, interfacesReply, {}, { retry: false });
    if (!Array.isArray(result)) return { nics: [], remark: result.error.desc };
    return {
      nics: result.map((nic) => ({
        mac: nic["hardware-address"] ?? "",
        addresses: nic["ip-addresses"].map((each) => ({ address: each["ip-address"].replace(/%.*/, "") })),
      })),
    };
  } catch (cause) {
    if (!(cause instanceof ProxmoxError)) throw cause;
    // Anything else is a refusal, and asking again would only hide it.
    if (/guest agent is not running/i.test(cause.reason)) return { nics: [], remark: cause.reason };
    if (cause.kind !== "failed" || /timeout/i.test(cause.reason))
      return { nics: [], remark: cause.reason, isUnknown: true };
    if (!cause.reason.includes("No QEMU guest agent configured")) throw cause;
    const summary = "The guest agent is turned off for this VM, so it cannot report addresses.";
    const fix = "State `agent: true`.";
    throw new SlotwiseError({ code: "no-agent", prop: "agent", summary, fix }, { cause });
  }
}
