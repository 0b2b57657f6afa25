import type { IncomingMessage } from "node:http";
import { pipeline } from "node:stream/promises";
import { Busboy } from "@fastify/busboy";
import { messageOf } from "../../spec/diagnostic";
import { TransportError } from "../errors";
import { CHECKSUM_ALGORITHMS, receiveFile, type ReceivedFile } from "../model/received-file";

/** Proxmox reads the parts in this order, and no other. */
const PART_ORDER = ["content", "checksum-algorithm", "checksum", "filename"];

export async function readUpload(
  message: IncomingMessage,
  contentType: string,
): Promise<{ params: Map<string, string>; upload: ReceivedFile }> {
  const params = new Map<string, string>();
  let file: Promise<ReceivedFile | undefined> | undefined;
  try {
    const parser = new Busboy({ headers: { "content-type": contentType }, limits: { files: 1 } });
    parser.on("field", (name, value) => params.set(name, value));
    parser.on("file", (name, stream, filename) => {
      params.set(name, filename);
      const algorithm = CHECKSUM_ALGORITHMS.find((known) => known === params.get("checksum-algorithm"));
      // A broken stream also fails the pipeline, which reports it.
      file = receiveFile(stream, algorithm).catch(() => undefined);
    });
    await pipeline(message, parser);
  } catch (error) {
    throw new TransportError(501, `upload failed: ${messageOf(error)}`);
  }

  const upload = await file;
  const expected = PART_ORDER.filter((name) => params.has(name));
  if ([...params.keys()].join() === "content,checksum,checksum-algorithm,filename")
    throw new TransportError(400, "Bad Request");
  if (!upload || [...params.keys()].join() !== expected.join()) {
    throw new TransportError(501, `upload failed: expected parts in the order ${PART_ORDER.join(", ")}`);
  }
  return { params, upload };
}
