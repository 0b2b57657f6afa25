import type { ImageSpec } from "../../spec/cluster";
import type { Environment } from "../../spec/secret";
import { apiPath, type ProxmoxClient, ProxmoxError } from "../client";
import { type Downloader, HttpStatusError } from "./download";
import { checksumError, downloadError, imageError } from "./errors";
import { imageFilename, type ImageFormat } from "./name";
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

  const head = await downloader.peek(url).catch((error: unknown) => {
    if (error instanceof HttpStatusError && (error.status === 404 || hasSecretUrl(image)))
      throw downloadError(image, url, error);
    return undefined;
  });
  if (head) {
    return hasSecretUrl(image) || compressionOf(head)
      ? undefined
      : { url, formats: [formatOf(image, head)], isReachableFromHere: true };
  }
  const known = image.format ?? (["qcow2", "raw", "vmdk"] as const).find((each) => name.endsWith(`.${each}`));
  // A cloud ".img" is nearly always qcow2.
  return { url, formats: known ? [known] : ["qcow2", "raw"], isReachableFromHere: false };
}

/**
 * Has the node fetch the image, and returns the file's name. Undefined means that the node cannot, for want of
 * a route or a privilege, but this machine can.
 */
export async function downloadOnNode(
  client: ProxmoxClient,
  image: ImageSpec,
  { node, storage }: { node: string; storage: string },
  { url, formats, isReachableFromHere }: NodeDownload,
): Promise<string | undefined> {
  const path = apiPath`/nodes/${node}/storage/${storage}/download-url`;
  const checksum = image.sha256 && { checksum: image.sha256, "checksum-algorithm": "sha256" };
  const options = { timeoutSeconds: DOWNLOAD_TIMEOUT_SECONDS, secrets: secretParts(image, url) };
  for (const format of formats) {
    const filename = imageFilename(image, format);
    try {
      await client.write("POST", path, { url: url.href, content: "import", filename, ...checksum }, options);
      return filename;
    } catch (error) {
      if (!(error instanceof ProxmoxError) || error.kind !== "failed") throw error;
      const { reason, status, upid } = error;
      const [, actualChecksum] = /checksum mismatch: got '(\w+)'/.exec(reason) ?? [];
      if (actualChecksum) throw checksumError(image, actualChecksum);
      // Another run fetched it meanwhile. A download appears only once it is whole.
      if (reason.includes("refusing to override existing file")) return filename;
      if (format !== formats.at(-1) && reason.includes(`not in ${format} format`)) continue;
      if (isReachableFromHere && (upid || status === 403)) return undefined;
      if (!upid) throw error;
      const problem = `cannot be fetched from here, nor by ${node}: ${reason}`;
      const fix = "Check the URL, and the node's DNS and route to it.";
      throw imageError(image, "image-download", problem, fix);
    }
  }
  return undefined;
}
