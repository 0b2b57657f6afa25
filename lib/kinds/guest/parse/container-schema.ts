import * as z from "zod";
import type {
  ContainerFeatures,
  ContainerSettingsProps,
  ContainerStructureProps,
} from "../../../../constructs/props/container";
import { isObject, type Reference } from "../../../spec/declaration";
import {
  choose,
  deferrable,
  fixed,
  integer,
  matching,
  notA,
  numeric,
  oneOrMore,
  optional,
  props,
  type Props,
  type Schema,
  type Shape,
  textual,
} from "../../../spec/props/schema";
import { flag, line, memorySize, rawOptions, secret } from "../../../spec/props/values";
import { referenceTo } from "../../../spec/references";
import { isToken } from "../../../spec/token";
import type { VmPlatform } from "../platform";
import { firewallSchema } from "../../firewall/parse";
import { diskGroupShape, naming, nicSettings } from "./device-schema";
import { sshKeysSchema } from "./first-boot-schema";
import { template, vmShape } from "./vm-schema";

/** No property string could hold a comma, and the platform follows no `..`. */
const absolutePath = (example: string, ofRoot?: string): Schema<string | undefined> =>
  textual((value) =>
    typeof value === "string" && /^\/+$/.test(value)
      ? notA(`a folder below the root, such as "${example}"`, value, ofRoot)
      : matching(
          /^(?!.*\/\.\.?(?:\/|$))(?:\/[^/,\s\p{Cc}]+(?: +[^/,\s\p{Cc}]+)*)+$/u,
          `an absolute path without commas, such as "${example}"`,
        )(typeof value === "string" ? value.replace(/(?<=.)\/+$/, "") : value),
  );

const volume = {
  size: diskGroupShape.size,
  storage: line,
  bindTo: line,
  preventDestroy: flag,
  extra: rawOptions,
};
const mountShape = {
  ...optional({ ...naming, ...volume, hostPath: absolutePath("/tank/media") }),
  name: naming.name,
  path: absolutePath("/srv", "The root itself is `rootDisk`."),
};

const { model: _model, ...ofNics } = nicSettings;
const nicShape = {
  ...optional({
    ...naming,
    ...ofNics,
    interface: textual(matching(/^[\w.-]{1,15}$/, 'the name of an interface, such as "eth0"')),
    extra: rawOptions,
  }),
  name: naming.name,
};

const id = numeric(integer(0, 2 ** 32 - 1));
const deviceShape = {
  ...optional({
    ...naming,
    uid: id,
    gid: id,
    mode: textual(matching(/^0[0-7]{3}$/, 'an octal mode, such as "0660"')),
    readOnly: flag,
  }),
  name: naming.name,
  path: textual(matching(/^\/dev\/[^,\s]+$/, 'the path of a device, such as "/dev/net/tun"')),
};

const features = {
  nesting: flag,
  keyctl: flag,
  fuse: flag,
  mknod: flag,
  mount: oneOrMore(textual(matching(/^\w+$/, 'a file system, such as "nfs"'))),
} satisfies Shape<ContainerFeatures>;

const declared = fixed(
  referenceTo(
    "a volume, a ContainerTemplate or a Container of this cluster",
    "container-template",
    "container",
  ),
);

const { name, cores, memory, startOnBoot, dns, tags, description, vmid, node, clone } = vmShape;
const { power, restart, waitFor, preventDestroy, formerly, adopt, dependsOn } = vmShape;

const containerShape = {
  name,
  cores,
  memory,
  startOnBoot,
  dns,
  tags,
  description,
  vmid,
  node,
  clone,
  power,
  restart,
  waitFor,
  preventDestroy,
  formerly,
  adopt,
  dependsOn,
  ...optional({
    template: choose<Reference | z.output<typeof template>>((value) =>
      isObject(value) && !isToken(value) ? declared : template,
    ),
    swap: deferrable((value) =>
      value === 0 || (typeof value === "string" && /^0+[KMGT]?$/.test(value)) ? 0 : memorySize(value),
    ),
    unprivileged: flag,
    features: props(optional(features)),
    sshKeys: sshKeysSchema,
    password: secret,
    firewall: firewallSchema,
    rootDisk: props(optional(volume)),
    devices: z.array(props(deviceShape)),
  }),
} satisfies Record<
  | Exclude<keyof ContainerSettingsProps | keyof ContainerStructureProps, "mounts" | "nics">
  | "template"
  | "firewall"
  | "dependsOn",
  unknown
>;

export type ParsedMount = Props<typeof mountShape>;
export type ParsedContainer = Props<typeof containerShape> & {
  mounts?: ParsedMount[];
  nics?: Props<typeof nicShape>[];
};

export function containerSchema({ name: platform, ownProps }: VmPlatform): Schema<ParsedContainer> {
  const devices = optional({
    mounts: z.array(props(mountShape, { more: ownProps.disk })),
    nics: z.array(props(nicShape, { more: ownProps.nic })),
  });
  return props(
    { ...containerShape, ...devices },
    {
      more: { [platform]: props({}, { more: ownProps.vm }) },
      elsewhere: [
        ...Object.keys(ownProps.vm).map((key) => `${platform}.${key}`),
        "features.nesting",
        "rootDisk.storage",
      ],
    },
  );
}
