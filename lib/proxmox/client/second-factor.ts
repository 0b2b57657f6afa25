import type { Environment } from "../../spec/secret";

export interface Ticket {
  readonly ticket: string;
  readonly csrfToken: string;
  readonly issuedAt: number;
}

/** A one-time code. Proxmox takes it once, so all who log in with it share the ticket that it has bought. */
export interface SecondFactor {
  /** The variable that holds it. */
  readonly source: string;
  /** With its type in front, as Proxmox wants it. */
  readonly response: string;
  ticket?: Promise<Ticket>;
}

const inUse = new WeakMap<Environment, Map<string, SecondFactor>>();

/** `account` tells one server's user from another's. `variables` are tried in turn. */
export function findSecondFactor(
  env: Environment,
  variables: readonly string[],
  account: string,
): SecondFactor | undefined {
  const source = variables.find((name) => env[name]?.trim());
  if (source === undefined) return undefined;
  // Authenticator apps show a code in two groups.
  const code = env[source]?.replace(/\s/g, "") ?? "";
  const response = /^[a-z\d]+:/.test(code) ? code : `totp:${code}`;
  const known = inUse.get(env) ?? new Map<string, SecondFactor>();
  const key = `${account} ${response}`;
  const factor = known.get(key) ?? { source, response };
  inUse.set(env, known.set(key, factor));
  return factor;
}
