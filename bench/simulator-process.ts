// The simulator in a process of its own. Once it is ready, it prints the environment that leads to it.
import { startSimulator } from "../lib/simulator";
import { seedFleet } from "./fleet";
import type { SiteOptions } from "./site";

async function serve({ latencyMs, taskMs, fleetSize }: SiteOptions, cwd: string): Promise<void> {
  const { endpoint, apiToken, controls } = await startSimulator({ latencyMs, taskMs, logRequests: false });
  const env = { PROXMOX_VE_ENDPOINT: endpoint, PROXMOX_VE_API_TOKEN: apiToken };
  if (fleetSize) await seedFleet({ cwd, env }, controls, fleetSize);
  process.stdout.end(JSON.stringify(env));
}

const [options = "", cwd = ""] = process.argv.slice(2);
// The pipe closes however the benchmark ends.
process.stdin.on("end", () => process.exit()).resume();
void serve(JSON.parse(options), cwd);
