import { randomUUID } from "node:crypto";
import { nextEventAfter, parseCalendarEvent } from "../backup/calendar-event";
import { coverageOf, guestsOf } from "../backup/coverage";
import {
  assertSelectsGuests,
  BACKUP_OPTIONS,
  FLEECING,
  JOB_OPTIONS,
  objectOptionsOf,
  reconciled,
  schedule,
} from "../backup/job-options";
import type { BackupJob } from "../backup/jobs";
import { fail, ParameterError, reject } from "../errors";
import type { Call } from "../model/call";
import type { Config } from "../model/state";
import { omit } from "../records";
import { arrayOf, integer, listOf, matching, required, text, type Shape } from "../schema/field";
import * as formats from "../schema/formats";
import { readProperties } from "../schema/property-string";
import { route, type Route } from "./route";
import { assertSingleLines, asWritten, typedOptions } from "./sections";

const weekday = formats.pattern(/^(mon|tue|wed|thu|fri|sat|sun)$/, (day) => `invalid day '${day}'`);
const WRITE: Shape = {
  ...JOB_OPTIONS,
  "exclude-path": arrayOf(text),
  starttime: matching(/^\d{1,2}:\d{1,2}$/),
  dow: { ...listOf(weekday), requires: "starttime" },
};
const id = { ...matching(/^\S+$/), maxLength: 50 };

const DELETABLE = [...Object.keys(BACKUP_OPTIONS), "exclude-path", "comment", "repeat-missed"];
const ROOT_ONLY = ["tmpdir", "dumpdir", "script"];

const nowOf = ({ cluster }: Call): number => Math.floor(cluster.settings.clock.now() / 1000);

/** A 400 that is raised while the file of jobs is locked comes out as the text of a 500. */
function underLock(action: () => void): void {
  try {
    action();
  } catch (error) {
    if (error instanceof ParameterError) fail(`400 ${error.message}`);
    throw error;
  }
}

function jobOf({ cluster, params }: Call): BackupJob {
  return cluster.backupJobs.byId.get(params.text("id")) ?? reject("id", `No such job '${params.text("id")}'`);
}

function describe({ id: name, options, excludedPaths }: BackupJob): object {
  return {
    ...typedOptions(JOB_OPTIONS, options),
    ...objectOptionsOf(options),
    id: name,
    type: "vzdump",
    "exclude-path": excludedPaths.length > 0 ? excludedPaths : undefined,
  };
}

function listJobs(call: Call): object[] {
  return call.cluster.backupJobs.toState().map((job) => ({
    ...describe(job),
    "next-run": nextEventAfter(parseCalendarEvent(job.options.schedule ?? ""), nowOf(call)),
  }));
}

/** `storage` is the one that the call points the job at, if any. It need not exist. */
function checkPrivileges({ cluster, caller, params }: Call, storage: string | undefined): void {
  const rootOnly = ROOT_ONLY.find(
    (key) => params.get(key) !== undefined || params.list("delete").includes(key),
  );
  if (rootOnly && !caller.isRoot) reject(rootOnly, "Only root may set this option.");
  const fleecing = readProperties(FLEECING, params.get("fleecing")).storage;
  if (fleecing) caller.needs(`/storage/${fleecing}`, "Datastore.AllocateSpace");
  if (storage) caller.needs(`/storage/${storage}`, "Datastore.Allocate");
  const pool = params.get("pool");
  if (!pool) return;
  cluster.assertPoolExists(pool);
  caller.needs(`/pool/${pool}`, "VM.Backup");
}

/** With the older `starttime` and `dow` turned into a schedule. */
function optionsSent({ params }: Call): Config {
  const options = params.pick(JOB_OPTIONS);
  const starttime = params.get("starttime");
  if (starttime === undefined) return options;
  if (options.schedule !== undefined) reject("starttime", "'starttime' and 'schedule' cannot both be set");
  const days = params.list("dow").join(",").replace("mon,tue,wed,thu,fri,sat,sun", "");
  const converted = `${days} ${starttime}`.trim();
  parseCalendarEvent(converted);
  return { ...options, schedule: converted };
}

function createJob(call: Call): void {
  const { cluster, params } = call;
  checkPrivileges(call, params.get("storage") ?? "local");
  const sent = optionsSent(call);
  if (sent.schedule === undefined) reject("schedule", "neither 'starttime' nor 'schedule' were set");
  const name = params.get("id") ?? randomUUID();
  if (cluster.backupJobs.byId.has(name)) fail(`Job '${name}' already exists`);
  underLock(() => {
    const options = reconciled({ enabled: "1", ...sent });
    const excludedPaths = params.items("exclude-path");
    assertSelectsGuests(options);
    assertSingleLines([...Object.values(options), ...excludedPaths]);
    cluster.backupJobs.byId.set(name, { id: name, options: asWritten(options), excludedPaths });
  });
}

