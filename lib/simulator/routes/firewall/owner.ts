import type { Scope } from "../../firewall/references";
import type { FirewallFile } from "../../firewall/state";
import type { Call } from "../../model/call";
import { matching, textUpTo, type Field, type Shape } from "../../schema/field";
import { assertFileUnchanged, digestOfJson, route, type Route } from "../route";

/** Whose firewall a path leads to. */
export type Owner = "cluster" | "vm" | "ct";

export interface FirewallCall extends Call {
  readonly scope: Scope;
  /** The owner's own. A write saves it once the handler has returned. */
  readonly file: FirewallFile;
}

const ROOTS: Readonly<Record<Owner, string>> = {
  cluster: "/cluster/firewall",
  vm: "/nodes/{node}/qemu/{vmid}/firewall",
  ct: "/nodes/{node}/lxc/{vmid}/firewall",
};

export const digest = textUpTo(64);

export const nameUpTo = (maxLength: number): Field => ({
  ...matching(/^[A-Za-z][\w-]+$/),
  minLength: 2,
  maxLength,
});

/** The path is relative to the owner's firewall. No guest has to exist, and neither its kind nor its node matters. */
export function firewallRoute(
  owner: Owner,
  signature: string,
  params: Shape,
  handle: (call: FirewallCall) => unknown,
): Route {
  const isRead = signature.startsWith("GET");
  const made = route(signature.replace(" ", ` ${ROOTS[owner]}`), params, (call) => {
    const vmid = call.params.number("vmid");
    if (vmid === undefined) call.caller.needs("/", isRead ? "Sys.Audit" : "Sys.Modify");
    else call.caller.needs(`/vms/${vmid}`, isRead ? "VM.Audit" : "VM.Config.Network");
    const scope = call.cluster.firewall.read(vmid);
    const file = scope.guest ?? scope.cluster;
    const answer = handle({ ...call, scope, file });
    if (isRead) return answer;
    call.cluster.firewall.write(file, vmid);
    return undefined;
  });
  return { ...made, isLocal: !signature.endsWith("/options") };
}

/** Each list has its own, which follows its contents alone. `errors` do not count. */
function digestOf(rows: readonly object[]): string {
  const fields = rows.flatMap((row) =>
    Object.entries(row)
      .filter(([key, value]) => key !== "errors" && value !== undefined)
      .toSorted(([a], [b]) => (a < b ? -1 : 1)),
  );
  return digestOfJson(fields);
}

export function withDigest<Row extends object>(rows: readonly Row[]): (Row & { digest: string })[] {
  const whole = digestOf(rows);
  return rows.map((row) => ({ ...row, digest: whole }));
}

export function assertUnchanged(call: Call, rows: readonly object[]): void {
  if (call.params.get("digest")) assertFileUnchanged(call, digestOf(rows));
}
