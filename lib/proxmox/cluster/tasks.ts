import { apiPath, type ProxmoxClient, ProxmoxError } from "../client";
import type { Catalog, Guest } from "./catalog";
import { tasksReply } from "./replies";

const MAKES_A_VM = new Set(["qmcreate", "qmclone", "qmrestore", "vzcreate", "vzclone", "vzrestore"]);
/** Consoles are tasks too, and can stay open for days. */
const CHANGES_A_VM = /^(?:qm|vz|ha|resize|move_volume|imgdel)/;

async function waitForTasks(
  client: ProxmoxClient,
  node: string,
  wanted: (task: { type: string; id?: string }) => boolean,
): Promise<void> {
  const filter = { source: "active", limit: 1000 };
  const tasks = await client.get(apiPath`/nodes/${node}/tasks`, tasksReply, filter);
  await Promise.all(tasks.filter(wanted).map(({ upid }) => waitForEnd(client, upid)));
}

/** In whatever way. */
export async function waitForEnd(client: ProxmoxClient, upid: string): Promise<void> {
  await client.waitForTask(upid).catch((cause: unknown) => {
    if (!(cause instanceof ProxmoxError) || cause.kind === "uncertain") throw cause;
  });
}

export async function waitForVmTasks(client: ProxmoxClient, node: string, vmid: string): Promise<void> {
  await waitForTasks(client, node, ({ type, id }) => id === vmid && CHANGES_A_VM.test(type));
}

/** A clone's task carries the vmid of its source, so there is no telling which stub it belongs to. */
export function waitForCreations(client: ProxmoxClient, node: string): Promise<void> {
  return waitForTasks(client, node, ({ type }) => MAKES_A_VM.has(type));
}

/** Waits for these stubs while their tasks run. One that is still a stub afterwards is one for good. */
export async function waitForStubs(
  client: ProxmoxClient,
  catalog: Catalog,
  stubs: readonly Guest[],
): Promise<void> {
  if (stubs.length === 0) return;
  const nodes = catalog.listing.onlineNodes.filter((node) => stubs.some((stub) => stub.node === node));
  await Promise.all(nodes.map((node) => waitForCreations(client, node)));
  await catalog.refresh();
}
