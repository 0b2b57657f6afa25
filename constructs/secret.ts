import { SECRET_IN_TEXT } from "../lib/spec/props/schema";
import { Attachment } from "./model/attach";

/** As it was given. It is checked with the prop that takes it. */
interface SecretSource {
  readonly from: "env" | "file" | "command" | "template";
  readonly name?: string;
  readonly version?: string;
  readonly command?: readonly string[];
  readonly timeout?: string;
  readonly parts?: readonly TemplatePart[];
}

/** `null` stands for what a template cannot hold. */
type TemplatePart = string | { readonly $secret: SecretSource } | null;

export const SECRET = new Attachment<SecretSource>("secret");

export interface SecretOptions {
  /** A password or a template's text is written again, and an image is fetched again, whenever this changes. */
  readonly version?: string | number;
}

export interface SecretCommandOptions extends SecretOptions {
  /** How long the command may take, such as `"90s"` or `"5m"`. Unstated: `"60s"`. */
  readonly timeout?: string;
}

/** User-data, vendor-data or an Ignition config with Secrets in it, from `Secret.template`. */
export interface SecretTemplate {
  readonly isSecretTemplate: true;
}

/** Says where a secret is. The value is read only at plan or apply, and never enters the stack. */
export class Secret {
  /** The value of an environment variable. */
  static fromEnv(name: string, options: SecretOptions = {}): Secret {
    return new Secret({ from: "env", name }, options);
  }

  /**
   * The one line of a file in UTF-8 or UTF-16, less its line break. A relative path starts at the working
   * directory. `/dev/stdin` and other streams work with the command line, but not through Terraform.
   */
  static fromFile(path: string, options: SecretOptions = {}): Secret {
    return new Secret({ from: "file", name: path }, options);
  }

  /**
   * What a program prints, such as `["op", "read", "op://lab/db/password"]`. No shell reads the list. It is run at
   * most once for each run, and only when the value is needed.
   */
  static fromCommand(command: readonly string[], options: SecretCommandOptions = {}): Secret {
    const words = Array.isArray(command) ? Array.from(command, textOf) : [];
    const isText = words.every((word) => word !== null);
    return new Secret({ from: "command", command: isText ? words : [], timeout: options.timeout }, options);
  }

  /**
   * A tagged template for `userData`, `vendorData` and `vsphere.ignition`. Each Secret in it is filled in at apply,
   * and stays text in the YAML or JSON around it. Anything else becomes part of the fixed text.
   */
  static template(
    texts: TemplateStringsArray,
    ...values: readonly (Secret | SecretTemplate | string | number | boolean)[]
  ): SecretTemplate {
    const parts = (Array.isArray(texts) ? texts : [texts]).flatMap((text: unknown, index) => [
      textOf(text),
      ...(index < values.length ? partsOf(values[index]) : []),
    ]);
    return Object.assign(new Secret({ from: "template", parts }, {}), { isSecretTemplate: true } as const);
  }

  private constructor(source: SecretSource, { version }: SecretOptions) {
    SECRET.set(this, { ...source, version: typeof version === "number" ? String(version) : version });
  }

  /** Text that holds this is refused, since the value will never be filled in. */
  toString(): string {
    return SECRET_IN_TEXT;
  }

  toJSON(): string {
    return this.toString();
  }
}

const textOf = (value: unknown): string | null =>
  typeof value === "string" || typeof value === "number" || typeof value === "boolean" ? String(value) : null;

function partsOf(value: unknown): readonly TemplatePart[] {
  const source = SECRET.of(value);
  return source ? (source.parts ?? [{ $secret: source }]) : [textOf(value)];
}
