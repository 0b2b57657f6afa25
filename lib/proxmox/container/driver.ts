import * as z from "zod";
import { GuestDriver } from "../../kinds/guest/apply/driver";
import type { GuestReport } from "../../kinds/guest/driver";
import type { ObservedVm } from "../../kinds/guest/observed";
import { ProxmoxError } from "../client/errors";
import { isRefusal } from "../cluster/failures";
import type { ProxmoxConnection } from "../connection";
import { type DriverContext, openContext } from "../vm/context";
import { observe } from "../vm/read/observe";
import { vmPath } from "../vm/read/reader";
import { decodeContainer } from "./codec";
import { proxmoxContainers } from "./rules";
import { ContainerWriter } from "./write/writer";

const interfacesOfContainer = z
  .array(
    z.object({
      name: z.string(),
      hwaddr: z.string().default(""),
      inet: z.string().optional(),
      inet6: z.string().optional(),
      "ip-addresses": z.array(z.object({ "ip-address": z.string() })).optional(),
    }),
  )
  .nullish();

export function driveContainers(connection: ProxmoxConnection): GuestDriver {
  const context = openContext(connection, { isContainer: true, decode: decodeContainer });
  context.catalog.contents.add("rootdir").add("vztmpl");
  let observed: readonly ObservedVm[] = [];
  let loading: Promise<ContainerWriter> | undefined;
  const writer = (): Promise<ContainerWriter> =>
    (loading ??= import("./write/writer").then((module) => new module.ContainerWriter(context)));

  return new GuestDriver(
    proxmoxContainers,
    {
      observe: async (search) => {
        const inventory = await observe(context, search);
        observed = inventory.found;
        return inventory;
      },
      select: async (selection) => (await import("../vm/import/select")).select(context, selection),
      check: async (plans, all) => (await import("./check")).checkContainers(context, plans, observed, all),
      describer: async () => (await import("./describe")).describeContainer,
      create: async (step, job) => (await writer()).creator.create(step, job),
      read: (id) => context.reader.read(id),
      perform: async (batch, live, job) => (await writer()).perform(batch, live, job),
      guestReport: (live) => containerReport(context, live),
      pause: (milliseconds) => context.client.pause(milliseconds),
    },
    connection.options.runProgram,
  );
}

/** Its node looks into its network namespace, so it needs no agent. */
async function containerReport({ client }: DriverContext, live: ObservedVm): Promise<GuestReport> {
  try {
    const all = await client.get(`${vmPath(live)}/interfaces`, interfacesOfContainer, {}, { retry: false });
    const nics = (all ?? [])
      .filter(({ name }) => name !== "lo")
      .map(({ hwaddr: mac, inet, inet6, "ip-addresses": listed }) => {
        // Version 8 gives only one address of each family.
        const texts =
          listed?.map((each) => each["ip-address"]) ??
          [inet, inet6].flatMap((cidr) => cidr?.split("/", 1) ?? []);
        return { mac, addresses: texts.map((address) => ({ address })) };
      });
    return { nics, remark: all ? undefined : "it is not running" };
  } catch (cause) {
    if (!(cause instanceof ProxmoxError) || isRefusal(cause)) throw cause;
    return { nics: [], remark: cause.reason, isUnknown: true };
  }
}