/** A way of choosing guests that an update sets drops the others. */
function displacedBy(sent: Config, merged: Config): string[] {
  if (sent.vmid !== undefined) return ["all", "exclude", "pool"];
  if (sent.all === "1") return ["vmid", "pool"];
  return merged.pool ? ["vmid", "all", "exclude"] : [];
}

function applyUpdate({ cluster, caller, params }: Call, given: Config): void {
  const deleted = params.list("delete");
  const paths = params.items("exclude-path");
  if (Object.keys(given).length + deleted.length + paths.length === 0) fail("no options specified");
  const sent = reconciled(given);
  assertSingleLines([...Object.values(sent), ...paths]);
  const job = cluster.backupJobs.byId.get(params.text("id")) ?? fail("no such vzdump job");
  if (job.options.dumpdir && !caller.isRoot) fail("only root@pam may edit jobs with a 'dumpdir' option.");
  const path = `/storage/${job.options.storage ?? "local"}`;
  if (!caller.may(path, "Datastore.Allocate"))
    fail(`403 Permission check failed (${path}, Datastore.Allocate)`);
  const unknown = deleted.find((key) => !DELETABLE.includes(key));
  if (unknown) reject("delete", `unknown option '${unknown}'`);

  const merged = { ...omit(job.options, (key) => deleted.includes(key)), ...sent };
  const options = reconciled(omit(merged, (key) => displacedBy(sent, merged).includes(key)));
  assertSelectsGuests(options);
  job.options = asWritten(options);
  if (paths.length > 0 || deleted.includes("exclude-path")) job.excludedPaths = paths;
}

function updateJob(call: Call): void {
  const { params } = call;
  checkPrivileges(
    call,
    params.get("storage") ?? (params.list("delete").includes("storage") ? "local" : undefined),
  );
  const sent = optionsSent(call);
  underLock(() => applyUpdate(call, sent));
}

function includedVolumes(call: Call): object {
  const visible = guestsOf(call.cluster, jobOf(call)).filter((vmid) =>
    call.caller.may(`/vms/${vmid}`, "VM.Audit"),
  );
  return { children: visible.map((vmid) => coverageOf(call.cluster, vmid)) };
}

/** As Perl prints a time: `Thu Jan  1 00:00:00 1970`. */
function perlTime(seconds: number): string {
  const [day, date = "", month, year, time] = new Date(seconds * 1000).toUTCString().split(/,? /);
  return `${day} ${month} ${date.replace(/^0/, " ")} ${time} ${year}`;
}

function analyzeSchedule(call: Call): object[] {
  const { params } = call;
  const event = parseCalendarEvent(params.text("schedule"));
  const runs: object[] = [];
  let timestamp = nextEventAfter(event, params.number("starttime") ?? nowOf(call));
  while (timestamp !== undefined && runs.length < (params.number("iterations") ?? 10)) {
    runs.push({ timestamp, utc: perlTime(timestamp) });
    timestamp = nextEventAfter(event, timestamp);
  }
  return runs;
}

function jobRoute(signature: string, params: Shape, handle: Route["handle"]): Route {
  return route(signature, params, (call) => {
    call.caller.needs("/", signature.startsWith("GET") ? "Sys.Audit" : "Sys.Modify");
    return handle(call);
  });
}

export const backupJobRoutes: readonly Route[] = [
  jobRoute("GET /cluster/backup", {}, listJobs),
  jobRoute("POST /cluster/backup", { ...WRITE, id: formats.configId }, createJob),
  jobRoute("GET /cluster/backup/{id}", { id }, (call) => describe(jobOf(call))),
  jobRoute("PUT /cluster/backup/{id}", { ...WRITE, id, delete: listOf(formats.configId) }, updateJob),
  jobRoute("DELETE /cluster/backup/{id}", { id }, (call) =>
    underLock(() => call.cluster.backupJobs.byId.delete(jobOf(call).id)),
  ),
  jobRoute("GET /cluster/backup/{id}/included_volumes", { id }, includedVolumes),
  route(
    "GET /cluster/jobs/schedule-analyze",
    { schedule: required(schedule), starttime: integer(), iterations: integer(1, 100) },
    analyzeSchedule,
  ),
];
