import type {
  ContainerDeviceProps,
  ContainerFeatures,
  ContainerSettingsProps,
  MountOptions,
  ProxmoxContainerProps,
} from "../../../constructs/props/container";
import type { DeviceProps } from "../../../constructs/props/values";
import { type AllRead, PropTable, type Row } from "../../kinds/guest/prop-table";
import type { DeviceKind } from "../../slots/bus";
import { formatSize } from "../../spec/size";
import { toList } from "../codec/property-string";
import { NIC_ROWS, OWN_NIC_ROWS } from "../vm/props/devices";
import { flagAt, numberAt, presenceAt, tableOf, textAt } from "../vm/props/row";
import { COMMON_ROWS, DNS_ROWS, OWN_ROWS } from "../vm/props/settings";

/* A container's table of props. Where one means what it does on a VM, it has the VM's row. */

type Rows<Values> = Record<keyof Values, Row>;

const { pool, ha, startup, isTemplate, protection, extra } = OWN_ROWS;

export const CONTAINER_ROWS = {
  pool,
  ha,
  startup,
  isTemplate,
  protection,
  extra,
} satisfies Rows<ProxmoxContainerProps>;

const FEATURE_ROWS = {
  nesting: flagAt("features.nesting"),
  keyctl: flagAt("features.keyctl"),
  fuse: flagAt("features.fuse"),
  mknod: flagAt("features.mknod"),
  mount: { key: "features.mount", write: (types: readonly string[]) => types.join(";"), imported: toList },
} satisfies Rows<ContainerFeatures>;

const { name, memory, startOnBoot, tags, description } = COMMON_ROWS;

const SETTING_ROWS = {
  name,
  cores: { key: "cores", imported: Number, isLive: true, isKept: true },
  memory: { ...memory, initial: undefined, implied: undefined, isLive: true },
  swap: {
    key: "swap",
    write: (bytes: number) => bytes && formatSize(bytes),
    imported: (text) => (text === "0" ? "0M" : text),
    isLive: true,
    isKept: true,
  },
  unprivileged: { ...presenceAt("unprivileged", "1"), isKept: true },
  features: { key: undefined, rows: FEATURE_ROWS },
  dns: {
    key: undefined,
    rows: { servers: { ...DNS_ROWS.servers, isLive: false }, search: { ...DNS_ROWS.search, isLive: false } },
  },
  startOnBoot,
  tags,
  description,
  sshKeys: { key: undefined },
  password: { key: undefined },
} satisfies Rows<ContainerSettingsProps>;

export const CONTAINER_SETTINGS = tableOf<Row>({
  ...SETTING_ROWS,
  proxmox: { key: undefined, rows: CONTAINER_ROWS },
});

export const MOUNT_ROWS = {
  // Unset, it would leave the mount out of backups without a word.
  backup: { ...flagAt("backup"), isKept: true },
  readOnly: flagAt("ro"),
  replicate: flagAt("replicate", "1"),
  shared: flagAt("shared"),
} satisfies Rows<MountOptions> & AllRead<MountOptions>;

const { queues: _queues, ...ownNicRows } = OWN_NIC_ROWS;
export const INTERFACE_ROWS = ownNicRows;

const { model: _model, ...nicRows } = NIC_ROWS;

export const CONTAINER_OPTIONS: Readonly<Partial<Record<DeviceKind, PropTable<Row>>>> = {
  disk: tableOf<Row>({ path: textAt("path"), ...MOUNT_ROWS }),
  nic: tableOf<Row>({ ...nicRows, ...INTERFACE_ROWS, interface: { ...textAt("name"), isKept: true } }),
  device: tableOf<Row>({
    path: textAt("path"),
    uid: numberAt("uid"),
    gid: numberAt("gid"),
    mode: textAt("mode"),
    readOnly: flagAt("deny-write"),
  } satisfies Rows<Omit<ContainerDeviceProps, keyof DeviceProps>>),
};
