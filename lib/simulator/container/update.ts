import { fail, ParameterError } from "../errors";
import { vmOf, type VmContext } from "../model/call";
import { freshVm, type Cluster } from "../model/cluster";
import type { Config, Container } from "../model/state";
import { splitVolid } from "../model/volume-name";
import { DEVICE, STORED_CONTAINER_OPTIONS } from "../schema/container-options";
import { familyOf } from "../schema/drive-options";
import { fieldOf, splitList } from "../schema/field";
import { readProperties } from "../schema/property-string";
import { assertNotModified, assertUnlocked, assertUnprotected, isRunning } from "../vm/config";
import { isNicSlot } from "../vm/nic";
import { MAX_CPU_UNITS, normalizeTags } from "../vm/normalize";
import { dropIdlePending, sortedEntries, type Failures } from "../vm/pending";
import { checkReplicable } from "../vm/replication";
import { checkConflicts, type UpdateRequest } from "../vm/update";
import { checkLxcConfig, draftOf, writeConfig } from "./config";
import { isMountSlot, parseMount, typeOfMount } from "./mount";
import { checkMtu, parseNic } from "./nic";
import { PendingChanges } from "./pending";
import { checkChanges } from "./permissions";

function checkRemoval(draft: Container, key: string): void {
  if (["memory", "rootfs", "ostype"].includes(key)) fail(`unable to delete required option '${key}'`);
  if (["mp", "unused"].includes(familyOf(key)))
    assertUnprotected(draft, `can't remove CT ${draft.vmid} drive '${key}'`);
  if (key === "unprivileged") fail(`unable to delete read-only option: '${key}'`);
}

/** Protection refuses even a new mount point. */
function checkMount({ storages }: Cluster, draft: Container, slot: string, value: string): void {
  assertUnprotected(draft, `can't update CT ${draft.vmid} drive '${slot}'`);
  const mount = parseMount(value);
  if (typeOfMount(mount) !== "volume") return;
  const { storage } = splitVolid(mount.file) ?? fail(`unable to parse volume ID '${mount.file}'`);
  if (!storages.get(storage).content.includes("rootdir"))
    fail(`storage '${storage}' does not allow content type 'rootdir' (Container)`);
}

function checkNic(cluster: Cluster, { node }: Container, slot: string, value: string): void {
  const nic = parseNic(value);
  if (nic.mtu) checkMtu(cluster.node(node), slot, nic);
  if (nic["host-managed"] === "1" && nic.ip6 === "auto" && nic.link_down !== "1")
    fail(`${slot}: SLAAC is not supported for host-managed network configuration.`);
}

function checkValue(cluster: Cluster, draft: Container, key: string, value: string): void {
  if (key === "unprivileged") fail(`unable to modify read-only option: '${key}'`);
  if (isMountSlot(key)) checkMount(cluster, draft, key, value);
  if (isNicSlot(key)) checkNic(cluster, draft, key, value);
  if (familyOf(key) === "dev" && !readProperties(DEVICE, value).path) fail("Path has to be defined");
  if (key !== "hookscript") return;
  const script = cluster.storages.locate(draft.node, value);
  if (script?.content !== "snippets") fail(`'${value}' is not in the snippets directory`);
  if (!script.volume) fail(`script '${value}' does not exist`);
}

/** As it will read back, where an empty value is a space. */
function spelled(cluster: Cluster, key: string, value: string): string {
  if (key === "description") return value;
  if (key === "tags") return normalizeTags(cluster, value) || " ";
  if (key === "nameserver" || key === "searchdomain") return splitList(value).join(" ") || " ";
  if (key === "cpuunits") return String(Math.min(Math.max(Number(value), 1), MAX_CPU_UNITS));
  if (value.includes("\n")) fail(`detected invalid newline inside property '${key}'`);
  return fieldOf(STORED_CONTAINER_OPTIONS, key)?.type === "integer"
    ? String(Number(value))
    : value.trim() || " ";
}

/** Stages the changes in the draft, and applies those that the container's state allows. */
export function changeDraft(
  cluster: Cluster,
  container: Container,
  draft: Container,
  { set, remove, revert = [] }: UpdateRequest,
): Failures {
  for (const key of revert) {
    delete draft.pending[key];
    delete draft.deletions[key];
  }
  const removed = remove.filter((key) => key in draft.config || key in draft.pending);
  for (const key of removed) {
    checkRemoval(draft, key);
    draft.deletions[key] = false;
  }
  for (const [key, value] of sortedEntries(set)) {
    checkValue(cluster, draft, key, value);
    draft.pending[key] = spelled(cluster, key, value);
    delete draft.deletions[key];
  }
  dropIdlePending(draft);

  const touched = new Set([...removed, ...Object.keys(set)]);
  const changes = new PendingChanges(cluster, container, draft);
  return isRunning(draft) ? changes.hotplug(touched) : changes.apply(touched);
}

/** The config of a container that does not exist yet, from the options that are not about volumes. */
export function newConfig(context: VmContext, set: Config): Config {
  const { cluster, node, vmid } = context;
  const draft: Container = { vmid, node, type: "lxc", ...freshVm({}), startCount: 0 };
  changeDraft(cluster, draft, draft, { set, remove: [] });
  return draft.config;
}

/** Unlike a VM's, a failed update writes no config. It keeps what it has done to volumes. */
export function updateContainer(context: VmContext, request: UpdateRequest): void {
  const { cluster } = context;
  const { set, remove, revert = [], digest } = request;
  const container = vmOf(context);
  assertUnlocked(container);
  assertNotModified(container, digest);
  checkChanges(context, container.config, {}, [...remove, ...revert]);
  checkConflicts(request, STORED_CONTAINER_OPTIONS);
  checkChanges(context, container.config, set);
  checkReplicable(cluster, container, set);

  const draft = draftOf(container);
  const failures = changeDraft(cluster, container, draft, request);
  if (Object.keys(failures).length > 0) throw new ParameterError(failures);
  writeConfig(container, draft);
  checkLxcConfig(cluster, container);
}
