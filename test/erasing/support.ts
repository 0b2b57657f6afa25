import { onTestFinished } from "vitest";
import { type SimulatorOptions, startSimulator } from "../../lib/simulator";
import { Sandbox, vm } from "../cli/sandbox";

export const LOCK = "slotwise.lock.json";
export const ERASE = "--yes --allow data-loss";

/** A VM cloned from the simulator's template. */
export const clone = (key: string, props: object = {}) => vm(key, { template: "debian-12", ...props });

export const volumeOf = (drive: string) => drive.split(",")[0];

/** A folder whose command talks to a simulator, with that simulator's controls at hand. */
export class Site extends Sandbox {
  constructor(readonly simulator: Awaited<ReturnType<typeof startSimulator>>) {
    super();
    this.env.PROXMOX_VE_ENDPOINT = simulator.endpoint;
    this.env.PROXMOX_VE_API_TOKEN = simulator.apiToken;
  }

  static async start(options?: SimulatorOptions) {
    const simulator = await startSimulator(options);
    onTestFinished(() => simulator.close());
    return new Site(simulator);
  }

  get controls() {
    return this.simulator.controls;
  }

  /** Another checkout of this project as it is now, on the same cluster. */
  branch() {
    const branch = new Site(this.simulator);
    for (const name of ["main.ts", LOCK]) if (this.has(name)) branch.write(name, this.read(name));
    return branch;
  }

  async apply(...vms: string[]) {
    this.declare(...vms);
    return this.succeeds("apply main.ts --yes");
  }

  /** All that a run which must not succeed has told the user. */
  async refuses(commandLine: string, env = {}) {
    const { code, stdout, stderr } = await this.run(commandLine, env);
    if (code !== 1 || /^\s+at /m.test(stderr)) throw new Error(`Exit code ${code}:\n${stdout}${stderr}`);
    return (stdout + stderr).replace(/\s+/g, " ");
  }

  volumeAt(vmid: number, slot: string) {
    return volumeOf(this.controls.config(vmid)[slot]);
  }

  /** What stands for the data in a slot. */
  markAt(vmid: number, slot: string) {
    return this.controls.volumes().find(({ volid }) => volid === this.volumeAt(vmid, slot)).mark;
  }

  marks() {
    return this.controls.volumes().map(({ mark }) => mark);
  }

  seeds() {
    return this.controls.volumes().flatMap(({ volid }) => (volid.includes("slotwise-seed") ? volid : []));
  }

  /** Runs `act` once, just before the first request that fits. */
  before(method: string, path: RegExp, act: () => unknown) {
    const remove = this.controls.intercept((request) => {
      if (request.method !== method || !path.test(request.path)) return;
      remove();
      act();
    });
  }
}
