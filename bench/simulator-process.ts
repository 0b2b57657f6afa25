// The simulator in a process of its own. Once it is ready, it prints the environment that leads to it.
// It answers any message with its traffic so far.
import { startSimulator } from "../lib/simulator";
import { seedFleet } from "./fleet";
import type { SiteOptions } from "./site";
import { countTraffic } from "./traffic";

async function serve({ latencyMs, taskMs, fleetSize }: SiteOptions, cwd: string): Promise<void> {
  const { endpoint, apiToken, controls } = await startSimulator({ latencyMs, taskMs, logRequests: false });
  const env = { PROXMOX_VE_ENDPOINT: endpoint, PROXMOX_VE_API_TOKEN: apiToken };
  controls.setStorage("local-lvm", { capacity: "1000T" });
  if (fleetSize) await seedFleet({ cwd, env }, controls, fleetSize);
  const traffic = countTraffic();
  process.on("message", () => process.send?.(traffic()));
  process.stdout.end(JSON.stringify(env));
}

const [options = "", cwd = ""] = process.argv.slice(2);
// The channel closes however the benchmark ends.
process.on("disconnect", () => process.exit());
void serve(JSON.parse(options), cwd);
