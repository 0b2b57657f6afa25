import { normalize } from "node:path";
import type { Construct } from "constructs";
import type { Container } from "./container";
import { Attachment } from "./model/attach";
import { Resource, type ResourceProps } from "./resource";
import type { Secret } from "./secret";
import type { Vm } from "./vm";

export interface RoleProps extends ResourceProps {
  /** It cannot change. Unstated: the construct's id. */
  readonly name?: string;
  /** All that it has, such as `"VM.Audit"`. */
  readonly privileges: readonly string[];
}

/** A named set of privileges. Proxmox only. It has no field for a record, so the lock alone says that it is ours. */
export class Role extends Resource {
  /** As Proxmox knows it. */
  readonly name: string;

  constructor(scope: Construct, id: string, props: RoleProps) {
    super(scope, id, "role", props);
    this.name = props?.name ?? lastPartOf(this.key);
  }
}

export interface UserProps extends ResourceProps {
  /** With its realm, such as `"ann@pve"`. It cannot change. */
  readonly name: string;
  /**
   * For the realm `pve`. It is written when the user is made, and again when the Secret's `version` changes, which
   * takes a login by password. Unstated: a new user has none, and can only be used through tokens.
   */
  readonly password?: Secret;
  /** Groups that exist. Those that others have put the user in stay. */
  readonly groups?: readonly string[];
  /** `false` locks out the user and all its tokens. Unstated: a new user is enabled. */
  readonly enabled?: boolean;
  /** Such as `"2030-01-31"`, which is midnight UTC, or `"2030-01-31T18:00:00+01:00"`. Unstated: never. */
  readonly expires?: string;
  readonly email?: string;
  readonly firstName?: string;
  readonly lastName?: string;
  /** One line. slotwise's record follows it. */
  readonly comment?: string;
}

/** An account. Proxmox only. */
export class User extends Resource {
  /** With its realm. */
  readonly name: string;

  constructor(scope: Construct, id: string, props: UserProps) {
    super(scope, id, "user", props);
    this.name = props?.name;
  }
}

export interface ApiTokenProps extends ResourceProps {
  /** A `User`, or the name of one that exists. It cannot change. */
  readonly user: User | string;
  /** It cannot change. Unstated: the construct's id. */
  readonly name?: string;
  /**
   * Where `user@realm!name=secret` is written, once, with mode 600. A relative path starts at the project's folder,
   * beside the lock. Keep it out of git. Only a token that is adopted can do without.
   */
  readonly secretFile?: string;
  /** Changing it issues a new secret, and ends the old one. A token that is made without it has version 1. */
  readonly secretVersion?: string | number;
  /** `false` gives it all the rights of its user. Unstated: it has only those that are granted to both. */
  readonly privilegeSeparation?: boolean;
  /** As a `User`'s. Unstated: never. */
  readonly expires?: string;
  /** One line. slotwise's record follows it. */
  readonly comment?: string;
}

/** For each App, the path of the token that has each file. */
const SECRET_FILES = new Attachment<Map<string, string>>("secretFiles");

/** A login for a program. Proxmox only. */
export class ApiToken extends Resource {
  /** `user@realm!name`, which is no secret. */
  readonly tokenId: string;

  constructor(scope: Construct, id: string, props: ApiTokenProps) {
    super(scope, id, "api-token", props);
    const { user, name = lastPartOf(this.key), secretFile } = { ...props };
    this.tokenId = `${typeof user === "string" ? user : user?.name}!${name}`;
    if (typeof secretFile === "string") reserveFile(this, normalize(secretFile));
  }
}

/** Across clusters, where two tokens may have one id, and the file could not tell them apart. */
function reserveFile({ node }: Construct, file: string): void {
  const holders = SECRET_FILES.of(node.root) ?? SECRET_FILES.set(node.root, new Map<string, string>());
  const holder = holders.get(file);
  const mistake = `The secretFile "${file}" is also used by ${holder}. Give each token a file of its own.`;
  if (holder === undefined) holders.set(file, node.path);
  else node.addValidation({ validate: () => [mistake] });
}

/** State one of `user`, `token` and `group`, and one of `path`, `pool`, `storage` and `guest`. */
export interface GrantProps extends ResourceProps {
  /** A `Role`, or the name of one that exists, such as `"PVEAuditor"`. */
  readonly role: Role | string;
  readonly user?: User | string;
  /** An `ApiToken`, or `"user@realm!name"`. */
  readonly token?: ApiToken | string;
  /** A group that exists. */
  readonly group?: string;
  /** Such as `"/"`, `"/vms"` or `"/sdn/zones/localnetwork"`. */
  readonly path?: string;
  readonly pool?: string;
  readonly storage?: string;
  /** A guest of the same cluster. */
  readonly guest?: Vm | Container;
  /** Whether it also holds below its path. Unstated: it does. */
  readonly propagate?: boolean;
}

/**
 * One entry of the access list. Proxmox only. It hides all that its subject inherits from the paths above. It has no
 * field for a record, so the lock alone says that it is ours.
 */
export class Grant extends Resource {
  constructor(scope: Construct, id: string, props: GrantProps) {
    super(scope, id, "grant", props);
  }
}

const lastPartOf = (key: string): string => key.slice(key.lastIndexOf("/") + 1);
