import { mountsOf } from "../container/mount";
import { operationsOn } from "../container/operations";
import { fail } from "../errors";
import { asRoot } from "../model/call";
import { secondsOn } from "../model/clock";
import type { Cluster } from "../model/cluster";
import type { Backup, Config, Vm, Volume } from "../model/state";
import { contentsOf, type Store } from "../model/store";
import { runNow, type Log } from "../model/tasks";
import { volidOf } from "../model/volume-name";
import { omit } from "../records";
import { MIB } from "../schema/size";
import { assertUnlocked, isRunning } from "../vm/config";
import { disksOf, isHostPath } from "../vm/drive";
import { surplusOf } from "./prune";

export interface DumpRequest {
  readonly store: Store;
  readonly mode?: string;
  readonly compress?: string;
  readonly notesTemplate?: string;
  readonly isProtected?: boolean;
  /** Such as `keep-last`. Without any, all are kept. */
  readonly retention: Config;
}

const ARCHIVE_BYTES = 2 * MIB;

const EXTENSIONS: Config = { "1": ".lzo", lzo: ".lzo", gzip: ".gz", zstd: ".zst" };

/** A VM's disks are in unless they say no. A container's mount points are out unless they say yes. */
export function backupOf(cluster: Cluster, guest: Vm): Backup {
  const included =
    guest.type === "lxc"
      ? mountsOf(guest.config).filter(([slot, { backup }]) => slot === "rootfs" || backup === "1")
      : disksOf(guest.config).filter(([, { backup }]) => backup !== "0");
  const contents = included
    .filter(([, drive]) => !isHostPath(drive))
    .map(
      ([slot, { file }]) => [slot, contentsOf(cluster.storages.existing(guest.node, file).volume)] as const,
    );
  return {
    config: omit(guest.config, (key) => key === "parent" || key === "lock"),
    contents: Object.fromEntries(contents),
  };
}

function notesFor(cluster: Cluster, { vmid, node, config }: Vm, template: string): string {
  const values: Config = {
    cluster: cluster.name,
    guestname: config.hostname ?? config.name ?? "",
    node,
    vmid: String(vmid),
  };
  return template
    .replaceAll("\\n", "\n")
    .replace(/\{\{(\w+)\}\}/g, (_, name: string) => values[name] ?? fail(`unexpected variable '${name}'`));
}

function nameOf({ type, vmid }: Vm, seconds: number, compress = ""): string {
  const time = new Date(seconds * 1000).toISOString().slice(0, 19).replace(/[-:]/g, "_").replace("T", "-");
  return `backup/vzdump-${type ?? "qemu"}-${vmid}-${time}.${type ? "tar" : "vma"}${EXTENSIONS[compress] ?? ""}`;
}

const backupsOf = (store: Store, { type, vmid }: Vm): Volume[] =>
  store.ownedBy(undefined).filter(({ name }) => name.startsWith(`backup/vzdump-${type ?? "qemu"}-${vmid}-`));

/** Writes one guest's archive, and prunes the older ones with its id, whichever guest they were of. */
export function dump(cluster: Cluster, guest: Vm, request: DumpRequest, log: Log): void {
  const { store, notesTemplate, isProtected } = request;
  assertUnlocked(guest);
  const restarts = request.mode === "stop" && isRunning(guest);
  if (restarts) operationsOn(guest).powerOff(cluster, guest);
  const backup = {
    ...backupOf(cluster, guest),
    notes: notesTemplate && notesFor(cluster, guest, notesTemplate),
    isProtected,
  };

  // A real backup takes a second at least, so each of a guest's has a later time than the one before.
  const earlier = backupsOf(store, guest).map(({ ctime }) => ctime + 1);
  const ctime = Math.max(secondsOn(cluster.settings.clock), ...earlier);
  const archive = store.create({ name: nameOf(guest, ctime, request.compress), size: ARCHIVE_BYTES, backup });
  archive.ctime = ctime;
  log(`INFO: creating vzdump archive '${store.pathOf(archive.name)}'`);
  if (restarts) runNow(operationsOn(guest).startJob(asRoot(cluster, guest)));

  for (const volume of surplusOf(backupsOf(store, guest), request.retention)) {
    log(`INFO: removing backup '${volidOf(volume)}'`);
    cluster.storages.free(guest.node, volidOf(volume));
  }
}
