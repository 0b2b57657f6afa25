import type { Construct } from "constructs";
import type { IsoImageReference } from "./props/devices";
import { Resource, type ResourceProps } from "./resource";
import type { Secret } from "./secret";

/** A changed source is a new file. The old one stays until `prune`, and for as long as a guest names it. */
export interface FileProps extends Omit<ResourceProps, "adopt"> {
  /**
   * Where to download it. State this or `file`. A `Secret` keeps it out of `cdktf.out`, and may hold a login.
   * When that comes to name another file, change its `version` or `sha256`.
   */
  readonly url?: string | Secret;
  /** A local file to upload. A relative path starts at the working directory. */
  readonly file?: string;
  /** The checksum of the file as published. Unstated: a download is not checked, and every plan reads a local file. */
  readonly sha256?: string;
  /** The storage to keep it on. Unstated: a shared one that takes such files, else `local`, else any. */
  readonly storage?: string;
}

/** The archive that a container's root file system is made from. Proxmox only. Changing it rebuilds no container. */
export class ContainerTemplate extends Resource {
  readonly isContainerTemplate = true;

  constructor(scope: Construct, id: string, props: FileProps) {
    super(scope, id, "container-template", props);
  }
}

/** An ISO image for CD drives. Proxmox only. It may be packed with gz, xz, zst or bz2. */
export class IsoImage extends Resource implements IsoImageReference {
  readonly isIsoImage = true;

  constructor(scope: Construct, id: string, props: FileProps) {
    super(scope, id, "iso-image", props);
  }
}
