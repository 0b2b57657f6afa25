import type { Lab, Stack } from "../support/lab";
import type { SimulatorBed } from "../support/proxmox-bed";

export const FAULTS = ["stop before", "stop after", "drop reply", "answer 599", "fail task"] as const;
export type FaultName = (typeof FAULTS)[number];

/**
 * Applies the stack with one fault at its write number `index`. A stopped client gets no further request
 * through, and what it would have put in the lock afterwards is undone.
 */
export async function applyWithFault(
  lab: Lab<SimulatorBed>,
  stack: Stack,
  options,
  fault: FaultName,
  index: number,
) {
  const { owner } = lab.specOf({});
  let writes = 0;
  let stoppedWith;
  const stop = () => void (stoppedWith = { lock: lab.lock.read(owner) });
  const remove = lab.bed.controls.intercept(({ method }) => {
    const isTarget = method !== "GET" && writes++ === index;
    if (isTarget && fault === "stop before") stop();
    if (stoppedWith) return { type: "refuse", status: 500, message: "the client has stopped" };
    if (!isTarget) return undefined;
    if (fault === "stop after") return { type: "after", run: stop };
    if (fault === "fail task") return { type: "fail-task", message: "simulated failure" };
    return { type: "drop-reply", status: fault === "answer 599" ? 599 : undefined };
  });
  try {
    return await lab.tryApply(stack, options);
  } finally {
    remove();
    if (stoppedWith) lab.lock.write(owner, stoppedWith.lock);
  }
}
