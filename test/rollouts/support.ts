import { VmFleet } from "slotwise";
import { debian, idsOf } from "../day-two/support";
import { simulatorLab } from "../support/proxmox-bed";

export const hooksOf = (name: string) => ({
  beforeStop: ["drain", name],
  ready: ["ready", name],
  afterStart: ["uncordon", name],
});

export const workers =
  (props = {}, fleetProps = {}) =>
  (pve) =>
    new VmFleet(pve, "w", {
      count: 2,
      vm: (index) => debian({ restart: "auto", hooks: hooksOf(`w-${index}`), ...props }),
      ...fleetProps,
    });

/** Notes each hook and power call in `log`. A hook ends as `outcomes` says under its command line, and else well. */
export function watch(lab) {
  const log: string[] = [];
  const outcomes: Record<string, () => object> = {};
  lab.runProgram = async ({ command }) => {
    log.push(command.join(" "));
    return outcomes[command.join(" ")]?.() ?? { how: "succeeded" };
  };
  lab.bed.controls.intercept(({ method, path }) => {
    const [, id, call] = /(?:qemu|lxc)\/(\d+)\/status\/(\w+)/.exec(path) ?? [];
    if (id && method === "POST") log.push(`${call} ${id}`);
  });
  return { log, outcomes };
}

export async function runningWorkers(props = {}) {
  const lab = await simulatorLab();
  const ids = Object.values(idsOf((await lab.apply(workers(props))).next));
  return { lab, ids, controls: lab.bed.controls, ...watch(lab) };
}

export const FAILED = () => ({ how: "failed", why: "exited with 1" });
