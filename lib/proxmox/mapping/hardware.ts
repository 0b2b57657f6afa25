import * as z from "zod";
import type { Values } from "../../kinds/guest/record";
import type { Finding } from "../../spec/diagnostic";
import { apiPath } from "../client";
import { Memo } from "../../spec/memo";
import type { ProxmoxConnection } from "../connection";
import { missingNode } from "../sections/checks";
import type { Bus } from "./entries";

interface Device {
  readonly path: string;
  /** What a start compares with the entry. */
  readonly identity: Values;
  readonly name?: string;
  readonly canSplit?: boolean;
}

/** A whole entry, or why there is none. */
export type Completion =
  | { readonly entry: Values; readonly canSplit?: boolean }
  | { readonly problem: Finding };

const hex = z.string().transform((text) => text.replace(/^0x/, "").toLowerCase());

const pciRow = z
  .object({
    id: z.string(),
    vendor: hex,
    device: hex,
    subsystem_vendor: hex.optional(),
    subsystem_device: hex.optional(),
    iommugroup: z.coerce.number().default(-1),
    device_name: z.string().optional(),
    mdev: z.coerce.number().default(0),
  })
  .transform((row): Device => ({
    path: row.id,
    name: row.device_name,
    canSplit: row.mdev === 1,
    identity: {
      id: `${row.vendor}:${row.device}`,
      ...(row.subsystem_vendor &&
        row.subsystem_device && { "subsystem-id": `${row.subsystem_vendor}:${row.subsystem_device}` }),
      ...(row.iommugroup >= 0 && { iommugroup: String(row.iommugroup) }),
    },
  }));

const usbRow = z
  .object({
    busnum: z.coerce.number(),
    usbpath: z.coerce.string().default(""),
    vendid: hex,
    prodid: hex,
    product: z.coerce.string().optional(),
  })
  .transform(({ busnum, usbpath, vendid, prodid, product }): Device => ({
    path: `${busnum}-${usbpath}`,
    name: product,
    identity: { id: `${vendid}:${prodid}` },
  }));

const MOST_SHOWN = 12;

/** A USB entry needs no more than its id, and its device may be plugged in later. */
export const needsHardware = (bus: Bus, stated: Values): boolean => bus === "pci" || stated.id === undefined;

/** Proxmox saves any entry, and only a guest's start compares it with the node's devices. So we do that first. */
export class Hardware {
  private readonly lists = new Memo<Device[]>();

  constructor(
    private readonly link: ProxmoxConnection,
    private readonly bus: Bus,
  ) {}

  async complete(stated: Values): Promise<Completion> {
    const { link, bus } = this;
    const { node = "", path = "" } = stated;
    const refuse = (summary: string, fix: string): Completion => ({
      problem: { code: "device-missing", prop: "devices", summary, fix },
    });
    const problem = missingNode(link, node, "devices");
    if (problem) return { problem };
    if (!needsHardware(bus, stated)) return { entry: stated };
    if (link.catalog.isDown(node))
      return refuse(
        `Node ${node} is down, so its device ${path} cannot be looked up.`,
        "Add this device once it is up.",
      );

    const all = await this.devicesOn(node);
    // An address without a function stands for all of them, and is known by the first.
    const parts = path.split(";").map((part) => (bus === "pci" && !part.includes(".") ? `${part}.0` : part));
    const devices = parts.flatMap((part) => all.find((each) => each.path === part) ?? []);
    const [first] = devices;
    if (!first || devices.length < parts.length) {
      const known = all.slice(0, MOST_SHOWN).map((each) => `${each.path} (${each.name ?? each.identity.id})`);
      const fix =
        known.length > 0
          ? `It has ${known.join(", ")}${all.length > MOST_SHOWN ? " and more" : ""}.`
          : "Plug it in.";
      return refuse(`${node} has no ${bus.toUpperCase()} device at ${path}.`, fix);
    }
    const { identity, canSplit } = first;
    if (devices.some((each) => each.identity.id !== identity.id))
      return refuse(
        `${path} on ${node} are not all of one model, as Proxmox demands.`,
        "Leave out the function, to pass the whole card.",
      );
    const wrong = ["id", "subsystem-id", "iommugroup"].find(
      (key) => (stated[key] ?? identity[key]) !== identity[key],
    );
    if (wrong === undefined) return { entry: { ...stated, ...identity }, canSplit };
    const summary = `The ${wrong} of ${path} on ${node} is ${identity[wrong] ?? "unset"}, not ${stated[wrong]}.`;
    return refuse(summary, "Check that it is the device that you mean, and correct one or the other.");
  }

  private devicesOn(node: string): Promise<Device[]> {
    const { link, bus } = this;
    const reply = z.array(bus === "pci" ? pciRow : usbRow);
    return this.lists.get(node, () => link.client.get(apiPath`/nodes/${node}/hardware/${bus}`, reply));
  }
}
