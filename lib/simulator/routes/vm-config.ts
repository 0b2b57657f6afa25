import { fail } from "../errors";
import { fileLockOf, startTask, vmJob, vmOf, type VmCall } from "../model/call";
import { sleep } from "../model/clock";
import { CONFIG_PRIVILEGES } from "../model/privileges";
import { flag, integer, listOf, oneOf, required, textUpTo, words, type Shape } from "../schema/field";
import { configId } from "../schema/formats";
import { VM_OPTIONS } from "../schema/vm-options";
import { assertAgentAnswers, guestInterfaces } from "../vm/agent";
import { buildCloudInitImage, cloudInitRows, dumpCloudInit } from "../vm/cloud-init";
import {
  assertUnlocked,
  displayConfig,
  mergedConfig,
  pendingRows,
  rootOnlyFlag,
  snapshotOf,
} from "../vm/config";
import { Update } from "../vm/update";
import { vmRoute, type Route } from "./route";

const UPDATE_PARAMS: Shape = {
  ...VM_OPTIONS,
  delete: listOf(configId),
  revert: listOf(configId),
  digest: textUpTo(40),
  force: { ...flag, requires: "delete" },
  skiplock: flag,
};

const SUBDIRECTORIES =
  words(`config cloudinit pending status unlink vncproxy termproxy migrate resize move rrd rrddata
  monitor agent snapshot spiceproxy sendkey firewall mtunnel remote_migrate`);

function readConfig(call: VmCall): object {
  const vm = vmOf(call);
  const snapshot = call.params.get("snapshot");
  if (snapshot) return displayConfig(vm, snapshotOf(vm, snapshot));
  return displayConfig(vm, call.params.flag("current") ? vm.config : mergedConfig(vm));
}

function updateOf(call: VmCall): Update {
  const { params } = call;
  return new Update(call, {
    skipLock: rootOnlyFlag(call, "skiplock"),
    set: params.pick(VM_OPTIONS),
    remove: [...params.list("delete"), ...params.list("idlist")],
    revert: params.list("revert"),
    force: params.flag("force"),
    digest: params.get("digest"),
  });
}

function updateNow(call: VmCall): Promise<void> {
  const update = updateOf(call);
  if (call.cluster.release === 9) update.check();
  return call.cluster.locks.holding(fileLockOf(call), () => update.run());
}

/** Answers with the task's id, or with nothing if the task ends within `background_delay`. */
async function updateInTask(call: VmCall): Promise<string | undefined> {
  const { cluster, vmid, params } = call;
  const update = updateOf(call);
  if (cluster.release === 8) await cluster.locks.holding(fileLockOf(call), () => update.check());
  else update.check();
  const job = vmJob(call, "qmconfig", (log) => update.run(log));
  const upid = startTask(call, job);

  const delay = params.number("background_delay");
  if (delay === undefined) return upid;
  const timer = new AbortController();
  await Promise.race([cluster.tasks.ended(upid), sleep(cluster.settings.clock, delay * 1000, timer.signal)]);
  timer.abort();
  const status = cluster.tasks.find(upid)?.exitstatus;
  if (status === undefined) return upid;
  return /^(OK|WARNINGS: \d+)$/.test(status) ? undefined : fail(`failed to update VM ${vmid}: ${status}`);
}

function regenerateCloudInit(call: VmCall): Promise<void> {
  return call.cluster.locks.holding(fileLockOf(call), () => {
    assertUnlocked(vmOf(call));
    buildCloudInitImage(call.cluster, vmOf(call));
  });
}

function agentRoute(signature: string, answer: (call: VmCall) => unknown): Route {
  return vmRoute(signature, [], {}, (call) => {
    const privileges =
      call.cluster.release === 8 ? ["VM.Monitor"] : ["VM.GuestAgent.Audit", "VM.GuestAgent.Unrestricted"];
    call.caller.needs(`/vms/${call.vmid}`, ...privileges);
    assertAgentAnswers(call.cluster, vmOf(call));
    return { result: answer(call) };
  });
}

export const vmConfigRoutes: readonly Route[] = [
  vmRoute("GET /pending", ["VM.Audit"], {}, (call) => pendingRows(vmOf(call))),
  vmRoute("GET /config", ["VM.Audit"], { current: flag, snapshot: configId }, readConfig),
  vmRoute("PUT /config", CONFIG_PRIVILEGES, UPDATE_PARAMS, updateNow),
  vmRoute(
    "POST /config",
    CONFIG_PRIVILEGES,
    { ...UPDATE_PARAMS, background_delay: integer(1, 30) },
    updateInTask,
  ),
  vmRoute("PUT /unlink", ["VM.Config.Disk"], { idlist: required(listOf(configId)), force: flag }, updateNow),
  vmRoute("GET /", [], {}, () => SUBDIRECTORIES.map((subdir) => ({ subdir }))),
  vmRoute("GET /cloudinit", ["VM.Audit"], {}, (call) => cloudInitRows(vmOf(call))),
  vmRoute("PUT /cloudinit", ["VM.Config.Cloudinit"], {}, regenerateCloudInit),
  vmRoute("GET /cloudinit/dump", ["VM.Audit"], { type: required(oneOf("user network meta")) }, (call) =>
    dumpCloudInit(vmOf(call), call.params.text("type")),
  ),
  agentRoute("POST /agent/ping", () => ({})),
  agentRoute("GET /agent/network-get-interfaces", (call) => guestInterfaces(call.cluster, vmOf(call))),
];
