import { userOf } from "../access/accounts";
import { reject } from "../errors";
import type { Call } from "../model/call";
import type { TaskRecord } from "../model/state";
import { flag, integer, oneOf, text, type Shape } from "../schema/field";
import { vmid } from "../schema/formats";
import { Page, route, type Route } from "./route";

const PAGING: Shape = { start: integer(0), limit: integer(0) };
const FILTERS: Shape = {
  source: oneOf("archive active all"),
  typefilter: text,
  userfilter: text,
  errors: flag,
  since: integer(),
  until: integer(),
  vmid,
};

/** A user also owns the tasks of their tokens. */
const isOwn = ({ caller }: Call, task: TaskRecord): boolean =>
  caller.id === task.user || caller.id === userOf(task.user);

const isVisible = (call: Call, task: TaskRecord): boolean =>
  isOwn(call, task) || call.caller.may(`/nodes/${task.node}`, "Sys.Audit");

function taskOf(call: Call, privilege: string): TaskRecord {
  const upid = call.params.text("upid");
  if (!/^UPID:([^:\s]+:){4}[^:\s]+:[^:\s]*:[^:\s]+:$/.test(upid))
    reject("upid", "unable to parse worker upid");
  const task = call.cluster.tasks.find(upid);
  if (task?.node !== call.node) reject("upid", "no such task");
  if (!isOwn(call, task)) call.caller.needs(`/nodes/${call.node}`, privilege);
  return task;
}

const identityOf = ({ upid, node, type, id, user, pid, starttime }: TaskRecord): object => ({
  upid,
  node,
  type,
  id,
  user,
  pid,
  pstart: pid,
  starttime,
});

function statusOf(task: TaskRecord): object {
  const [user, tokenid] = task.user.split("!");
  const { exitstatus } = task;
  return {
    ...identityOf(task),
    user,
    tokenid,
    exitstatus,
    status: exitstatus === undefined ? "running" : "stopped",
  };
}

function rowOf(task: TaskRecord): object {
  const { exitstatus, endtime } = task;
  return {
    ...identityOf(task),
    ...(exitstatus === undefined ? { status: "RUNNING", saved: "0" } : { status: exitstatus, endtime }),
  };
}

function listTasks(call: Call): Page {
  const { cluster, node, params } = call;
  const source = params.get("source") ?? "archive";
  const matches = (task: TaskRecord): boolean =>
    task.node === node &&
    (source !== "archive" || task.exitstatus !== undefined) &&
    params.selects("vmid", task.id) &&
    params.selects("typefilter", task.type) &&
    task.user.includes(params.text("userfilter")) &&
    !(params.flag("errors") && task.exitstatus === "OK") &&
    task.starttime >= (params.number("since") ?? 0) &&
    task.starttime <= (params.number("until") ?? Infinity) &&
    isVisible(call, task);
  const tasks = source === "active" ? cluster.tasks.active() : cluster.tasks.all();
  return new Page(tasks.filter(matches).toReversed().map(rowOf), call);
}

/** It compares the caller with the task's user after taking the token off, so a token owns none. */
function listClusterTasks({ cluster, caller }: Call): object[] {
  const seesAll = caller.may("/", "Sys.Audit");
  return cluster.tasks
    .all()
    .filter((task) => seesAll || userOf(task.user) === caller.id)
    .map((task) => ({ ...rowOf(task), user: userOf(task.user), tokenid: task.user.split("!")[1] }));
}

export const taskRoutes: readonly Route[] = [
  route("GET /nodes/{node}/tasks/{upid}/status", {}, (call) => statusOf(taskOf(call, "Sys.Audit"))),
  route("GET /nodes/{node}/tasks/{upid}/log", PAGING, (call) => {
    const lines = taskOf(call, "Sys.Audit").log.map((line, index) => ({ n: index + 1, t: line }));
    return new Page(lines, call);
  }),
  route("DELETE /nodes/{node}/tasks/{upid}", {}, (call) =>
    call.cluster.tasks.interrupt(taskOf(call, "Sys.Modify").upid),
  ),
  route("GET /nodes/{node}/tasks", { ...PAGING, ...FILTERS }, listTasks),
  route("GET /cluster/tasks", {}, listClusterTasks),
];
