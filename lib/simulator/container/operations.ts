import type { Vm } from "../model/state";
import * as vmPower from "../vm/power";
import * as vmSnapshot from "../vm/snapshot";
import * as containerPower from "./power";
import * as containerSnapshot from "./snapshot";

type Operations = Pick<typeof vmPower, "powerOff" | "startJob" | "stopJob" | "shutdownJob"> &
  Pick<typeof vmSnapshot, "snapshotJob" | "deleteSnapshotJob" | "rollbackJob">;

const OF_VMS: Operations = { ...vmPower, ...vmSnapshot };
const OF_CONTAINERS: Operations = { ...containerPower, ...containerSnapshot };

/** What is done to both types of guest, each in its own way. */
export const operationsOn = ({ type }: Pick<Vm, "type">): Operations =>
  type === "lxc" ? OF_CONTAINERS : OF_VMS;
