import { fail } from "../errors";
import type { VmContext } from "../model/call";
import type { Config } from "../model/state";
import type { Job } from "../model/tasks";
import { snapshotOf } from "../vm/config";
import { addUnused } from "../vm/detach";
import { lockedJob } from "../vm/locked-job";
import { removeSnapshot, rollBack, saveSnapshot } from "../vm/snapshot";
import { writeConfig } from "./config";
import { mountsOf, typeOfMount, type Mount } from "./mount";
import { powerOff } from "./power";
import { hasFeature } from "./volumes";

const volumesMountedIn = (config: Config): Mount[] =>
  mountsOf(config).flatMap(([, mount]) => (typeOfMount(mount) === "volume" ? [mount] : []));

export function snapshotJob(context: VmContext, name: string, description?: string): Job {
  const { cluster, node } = context;
  if (name === "current" || name === "vzdump") fail(`unable to use snapshot name '${name}' (reserved name)`);
  return lockedJob(context, "vzsnapshot", "snapshot", (container) => {
    const isPossible = mountsOf(container.config).every(([, mount]) =>
      hasFeature(cluster, node, mount, "snapshot"),
    );
    saveSnapshot(cluster, container, { name, description, isPossible });
    writeConfig(container);
  });
}

/** Each of its volumes that is not mounted becomes unused, even one whose entry had been deleted. */
export function deleteSnapshotJob(context: VmContext, name: string): Job {
  return lockedJob(context, "vzdelsnapshot", "snapshot-delete", (container) => {
    const volumes = volumesMountedIn(snapshotOf(container, name));
    removeSnapshot(container, name);
    for (const { file } of volumes) addUnused(container, file);
    writeConfig(container);
  });
}

export function rollbackJob(context: VmContext, name: string): Job {
  return lockedJob(context, "vzrollback", "rollback", (container) => {
    rollBack(context.cluster, container, name, { disksIn: volumesMountedIn, powerOff });
    writeConfig(container);
  });
}
