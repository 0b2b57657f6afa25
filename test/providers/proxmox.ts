import { expect, onTestFinished } from "vitest";
import { type SimulatorOptions, startSimulator } from "../../lib/simulator";
import { findRoute } from "../../lib/simulator/routes";
import { deployment } from "./deployment";

/** A simulator, and a stack that reaches it through Telmate's provider. */
export async function telmateDeployment(options?: SimulatorOptions, { asRoot = false } = {}) {
  const simulator = await startSimulator(options);
  const { controls } = simulator;
  onTestFinished(async () => {
    await simulator.close();
    // The provider passes over some failures, so a route that the simulator lacks might go unnoticed.
    for (const { method, path } of controls.requests) expect(() => findRoute(method, path)).not.toThrow();
  });
  const [id, secret] = simulator.apiToken.split("=");
  const env = {
    PM_API_URL: `${simulator.endpoint}/api2/json`,
    ...(asRoot
      ? { PM_USER: "root@pam", PM_PASS: simulator.rootPassword }
      : { PM_API_TOKEN_ID: id, PM_API_TOKEN_SECRET: secret }),
  };
  // Unless told, the provider sleeps 15 s for each clone.
  const overrides = { clone_wait: 0, additional_wait: 0 };
  const vmidOf = (name: string) =>
    controls.vmids().find((vmid) => controls.config(vmid).name === name) as number;
  return {
    ...deployment("telmate", { env, overrides }),
    controls,
    vmidOf,
    config: (name = "db") => controls.config(vmidOf(name)),
    volumes: () => controls.volumes().map(({ volid }) => volid),
  };
}

export const volumeOf = (drive: string) => drive.split(",")[0];
