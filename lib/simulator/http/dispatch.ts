import { ApiError, fail, ParameterError, reject, TransportError } from "../errors";
import { Caller } from "../model/caller";
import type { Cluster } from "../model/cluster";
import type { TaskFault } from "../model/tasks";
import { findRoute } from "../routes";
import { Page } from "../routes/route";
import { percentDecode } from "../schema/formats";
import { Params, textOf } from "../schema/params";
import type { ApiRequest } from "./request";

export interface Reply {
  readonly status: number;
  readonly reason: string;
  readonly body: string;
  readonly isJson: boolean;
}

function unauthorized(reason: string): never {
  throw new TransportError(401, reason);
}

const isLogin = ({ method, path }: ApiRequest): boolean => method === "POST" && path === "/access/ticket";

/** A ticket wins over a token. */
function authenticate(cluster: Cluster, request: ApiRequest): Caller {
  if (isLogin(request)) return new Caller(cluster, "");
  const { headers, method } = request;
  // Telmate's provider sends its ticket as `Authorization`, where Proxmox looks if there is no cookie.
  const ticketIn = (header = ""): string | undefined =>
    /(?:^|[;\s])PVEAuthCookie[= ]([^;]+)/.exec(header)?.[1];
  const cookie = ticketIn(headers.cookie) ?? ticketIn(headers.authorization);
  if (cookie) {
    const ticket =
      cluster.logins.verifyTicket(percentDecode(cookie)) ?? unauthorized("Authentication failed!");
    if (method !== "GET" && headers.csrfpreventiontoken !== ticket.csrfToken)
      unauthorized("Permission denied - invalid csrf token");
    return new Caller(cluster, ticket.user);
  }
  const spelled = /^PVEAPIToken[= ](.+)$/.exec(headers.authorization ?? "")?.[1] ?? unauthorized("No ticket");
  const token = cluster.logins.verifyToken(percentDecode(spelled)) ?? unauthorized("Authentication failed!");
  return new Caller(cluster, token.id);
}

/** Any node passes a call on to the one in its path. An upload is the exception: it stays, and goes on by scp. */
async function reachNode(cluster: Cluster, name: string | undefined, isUpload: boolean): Promise<string> {
  if (name === undefined || name === "localhost") return cluster.contactNode;
  const node =
    cluster.nodes.get(name) ??
    fail(
      `hostname lookup '${name}' failed - failed to get address info for: ${name}: Name or service not known`,
    );
  if (isUpload || cluster.isReachable(name)) return name;
  const { deadNodeMs } = cluster.settings;
  const timesOut = deadNodeMs > 0 || (node.crashed && !cluster.unrouted.has(name));
  if (node.crashed) cluster.unrouted.add(name);
  if (deadNodeMs > 0) await cluster.tasks.pause(deadNodeMs);
  throw new TransportError(595, timesOut ? "Connection timed out" : "No route to host");
}

async function execute(cluster: Cluster, request: ApiRequest, fault?: TaskFault): Promise<unknown> {
  const { method, path, upload } = request;
  const caller = authenticate(cluster, request);
  const { route, inPath } = findRoute(method, path);
  const sent = new Map(request.params);

  for (const [name, value] of Object.entries(inPath)) {
    if (textOf(sent.get(name) ?? value) !== value)
      reject(name, "duplicate parameter (already defined in URI) with conflicting values!");
    sent.set(name, value);
  }
  const node = await reachNode(
    cluster,
    route.isLocal ? undefined : inPath.node,
    route.path.endsWith("/upload"),
  );
  const params = new Params(route.params, sent, cluster.release);
  if (method !== "GET" && !isLogin(request) && !cluster.quorate) fail("cluster not ready - no quorum?");
  return route.handle({ cluster, caller, node, params, fault, upload });
}

export function errorReply(cluster: Cluster, error: unknown): Reply {
  // Anything else is a bug in the simulator, and the client's error message is the place where it is seen.
  const failure = error instanceof ApiError ? error : new ApiError(500, `simulator bug: ${String(error)}`);
  const { status } = failure;
  const [reason = ""] = failure.message.split("\n");
  if (failure instanceof TransportError) return { status, reason, body: failure.body, isJson: false };

  const errors = failure instanceof ParameterError ? failure.errors : undefined;
  const message = `${errors ? reason : failure.message}${status === 501 ? "" : "\n"}`;
  const body = { data: null, errors, message: cluster.release === 9 ? message : undefined };
  return { status, reason, body: JSON.stringify(body), isJson: true };
}

export async function dispatch(cluster: Cluster, request: ApiRequest, fault?: TaskFault): Promise<Reply> {
  try {
    const data = await execute(cluster, request, fault);
    const body = JSON.stringify(data instanceof Page ? data : { data: data ?? null });
    return { status: 200, reason: "OK", body, isJson: true };
  } catch (error) {
    return errorReply(cluster, error);
  } finally {
    if (request.method !== "GET") cluster.settings.onChange();
    const owedMs = cluster.storages.locks.collectOwedMs();
    if (owedMs > 0) await cluster.tasks.pause(owedMs);
  }
}
