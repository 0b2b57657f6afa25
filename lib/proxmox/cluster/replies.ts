import { z } from "zod";

/* The parts of Proxmox's replies that we use. Which numbers arrive as strings changes between versions. */

const text = z.union([z.string(), z.number()]);
const id = text.transform(String);
const number = z.coerce.number();
const flag = z.union([z.boolean(), text]).transform((value) => Boolean(Number(value)));

export const resourcesReply = z.array(
  z.object({
    type: z.string(),
    node: z.string().optional(),
    status: z.string().optional(),
    maxcpu: number.optional(),
    maxmem: number.optional(),
    vmid: id.optional(),
    tags: id.optional(),
    lock: z.string().optional(),
    pool: id.optional(),
    name: id.optional(),
    storage: z.string().optional(),
    plugintype: z.string().optional(),
    content: z.string().optional(),
    shared: flag.optional(),
  }),
);

export const nodeVmsReply = z.array(z.object({ vmid: id, status: z.string() }));

export const pendingReply = z.compile(
  z.array(
    z.object({
      key: z.string(),
      value: text.optional(),
      pending: text.optional(),
      delete: number.optional(),
    }),
  ),
);

export const statusReply = z.object({
  status: z.string(),
  ha: z.object({ managed: flag.optional(), state: z.string().nullish() }).optional(),
  "running-machine": z.string().optional(),
});

const formats = z.object({ supported: z.array(z.string()), default: z.string() });
/** As version 8 gives them. */
const formatPair = z.tuple([z.record(z.string(), flag), z.string()]).transform(([all, first]) => ({
  supported: Object.keys(all).filter((format) => all[format]),
  default: first,
}));

export const storagesReply = z.array(
  z
    .object({
      storage: z.string(),
      type: z.string(),
      content: z.string().default(""),
      shared: flag.default(false),
      active: flag.default(true),
      enabled: flag.default(true),
      avail: number.optional(),
      formats: formats.optional(),
      format: formatPair.optional().catch(undefined),
    })
    .transform(({ format, ...storage }) => ({
      ...storage,
      formats: storage.formats ?? format ?? { supported: ["raw"], default: "raw" },
    })),
);
export type Storage = z.infer<typeof storagesReply>[number];

export const contentReply = z.array(
  z.object({
    volid: z.string(),
    size: number.optional(),
    vmid: id.nullish().transform((vmid) => vmid ?? undefined),
  }),
);
export type Content = z.infer<typeof contentReply>[number];

export const nodesReply = z.array(z.object({ node: z.string(), ssl_fingerprint: z.string().nullish() }));

/** Only its texts can name a volume. */
export const configReply = z.record(z.string(), z.unknown());

export const snapshotsReply = z.array(z.object({ name: z.string() }));

export const tasksReply = z.array(z.object({ upid: z.string(), type: z.string(), id: id.optional() }));

export const haReply = z.array(
  z.object({
    sid: z.string(),
    state: z.string().optional(),
    group: id.optional(),
    max_restart: id.optional(),
    max_relocate: id.optional(),
    failback: id.optional(),
  }),
);

export const networksReply = z.array(
  z.object({
    iface: z.string(),
    type: z.string().optional(),
    mtu: number.optional(),
    bridge_vlan_aware: flag.optional(),
  }),
);
export type Network = z.infer<typeof networksReply>[number];

export const mappingsReply = z.array(z.object({ id, map: z.array(z.string()).default([]) }));

export const poolsReply = z.array(z.object({ poolid: id }));

/** By path and privilege: whether it also holds below that path. */
export const permissionsReply = z.record(z.string(), z.record(z.string(), flag));

export const nextIdReply = number;

export const interfacesReply = z.object({
  result: z.union([
    z.array(
      z.object({
        "hardware-address": z.string().optional(),
        "ip-addresses": z.array(z.object({ "ip-address": z.string() })).default([]),
      }),
    ),
    z.object({ error: z.object({ desc: z.string().optional() }) }),
  ]),
});
