import { guestsOf } from "../backup/coverage";
import { dump, type DumpRequest } from "../backup/dump";
import { assertSelectsGuests, BACKUP_OPTIONS, reconciled } from "../backup/job-options";
import { ApiError, complaintOf, fail, reject } from "../errors";
import { startTask, type Call } from "../model/call";
import type { Vm } from "../model/state";
import type { Job } from "../model/tasks";
import { arrayOf, text } from "../schema/field";
import { readProperties } from "../schema/property-string";
import { route, type Route } from "./route";

function requestOf({ cluster, caller, node, params }: Call): DumpRequest {
  const id = params.get("storage") ?? "local";
  const rootOnly = ["tmpdir", "dumpdir", "script"].find((key) => params.get(key) !== undefined);
  if (rootOnly && !caller.isRoot) reject(rootOnly, "Only root may set this option.");
  caller.needs(`/storage/${id}`, "Datastore.AllocateSpace");
  if (params.get("prune-backups")) caller.needs(`/storage/${id}`, "Datastore.Allocate");
  const store = cluster.storages.active(node, id);
  if (!store.storage.content.includes("backup"))
    fail(
      `could not get storage information for '${id}': can't use storage '${id}' for backups - wrong content type`,
    );
  if (!store.plugin.holdsFiles)
    throw new ApiError(501, `Backups to storage type '${store.storage.type}' are not simulated`);
  return {
    store,
    mode: params.get("mode"),
    compress: params.get("compress"),
    notesTemplate: params.get("notes-template"),
    isProtected: params.flag("protected"),
    retention: params.get("remove") === "0" ? {} : readProperties({}, params.get("prune-backups")),
  };
}

/** One guest's failure does not stop the others. */
function dumpJob({ cluster }: Call, vmids: readonly number[], request: DumpRequest): Job {
  let locked: Vm[] = [];
  function unlock(): void {
    for (const { config } of locked.splice(0)) delete config.lock;
  }
  return {
    type: "vzdump",
    id: vmids.length === 1 ? String(vmids[0]) : "",
    begin() {
      locked = vmids.flatMap((vmid) => cluster.guest(vmid) ?? []).filter(({ config }) => !config.lock);
      for (const { config } of locked) config.lock = "backup";
    },
    finish(log) {
      unlock();
      const failed = vmids.filter((vmid) => {
        const complaint = complaintOf(() =>
          dump(cluster, cluster.guest(vmid) ?? fail(`unable to find VM '${vmid}'`), request, log),
        );
        log(
          complaint
            ? `ERROR: Backup of VM ${vmid} failed - ${complaint}`
            : `INFO: Finished Backup of VM ${vmid}`,
        );
        return complaint !== undefined;
      });
      if (failed.length > 0) fail("job errors");
    },
    undo: unlock,
  };
}

/** Guests of other nodes are skipped. If that leaves none, the answer is `OK` and there is no task. */
function backUp(call: Call): string {
  const { cluster, caller, node, params } = call;
  const options = reconciled(params.pick(BACKUP_OPTIONS));
  assertSelectsGuests(options);
  const request = requestOf(call);
  const vmids = guestsOf(cluster, { options: { ...options, node } });
  for (const vmid of vmids) caller.needs(`/vms/${vmid}`, "VM.Backup");
  return vmids.length === 0 ? "OK" : startTask(call, dumpJob(call, vmids, request));
}

export const vzdumpRoutes: readonly Route[] = [
  route("POST /nodes/{node}/vzdump", { ...BACKUP_OPTIONS, "exclude-path": arrayOf(text) }, backUp),
];
