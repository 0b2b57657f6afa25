import { emptyVm } from "../../lib/kinds/guest/observed";

/* Plain values for the rules to be tried on. `more` overrides any field. */

export const MiB = 2 ** 20;
export const GiB = 2 ** 30;
export const NODE = "pve1";

/** A record's entry for a disk of 10G, whose volume is `vol-<name>`. */
export const entry = (name, slot, more = {}) => ({
  kind: "disk",
  name,
  slot,
  id: `id-${name}`,
  volume: `vol-${name}`,
  sizeBytes: 10 * GiB,
  managed: [],
  ...more,
});

/** That disk, just as its entry has it. */
export const attached = ({ id, slot, volume, sizeBytes }, more = {}) => ({
  kind: "disk",
  slot,
  volume,
  sizeBytes,
  serial: id,
  owned: true,
  options: {},
  ...more,
});

/** That disk, in no slot. */
export const spare = ({ volume, sizeBytes }, more = {}) => ({
  volume,
  sizeBytes,
  owned: true,
  reference: "unused0",
  ...more,
});

export const record = (more = {}) => ({
  project: "p1",
  owner: "prod",
  key: "db",
  id: "100",
  disks: [],
  devices: [],
  inherited: [],
  managed: [],
  marks: {},
  ...more,
});

export const vm = (more = {}) => ({ ...emptyVm({ id: "100", name: "db", node: NODE }), ...more });

export const spec = (more = {}) => ({
  key: "db",
  path: "prod/db",
  source: { kind: "template", template: "debian" },
  disks: [],
  ...more,
});

export const step = (type, more = {}) => ({ type, effect: "live", ...more });

export const plan = (steps, more = {}) => ({ key: "db", action: "update", id: "100", steps, ...more });

export const BOOT = entry("boot", "scsi0");
export const DATA = entry("data", "scsi1");
export const LOGS = entry("logs", "scsi2");
export const SEED = { volume: "seed.iso", node: NODE };
