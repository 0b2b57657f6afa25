import { onTestFinished } from "vitest";
import { startSimulator, type Simulator, type SimulatorOptions } from "../../../lib/simulator";
import { encode, send, taskPath, tokenHeader } from "./http";

export const qemu = (vmid: number, node = "pve1") => `/nodes/${node}/qemu/${vmid}`;

/** A small client. A signature is a method and a path, such as `GET /version`. */
export function clientOf(simulator: Simulator, token = simulator.apiToken) {
  function call(signature: string, params: object = {}) {
    const [method, path] = signature.split(" ");
    const request = encode(method, path, params);
    return send(simulator, { ...request, headers: { ...request.headers, ...tokenHeader(token) } });
  }

  async function data(signature: string, params?: object) {
    const { status, reason, body } = await call(signature, params);
    if (status !== 200) throw new Error(`${status} ${reason} ${JSON.stringify(body.errors ?? "")}`);
    return body.data;
  }

  async function outcome(upid: string) {
    await simulator.controls.waitForTasks();
    const { exitstatus } = await data(`GET ${taskPath(upid)}/status`);
    const lines: { t: string }[] = await data(`GET ${taskPath(upid)}/log`);
    return { exitstatus, log: lines.map(({ t }) => t).join("\n") };
  }

  /** Starts a task, and returns how it ended. */
  const task = async (signature: string, params?: object) =>
    (await outcome(await data(signature, params))).exitstatus;

  return { call, data, outcome, task };
}

/** A simulator that lasts for one test. */
export async function simulate(options?: SimulatorOptions) {
  const simulator = await startSimulator(options);
  onTestFinished(() => simulator.close());
  const { controls } = simulator;
  const disksOf = (vmid: number) => controls.volumes().filter(({ volid }) => volid.includes(`vm-${vmid}-`));
  return { simulator, controls, disksOf, ...clientOf(simulator) };
}
