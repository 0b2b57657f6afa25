import { Readable } from "node:stream";
import { z } from "zod";
import type { ImageSpec } from "../../spec/cluster";
import { imageIdentities } from "../../spec/image-identity";
import type { Environment } from "../../spec/secret";
import { apiPath, type ProxmoxClient } from "../client";
import type { UploadTarget } from "../client/multipart";
import { Memo } from "../../spec/memo";
import { waitForCopies } from "../cluster/tasks";
import { Downloader } from "./download";
import type { LocalFile } from "./local-file";
import { findImage, imageFilename, sourceName } from "./name";
import { downloadOnNode, type NodeDownload, planNodeDownload } from "./node-download";
import { LocalImages, type OnProgress, sourceKey } from "./prepare";
import { urlOf } from "./url";

interface ImageTarget {
  readonly node: string;
  readonly storage: string;
  /** Every node sees the same files, so one copy serves them all. */
  readonly shared: boolean;
}

export interface StoredImage {
  readonly volid: string;
  /** Of the disk that the image holds, not of its file. */
  readonly sizeBytes: number;
}

const volumeList = z.array(z.object({ volid: z.string() }));
const volumeInfo = z.object({ size: z.coerce.number() });

/** Puts cloud images on storages, as `import` content, for the length of one run. */
export class ImageStore {
  readonly #env: Environment;
  private readonly downloader: Downloader;
  private readonly local: LocalImages;
  private readonly nodeDownloads = new Memo<NodeDownload | undefined>();
  private readonly stored = new Memo<StoredImage>();

  /** With `offline`, only loopback is contacted, and an empty placeholder stands in for any other URL. */
  constructor(
    private readonly client: ProxmoxClient,
    { offline = false, env = {} }: { offline?: boolean; env?: Environment } = {},
  ) {
    this.#env = env;
    this.downloader = new Downloader(offline);
    this.local = new LocalImages(this.downloader);
  }

  /** Of several callers that share one transfer, the first hears its progress. */
  async ensure(stated: ImageSpec, target: ImageTarget, onProgress: OnProgress): Promise<StoredImage> {
    const { node, storage, shared } = target;
    const image = await this.local.withChecksum(stated);
    const key = JSON.stringify([imageIdentities(image)[0], storage, shared || node]);
    return this.stored.get(key, async () => {
      const found = await this.findWhole(image, target);
      const volid = found ?? `${storage}:import/${await this.transfer(image, target, onProgress)}`;
      const path = apiPath`/nodes/${node}/storage/${storage}/content/${volid}`;
      return { volid, sizeBytes: (await this.client.get(path, volumeInfo)).size };
    });
  }

  /** Frees the temporary files. What is on the storages stays, for later runs. */
  async dispose(): Promise<void> {
    await this.downloader.close();
    await this.local.close();
  }

  private async findWhole(image: ImageSpec, target: ImageTarget): Promise<string | undefined> {
    const volid = await this.find(image, target);
    return volid !== undefined && (await waitForCopies(this.client)) ? this.find(image, target) : volid;
  }

  private async find(image: ImageSpec, { node, storage }: ImageTarget): Promise<string | undefined> {
    const path = apiPath`/nodes/${node}/storage/${storage}/content`;
    const volumes = await this.client.get(path, volumeList, { content: "import" });
    const volids = volumes.map(({ volid }) => volid);
    return findImage(image, volids);
  }

  /** Returns the name of the new file. */
  private async transfer(image: ImageSpec, target: ImageTarget, onProgress: OnProgress): Promise<string> {
    const { node, storage } = target;
    const plan = await this.nodeDownloads.get(sourceKey(image), () =>
      planNodeDownload(image, this.downloader, this.#env),
    );
    const fetched = plan && (await downloadOnNode(this.client, image, target, plan, onProgress));
    if (fetched) return fetched;

    const { file, format } = await this.local.disk(image, urlOf(image, this.#env), onProgress);
    const filename = imageFilename(image, format);
    await uploadFile(this.client, image, { node, storage, content: "import", filename }, file, onProgress);
    return filename;
  }
}

export function uploadFile(
  client: ProxmoxClient,
  image: ImageSpec,
  target: UploadTarget,
  file: LocalFile,
  onProgress: OnProgress,
): Promise<void> {
  const label = `uploading ${sourceName(image)} to ${target.storage} on ${target.node}`;
  const { size, sha256 } = file;
  return client.upload(
    target,
    { size, sha256, open: () => Readable.from(file.chunks(), { objectMode: false }) },
    (doneBytes) => onProgress({ label, doneBytes, totalBytes: size }),
  );
}
