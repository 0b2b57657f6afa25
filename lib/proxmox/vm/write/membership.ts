import type { ObservedVm } from "../../../kinds/guest/observed";
import type { Change } from "../../../kinds/guest/step";
import { apiPath } from "../../client";
import { ProxmoxError } from "../../client/errors";
import { says } from "../../cluster/failures";
import { sidOf } from "../../cluster/guest-type";
import { poolsReply } from "../../cluster/replies";
import type { DriverContext } from "../context";
import type { VmEditor } from "./editor";
import { spreadSeed } from "./seed";

/* Pools and HA, which have calls of their own and no digest. */

/** The state in which HA keeps a resource, but leaves its VM alone. */
export const HA_IGNORED = "ignored";

export const haResourcePath = (live: ObservedVm): string => apiPath`/cluster/ha/resources/${sidOf(live)}`;

/** `a`, `a/b` and `a/b/c`, less those above one that exists. A login may see a pool and not its parent. */
export function poolsToMake(pool: string, existing: readonly string[]): string[] {
  const levels = pool.split("/").map((_, index, all) => all.slice(0, index + 1).join("/"));
  return levels.slice(levels.findLastIndex((each) => existing.includes(each)) + 1);
}

/** A pool is made when a VM first needs it, and is never removed. */
export async function ensurePool({ client }: Pick<DriverContext, "client">, pool: string): Promise<void> {
  const existing = (await client.get("/pools", poolsReply)).map(({ poolid }) => poolid);
  for (const poolid of poolsToMake(pool, existing)) {
    await client.write("POST", "/pools", { poolid }).catch((cause: unknown) => {
      if (!says(cause, /already exists/)) throw cause;
    });
  }
}

export async function setPool({ context, live }: VmEditor, { before, after }: Change): Promise<void> {
  if (after !== undefined) await ensurePool(context, after);
  const change =
    after === undefined
      ? { poolid: before, delete: true }
      : { poolid: after, "allow-move": before === undefined ? undefined : true };
  await context.client.write("PUT", "/pools", { ...change, vms: live.id }).catch((cause: unknown) => {
    // The list of guests was read before a task that put it there had ended.
    if (after === undefined || !says(cause, /is already a pool member/)) throw cause;
  });
  await context.catalog.refresh();
}

export async function setHighAvailability(editor: VmEditor, changes: readonly Change[]): Promise<void> {
  const { live, context } = editor;
  const membership = changes.find(({ key }) => key === "ha");
  if (membership && membership.after === undefined) {
    // Version 9 would also edit or delete others' rules. Version 8 has none, and does not know the parameter.
    await context.client.leaveHa(sidOf(live), { purge: false }).catch((cause: unknown) => {
      if (!(cause instanceof ProxmoxError) || cause.status !== 400) throw cause;
      return context.client.leaveHa(sidOf(live));
    });
    return;
  }
  const options = changes
    .filter((change) => change !== membership)
    .map(({ key, after }) => [key.slice("ha.".length), after] as const);
  const deleted = options.filter(([, value]) => value === undefined).map(([key]) => key);
  // HA brings the VM to this state, so it must be the one that the VM is in.
  const state = membership && (live.running ? "started" : "stopped");
  const params = { ...Object.fromEntries(options), state };

  if (membership) await spreadSeed(editor);
  if (membership && membership.before === undefined)
    await context.client.write("POST", "/cluster/ha/resources", { ...params, sid: sidOf(live) });
  else
    await context.client.write("PUT", haResourcePath(live), {
      ...params,
      delete: deleted.join(",") || undefined,
    });
}
