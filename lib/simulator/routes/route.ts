import { createHash } from "node:crypto";
import { fail } from "../errors";
import { startTask, type Call, type VmCall } from "../model/call";
import type { Vm } from "../model/state";
import type { Job } from "../model/tasks";
import { text, type Shape } from "../schema/field";
import * as formats from "../schema/formats";

export interface Route {
  readonly method: string;
  /** With `{name}` for a parameter, or `{name*}` for one that takes the rest of the path. */
  readonly path: string;
  /** Those in the path included. */
  readonly params: Shape;
  /** Answered by the node contacted, whichever one the path names. */
  readonly isLocal?: boolean;
  /** Returns the answer's `data`. */
  handle(call: Call): unknown;
}

/** An answer with a `total` beside its `data`. */
export class Page {
  readonly data: readonly unknown[];
  readonly total: number;

  constructor(rows: readonly unknown[], { params }: Call) {
    const start = params.number("start") ?? 0;
    const limit = params.number("limit") ?? 50;
    this.data = rows.slice(start, limit === 0 ? undefined : start + limit);
    this.total = rows.length;
  }
}

const PATH_PARAMS: Shape = { node: formats.nodeName, vmid: formats.vmid, storage: formats.storageId };

/** `signature` is a method and a path, such as `GET /nodes/{node}/qemu`. */
export function route(signature: string, params: Shape, handle: Route["handle"]): Route {
  const [method = "", path = ""] = signature.split(" ");
  const inPath = [...path.matchAll(/\{(\w+)\*?\}/g)].map(
    ([, name = ""]) => [name, PATH_PARAMS[name] ?? text] as const,
  );
  return { method, path, params: { ...Object.fromEntries(inPath), ...params }, handle };
}

type GuestRoute<Answer> = (
  signature: string,
  privileges: readonly string[],
  params: Shape,
  handle: (call: VmCall) => Answer,
) => Route;

/** Calls on one guest, for which the caller needs any one of `privileges`. Their paths are relative to the guest's. */
function routesOn(type: Vm["type"]): GuestRoute<unknown> {
  return (signature, privileges, params, handle) => {
    const absolute = signature.replace(" ", ` /nodes/{node}/${type ?? "qemu"}/{vmid}`).replace(/\/$/, "");
    return route(absolute, params, (call) => {
      const vmid = Number(call.params.text("vmid"));
      if (privileges.length > 0) call.caller.needs(`/vms/${vmid}`, ...privileges);
      return handle({ ...call, vmid, type });
    });
  };
}

/** Calls that start a task, and answer with its id. */
function asTasks(guestRoute: GuestRoute<unknown>): GuestRoute<Job> {
  return (signature, privileges, params, jobFor) =>
    guestRoute(signature, privileges, params, (call) => startTask(call, jobFor(call)));
}

export const vmRoute = routesOn(undefined);
export const vmTaskRoute = asTasks(vmRoute);
export const containerRoute = routesOn("lxc");
export const containerTaskRoute = asTasks(containerRoute);

export const digestOfJson = (value: unknown): string =>
  createHash("sha1").update(JSON.stringify(value)).digest("hex");

export function assertFileUnchanged({ params }: Call, digest: string): void {
  if (!params.selects("digest", digest))
    fail("detected modified configuration - file changed by other user? Try again.");
}

/** The VMs, or the containers, that the caller may see. */
export function visibleGuests({ caller }: Call, guests: Map<number, Vm>): Vm[] {
  return [...guests.values()].filter(({ vmid }) => caller.may(`/vms/${vmid}`, "VM.Audit"));
}
