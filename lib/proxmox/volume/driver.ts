import { PlatformError } from "../../engine/faults";
import type { KindDriver } from "../../engine/driver";
import type { VolumeTypes } from "../../kinds/volume/model";
import { waitForVmTasks } from "../cluster/tasks";
import type { ProxmoxConnection } from "../connection";
import { openContext } from "../vm/context";
import { readHolder } from "./holder";
import { HolderSearch, observeVolumes } from "./observe";
import type { VolumeWriter } from "./writer";

export function driveVolumes(connection: ProxmoxConnection): KindDriver<VolumeTypes> {
  const context = openContext(connection);
  let search = new HolderSearch(context);
  let writer: Promise<VolumeWriter> | undefined;
  /** By id: the node of each holder for which a call failed in a way that may have left a task running. */
  const busy = new Map<string, string>();
  return {
    observe: (wanted) => {
      search = new HolderSearch(context);
      writer = undefined;
      return observeVolumes(context, search, wanted);
    },
    check: async (plans) => (await import("./check")).checkVolumes(context, plans),
    read: async (id) => {
      const node = busy.get(id);
      if (node !== undefined) await waitForVmTasks(context.client, node, id);
      busy.delete(id);
      return readHolder(context, id);
    },
    perform: async (round, live) => {
      writer ??= import("./writer").then(({ VolumeWriter }) => new VolumeWriter(context, search));
      return (await writer).perform(round, live).catch((cause: unknown) => {
        if (live && cause instanceof PlatformError && cause.kind !== "failed") busy.set(live.id, live.node);
        throw cause;
      });
    },
    supervise: ({ task }, run) =>
      run.converge(task.goal === "declared" ? { ...task, revision: run.revision } : task),
    output: (_spec, { id, held, record }) =>
      Promise.resolve({
        volume: held?.volume,
        storage: held?.storage,
        node: held?.isShared ? undefined : held?.node,
        sizeBytes: held?.sizeBytes,
        serial: record.serial,
        holder: Number(id),
      }),
  };
}
