import { apiPath, type ProxmoxClient, ProxmoxError } from "../client";
import type { Catalog, Guest } from "./catalog";
import { tasksReply } from "./replies";

const MAKES_A_VM = new Set(["qmcreate", "qmclone", "qmrestore"]);
/** Consoles are tasks too, and can stay open for days. */
const CHANGES_A_VM = /^(?:qm|ha|resize|vzdump|imgdel)/;

/** It holds a vmid, but its task has not finished it, and may never. */
export const isStub = ({ lock }: { readonly lock?: string }): boolean =>
  lock === "create" || lock === "clone";

/** Waits until each has ended, in whatever way. Returns whether there was any. */
async function waitForTasks(
  client: ProxmoxClient,
  node: string,
  wanted: (task: { type: string; id?: string }) => boolean,
): Promise<boolean> {
  const tasks = (
    await client.get(apiPath`/nodes/${node}/tasks`, tasksReply, { source: "active", limit: 1000 })
  ).filter(wanted);
  await Promise.all(
    tasks.map(({ upid }) =>
      client.waitForTask(upid).catch((cause: unknown) => {
        if (!(cause instanceof ProxmoxError) || cause.kind === "uncertain") throw cause;
      }),
    ),
  );
  return tasks.length > 0;
}

export async function waitForVmTasks(client: ProxmoxClient, node: string, vmid: string): Promise<void> {
  await waitForTasks(client, node, ({ type, id }) => id === vmid && CHANGES_A_VM.test(type));
}

/** A clone's task carries the vmid of its source, so there is no telling which stub it belongs to. */
export function waitForCreations(client: ProxmoxClient, node: string): Promise<boolean> {
  return waitForTasks(client, node, ({ type }) => MAKES_A_VM.has(type));
}

/** Waits for these stubs while their tasks run. One that is still a stub afterwards is one for good. */
export async function awaitStubTasks(
  client: ProxmoxClient,
  catalog: Catalog,
  stubs: readonly Guest[],
): Promise<void> {
  const nodes = new Set(
    stubs.map(({ node }) => node).filter((node) => catalog.listing.onlineNodes.includes(node)),
  );
  await Promise.all([...nodes].map((node) => waitForCreations(client, node)));
  await catalog.refresh();
}
