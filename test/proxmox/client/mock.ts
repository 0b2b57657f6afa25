import { buffer } from "node:stream/consumers";
import { onTestFinished } from "vitest";
import { connectProxmox } from "../../../lib/proxmox/client";
import { serve } from "../../http/server";

export const TOKEN = "iac@pve!ci=0000-token-secret";
export const UPID = "UPID:pve2:000000B1:0003F854:6B2DEDC7:qmclone:100:iac@pve!ci:";

export const DROP = Symbol("drop the connection");
export const refuse = (status, reason = "Refused", body?) => ({ status, reason, body });

/** A client and a server whose `answer` returns `{ data }`, a refusal or DROP. */
export async function mockProxmox(answer, env: Record<string, string> = { PROXMOX_VE_API_TOKEN: TOKEN }) {
  const requests = [];
  const server = await serve(async (incoming, response) => {
    const [path, query] = incoming.url.replace("/api2/json", "").split("?");
    const body = await buffer(incoming);
    const params = Object.fromEntries(new URLSearchParams(query ?? body.toString()));
    const request = {
      method: incoming.method,
      url: incoming.url,
      path,
      params,
      body,
      headers: incoming.headers,
    };
    requests.push(request);
    const reply = await answer(request, requests.length);
    if (reply === DROP) incoming.socket.destroy();
    else if (reply.status) response.writeHead(reply.status, reply.reason).end(JSON.stringify(reply.body));
    else response.end(JSON.stringify(reply));
  });
  const client = connectProxmox({}, { PROXMOX_VE_ENDPOINT: server.url, ...env }, { pace: 0.001 });
  onTestFinished(() => client.close());
  return { client, requests, ...server };
}

export const stopped = (exitstatus = "OK") => ({ data: { status: "stopped", exitstatus } });
export const running = { data: { status: "running" } };
