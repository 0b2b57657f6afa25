import { pipeline, Readable } from "node:stream";
import { createGzip } from "node:zlib";
import type { Located } from "../../engine/observed";
import type { ImageSpec } from "../../spec/cluster";
import { MiB } from "../../spec/size";
import { Memo } from "../../spec/memo";
import { fileNameOf } from "../codec/references";
import { storageOf } from "../codec/volume";
import type { ProxmoxConnection } from "../connection";
import { Downloader } from "../images/download";
import { archiveError, imageError } from "../images/errors";
import { LocalFile } from "../images/local-file";
import { sourceName } from "../images/name";
import { fetchOnNode, peekAt } from "../images/node-download";
import { obtain, type OnProgress, save } from "../images/prepare";
import { compressionOf, HEAD_BYTES, strayContent } from "../images/sniff";
import { uploadFile } from "../images/store";
import { unpack } from "../images/unpack";
import { hasSecretUrl, urlOf } from "../images/url";
import { packingByName, storedPacking } from "./name";
import type { ProxmoxFileRules } from "./rules";

type Content = ProxmoxFileRules["content"];

/** Whether a file that starts so has to be unpacked, or packed anew. Throws if it cannot be what is declared. */
export function needsRepacking(content: Content, source: ImageSpec, head: Buffer): boolean {
  const refuse = (what: string, fix: string): Error => imageError(source, "image-format", `is ${what}`, fix);
  const stray = strayContent(head);
  if (stray)
    throw refuse(stray, `Point at ${content === "iso" ? "an ISO image" : "a tar archive"}, packed or not.`);
  const isTar = head.toString("latin1", 257, 262) === "ustar";
  const actual = compressionOf(head) ?? (isTar ? "none" : undefined);
  const stored = storedPacking(content, source);
  if (actual === undefined || actual === stored) return false;
  if (content === "iso" || stored === "gz") return true;
  throw refuse(
    `${actual === "none" ? "not packed" : `packed with ${actual}`}, though its name says otherwise`,
    "Proxmox goes by the extension, so give it the right one.",
  );
}

/** Puts files on storages. Each passes through this machine at most once, however many nodes need it. */
export class Transfers {
  private readonly downloader: Downloader;
  private readonly nodeRoutes = new Memo<{ isReachableFromHere: boolean } | undefined>();
  private readonly local = new Memo<LocalFile>();
  private readonly open: LocalFile[] = [];

  constructor(
    private readonly connection: ProxmoxConnection,
    private readonly content: Content,
  ) {
    this.downloader = new Downloader(connection.options.offline === true);
  }

  async put(source: ImageSpec, { volume, node }: Located, onProgress: OnProgress): Promise<void> {
    const { client, options } = this.connection;
    const target = {
      node,
      storage: storageOf(volume) ?? "",
      content: this.content,
      filename: fileNameOf(volume),
    };
    const url = urlOf(source, options.env);
    const route = url && (await this.nodeRoutes.get(source.key, () => this.nodeRoute(source, url)));
    if (url && route && (await fetchOnNode(client, source, target, { url, ...route }, onProgress))) return;
    const file = await this.local.get(source.key, () => this.prepare(source, url, onProgress));
    await uploadFile(client, source, target, file, onProgress);
  }

  async close(): Promise<void> {
    await this.downloader.close();
    await Promise.all(this.open.splice(0).map((file) => file.close()));
  }

  /** A node writes the URL into its task log, so it is given a Secret only where this machine cannot reach the server. */
  private async nodeRoute(
    source: ImageSpec,
    url: URL,
  ): Promise<{ isReachableFromHere: boolean } | undefined> {
    const { content, downloader } = this;
    if (!downloader.mayContact(url)) return undefined;
    const head = await peekAt(source, url, downloader);
    if (head)
      return needsRepacking(content, source, head) || hasSecretUrl(source)
        ? undefined
        : { isReachableFromHere: true };
    const packing = packingByName(url.pathname) ?? (content === "iso" ? "none" : undefined);
    return packing === storedPacking(content, source) ? { isReachableFromHere: false } : undefined;
  }

  private async prepare(source: ImageSpec, url: URL | undefined, onProgress: OnProgress): Promise<LocalFile> {
    const keep = (file: LocalFile): LocalFile => {
      this.open.push(file);
      return file;
    };
    if (url && !this.downloader.mayContact(url)) return keep(await LocalFile.temporary([Buffer.alloc(MiB)]));
    const published = keep(await obtain(this.downloader, source, url, onProgress));
    const head = await published.read(0, HEAD_BYTES);
    if (!needsRepacking(this.content, source, head)) return published;

    onProgress({ label: `unpacking ${sourceName(source)}`, doneBytes: 0 });
    const compression = compressionOf(head);
    const plain = compression ? unpack(published, compression) : published.chunks();
    // An error on either side surfaces in the iteration, so the callback has nothing to do.
    const chunks = this.content === "iso" ? plain : pipeline(Readable.from(plain), createGzip(), () => {});
    return keep(await save(source, chunks, (reason) => archiveError(source, compression ?? "tar", reason)));
  }
}
