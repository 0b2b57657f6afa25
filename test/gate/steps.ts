import { destroy, erase, MOVE } from "./ask";
import { DATA, GiB, NODE, record, SEED, step } from "./build";

const data = { name: "data", slot: "scsi1" };
const lan = { kind: "nic", name: "lan", slot: "net0" };

/** One step of each type. */
export const STEPS = {
  create: step("create", {
    id: "100",
    name: "db",
    node: NODE,
    template: { id: "9000", name: "debian" },
    record: record(),
  }),
  record: step("record", { record: record(), reasons: ["unprotect"], claims: ["unprotect"] }),
  set: step("set", { key: "cores", before: "1", after: "2" }),
  add: step("add-disk", { ...data, entry: DATA, sizeBytes: GiB }),
  attach: step("attach-disk", { ...data, volume: "vol-data" }),
  configure: step("update-device", { ...data, kind: "disk", changes: [{ key: "backup" }, { key: "ssd" }] }),
  grow: step("grow-disk", { ...data, afterBytes: 2 * GiB }),
  move: MOVE,
  detach: step("detach-disk", { ...data, volume: "vol-data" }),
  erase: erase("data", "vol-data"),
  eraseFile: step("erase-file", SEED),
  addNic: step("add-device", { ...lan, options: { bridge: "vmbr0", tag: "7", mtu: "9000" } }),
  configureNic: step("update-device", { ...lan, changes: [{ key: "tag" }] }),
  removeNic: step("remove-device", lan),
  migrate: step("migrate", { before: NODE, after: "pve2" }),
  shutdown: step("shutdown", { reason: "to migrate", hazard: "downtime" }),
  start: step("start"),
  hook: step("hook", { hook: "ready", command: ["true"], timeoutSeconds: 1 }),
  release: step("release"),
  destroy: destroy(["vol-boot", "vol-data"], [SEED]),
};

export const TIDY = step("tidy", { files: ["scrap.iso"] });
export const BOOKKEEPING = step("record", { record: record(), reasons: [] });
