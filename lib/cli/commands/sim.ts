import { once } from "node:events";
import { startSimulator } from "../../simulator";
import { SlotwiseError } from "../../spec/diagnostic";
import type { SimFlags } from "../flags";
import type { Report } from "../report";

export async function sim(entry: string | undefined, flags: SimFlags, report: Report): Promise<void> {
  const { port, state, load, latency, tls, stack } = flags;
  if (entry !== undefined || stack) {
    const summary = `The simulator's server takes no stack, and was given "${entry ?? stack?.join()}".`;
    const fix = "Add --from-cluster to copy that stack's cluster, or leave it out.";
    throw new SlotwiseError({ code: "usage", summary, fix });
  }
  const options = { port, stateFile: state, loadDir: load, latencyMs: latency, tls };
  const simulator = await startSimulator({ ...options, logRequests: false });
  report.warn(simulator.warnings);
  const stopped = Promise.race(["SIGINT", "SIGTERM"].map((signal) => once(process, signal)));

  const { endpoint, apiToken, rootPassword, certificate } = simulator;
  const exports = [
    `PROXMOX_VE_ENDPOINT=${endpoint}`,
    // A shell would expand its "!".
    `PROXMOX_VE_API_TOKEN='${apiToken}'`,
    ...(certificate ? [`PROXMOX_VE_FINGERPRINT=${certificate.fingerprint}`] : []),
  ];
  report.write(exports.map((each) => `export ${each}\n`).join(""));
  // Without those lines nobody could reach it.
  if (await report.isHeard()) {
    report.tell(
      `For what needs root: unset PROXMOX_VE_API_TOKEN; export PROXMOX_VE_USERNAME=root@pam PROXMOX_VE_PASSWORD='${rootPassword}'`,
      "dim",
    );
    report.tell(
      "The simulator is running. Paste the `export` lines into another shell; Ctrl-C stops it.",
      "dim",
    );
    await stopped;
  }
  await simulator.close();
}
