import { compact, type Draft, leftAlone } from "../../kinds/guest/draft";
import { SettingsDriver, type SettingsWrite } from "../../kinds/settings/driver";
import type { ObservedSettings } from "../../kinds/settings/model";
import { parseBoolean, parseProperties, toList } from "../codec/property-string";
import type { ProxmoxConnection } from "../connection";
import { ensurePool } from "../vm/write/membership";
import { checkJobs, isStatedPool } from "./check";
import { type JobProps, PERIODS } from "./props";

export function driveBackupJobs(link: ProxmoxConnection): SettingsDriver<JobProps> {
  const { file } = link.archives;
  let observed: readonly ObservedSettings[] = [];
  const makePool = async ({ changes }: SettingsWrite<JobProps>): Promise<void> => {
    const pool = changes.find(({ key }) => key === "pool")?.after;
    if (pool !== undefined && isStatedPool(link, pool)) await ensurePool(link, pool);
  };
  return new SettingsDriver("backup job", {
    list: async () => (observed = await file.list()),
    read: (id) => file.read(id),
    create: async (write) => {
      await makePool(write);
      await file.create(write);
    },
    update: async (live, write) => {
      await makePool(write);
      // Proxmox takes some options only beside the storage.
      await file.update(live, write, { storage: write.fields.storage });
    },
    remove: file.remove,
    check: (plans, all) => checkJobs(link, plans, all, observed),
    draft,
  });
}

function draft({ id, fields }: ObservedSettings): Draft {
  const {
    vmid,
    pool,
    all,
    exclude,
    node,
    schedule,
    storage = "local",
    mode,
    compress,
    enabled,
    ...more
  } = fields;
  const { bwlimit, fleecing, mailto, mailnotification, comment, protected: isProtected, ...rest } = more;
  const {
    "prune-backups": retention,
    "notes-template": notes,
    "repeat-missed": repeatMissed,
    ...others
  } = rest;
  const counts = parseProperties(retention ?? "");
  const periods = PERIODS.map((period) => [period, Number(counts[`keep-${period}`]) || undefined] as const);
  const fleece = parseProperties(fleecing ?? "", "enabled");
  const props = {
    name: id,
    guests: toList(vmid).map(Number),
    pool,
    all: parseBoolean(all) || undefined,
    exclude: toList(exclude).map(Number),
    node,
    schedule,
    storage,
    keep: parseBoolean(counts["keep-all"]) ? "all" : Object.fromEntries(periods),
    mode,
    // A bare 1 is an old word for lzo, and is left as it is.
    compression: compress === "0" ? "none" : compress === "1" ? undefined : compress,
    enabled: parseBoolean(enabled) === false ? false : undefined,
    repeatMissed: parseBoolean(repeatMissed) || undefined,
    notes: notes?.replace(/\\([n\\])/g, (_, letter) => (letter === "n" ? "\n" : "\\")),
    protectBackups: parseBoolean(isProtected) || undefined,
    bandwidthKiBPerSecond: bwlimit === undefined ? undefined : Number(bwlimit),
    fleecingStorage: parseBoolean(fleece.enabled) ? fleece.storage : undefined,
    mailTo: toList(mailto),
    mailWhen: mailnotification,
    description: comment,
  };
  return { props: compact(props), remarks: leftAlone("other options", Object.keys(others)), warnings: [] };
}
