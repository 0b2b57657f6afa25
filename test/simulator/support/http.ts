import { request as httpRequest } from "node:http";
import { request as httpsRequest } from "node:https";
import { text } from "node:stream/consumers";
import type { Simulator } from "../../../lib/simulator";

// oxlint-disable-next-line typescript/no-explicit-any -- The tests assert an answer's shape themselves.
export type Json = any;

export interface RawRequest {
  method: string;
  path: string;
  headers?: Record<string, string>;
  body?: string | Buffer;
}

/** Sends exactly what it is given, which `fetch` would not: a body on a GET, for one. */
export function send(simulator: Simulator, { method, path, headers, body }: RawRequest) {
  const request = simulator.certificate ? httpsRequest : httpRequest;
  const options = {
    method,
    ca: simulator.certificate?.pem,
    headers: { ...headers, "Content-Length": Buffer.byteLength(body ?? "") },
  };
  return new Promise<{ status: number; reason: string; body: Json }>((resolve, reject) => {
    request(`${simulator.endpoint}/api2/json${path}`, options, (response) => {
      const isJson = response.headers["content-type"]?.startsWith("application/json");
      text(response).then(
        (answer) =>
          resolve({
            status: response.statusCode ?? 0,
            reason: response.statusMessage ?? "",
            body: isJson ? JSON.parse(answer) : answer,
          }),
        reject,
      );
    })
      .on("error", reject)
      .end(body);
  });
}

export function encode(method: string, path: string, params: object, encoding?: string): RawRequest {
  if (encoding === "json")
    return { method, path, headers: { "Content-Type": "application/json" }, body: JSON.stringify(params) };
  const pairs = Object.entries(params).flatMap(([name, value]) =>
    [value].flat().map((item): [string, string] => [name, String(item)]),
  );
  const form = new URLSearchParams(pairs).toString();
  const inQuery = encoding ? encoding === "query" : method === "GET" || method === "DELETE";
  if (inQuery) return { method, path: form ? `${path}?${form}` : path };
  return { method, path, headers: { "Content-Type": "application/x-www-form-urlencoded" }, body: form };
}

export async function encodeUpload(
  path: string,
  fields: Record<string, string>,
  filename: string,
  bytes: Buffer,
): Promise<RawRequest> {
  const form = new FormData();
  for (const [name, value] of Object.entries(fields)) form.append(name, value);
  form.append("filename", new Blob([bytes]), filename);
  const encoded = new Response(form);
  const headers = { "Content-Type": encoded.headers.get("content-type") ?? "" };
  return { method: "POST", path, headers, body: Buffer.from(await encoded.arrayBuffer()) };
}

export const tokenHeader = (token: string) => ({ Authorization: `PVEAPIToken=${token}` });

export const taskPath = (upid: string) => `/nodes/${upid.split(":")[1]}/tasks/${encodeURIComponent(upid)}`;
