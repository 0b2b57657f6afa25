import { SECRET_IN_TEXT } from "../lib/spec/props/schema";
import type { SecretRef } from "../lib/spec/secret";
import { Attachment } from "./model/attach";

export const SECRET = new Attachment<SecretRef>("secret");

export interface SecretOptions {
  /** A guest's password is written again, and an image is fetched again, whenever this changes. */
  readonly version?: string | number;
}

/** Says where a secret is. The value is read only at plan or apply, and never enters the stack. */
export class Secret {
  /** The value of an environment variable. */
  static fromEnv(name: string, options: SecretOptions = {}): Secret {
    return new Secret("env", name, options);
  }

  /**
   * The one line of a file in UTF-8 or UTF-16, less its line break. A relative path starts at the working
   * directory. `/dev/stdin` and other streams work with the command line, but not through Terraform.
   */
  static fromFile(path: string, options: SecretOptions = {}): Secret {
    return new Secret("file", path, options);
  }

  private constructor(from: SecretRef["from"], name: string, { version }: SecretOptions) {
    SECRET.set(this, { from, name, version: typeof version === "number" ? String(version) : version });
  }

  /** Text that holds this is refused, since the value will never be filled in. */
  toString(): string {
    return SECRET_IN_TEXT;
  }

  toJSON(): string {
    return this.toString();
  }
}
