import type { IncomingMessage } from "node:http";
import { posix } from "node:path";
import { messageOf } from "../../spec/diagnostic";
import { fail, reject } from "../errors";
import { fetchIfLoopback } from "../http/loopback-fetch";
import { startTask, type Call } from "../model/call";
import { CHECKSUM_ALGORITHMS, receiveFile, type ReceivedFile } from "../model/received-file";
import type { Store } from "../model/store";
import { extensionOf, isFileName } from "../model/volume-name";
import { flag, matching, oneOf, required, text, textUpTo, type Shape } from "../schema/field";
import { MIB } from "../schema/size";
import { route, type Route } from "./route";
import { storeOf } from "./storage";

const FILE: Shape = {
  content: required(oneOf("iso vztmpl import")),
  filename: required(textUpTo(255)),
  checksum: { ...text, requires: "checksum-algorithm" },
  "checksum-algorithm": { ...text, values: CHECKSUM_ALGORITHMS, requires: "checksum" },
};
const SOURCE: Shape = { url: required(matching(/^https?:\/\//)), "verify-certificates": flag };

/** The size of a file on another machine, which is never contacted. */
const PRETENDED_BYTES = 64 * MIB;

interface Destination {
  readonly store: Store;
  readonly name: string;
}

/** An upload and a download refuse the same things, in different words. */
function destinationOf(call: Call, isUpload = false): Destination {
  const store = storeOf(call, "Datastore.AllocateTemplate");
  const { id, type, content: contents } = store.storage;
  const content = call.params.text("content");
  if (!store.plugin.holdsFiles)
    fail(`can't upload to storage type '${type}'${isUpload ? "" : ", not a file based storage!"}`);
  const filename = call.params
    .text("filename")
    .replace(/^.*[/\\]/, "")
    .replace(/[^\w.+=-]/g, "_");
  const name = `${content}/${filename}`;
  if (!isFileName(content, name))
    reject("filename", content === "import" ? "invalid filename or wrong extension" : "wrong file extension");
  if (!contents.includes(content)) {
    const refusal = isUpload
      ? `does not support '${content}' content`
      : `is not configured for content-type '${content}'`;
    fail(`storage '${id}' ${refusal}`);
  }
  return { store, name };
}

function verifyChecksum({ params }: Call, checksums: ReceivedFile["checksums"] | undefined): void {
  const expected = params.get("checksum")?.toLowerCase();
  const actual = checksums?.[params.text("checksum-algorithm")];
  if (expected !== undefined && expected !== actual)
    fail(`checksum mismatch: got '${actual ?? ""}' != expect '${expected}'`);
}

/** Replaces any file of that name. */
function keep(call: Call, { store, name }: Destination, file: ReceivedFile): void {
  verifyChecksum(call, file.checksums);
  const { content, format } = store.parse(name);
  if (content === "import" && ["qcow2", "vmdk", "raw"].includes(format) && format !== file.format) {
    fail(`qemu-img: Could not open '${store.pathOf(name)}': Image is not in ${format} format`);
  }
  const old = store.find(name);
  if (old) store.remove(old);
  const { fileSize, checksums } = file;
  const base64 = content === "iso" ? file.bytes?.toString("base64") : undefined;
  store.create({ name, size: content === "import" ? file.size : fileSize, fileSize, checksums, base64 });
}

function assertReachableBySsh({ cluster, node, params }: Call): void {
  if (cluster.isReachable(node)) return;
  const storage = params.text("storage");
  const options = [
    "BatchMode=yes",
    `HostKeyAlias=${node}`,
    `UserKnownHostsFile=/etc/pve/nodes/${node}/ssh_known_hosts`,
    "GlobalKnownHostsFile=none",
  ];
  const ssh = `/usr/bin/ssh ${options.map((option) => `-o '${option}'`).join(" ")} ${cluster.addressOf(node)}`;
  const command = `${ssh} -- /usr/sbin/pvesm status --storage ${storage}`;
  fail(`can't activate storage '${storage}' on node '${node}': command '${command}' failed: exit code 255\n`);
}

/** Its task runs on the node that was contacted, not the one in the path. */
function upload(call: Call): string {
  const destination = destinationOf(call, true);
  assertReachableBySsh(call);
  const file = call.upload ?? fail("missing temporary file name");
  return startTask(
    { ...call, node: call.cluster.contactNode },
    { type: "imgcopy", id: "", finish: () => keep(call, destination, file) },
  );
}

function checkNetworkAccess({ caller, node }: Call): void {
  if (!caller.may("/", "Sys.Audit") || !caller.may("/", "Sys.Modify"))
    caller.needs(`/nodes/${node}`, "Sys.AccessNetwork");
}

function fetchSource(
  { params }: Call,
  method: string,
  signal?: AbortSignal,
): Promise<IncomingMessage | undefined> {
  const rejectUnauthorized = params.get("verify-certificates") !== "0";
  return fetchIfLoopback(params.text("url"), { method, rejectUnauthorized, signal });
}

/** A file that is everything the caller expects. */
function pretendedFile({ params }: Call, name: string): ReceivedFile {
  const extension = extensionOf(name);
  const checksum = params.get("checksum")?.toLowerCase();
  return {
    fileSize: PRETENDED_BYTES,
    size: PRETENDED_BYTES,
    format: extension === "qcow2" || extension === "vmdk" ? extension : "raw",
    checksums: checksum ? { [params.text("checksum-algorithm")]: checksum } : {},
  };
}

async function download(call: Call, name: string, signal: AbortSignal): Promise<ReceivedFile> {
  try {
    const response = await fetchSource(call, "GET", signal);
    if (!response) return pretendedFile(call, name);
    if (response.statusCode === 200)
      return await receiveFile(response, call.params.get("checksum-algorithm"));
    response.destroy();
    return fail(`ERROR ${response.statusCode}: ${response.statusMessage}`);
  } catch (error) {
    return fail(`download failed: ${messageOf(error)}`);
  }
}

function downloadUrl(call: Call): string {
  const destination = destinationOf(call);
  const { store, name } = destination;
  checkNetworkAccess(call);
  if (call.params.get("compression") && !name.startsWith("iso/"))
    fail(`decompression not supported for ${call.params.text("content")}`);

  let file: ReceivedFile | undefined;
  return startTask(call, {
    type: "download",
    id: posix.basename(name),
    async transfer(signal) {
      const existing = store.find(name);
      if (!existing) file = await download(call, name, signal);
      else if (call.params.get("checksum")) verifyChecksum(call, existing.checksums);
      else fail(`refusing to override existing file '${store.pathOf(name)}'`);
    },
    finish() {
      if (file) keep(call, destination, file);
    },
  });
}

async function queryUrlMetadata(call: Call): Promise<object> {
  checkNetworkAccess(call);
  const response = await fetchSource(call, "HEAD").catch((error: unknown) =>
    fail(`invalid server response: '500 ${messageOf(error)}'`),
  );
  const filename = posix.basename(new URL(call.params.text("url")).pathname);
  if (!response) return { filename, size: PRETENDED_BYTES, mimetype: "application/octet-stream" };

  const { statusCode, statusMessage, headers } = response.resume();
  if (statusCode !== 200) fail(`invalid server response: '${statusCode} ${statusMessage}'`);
  return {
    filename,
    size: Number(headers["content-length"]) || undefined,
    mimetype: headers["content-type"],
  };
}

export const fileRoutes: readonly Route[] = [
  route("POST /nodes/{node}/storage/{storage}/upload", FILE, upload),
  route(
    "POST /nodes/{node}/storage/{storage}/download-url",
    { ...FILE, ...SOURCE, compression: text },
    downloadUrl,
  ),
  route("GET /nodes/{node}/query-url-metadata", SOURCE, queryUrlMetadata),
];
