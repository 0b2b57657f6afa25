import type { IncomingHttpHeaders, IncomingMessage } from "node:http";
import { buffer } from "node:stream/consumers";
import { z } from "zod";
import { TransportError } from "../errors";
import type { ReceivedFile } from "../model/received-file";
import type { Release } from "../schema/field";
import { percentDecode } from "../schema/formats";
import type { RawParams } from "../schema/params";
import { KIB } from "../schema/size";
import { readUpload } from "./upload";

export interface ApiRequest {
  readonly method: string;
  /** After `/api2/json`, still percent-encoded. */
  readonly path: string;
  readonly headers: IncomingHttpHeaders;
  readonly params: RawParams;
  readonly upload?: ReceivedFile;
}

const API_ROOT = "/api2/json";
const MAX_BODY_BYTES = { 8: 64 * KIB, 9: 512 * KIB };

const jsonObject = z.record(z.string(), z.unknown());

function notImplemented(message: string, body = message): never {
  throw new TransportError(501, message, body);
}

/** Proxmox splits on `;` as well as `&`. */
function decodeForm(form: string): Map<string, unknown> {
  const params = new Map<string, unknown>();
  for (const pair of form.split(/[&;]/).filter(Boolean)) {
    const [name = "", value = ""] = pair.split("=").map((part) => percentDecode(part.replaceAll("+", " ")));
    params.set(name, params.has(name) ? [params.get(name), value].flat() : value);
  }
  return params;
}

function decodeJson(body: string): RawParams {
  try {
    return new Map(Object.entries(jsonObject.parse(JSON.parse(body))));
  } catch {
    throw new TransportError(500, "malformed JSON string");
  }
}

async function readBody(
  message: IncomingMessage,
  release: Release,
): Promise<Pick<ApiRequest, "params" | "upload">> {
  const { method, headers } = message;
  const length = Number(headers["content-length"] ?? 0);
  const type = headers["content-type"] ?? "";
  if (headers["transfer-encoding"]) notImplemented("chunked transfer encoding not supported");
  if (length === 0) return { params: new Map() };
  if (method === "GET" || method === "DELETE") notImplemented(`Unexpected content for method '${method}'`);
  if (type.startsWith("multipart/form-data")) return readUpload(message, type);
  if (length > MAX_BODY_BYTES[release]) notImplemented("for data too large");

  const body = (await buffer(message)).toString();
  return { params: type.startsWith("application/json") ? decodeJson(body) : decodeForm(body) };
}

export async function readRequest(message: IncomingMessage, release: Release): Promise<ApiRequest> {
  const { method = "", url = "", headers } = message;
  if (!["GET", "POST", "PUT", "DELETE"].includes(method))
    notImplemented(`method '${method}' not available`, "");
  const [, target = "", query = ""] = /^([^?]*)\??(.*)$/.exec(url) ?? [];
  if (!target.startsWith(`${API_ROOT}/`)) throw new TransportError(500, `no such file '${target}'`);

  const { params, upload } = await readBody(message, release);
  return {
    method,
    path: target.slice(API_ROOT.length),
    headers,
    upload,
    params: new Map([...params, ...decodeForm(query)]),
  };
}
