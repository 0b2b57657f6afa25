import { fail, ParameterError } from "../errors";
import { vmJob, vmOf, type VmCall } from "../model/call";
import type { Cluster } from "../model/cluster";
import type { Container } from "../model/state";
import type { Found } from "../model/storages";
import type { Job, Log } from "../model/tasks";
import { parseSize } from "../schema/size";
import { assertNotModified, assertUnlocked, isRunning } from "../vm/config";
import { mountedFrom, mountsOf, parseMount, printMount, type Mount } from "./mount";
import { isMountable } from "./volumes";

/** Proxmox parses an empty slot as an empty value, and passes its complaint on. */
export function mountAt({ config }: Container, slot: string): Mount {
  const value = config[slot];
  if (value !== undefined) return parseMount(value);
  const missing = "property is missing and it is not optional";
  throw new ParameterError(
    { volume: missing, ...(slot !== "rootfs" && { mp: missing }) },
    500,
    "format error",
  );
}

function isUsedByAnother(cluster: Cluster, owner: Container, { volume }: Found): boolean {
  const uses = ({ node, config }: Container): boolean =>
    mountsOf(config).some(([, { file }]) => cluster.storages.locate(node, file)?.volume === volume);
  return [...cluster.containers.values()].some((other) => other !== owner && isRunning(other) && uses(other));
}

/** A file system that cannot be grown shows only in the log, and not even as a warning. */
function growFileSystem(cluster: Cluster, container: Container, found: Found, log: Log): void {
  const isBusy = !isRunning(container) && isUsedByAnother(cluster, container, found);
  if (isMountable(found) && !isBusy && cluster.guests.of(container.vmid).growsFileSystems) return;
  const command = `${isRunning(container) ? "resize2fs" : "e2fsck -f -y"} ${found.store.pathOf(found.name)}`;
  log(`Failed to update the container's filesystem: command '${command}' failed: exit code 8`);
}

/** Makes the checks, and returns the work. `size` is absolute, or starts with `+`. */
export function planResize(
  cluster: Cluster,
  container: Container,
  slot: string,
  size: string,
): (log: Log) => void {
  const { node, vmid } = container;
  const mount = mountAt(container, slot);
  const { owner } =
    cluster.storages.locate(node, mount.file) ?? fail(`unable to parse volume ID '${mount.file}'`);
  if (owner !== vmid)
    fail(
      `can't resize mount point owned by another container (${owner}) at /usr/share/perl5/PVE/API2/LXC.pm line 2386.`,
    );
  const found = cluster.storages.existing(node, mount.file);
  const { store, volume, format } = found;
  const wanted = (size.startsWith("+") ? volume.size : 0) + (parseSize(size.replace("+", "")) ?? 0);
  if (wanted < volume.size) fail("unable to shrink disk size");
  if (wanted === volume.size) fail("disk is already at specified size");

  return (log) => {
    if (format === "subvol" && store.plugin.holdsFiles) fail("can't resize this image format");
    store.resize(volume, wanted);
    container.config[slot] = printMount(slot, mountedFrom(mount, volume, wanted));
    if (format === "raw") growFileSystem(cluster, container, found, log);
  };
}

/** Unlike a VM's, it makes its checks before the task as well. */
export function resizeJob(call: VmCall): Job {
  const { cluster, caller, node, params } = call;
  const slot = params.text("disk");
  function plan(): (log: Log) => void {
    const container = vmOf(call);
    assertUnlocked(container);
    // Proxmox takes the parameter `disk` for a key of the config, and so for an option.
    caller.needs(`/vms/${call.vmid}`, "VM.Config.Options");
    assertNotModified(container, params.get("digest"));
    const storage = cluster.storages.locate(node, mountAt(container, slot).file)?.store.storage;
    if (storage) caller.needs(`/storage/${storage.id}`, "Datastore.AllocateSpace");
    return planResize(cluster, container, slot, params.text("size"));
  }
  plan();
  return vmJob(call, "resize", (log) => plan()(log));
}
