import * as z from "zod";
import type { Code } from "../spec/codes";

/* The kinds of line that a lock has. */

export type Refuse = (code: Code, summary: string, fix?: string) => never;

const owner = z.string().min(1);
const incarnationList = z
  .string()
  .regex(/^[0-9a-z]+(?: [0-9a-z]+)*$/, "expected digits and lower-case letters")
  .optional();
const clusterLine = z.strictObject({
  owner,
  project: z.string().min(1),
  route: z.string().regex(/^[a-z]+$/, "expected a route, such as bridge"),
});
/** The key is called `vm` whatever the kind, and the kind `type`, since `kind` marks the line of a device. */
const resourceLine = z.strictObject({
  owner,
  vm: z.string().min(1),
  type: z.string().min(1).optional(),
  id: z.string().optional(),
  unmade: z.boolean().optional(),
  incarnation: incarnationList,
  fleet: z.string().min(1).optional(),
  protected: z.boolean().optional(),
  ownName: z.boolean().optional(),
  inherited: z.array(z.string()).optional(),
  whenRemoved: z.enum(["stop", "release"]).optional(),
  hooks: z
    .strictObject({ beforeStop: z.array(z.string()).min(1), timeoutSeconds: z.number().positive() })
    .optional(),
  claim: z.string().optional(),
  revision: z.string().optional(),
  removed: z.boolean().optional(),
  settled: z.record(z.string(), z.string()).optional(),
});
const deviceLine = z.strictObject({
  owner,
  vm: z.string().min(1),
  kind: z.enum(["disk", "nic", "cdrom", "pci", "usb", "device"]),
  name: z.string().min(1),
  slot: z.string().regex(/^(?:[a-z]+\d+(?::\d+)?|rootfs)$/, "expected a slot, such as scsi1"),
  id: z
    .string()
    .regex(/^[0-9a-f]{14}$/, "expected 14 hex digits")
    .optional(),
  incarnation: incarnationList,
  unstamped: z.boolean().optional(),
  sizeBytes: z.number().positive().optional(),
  grownFrom: z.array(z.number().positive()).optional(),
  mac: z.string().optional(),
  place: z.string().optional(),
  format: z.string().optional(),
  removed: z.boolean().optional(),
});
const site = z.string().regex(/^[0-9a-f]+$/, "expected hex digits");
const siteLine = z.strictObject({ owner, site, endpoint: site, marks: z.array(site) });
const sightingLine = resourceLine
  .pick({ owner: true, vm: true, id: true, unmade: true, protected: true, claim: true, revision: true })
  .extend({ site, gone: z.boolean().optional() });

export type ResourceLine = z.output<typeof resourceLine>;
export type Line =
  | ResourceLine
  | z.output<typeof clusterLine | typeof deviceLine | typeof siteLine | typeof sightingLine>;

export function parseLine(entry: unknown, index: number, refuse: Refuse): Line {
  const has = (key: string): boolean => typeof entry === "object" && entry !== null && key in entry;
  const [ofResource, ofOwner] = has("site") ? [sightingLine, siteLine] : [resourceLine, clusterLine];
  const schema = has("kind") || has("slot") ? deviceLine : has("vm") ? ofResource : ofOwner;
  const line = schema.safeParse(entry);
  if (line.success) return line.data;
  const reasons = line.error.issues.map(({ path, message }) => [...path, message].join(": ")).join("; ");
  return refuse("lock-damaged", `Entry ${index + 1} of the lock is damaged (${reasons}).`);
}
