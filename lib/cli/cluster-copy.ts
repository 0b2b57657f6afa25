import * as z from "zod";
import { isFirewallKey } from "../kinds/firewall/spec";
import { guestsOf } from "../kinds/guest/spec";
import { type ProxmoxClient, ProxmoxError } from "../proxmox/client";
import { parseNotes } from "../proxmox/codec/notes";
import { type ClusterCopy, copyCluster } from "../simulator/copy/copy";
import type { Source } from "../simulator/copy/reader";
import type { LockStore } from "../slots/lock";
import type { ClusterSpec } from "../spec/cluster";
import { projectFiles, type SecretFiles, standInFiles } from "../spec/secret-files";

/* What the stack adds to a copy of its cluster. The simulator knows neither the client nor our records. */

const FIREWALL_OBJECTS: readonly (string | undefined)[] = ["alias", "ip-set", "security-group"];

/** The plan that removes one looks for its users in every guest's rules. */
function dropsFirewallObject({ owner, resources }: ClusterSpec, lock: LockStore): boolean {
  const declared = new Set(resources.map(({ key }) => key));
  return [...(lock.read(owner)?.resources ?? [])].some(
    ([key, { kind }]) => FIREWALL_OBJECTS.includes(kind) && !declared.has(key),
  );
}

export function copyForRehearsal(
  client: ProxmoxClient,
  specs: readonly ClusterSpec[],
  lock: LockStore,
): Promise<ClusterCopy> {
  const source: Source = {
    get: (path, schema, params) => client.get(path, schema, params),
    refusalIn: (cause) =>
      cause instanceof ProxmoxError && cause.status
        ? { status: cause.status, reason: cause.reason }
        : undefined,
  };
  const wantsAll = specs.some((spec) => dropsFirewallObject(spec, lock));
  const guarded = specs.flatMap((spec) => guestsOf(spec)).filter(({ firewall }) => firewall);
  const keys = new Set(guarded.flatMap(({ key, formerly = key }) => [key, formerly]));
  const adopted = new Set(
    guarded.flatMap(({ adopt, vmid, defaultName, name = defaultName }) =>
      adopt ? (vmid ?? name.toLowerCase()) : [],
    ),
  );
  // Those whose firewall a plan would read.
  return copyCluster(source, (vmid, { description = "", hostname = "", name = hostname }) => {
    if (wantsAll || adopted.has(vmid) || adopted.has(name.toLowerCase())) return true;
    const { record } = parseNotes(description, String(vmid));
    return record !== undefined && (keys.has(record.key) || record.managed.some(isFirewallKey));
  });
}

const withSecretFile = z.object({ props: z.object({ secretFile: z.string() }) });

function tokenIn(files: SecretFiles, path: string): string | undefined {
  try {
    return /^([^\s=]+@[^\s=]+![\w.-]+)=\S+\s*$/.exec(files.read(path) ?? "")?.[1];
  } catch {
    // A plan takes a file that it cannot read for a missing one too.
    return undefined;
  }
}

/** A plan tells of a token whose file is missing. So each that has one gets a stand-in, with its id and no secret. */
export function standInForTokens(specs: readonly ClusterSpec[], projectFolder: string, folder: string): void {
  for (const resource of specs.flatMap(({ resources }) => resources)) {
    const path = withSecretFile.safeParse(resource).data?.props.secretFile;
    const token = path && tokenIn(projectFiles(projectFolder), path);
    if (path && token) standInFiles(folder).write(path, `${token}=not-copied\n`);
  }
}
