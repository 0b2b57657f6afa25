import { fail } from "../errors";
import { vmOf, type VmContext } from "../model/call";
import type { Cluster } from "../model/cluster";
import type { Container } from "../model/state";
import type { Job } from "../model/tasks";
import { volidOf } from "../model/volume-name";
import { makeBase } from "../vm/allocate";
import { assertUnlocked, isRunning, isTemplate } from "../vm/config";
import { mountsOf, printMount } from "./mount";
import { hasFeature } from "./volumes";

/** Renames every mounted volume, even another guest's. Unlike a VM's, each must be able to become a base. */
export function makeTemplate(cluster: Cluster, { node, config }: Container): void {
  const mounts = mountsOf(config);
  for (const [, mount] of mounts) {
    if (!hasFeature(cluster, node, mount, "template"))
      fail(`Template feature is not available for '${mount.file}'`);
  }
  for (const [slot, mount] of mounts) {
    const { store, volume } = cluster.storages.existing(node, mount.file);
    config[slot] = printMount(slot, { ...mount, file: volidOf(makeBase(store, volume)) });
  }
  config.template = "1";
}

/** No lock shows while it works. */
export function templateJob(context: VmContext): Job {
  const container = vmOf(context);
  assertUnlocked(container);
  if (container.snapshots.length > 0) fail("unable to create template, because CT contains snapshots");
  if (isTemplate(container.config)) fail("you can't convert a template to a template");
  if (isRunning(container)) fail("you can't convert a CT to template if the CT is running");
  return { type: "vztemplate", id: context.vmid, finish: () => makeTemplate(context.cluster, container) };
}
