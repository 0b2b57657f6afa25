import { connect } from "../connect";
import type { Driver } from "../engine/platform";
import { platformOf } from "../platforms";
import type { ClusterSpec } from "../spec/cluster";
import { type Diagnostic, SlotwiseError } from "../spec/diagnostic";
import type { Environment } from "../spec/secret";

const TOKEN_VARIABLE = "SLOTWISE_SIMULATOR_TOKEN";
const PASSWORD_VARIABLE = "SLOTWISE_SIMULATOR_PASSWORD";

/** Polls and back-offs run this much faster than against a real cluster. */
const PACE = 0.02;

/** The cluster as the simulator can stand in for it: on the direct route, with none of its real connection. */
export function simulatedSpec(spec: ClusterSpec, endpoint: string): ClusterSpec {
  if (spec.platform !== "proxmox") {
    throw new SlotwiseError({
      code: "cannot-simulate",
      path: spec.path,
      summary: `The simulator stands in for Proxmox VE only, and this is a ${platformOf(spec.platform).title} cluster.`,
      fix: "Run it against a real one. For vSphere there is also govmomi's vcsim.",
    });
  }
  // A stack that logs in as root does so here too, since a token may not write host disks.
  const stated = spec.connection.credentials;
  const credentials =
    stated && "username" in stated && stated.username === "root@pam"
      ? ({ username: stated.username, password: { from: "env", name: PASSWORD_VARIABLE } } as const)
      : ({ apiToken: { from: "env", name: TOKEN_VARIABLE } } as const);
  // Stating `tls` keeps the environment's certificate settings out. The endpoint is plain HTTP on loopback.
  return { ...spec, route: "bridge", connection: { endpoint, credentials, tls: { insecure: true } } };
}

/** The simulation's lock always says "bridge", which is no switch of route for a stack that says otherwise. */
export const mattersInSimulation = ({ code }: Diagnostic): boolean => code !== "route-switch";

export function connectSimulated(
  spec: ClusterSpec,
  { apiToken, rootPassword }: { readonly apiToken: string; readonly rootPassword: string },
  env: Environment,
): Promise<Driver> {
  const logins = { [TOKEN_VARIABLE]: apiToken, [PASSWORD_VARIABLE]: rootPassword };
  return connect(spec, { env: { ...env, ...logins }, pace: PACE, offline: true });
}
