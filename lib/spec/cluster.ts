import type { KindName } from "./codes";
import type { Diagnostic } from "./diagnostic";
import type { SecretRef } from "./secret";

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
  /** On a platform that has several. */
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

/** What the specs of all kinds have. */
export interface ResourceSpec {
  readonly kind: KindName;
  /** The construct's path below its cluster: its identity. */
  readonly key: string;
  /** The whole construct path, for messages. */
  readonly path: string;
  readonly name?: string;
  /** The name at creation when none is stated. */
  readonly defaultName: string;
  /** The key of its fleet. */
  readonly fleet?: string;
  /** Keys in the same cluster that are finished first. */
  readonly after: readonly string[];
  /** Those of them that its props name, and that it is planned in sight of. */
  readonly references?: readonly string[];
  /** Its earlier key. */
  readonly formerly?: string;
  readonly adopt?: boolean;
}

export interface ClusterSpec {
  readonly platform: string;
  readonly stack: string;
  /** The whole construct path, for messages. */
  readonly path: string;
  readonly owner: string;
  /** `"bridge"`, or the name of a native Terraform provider. */
  readonly route: string;
  readonly connection: ConnectionSpec;
  readonly vmidRange?: readonly [first: number, last: number];
  readonly images: readonly ImageSpec[];
  readonly resources: readonly ResourceSpec[];
  /** The program has an `app.synth()` and ended before it, so what it lacks may only be yet to come. */
  readonly unfinished?: boolean;
  /** By key: what this run leaves as it is, whether declared or not, and why. */
  readonly held?: ReadonlyMap<string, Diagnostic>;
}
