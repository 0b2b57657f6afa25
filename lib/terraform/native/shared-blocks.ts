import { isAbsolute } from "node:path";
import type { SecretRef } from "../../spec/secret";
import { descriptorOf } from "../../spec/streams";
import { isToken } from "../../spec/token";
import type { ProviderDiagnostics } from "./diagnostics";
import { blockName, type Body, type Expression, expression, quote, unlessEmpty } from "./json";

/** The variables, locals and data sources of one cluster, each made once however many VMs ask for it. */
export class SharedBlocks {
  readonly #variables: Record<string, Body> = {};
  readonly #locals: Record<string, Expression> = {};
  readonly #data: Record<string, Record<string, Body>> = {};
  readonly #tokenIndexes = new Map<string, number>();

  constructor(
    private readonly owner: string,
    private readonly provider: string,
  ) {}

  get blocks(): Body {
    return {
      variable: unlessEmpty(this.#variables),
      locals: unlessEmpty(this.#locals),
      data: unlessEmpty(this.#data),
    };
  }

  /** Gives the address of the data source that looks `name` up. A `variant` tells two of one name apart. */
  lookUp(type: string, name: string | undefined, body: Body = {}, variant: readonly string[] = []): string {
    const label = blockName(this.owner, ...[name ?? "default", ...variant].map((each) => this.#spell(each)));
    (this.#data[type] ??= {})[label] = { ...body, name, provider: this.provider };
    return `data.${type}.${label}`;
  }

  /** Names a value, since cdktf can pass on a plain reference, but not every expression. */
  local(parts: readonly string[], value: Expression): Expression {
    const name = blockName(this.owner, ...parts);
    this.#locals[name] = value;
    return expression(`local.${name}`);
  }

  /** Terraform cannot read the environment, so such a secret comes in as a sensitive variable. */
  secret({ from, name }: SecretRef, prop: string, report: ProviderDiagnostics): Expression {
    if (from === "command") {
      report.unsupported(
        prop,
        "cannot run the command of a Secret",
        'Use Secret.fromEnv, or terraform: "bridge".',
      );
      return expression("null");
    }
    if (from === "file") {
      if (descriptorOf(name) !== undefined) {
        const fix = "Give a plain file, or use Secret.fromEnv.";
        report.unsupported(prop, `runs within Terraform, which cannot read the stream ${name}`, fix);
      } else if (!isAbsolute(name) && !isToken(name)) {
        const fix = "Give an absolute path, or use Secret.fromEnv.";
        report.unsupported(prop, `runs in the stack's own folder, where it would not find ${name}`, fix);
      }
      this.local(["encoding of", this.#spell(name)], encodingGuard(name));
      return expression(`sensitive(chomp(file(${quote(name)})))`);
    }
    const variable = `slotwise_${name}`;
    if (isToken(name))
      report.unsupported(prop, "needs the name of the variable at synth", "State it plainly.");
    else report.differs(prop, `cannot read ${name} itself`, `Export it as TF_VAR_${variable}.`);
    this.#variables[variable] = { type: "string", sensitive: true };
    return expression(`var.${variable}`);
  }

  /** A token's placeholder is numbered by all that the program did before, so it must not reach a name. */
  #spell(name: string): string {
    if (!isToken(name)) return name;
    const index = this.#tokenIndexes.get(name) ?? this.#tokenIndexes.size;
    this.#tokenIndexes.set(name, index);
    return `token ${index}`;
  }
}

/**
 * Terraform's `file` refuses what is not UTF-8, but keeps a byte-order mark, and takes UTF-16 that has none for
 * text with control characters. A local has no way to fail but to ask for a file, whose name is the message.
 */
function encodingGuard(path: string): Expression {
  const isMisread = `can(regex(${quote(String.raw`^\x{FEFF}|[\x00-\x08]`)}, file(${quote(path)})))`;
  const message = quote(`${path} must be saved as UTF-8, without a byte-order mark`);
  return expression(`${isMisread} ? file(${message}) : null`);
}

/** For a secret that ends up in a resource, and not only in the provider block. */
export function storedSecret(
  { shared, report }: { readonly shared: SharedBlocks; readonly report: ProviderDiagnostics },
  secret: SecretRef | undefined,
  prop: string,
): Expression | undefined {
  if (!secret) return undefined;
  report.differs(prop, "keeps this secret in Terraform's state", "Protect the state and saved plans.");
  return shared.secret(secret, prop, report);
}
