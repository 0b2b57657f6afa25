import type { Change } from "../../plan/step";
import { apiPath, ProxmoxError } from "../client";
import { poolsReply } from "../read/replies";
import type { Session } from "../session";
import { spreadSeed } from "./seed";
import type { VmWork } from "./work";

/* Pools and HA, which have calls of their own and no digest. */

export async function poolExists({ client }: Session, pool: string): Promise<boolean> {
  return (await client.get("/pools", poolsReply)).some(({ poolid }) => poolid === pool);
}

/** A pool is made when a VM first needs it, and is never removed. */
export async function ensurePool(session: Session, poolid: string): Promise<void> {
  if (await poolExists(session, poolid)) return;
  await session.client.write("POST", "/pools", { poolid }).catch((cause: unknown) => {
    if (!(cause instanceof ProxmoxError && cause.reason.includes("already exists"))) throw cause;
  });
}

export async function setPool({ session, live }: VmWork, { before, after }: Change): Promise<void> {
  if (after !== undefined) await ensurePool(session, after);
  const change =
    after === undefined
      ? { poolid: before, delete: true }
      : { poolid: after, "allow-move": before === undefined ? undefined : true };
  await session.client.write("PUT", "/pools", { ...change, vms: live.id });
  await session.catalog.refresh();
}

export async function setHighAvailability(work: VmWork, changes: readonly Change[]): Promise<void> {
  const {
    live,
    session: { client },
  } = work;
  const sid = `vm:${live.id}`;
  const path = apiPath`/cluster/ha/resources/${sid}`;
  const membership = changes.find(({ key }) => key === "ha");
  const options = changes
    .filter((change) => change !== membership)
    .map(({ key, after }) => [key.slice("ha.".length), after] as const);

  if (membership && membership.after === undefined) {
    await client.write("DELETE", path);
  } else if (membership) {
    await spreadSeed(work);
    // HA brings the VM to this state, so it must be the one that the VM is in.
    await client.write("POST", "/cluster/ha/resources", {
      ...Object.fromEntries(options),
      sid,
      state: live.running ? "started" : "stopped",
    });
  } else {
    const deleted = options.filter(([, value]) => value === undefined).map(([key]) => key);
    await client.write("PUT", path, {
      ...Object.fromEntries(options),
      delete: deleted.join(",") || undefined,
    });
  }
}
