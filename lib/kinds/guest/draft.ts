import type { ObservedVm } from "./observed";
import type { Finding } from "../../spec/diagnostic";

/** Props as a stack would state them. Whatever is undefined or empty is not printed. */
export interface DraftProps {
  readonly [prop: string]: DraftValue | undefined;
}

export type DraftValue = string | number | boolean | DraftProps | readonly DraftValue[];

export const isList = (value: DraftValue): value is readonly DraftValue[] => Array.isArray(value);

/** One VM as its platform would declare it, not yet checked. */
export interface Draft {
  readonly props: DraftProps;
  /** Comments for the stack, on what it leaves out. */
  readonly remarks: readonly string[];
  /** What to know before applying it. */
  readonly warnings: readonly Finding[];
}

export type Describe = (vm: ObservedVm) => Draft;

/** A VM on its way into the stack. */
export interface ImportedVm extends Draft {
  readonly key: string;
  readonly vm: ObservedVm;
  /** The props that had to be taken out, and why. */
  readonly unstated: readonly { readonly prop: string; readonly summary: string }[];
}

/** A remark on slots or props that the stack does not state. None if there are none. */
export function leftAlone(what: string, items: readonly string[]): string[] {
  return items.length > 0 ? [`Left alone: ${what} (${items.join(", ")}).`] : [];
}

/** Without undefined values, and without the objects and lists that hold nothing else. */
export function compact(props: DraftProps): DraftProps {
  const entries = Object.entries(props).map(([prop, value]) => [prop, compactValue(value)] as const);
  return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
}

function compactValue(value: DraftValue | undefined): DraftValue | undefined {
  if (typeof value !== "object") return value;
  const rest = isList(value) ? value.map(compactValue).filter((item) => item !== undefined) : compact(value);
  return Object.keys(rest).length > 0 ? rest : undefined;
}

const SECRET = /\$(?:[156y]|2[aby]|argon2\w+)\$|PRIVATE KEY|(?:passw(?:or)?d|secret|token)\s*[:=]\s*\S/i;

/** People keep logins in a VM's notes, and a stack goes into git. */
export function describeNotes(text: string | undefined): { description?: string; remarks: string[] } {
  return text !== undefined && SECRET.test(text)
    ? { remarks: ["Left alone: the description, which may hold a secret."] }
    : { description: text, remarks: [] };
}
