import * as z from "zod";
import type { VmStructureProps } from "../../../../constructs/props/vm";
import { isObject } from "../../../spec/declaration";
import { duration } from "../../../spec/props/duration";
import {
  choose,
  deferrable,
  fixed,
  integer,
  matching,
  notA,
  numeric,
  oneOf,
  oneOrMore,
  optional,
  props,
  type Props,
  type Schema,
  type Shape,
  textual,
  trueOrFalse,
} from "../../../spec/props/schema";
import {
  anyText,
  deviceName,
  flag,
  line,
  memorySize,
  nodesSchema,
  oneLine,
  vmid,
} from "../../../spec/props/values";
import { isTextToken, isToken } from "../../../spec/token";
import { firewallSchema } from "../../firewall/parse";
import type { VmPlatform } from "../platform";
import type { VmSettings } from "../spec";
import { cdromSchema, deviceSchemas, type DeviceSchemas, diskGroupShape } from "./device-schema";
import { cloudInitSchema, dnsSchema } from "./first-boot-schema";
import { hookSchema } from "./hook-schema";

/** A token of any kind still means a clone, so it passes as a string token. */
export const template = fixed((value) => {
  if (isObject(value) && typeof value.$vm === "string") return { key: value.$vm };
  if (isObject(value) && typeof value.$token === "string") return value.$token;
  if (isTextToken(value)) return value;
  if (typeof value === "number" && (Number.isInteger(value) || isToken(value))) return String(value);
  return typeof value === "string" ? oneLine(value) : notA("a name, an id or a Vm of this cluster", value);
});

const image = fixed((value) =>
  isObject(value) && typeof value.$image === "string"
    ? value.$image
    : notA("a CloudImage of this cluster", value, 'Declare one with new CloudImage(cluster, "id", { url }).'),
);

const allNics = fixed((value) =>
  value === "all" ? value : notA('a list of names of NICs, or "all"', value),
);
const awaitedNics = choose<string[] | "all">((value) =>
  Array.isArray(value) ? z.array(fixed(deviceName)) : allNics,
);
const waitDetails = props(optional({ nics: awaitedNics, timeout: deferrable(duration) }));
const waitWord = fixed((value) =>
  value === "addresses" ? {} : notA('"addresses" or { nics, timeout }', value),
);

const slotRanges = fixed(matching(/\S/, 'a slot or a range, such as "scsi1-scsi24"'));

const settings = {
  name: line,
  cores: numeric(integer(1, 8192)),
  memory: deferrable(memorySize),
  balloon: deferrable((value) => {
    if (value === 0) return notA("true, false or a size", value, "Write false for no balloon device.");
    return typeof value === "boolean" ? value : memorySize(value);
  }),
  bootOrder: z.array(fixed(deviceName)),
  firmware: deferrable(oneOf("bios", "uefi")),
  secureBoot: flag,
  tpm: flag,
  agent: flag,
  startOnBoot: flag,
  cloudInit: cloudInitSchema,
  dns: dnsSchema,
  tags: oneOrMore(line),
  description: textual(anyText),
} satisfies Shape<VmSettings>;

export const vmShape = optional({
  ...settings,
  vmid: numeric(vmid),
  node: nodesSchema,
  template,
  clone: deferrable(oneOf("full", "linked")),
  image,
  cdroms: z.array(cdromSchema),
  firewall: firewallSchema,
  power: deferrable(oneOf("running", "stopped", "unmanaged")),
  restart: deferrable(oneOf("never", "auto")),
  waitFor: choose<z.output<typeof waitDetails>>((value) => (isObject(value) ? waitDetails : waitWord)),
  preventDestroy: flag,
  hooks: hookSchema,
  whenRemoved: fixed(oneOf("destroy", "stop", "release")),
  foreignSlots: choose((value) =>
    Array.isArray(value) ? z.array(slotRanges) : slotRanges.transform((one) => [one]),
  ),
  formerly: fixed(oneLine),
  adopt: fixed(trueOrFalse),
  // The constructs take a list of dependencies out of the props, so only a mistake arrives here.
  dependsOn: fixed((value) => notA("a list of constructs, fleets or Terraform resources", value)),
} satisfies Record<Exclude<keyof VmStructureProps, keyof DeviceSchemas>, unknown> & z.ZodRawShape);

const placing = optional({ storage: line, network: line });

type Devices = { -readonly [Prop in keyof DeviceSchemas]?: z.output<DeviceSchemas[Prop]> };
export type ParsedVmProps = Props<typeof vmShape> & Devices & Partial<Props<typeof diskGroupShape>>;
export type Defaults = ParsedVmProps & Props<typeof placing>;

export interface VmSchemas {
  readonly vm: Schema<ParsedVmProps>;
  readonly vmWithDisks: Schema<ParsedVmProps>;
  /** For the props of a cluster. */
  readonly defaults: Schema<{ defaults?: Defaults }>;
}

export function vmSchemas({ name, ownProps }: VmPlatform): VmSchemas {
  const { diskOptions, ...devices } = deviceSchemas(ownProps);
  const shape = { ...vmShape, ...optional(devices) };
  const around = {
    more: { [name]: props({}, { more: ownProps.vm }) },
    elsewhere: [
      ...Object.keys(ownProps.vm).map((key) => `${name}.${key}`),
      ...["user", "sshKeys", "password", "userData"].map((key) => `cloudInit.${key}`),
      "bootDisk.storage",
    ],
  };
  return {
    vm: props(shape, around),
    vmWithDisks: props({ ...shape, ...optional({ ...diskGroupShape, diskOptions }) }, around),
    defaults: z.object({ defaults: props({ ...shape, ...placing }, around).optional() }),
  };
}
