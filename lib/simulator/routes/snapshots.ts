import { displaySection, RAW_LINES, writeConfig } from "../container/config";
import { operationsOn } from "../container/operations";
import { fileLockOf, startTask, vmOf, type VmCall } from "../model/call";
import type { Job } from "../model/tasks";
import { flag, required, text, type Shape } from "../schema/field";
import { snapshotName } from "../schema/formats";
import { assertUnlocked, displayConfig, snapshotOf } from "../vm/config";
import { listSnapshots } from "../vm/snapshot";
import { containerRoute, vmRoute, type Route } from "./route";

const NAMED: Shape = { snapname: required(snapshotName) };
const DESCRIBED: Shape = { ...NAMED, description: text };
const MAY_ROLL_BACK = ["VM.Snapshot", "VM.Snapshot.Rollback"];

const nameIn = ({ params }: VmCall): string => params.text("snapname");

/** Unlike `config?snapshot=`, it has no digest. */
function readSnapshot(call: VmCall): object {
  const guest = vmOf(call);
  const section = snapshotOf(guest, nameIn(call));
  return guest.type === "lxc"
    ? { ...displaySection(section), [RAW_LINES]: undefined }
    : { ...displayConfig(guest, section), digest: undefined };
}

async function describeSnapshot(call: VmCall): Promise<void> {
  const description = call.params.get("description");
  if (description === undefined) return;
  await call.cluster.locks.holding(fileLockOf(call), () => {
    const guest = vmOf(call);
    assertUnlocked(guest);
    const section = snapshotOf(guest, nameIn(call));
    section.description = guest.type === "lxc" ? description : description.trimEnd();
    if (guest.type === "lxc") writeConfig(guest);
    else if (section.description === "") delete section.description;
  });
}

/** The start is a task of its own, whose id nobody is told. */
function rollbackJob(call: VmCall): Job {
  const operations = operationsOn(call);
  const job = operations.rollbackJob(call, nameIn(call));
  return {
    ...job,
    finish(log) {
      job.finish(log);
      if (call.params.flag("start")) startTask({ ...call, fault: undefined }, operations.startJob(call));
    },
  };
}

export const snapshotRoutes: readonly Route[] = [vmRoute, containerRoute].flatMap((guestRoute) => [
  guestRoute("GET /snapshot", ["VM.Audit"], {}, (call) => listSnapshots(vmOf(call))),
  guestRoute("POST /snapshot", ["VM.Snapshot"], DESCRIBED, (call) =>
    startTask(call, operationsOn(call).snapshotJob(call, nameIn(call), call.params.get("description"))),
  ),
  guestRoute("DELETE /snapshot/{snapname}", ["VM.Snapshot"], { ...NAMED, force: flag }, (call) =>
    startTask(call, operationsOn(call).deleteSnapshotJob(call, nameIn(call))),
  ),
  guestRoute("POST /snapshot/{snapname}/rollback", MAY_ROLL_BACK, { ...NAMED, start: flag }, (call) =>
    startTask(call, rollbackJob(call)),
  ),
  guestRoute("GET /snapshot/{snapname}/config", [...MAY_ROLL_BACK, "VM.Audit"], NAMED, readSnapshot),
  guestRoute("PUT /snapshot/{snapname}/config", ["VM.Snapshot"], DESCRIBED, describeSnapshot),
]);
