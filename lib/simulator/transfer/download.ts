import type { IncomingMessage } from "node:http";
import { posix } from "node:path";
import { createGunzip } from "node:zlib";
import { messageOf } from "../../spec/diagnostic";
import { fail } from "../errors";
import { fetchIfLoopback } from "../http/loopback-fetch";
import { receiveFile, type ReceivedFile } from "../model/received-file";
import { noLog, type Job, type Log } from "../model/tasks";
import { extensionOf } from "../model/volume-name";
import { MIB } from "../schema/size";
import { keep, verifyChecksum, type Destination } from "./destination";

export interface Source {
  readonly url: string;
  readonly trustsAnyCertificate?: boolean;
  readonly compression?: string;
}

/** The size of a file on another machine, which is never contacted. */
export const PRETENDED_BYTES = 64 * MIB;

/** The exit codes of wget. The reason itself is only in the task's log. */
const NETWORK_FAILURE = 4;
const CERTIFICATE_FAILURE = 5;
const SERVER_FAILURE = 8;

export function fetchSource(
  { url, trustsAnyCertificate }: Source,
  method: string,
  signal?: AbortSignal,
): Promise<IncomingMessage | undefined> {
  return fetchIfLoopback(url, { method, rejectUnauthorized: !trustsAnyCertificate, signal });
}

/** A file that is everything the caller expects. */
function pretendedFile({ name, checksum }: Destination): ReceivedFile {
  const extension = extensionOf(name);
  return {
    fileSize: PRETENDED_BYTES,
    size: PRETENDED_BYTES,
    format: extension === "qcow2" || extension === "vmdk" ? extension : "raw",
    checksums: checksum ? { [checksum.algorithm]: checksum.value } : {},
  };
}

/** The checksum is that of what was sent. Only gzip is really unpacked. */
async function receive(
  response: IncomingMessage,
  destination: Destination,
  { compression }: Source,
): Promise<{ sent: ReceivedFile; unpacked?: ReceivedFile }> {
  const algorithm = destination.checksum?.algorithm;
  if (compression !== "gz") return { sent: await receiveFile(response, algorithm) };
  const gunzip = createGunzip();
  const unpacking = receiveFile(gunzip, algorithm).catch(() => undefined);
  async function* passingOn(): AsyncGenerator<Uint8Array> {
    try {
      for await (const chunk of response as AsyncIterable<Uint8Array>) {
        gunzip.write(chunk);
        yield chunk;
      }
    } finally {
      gunzip.end();
    }
  }
  return { sent: await receiveFile(passingOn(), algorithm), unpacked: await unpacking };
}

async function download(
  destination: Destination,
  source: Source,
  signal: AbortSignal,
  log: Log,
): Promise<ReceivedFile> {
  function giveUp(reason: string, code: number): never {
    log(reason);
    return fail(`download failed: exit code ${code}`);
  }
  const onError = (error: unknown): never =>
    giveUp(messageOf(error), /certificate/i.test(messageOf(error)) ? CERTIFICATE_FAILURE : NETWORK_FAILURE);

  const response = await fetchSource(source, "GET", signal).catch(onError);
  if (!response) return pretendedFile(destination);
  if (response.statusCode !== 200) {
    response.destroy();
    giveUp(`ERROR ${response.statusCode}: ${response.statusMessage}.`, SERVER_FAILURE);
  }
  const { sent, unpacked } = await receive(response, destination, source).catch(onError);
  verifyChecksum(destination, sent.checksums);
  return source.compression === "gz" ? (unpacked ?? fail("command 'zcat' failed: exit code 1")) : sent;
}

/** It never replaces a file. With a checksum, one that is already right counts as success. */
export function downloadJob(destination: Destination, source: Source): Job {
  const { store, name, checksum } = destination;
  let file: ReceivedFile | undefined;
  let taskLog = noLog;
  return {
    type: "download",
    id: posix.basename(name),
    begin(log) {
      taskLog = log;
      log(`downloading ${source.url} to ${store.pathOf(name)}`);
    },
    async transfer(signal) {
      const existing = store.find(name);
      if (!existing) file = await download(destination, source, signal, taskLog);
      else if (checksum) verifyChecksum(destination, existing.checksums, ", aborting");
      else fail(`refusing to override existing file '${store.pathOf(name)}'`);
    },
    finish() {
      if (file) keep(destination, file);
    },
  };
}
