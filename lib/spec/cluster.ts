import type { SecretRef } from "./secret";
import type { VmSpec } from "../kinds/guest/spec";

export type PlatformName = "proxmox" | "vsphere";
export type TerraformRoute = "bridge" | "telmate" | "vsphere";

export type Credentials =
  /** `user@realm!name=secret`. */
  { readonly apiToken: SecretRef } | { readonly username: string; readonly password: SecretRef };

/** Whatever is unstated comes from the environment, at plan and apply. */
export interface ConnectionSpec {
  readonly endpoint?: string;
  readonly credentials?: Credentials;
  readonly tls?: {
    /** PEM text, or the path of a PEM file. */
    readonly ca?: string;
    readonly fingerprint?: string;
    readonly insecure?: boolean;
  };
  /** vSphere only. */
  readonly datacenter?: string;
}

export interface ImageSpec {
  readonly key: string;
  readonly path: string;
  /** Exactly one of `url` and `file` is set. Even a plain URL may hold a signature, so it is never shown whole. */
  readonly url?: string | SecretRef;
  readonly file?: string;
  /** Lower-case hex, of the file as published. */
  readonly sha256?: string;
  readonly storage?: string;
  /** Of the unpacked image. Unstated: found from the image itself. */
  readonly format?: "qcow2" | "raw" | "vmdk";
}

export interface ClusterSpec {
  readonly platform: PlatformName;
  readonly stack: string;
  /** The whole construct path, for messages. */
  readonly path: string;
  readonly owner: string;
  readonly route: TerraformRoute;
  readonly connection: ConnectionSpec;
  readonly vmidRange?: readonly [first: number, last: number];
  readonly images: readonly ImageSpec[];
  readonly vms: readonly VmSpec[];
  /** The program has an `app.synth()` and ended before it, so what it lacks may only be yet to come. */
  readonly unfinished?: boolean;
}
