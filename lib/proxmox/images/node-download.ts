import type { ImageSpec } from "../../spec/cluster";
import { messageOf } from "../../spec/diagnostic";
import type { Environment } from "../../spec/secret";
import { apiPath, type ProxmoxClient, ProxmoxError } from "../client";
import type { UploadTarget } from "../client/multipart";
import { type Downloader, HttpStatusError } from "./download";
import { checksumError, downloadError, imageError } from "./errors";
import { imageFilename, type ImageFormat, sourceName } from "./name";
import type { OnProgress } from "./prepare";
import { compressionOf, formatOf } from "./sniff";
import { hasSecretUrl, secretParts, urlOf } from "./url";

const DOWNLOAD_TIMEOUT_SECONDS = 4 * 3600;

export interface NodeDownload {
  readonly url: URL;
  /** To try in turn: the node refuses a file that is not what its extension says. */
  readonly formats: readonly ImageFormat[];
  readonly isReachableFromHere: boolean;
}

/**
 * Undefined where the image has to pass through this machine. A node writes the URL into its task log, so it
 * is given a Secret only where this machine cannot reach the server.
 */
export async function planNodeDownload(
  image: ImageSpec,
  downloader: Downloader,
  env: Environment,
): Promise<NodeDownload | undefined> {
  const url = urlOf(image, env);
  if (!url) return undefined;
  const name = url.pathname.toLowerCase();
  // Proxmox unpacks only ISO images.
  if (/\.(?:gz|bz2|xz|zst)$/.test(name) || !downloader.mayContact(url)) return undefined;

  const head = await peekAt(image, url, downloader);
  if (head) {
    return hasSecretUrl(image) || compressionOf(head)
      ? undefined
      : { url, formats: [formatOf(image, head)], isReachableFromHere: true };
  }
  const known = image.format ?? (["qcow2", "raw", "vmdk"] as const).find((each) => name.endsWith(`.${each}`));
  // A cloud ".img" is nearly always qcow2.
  return { url, formats: known ? [known] : ["qcow2", "raw"], isReachableFromHere: false };
}

/** Its first bytes. Undefined if this machine cannot get them, and the node still may. */
export function peekAt(image: ImageSpec, url: URL, downloader: Downloader): Promise<Buffer | undefined> {
  return downloader.peek(url).catch((error: unknown) => {
    if (error instanceof HttpStatusError && (error.status === 404 || hasSecretUrl(image)))
      throw downloadError(image, url, error);
    return undefined;
  });
}

/** Has the node fetch the image, and returns the file's name. Undefined where `fetchOnNode` says no. */
export async function downloadOnNode(
  client: ProxmoxClient,
  image: ImageSpec,
  { node, storage }: { node: string; storage: string },
  plan: NodeDownload,
  onProgress: OnProgress,
): Promise<string | undefined> {
  for (const format of plan.formats) {
    const target = { node, storage, content: "import", filename: imageFilename(image, format) } as const;
    try {
      return (await fetchOnNode(client, image, target, plan, onProgress)) ? target.filename : undefined;
    } catch (error) {
      if (format === plan.formats.at(-1) || !messageOf(error).includes(`not in ${format} format`))
        throw error;
    }
  }
  return undefined;
}

/** False means that the node cannot, for want of a route or a privilege, but this machine can. */
export async function fetchOnNode(
  client: ProxmoxClient,
  image: ImageSpec,
  { node, storage, content, filename }: UploadTarget,
  { url, isReachableFromHere }: Omit<NodeDownload, "formats">,
  onProgress: OnProgress,
): Promise<boolean> {
  const why = hasSecretUrl(image) ? ", which is out of reach from here, so its task log shows the URL" : "";
  onProgress({ label: `${node} is downloading ${sourceName(image)}${why}`, doneBytes: 0 });
  const path = apiPath`/nodes/${node}/storage/${storage}/download-url`;
  const checksum = image.sha256 && { checksum: image.sha256, "checksum-algorithm": "sha256" };
  const options = { timeoutSeconds: DOWNLOAD_TIMEOUT_SECONDS, secrets: secretParts(image, url) };
  try {
    await client.write("POST", path, { url: url.href, content, filename, ...checksum }, options);
    return true;
  } catch (error) {
    if (!(error instanceof ProxmoxError) || error.kind !== "failed") throw error;
    const { reason, status, upid } = error;
    const [, actualChecksum] = /checksum mismatch: got '(\w+)'/.exec(reason) ?? [];
    if (actualChecksum) throw checksumError(image, actualChecksum);
    // Another run fetched it meanwhile. A download appears only once it is whole.
    if (reason.includes("refusing to override existing file")) return true;
    if (isReachableFromHere && (upid || status === 403)) return false;
    if (!upid) throw error;
    const problem = `cannot be fetched from here, nor by ${node}: ${reason}`;
    const fix = "Check the URL, and the node's DNS and route to it.";
    throw imageError(image, "image-download", problem, fix);
  }
}
