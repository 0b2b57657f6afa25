import { each } from "../records";
import {
  aliasOf,
  decimal,
  defaultKey,
  flag,
  integer,
  matching,
  numbered,
  oneOf,
  onlyIn,
  required,
  words,
  type Shape,
} from "./field";
import { diskSize, driveFile, urlEncoded, volumeId, volumeOrPath } from "./formats";

/** In the order in which Proxmox looks for a boot disk. */
export const DRIVE_SLOTS: readonly string[] = [
  ...numbered("ide", 4),
  ...numbered("scsi", 31),
  ...numbered("virtio", 16),
  ...numbered("sata", 6),
  "efidisk0",
  "tpmstate0",
];
export const UNUSED_SLOTS: readonly string[] = numbered("unused", 256);

const volume: Shape = {
  file: required(defaultKey(driveFile)),
  volume: aliasOf("file"),
  "import-from": volumeOrPath,
  format: oneOf("raw qcow qed qcow2 vmdk cloop"),
  size: diskSize,
};

const throttles: Shape = {
  ...each(words("bps bps_rd bps_wr iops iops_rd iops_wr iops_max iops_rd_max iops_wr_max"), integer()),
  ...each(words("mbps mbps_rd mbps_wr mbps_max mbps_rd_max mbps_wr_max"), decimal()),
  ...each(
    words("bps bps_rd bps_wr iops iops_rd iops_wr").map((name) => `${name}_max_length`),
    integer(1),
  ),
  ...Object.fromEntries(
    words("bps_rd bps_wr iops_rd iops_wr").map((name) => [`${name}_length`, aliasOf(`${name}_max_length`)]),
  ),
};

const disk: Shape = {
  ...volume,
  ...throttles,
  ...each(words("backup detect_zeroes replicate shared snapshot"), flag),
  ...each(words("cyls heads secs"), onlyIn(8, integer())),
  trans: onlyIn(8, oneOf("none lba auto")),
  aio: oneOf("native threads io_uring"),
  cache: oneOf("none writethrough writeback unsafe directsync"),
  discard: oneOf("ignore on"),
  media: oneOf("cdrom disk"),
  rerror: oneOf("ignore report stop"),
  werror: oneOf("enospc ignore report stop"),
  serial: { ...urlEncoded, maxLength: 60 },
};

const sata: Shape = { ...disk, ssd: flag, wwn: matching(/^0x[0-9a-fA-F]{16}$/) };

const SHAPES: Readonly<Record<string, Shape>> = {
  sata,
  ide: { ...sata, model: { ...urlEncoded, maxLength: 120 } },
  scsi: {
    ...sata,
    ...each(words("iothread ro scsiblock"), flag),
    queues: integer(2),
    product: matching(/^[\w\s-]{0,16}$/),
    vendor: matching(/^[\w\s-]{0,8}$/),
  },
  virtio: { ...disk, iothread: flag, ro: flag },
  efidisk: {
    ...volume,
    efitype: oneOf("2m 4m"),
    "pre-enrolled-keys": flag,
    "ms-cert": onlyIn(9, oneOf("2011 2023 2023w 2023k")),
  },
  tpmstate: { ...volume, format: onlyIn(9, oneOf("raw qcow2 vmdk")), version: oneOf("v1.2 v2.0") },
};

const unused: Shape = { file: required(defaultKey(volumeId)), volume: aliasOf("file") };

/** An option's name without its index: `scsi` for `scsi3`. */
export const familyOf = (key: string): string => key.replace(/\d+$/, "");

export const driveShape = (slot: string): Shape => SHAPES[familyOf(slot)] ?? unused;
