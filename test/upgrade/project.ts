import { readFileSync } from "node:fs";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { startSimulator } from "../../lib/simulator";
import { Sandbox } from "../cli/sandbox";

export const LOCK = "slotwise.lock.json";

export const fixture = (name: string) => readFileSync(join(import.meta.dirname, "fixtures", name), "utf8");

/** The project as the release left it, for use with --simulate. */
export function simulatedProject() {
  const project = new Sandbox();
  project.env.DB_PASSWORD = "made-up-password";
  project.write("main.ts", fixture("main.ts"));
  project.write(`.slotwise/${LOCK}`, fixture(LOCK));
  project.write(".slotwise/simulator.json", fixture("simulator.json"));
  return project;
}

/** The same project, with a simulator for its cluster. `folder` has the lock and the cluster's state. */
export async function connectedProject(folder = ".") {
  const project = new Sandbox();
  project.write("main.ts", fixture("main.ts"));
  project.write(LOCK, fixture(`${folder}/${LOCK}`));
  project.write("cluster.json", fixture(`${folder}/simulator.json`));
  const simulator = await startSimulator({ stateFile: join(project.folder, "cluster.json") });
  onTestFinished(() => simulator.close());
  const { endpoint, apiToken, controls } = simulator;
  Object.assign(project.env, {
    DB_PASSWORD: "made-up-password",
    PROXMOX_VE_ENDPOINT: endpoint,
    PROXMOX_VE_API_TOKEN: apiToken,
  });

  const vmid = (name: string) => controls.vmids().find((id) => controls.config(id).name === name);
  const config = (name: string) => controls.config(vmid(name));
  const volumesAtStart = controls.volumes();
  return {
    project,
    controls,
    vmid,
    config,
    volumeIn: (name: string, slot: string) => config(name)[slot].split(",")[0],
    writes: () => controls.requests.filter(({ method }) => method !== "GET"),
    /** The disks whose contents were there at the start, and are gone. */
    erased: () =>
      volumesAtStart
        .filter(
          ({ mark, volid }) => /-disk-/.test(volid) && !controls.volumes().some((now) => now.mark === mark),
        )
        .map(({ volid }) => volid)
        .toSorted(),
  };
}
