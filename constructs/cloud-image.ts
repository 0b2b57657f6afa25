import { Construct } from "constructs";
import { ClusterModel } from "./model/cluster";
import { IMAGE } from "./model/parts";
import type { Secret } from "./secret";

/** Changing an image rebuilds no VM. New VMs use it, and so does `--rebuild`. */
export interface CloudImageProps {
  /**
   * Where to download it. It may be packed with gz, xz or zst. State this or `file`.
   * A `Secret` keeps it out of `cdktf.out`, and may hold a login. When that comes to name another image, change
   * its `version` or `sha256`.
   */
  readonly url?: string | Secret;
  /** A local file to upload. A relative path starts at the working directory. */
  readonly file?: string;
  /** The checksum of the file as published. Unstated: it is not checked. */
  readonly sha256?: string;
  /** A storage with the `import` content type, to keep it on. Unstated: one that has it. */
  readonly storage?: string;
  /** The format once unpacked. Unstated: found from the image itself. */
  readonly format?: "qcow2" | "raw" | "vmdk";
}

/** A disk image that VMs start from. It is fetched once for each storage that needs it. */
export class CloudImage extends Construct {
  /** Its path below the cluster. */
  readonly key: string;

  constructor(scope: Construct, id: string, props: CloudImageProps) {
    super(scope, id);
    const cluster = ClusterModel.above(this);
    const image = cluster.declare(this, props);
    cluster.images.push(image);
    this.key = IMAGE.set(this, { key: image.key, cluster }).key;
  }
}
