import { posix } from "node:path";
import { messageOf } from "../../spec/diagnostic";
import { fail, forbid, reject } from "../errors";
import { startTask, type Call } from "../model/call";
import { CHECKSUM_ALGORITHMS } from "../model/received-file";
import { isFileName } from "../model/volume-name";
import { flag, matching, oneOf, required, text, textUpTo, type Shape } from "../schema/field";
import { keep, verifyChecksum, type Destination } from "../transfer/destination";
import { downloadJob, fetchSource, PRETENDED_BYTES, type Source } from "../transfer/download";
import { route, type Route } from "./route";
import { storeOf } from "./storage";

const FILE: Shape = {
  content: required(oneOf("iso vztmpl import")),
  filename: required(textUpTo(255)),
  checksum: { ...text, requires: "checksum-algorithm" },
  "checksum-algorithm": { ...text, values: CHECKSUM_ALGORITHMS, requires: "checksum" },
};
const SOURCE: Shape = { url: required(matching(/^https?:\/\//)), "verify-certificates": flag };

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
    .replace(/[^\w.-]/g, "_");
  const name = `${content}/${filename}`;
  if (!isFileName(content, name))
    reject("filename", content === "import" ? "invalid filename or wrong extension" : "wrong file extension");
  if (!contents.includes(content)) {
    const refusal = isUpload
      ? `does not support '${content}' content`
      : `is not configured for content-type '${content}'`;
    fail(`storage '${id}' ${refusal}`);
  }
  const value = call.params.get("checksum")?.toLowerCase();
  return {
    store,
    name,
    checksum: value === undefined ? undefined : { algorithm: call.params.text("checksum-algorithm"), value },
  };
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
    {
      type: "imgcopy",
      id: "",
      finish() {
        verifyChecksum(destination, file.checksums);
        keep(destination, file);
      },
    },
  );
}

function checkNetworkAccess({ caller, node }: Call): void {
  const mayAdminister = caller.may("/", "Sys.Audit") && caller.may("/", "Sys.Modify");
  if (!mayAdminister && !caller.may(`/nodes/${node}`, "Sys.AccessNetwork")) forbid();
}

const sourceOf = ({ params }: Call): Source => ({
  url: params.text("url"),
  trustsAnyCertificate: params.get("verify-certificates") === "0",
  compression: params.get("compression"),
});

function downloadUrl(call: Call): string {
  const destination = destinationOf(call);
  checkNetworkAccess(call);
  if (call.params.get("compression") && !destination.name.startsWith("iso/"))
    fail(`decompression not supported for ${call.params.text("content")}`);
  return startTask(call, downloadJob(destination, sourceOf(call)));
}

async function queryUrlMetadata(call: Call): Promise<object> {
  checkNetworkAccess(call);
  const response = await fetchSource(sourceOf(call), "HEAD").catch((error: unknown) =>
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
