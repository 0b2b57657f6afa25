import { type ClusterDeclaration, isObject } from "../spec/declaration";
import type { VmAttribute } from "../kinds/guest/reference";
import { isNumberToken, isTextToken, TOKEN_IN_TEXT } from "../spec/token";

export const BRIDGE_FILE_VERSION = 1;

/** What synth leaves for the bridge's program. It holds references to secrets, and no secret. */
export interface BridgeFile {
  readonly version: number;
  /** Where synth ran, from the stack's folder. Relative paths in props start there. */
  readonly workingDir: string;
  /** From `workingDir`. */
  readonly lockPath: string;
  /** With a `Placeholder` for each token. */
  readonly declaration: ClusterDeclaration;
  /** What the stack reads from its VMs, by the names that Terraform knows them by. */
  readonly outputs: readonly {
    readonly name: string;
    readonly key: string;
    readonly attribute: VmAttribute;
  }[];
  /** Set if the cluster rests on anything that Terraform may have yet to make. */
  readonly late?: {
    /** The inputs that may be unknown at plan, in the groups in which Terraform hands them over. */
    readonly groups: readonly (readonly string[])[];
    /** The keys whose `dependsOn` leads out of the cluster. */
    readonly dependents: readonly string[];
  };
}

/** Terraform hands every input over as a string. This says what the string stands for. */
type InputType = "text" | "number" | "json";

type Placeholder =
  | { readonly $input: string; readonly type: InputType }
  | { readonly $join: readonly (string | { readonly $input: string })[] };

export interface Input {
  readonly name: string;
  readonly type: InputType;
  readonly token: string | number;
}

/** Gives each distinct token a name, in the order in which they are met. */
export class Inputs {
  private readonly byToken = new Map<string | number, Input>();

  get all(): Input[] {
    return [...this.byToken.values()];
  }

  /** A copy with placeholders for the tokens. Other text stays as typed, `${…}` included. */
  extract<Value>(value: Value): Value {
    const json = JSON.stringify(value, (_key, each: unknown) => this.placeholderFor(each) ?? each);
    return JSON.parse(json) as Value;
  }

  private placeholderFor(value: unknown): Placeholder | undefined {
    if (isNumberToken(value)) return this.input(value, "number");
    if (isObject(value) && typeof value.$token === "string") return this.input(value.$token, "json");
    if (!isTextToken(value)) return undefined;
    // Splitting on a pattern with one group puts the tokens at the odd places.
    const parts = value.split(TOKEN_IN_TEXT);
    return {
      $join: parts.map((part, index) => (index % 2 === 0 ? part : this.input(part, "text"))).filter(Boolean),
    };
  }

  private input(token: string | number, type: InputType): { $input: string; type: InputType } {
    const input = this.byToken.get(token) ?? { name: `input${this.byToken.size}`, type, token };
    this.byToken.set(token, input);
    return { $input: input.name, type };
  }
}

export type InputValues = Readonly<Record<string, string | undefined>>;

/** The names of the inputs that have placeholders in this part of a declaration. */
export function inputsIn(value: unknown): string[] {
  if (isObject(value) && typeof value.$input === "string") return [value.$input];
  return typeof value === "object" && value !== null ? Object.values(value).flatMap(inputsIn) : [];
}

/** Undoes `extract`. A prop whose input is null or missing counts as unstated. */
export function fillInputs<Part>(declaration: Part, values: InputValues): Part {
  // The reviver works from the leaves up, so the parts of a `$join` are already filled in.
  const fill = (_key: string, value: unknown): unknown => {
    if (!isObject(value)) return value;
    if (Array.isArray(value.$join)) return value.$join.includes(undefined) ? undefined : value.$join.join("");
    return typeof value.$input === "string" ? decode(values[value.$input], value.type) : value;
  };
  return JSON.parse(JSON.stringify(declaration), fill) as Part;
}

function decode(text: string | undefined, type: unknown): unknown {
  if (text === undefined || type === "text") return text;
  if (type === "json") return JSON.parse(text) ?? undefined;
  return /^-?\d+(?:\.\d+)?$/.test(text) ? Number(text) : text;
}
