import { fail, forbid } from "../errors";
import type { VmContext } from "../model/call";
import type { Config } from "../model/state";
import { FEATURES } from "../schema/container-options";
import { familyOf } from "../schema/drive-options";
import { readProperties } from "../schema/property-string";
import { newDiskRequest } from "../vm/drive";
import { sortedEntries } from "../vm/pending";
import { checkBridge, checkVolumeAccess, needsOnVm, type PooledContext } from "../vm/permissions";
import { checkTagChange } from "../vm/tags";
import { isMountSlot, parseMount, typeOfMount } from "./mount";

/** Any other key counts as an option, even `unusedN`, whose removal erases a volume. */
const PRIVILEGES: [RegExp, string][] = [
  [/^(cores|cpulimit|cpuunits)$/, "VM.Config.CPU"],
  [/^(memory|swap)$/, "VM.Config.Memory"],
  [/^(rootfs|mp\d+)$/, "VM.Config.Disk"],
  [/^(net\d+|hostname|nameserver|searchdomain)$/, "VM.Config.Network"],
];

const onlyRoot = (what: string): never => forbid(`${what} is only allowed for root@pam`);

/** A container's own volumes need no right on their storage. */
export function checkVolumeOfType(
  context: VmContext,
  volid: string,
  type: "rootdir" | "vztmpl" | "backup",
): void {
  const location = context.cluster.storages.locate(context.node, volid);
  if (location && location.content !== (type === "rootdir" ? "images" : type))
    fail(`unable to use volume ${volid} - content type needs to be '${type}'`);
  if (location?.owner !== context.vmid) checkVolumeAccess(context, volid);
}

function checkMount(context: VmContext, value: string): void {
  const mount = parseMount(value);
  if (typeOfMount(mount) !== "volume") onlyRoot(`mount point type ${typeOfMount(mount)}`);
  const request = newDiskRequest(mount);
  if (request) context.caller.needs(`/storage/${request.storage}`, "Datastore.AllocateSpace");
  else checkVolumeOfType(context, mount.file, "rootdir");
}

/** A flag that is absent differs from one that is 0. */
function checkFeatures(context: PooledContext, config: Config, value: string | undefined): void {
  if (config.unprivileged !== "1") onlyRoot("changing feature flags for privileged container");
  const before = readProperties(FEATURES, config.features);
  const after = readProperties(FEATURES, value);
  const changed = Object.keys({ ...before, ...after }).filter((name) => before[name] !== after[name]);
  if (changed.some((name) => name !== "nesting")) onlyRoot("changing feature flags (except nesting)");
  if (changed.length > 0) needsOnVm(context, "VM.Allocate");
}

/** Without `value` the key is being removed. */
function checkKey(context: PooledContext, config: Config, key: string, value?: string): void {
  if (familyOf(key) === "dev") onlyRoot("configuring device passthrough");
  if (key === "hookscript") onlyRoot("changing the hookscript");
  if (key === "features") return checkFeatures(context, config, value);
  if (key === "tags") {
    // On the guest's path alone, where a token that only has the pool holds nothing before the create.
    context.caller.needs(`/vms/${context.vmid}`, "VM.Config.Options");
    return checkTagChange(context, config.tags, value);
  }
  needsOnVm(context, PRIVILEGES.find(([keys]) => keys.test(key))?.[1] ?? "VM.Config.Options");
  if (isMountSlot(key) && value !== undefined) checkMount(context, value);
  if (familyOf(key) !== "net") return;
  for (const nic of [config[key], value]) if (nic) checkBridge(context, nic);
}

/** `config` is what the container has now. */
export function checkChanges(
  context: PooledContext,
  config: Config,
  set: Config,
  removed: readonly string[] = [],
): void {
  if (context.caller.isRoot) return;
  for (const key of removed) checkKey(context, config, key);
  for (const [key, value] of sortedEntries(set)) checkKey(context, config, key, value);
}
