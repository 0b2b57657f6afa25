import { parseEndpoint } from "../../http/endpoint";
import type { Service } from "../../http/explain";
import { resolveProxy } from "../../http/proxy";
import { resolveTls, type TlsSettings, type TlsVariables } from "../../http/tls";
import type { ConnectionSpec, Credentials } from "../../spec/cluster";
import { SlotwiseError } from "../../spec/diagnostic";
import { type Environment, resolveSecret } from "../../spec/secret";
import { findSecondFactor, type SecondFactor } from "./second-factor";

export interface PasswordLogin {
  readonly kind: "password";
  readonly username: string;
  readonly password: string;
  readonly secondFactor?: SecondFactor;
}

export type Login =
  | PasswordLogin
  | { readonly kind: "token"; readonly id: string; readonly secret: string }
  | { readonly kind: "ticket"; readonly ticket: string; readonly csrfToken: string };

export interface Settings {
  readonly service: Service;
  /** Ends in `/api2/json`, after the prefix of a reverse proxy if there is one. */
  readonly basePath: string;
  readonly tls: TlsSettings;
  readonly login: Login;
}

const DEFAULT_PORT = 8006;

const TLS_VARIABLES: TlsVariables = {
  caFile: "PROXMOX_VE_CA_FILE",
  fingerprint: "PROXMOX_VE_FINGERPRINT",
  insecure: ["PROXMOX_VE_INSECURE", "PM_TLS_INSECURE"],
};

const OTP_VARIABLES = ["PROXMOX_VE_OTP", "PM_OTP"];

const TOKEN_SHAPE = "user@realm!name=secret";

/** The stack comes first, then the bpg provider's variables, then Telmate's. */
export function resolveSettings(connection: ConnectionSpec, env: Environment): Settings {
  const url = resolveEndpoint(connection, env);
  const tls = resolveTls(connection.tls, env, TLS_VARIABLES);
  const login = connection.credentials ? statedLogin(connection.credentials, env) : environmentLogin(env);
  return {
    service: {
      name: "Proxmox",
      url,
      proxy: resolveProxy(url, env),
      defaultPort: DEFAULT_PORT,
      tlsVariables: TLS_VARIABLES,
    },
    basePath: `${url.pathname.replace(/(?:\/+api2(?:\/json)?)?\/*$/, "")}/api2/json`,
    tls,
    login: login.kind === "password" ? withSecondFactor(login, url, env) : login,
  };
}

function withSecondFactor(login: PasswordLogin, url: URL, env: Environment): Login {
  const { username } = login;
  const isTelmates = username === env.PM_USER?.trim() && username !== env.PROXMOX_VE_USERNAME?.trim();
  const variables = isTelmates ? OTP_VARIABLES.toReversed() : OTP_VARIABLES;
  return { ...login, secondFactor: findSecondFactor(env, variables, `${url.origin} ${username}`) };
}

function resolveEndpoint({ endpoint }: ConnectionSpec, env: Environment): URL {
  const candidates = { endpoint, PROXMOX_VE_ENDPOINT: env.PROXMOX_VE_ENDPOINT, PM_API_URL: env.PM_API_URL };
  for (const [source, text] of Object.entries(candidates)) {
    if (text?.trim()) return parseEndpoint(text, { source, defaultPort: DEFAULT_PORT });
  }
  const summary = "No Proxmox endpoint is set.";
  const fix = `Set PROXMOX_VE_ENDPOINT, such as "https://pve.example.com:${DEFAULT_PORT}", or the cluster's endpoint prop. To try a stack without a cluster, add --simulate.`;
  throw new SlotwiseError({ code: "endpoint-missing", summary, fix });
}

function statedLogin(credentials: Credentials, env: Environment): Login {
  if ("apiToken" in credentials) {
    return tokenLogin(resolveSecret(credentials.apiToken, env), credentials.apiToken.name);
  }
  const password = resolveSecret(credentials.password, env);
  return passwordLogin({ username: credentials.username, password }, "credentials.username");
}

function environmentLogin(env: Environment): Login {
  if (env.PROXMOX_VE_API_TOKEN) return tokenLogin(env.PROXMOX_VE_API_TOKEN, "PROXMOX_VE_API_TOKEN");

  const lacking: string[] = [];
  const pair = (first: string, second: string): [string, string] | undefined => {
    const [one, other] = [env[first], env[second]];
    if (one && other) return [one.trim(), other];
    if (one || other) lacking.push(`${one ? first : second} is set, but ${one ? second : first} is not.`);
    return undefined;
  };
  const byPassword = (user: string, password: string): Login | undefined => {
    const found = pair(user, password);
    return found && passwordLogin({ username: found[0], password: found[1] }, user);
  };

  const ticket = pair("PROXMOX_VE_AUTH_TICKET", "PROXMOX_VE_CSRF_PREVENTION_TOKEN");
  const token = pair("PM_API_TOKEN_ID", "PM_API_TOKEN_SECRET");
  const login =
    (ticket && { kind: "ticket" as const, ticket: ticket[0], csrfToken: ticket[1].trim() }) ??
    byPassword("PROXMOX_VE_USERNAME", "PROXMOX_VE_PASSWORD") ??
    (token && tokenLogin(token.join("="), "PM_API_TOKEN_ID and PM_API_TOKEN_SECRET")) ??
    byPassword("PM_USER", "PM_PASS");
  if (login) return login;
  const summary = lacking.join(" ") || "No Proxmox credentials are set.";
  const fix = `Set PROXMOX_VE_API_TOKEN to '${TOKEN_SHAPE}' (tokens are made under Datacenter > Permissions > API Tokens), or set both PROXMOX_VE_USERNAME and PROXMOX_VE_PASSWORD.`;
  throw new SlotwiseError({ code: "credentials-missing", summary, fix });
}

function tokenLogin(text: string, source: string): Login {
  const token = text.trim().replace(/^PVEAPIToken[= ]/, "");
  const [, id, secret] = /^([^\s"':/]+@[\w.-]+![\w.-]+)=([\w.+/=-]+)$/.exec(token) ?? [];
  if (id && secret) return { kind: "token", id, secret };
  // Nothing of it is quoted, since any part could be the secret.
  throw new SlotwiseError({
    code: "credentials-invalid",
    path: source,
    summary: `The API token ${describeTokenFlaw(token)}.`,
    fix: `Write it as '${TOKEN_SHAPE}'. In a shell, use single quotes, which keep the "!" as it is.`,
  });
}

function describeTokenFlaw(token: string): string {
  if (/["'\\\s]/.test(token)) return "holds a quote, a backslash or a space";
  if (!token.includes("@")) return 'lacks the "user@realm" part';
  if (!token.includes("!")) return 'lacks the "!name" part';
  return /=./.test(token) ? "is not in the form that Proxmox takes" : 'lacks the "=secret" part';
}

function passwordLogin(login: Omit<PasswordLogin, "kind">, source: string): Login {
  if (/^[^\s!]+@[\w.-]+$/.test(login.username)) return { kind: "password", ...login };
  const summary = 'The user name is not of the form "user@realm".';
  const fix = 'Write it like "root@pam" or "deploy@pve". An API token goes in PROXMOX_VE_API_TOKEN instead.';
  throw new SlotwiseError({ code: "credentials-invalid", path: source, summary, fix });
}
