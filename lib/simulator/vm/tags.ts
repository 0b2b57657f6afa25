import { forbid } from "../errors";
import type { Context } from "../model/call";
import type { Cluster } from "../model/cluster";
import { splitList } from "../schema/field";
import { readProperties } from "../schema/property-string";

function policyOf({ options }: Cluster): { mode: string; listed: string[]; registered: string[] } {
  const access = readProperties({}, options["user-tag-access"]);
  return {
    mode: access["user-allow"] ?? "free",
    listed: splitList(access["user-allow-list"] ?? ""),
    registered: splitList(options["registered-tags"] ?? ""),
  };
}

const isPrivileged = ({ caller }: Context): boolean => caller.may("/", "Sys.Modify");

function* tagsInUse(context: Context): Generator<string> {
  const { cluster, caller } = context;
  for (const guests of [cluster.vms, cluster.containers]) {
    for (const { vmid, config } of guests.values()) {
      if (config.tags && (isPrivileged(context) || caller.may(`/vms/${vmid}`, "VM.Audit")))
        yield* splitList(config.tags);
    }
  }
}

/** What `GET /cluster/options` offers the caller. Under `free`, any other unregistered tag is allowed too. */
export function allowedTags(context: Context): string[] {
  const { mode, listed, registered } = policyOf(context.cluster);
  if (isPrivileged(context))
    return [...new Set([...listed, ...registered, ...tagsInUse(context)])].toSorted();
  const offered = [
    ...(mode === "none" ? [] : listed),
    ...(/free|existing/.test(mode) ? tagsInUse(context) : []),
  ];
  return [...new Set(offered)].filter((tag) => !registered.includes(tag)).toSorted();
}

function mayUse(context: Context, tag: string): boolean {
  const { mode, listed, registered } = policyOf(context.cluster);
  if (mode === "none" || registered.includes(tag)) return false;
  if (mode === "free" || listed.includes(tag)) return true;
  if (mode === "list") return false;
  for (const used of tagsInUse(context)) if (used === tag) return true;
  return false;
}

/** Each tag that comes or goes is checked. Those that stay are not. */
export function checkTagChange(context: Context, before = "", after = ""): void {
  if (isPrivileged(context)) return;
  const [old, wanted] = [splitList(before), splitList(after)];
  const refused = [...wanted, ...old].find(
    (tag) => old.includes(tag) !== wanted.includes(tag) && !mayUse(context, tag),
  );
  if (refused) forbid(`/, Sys.Modify for modifying tag '${refused}'`);
}
