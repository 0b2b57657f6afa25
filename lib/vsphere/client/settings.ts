import { parseEndpoint } from "../../http/endpoint";
import type { Service } from "../../http/explain";
import { resolveProxy } from "../../http/proxy";
import { resolveTls, type TlsSettings, type TlsVariables } from "../../http/tls";
import type { ConnectionSpec } from "../../spec/cluster";
import { SlotwiseError } from "../../spec/diagnostic";
import { type Environment, resolveSecret } from "../../spec/secret";

const DEFAULT_PORT = 443;

const TLS_VARIABLES: TlsVariables = {
  caFile: "VSPHERE_CA_FILE",
  fingerprint: "VSPHERE_FINGERPRINT",
  insecure: ["VSPHERE_ALLOW_UNVERIFIED_SSL"],
};

export interface Login {
  readonly userName: string;
  readonly password: string;
}

export interface Settings {
  readonly service: Service;
  readonly tls: TlsSettings;
  readonly login: Login;
}

/** What the stack states outranks the environment. */
export function resolveSettings(connection: ConnectionSpec, env: Environment): Settings {
  const endpoint = connection.endpoint ?? env.VSPHERE_SERVER;
  if (!endpoint) {
    const summary = "No vSphere server is given.";
    const fix = "Set VSPHERE_SERVER, or the cluster's endpoint, to the name of your vCenter.";
    throw new SlotwiseError({ code: "endpoint-missing", summary, fix });
  }
  const source = connection.endpoint === undefined ? "VSPHERE_SERVER" : "endpoint";
  const url = parseEndpoint(endpoint, { source, defaultPort: DEFAULT_PORT });
  return {
    service: {
      name: "vSphere",
      url,
      proxy: resolveProxy(url, env),
      defaultPort: DEFAULT_PORT,
      tlsVariables: TLS_VARIABLES,
    },
    tls: resolveTls(connection.tls, env, TLS_VARIABLES),
    login: resolveLogin(connection, env),
  };
}

function resolveLogin({ credentials }: ConnectionSpec, env: Environment): Login {
  if (credentials && "username" in credentials) {
    return { userName: credentials.username, password: resolveSecret(credentials.password, env) };
  }
  if (credentials) {
    const summary = "vSphere has no API tokens.";
    const fix = "Give a username and a password.";
    throw new SlotwiseError({ code: "credentials-invalid", path: "credentials", summary, fix });
  }
  const { VSPHERE_USER: userName, VSPHERE_PASSWORD: password } = env;
  if (userName && password) return { userName, password };
  throw new SlotwiseError({
    code: "credentials-missing",
    summary: `No vSphere ${userName ? "password" : "user"} is given.`,
    fix: "Set VSPHERE_USER and VSPHERE_PASSWORD, or the cluster's credentials.",
  });
}
