import type { SecretRef } from "../../spec/secret";
import { isSlotwiseError } from "../../spec/diagnostic";
import { parseEndpoint } from "../../http/endpoint";
import type { Expression } from "./json";
import type { NativeContext } from "./provider";

export function endpointUrl(
  { report }: NativeContext,
  endpoint: string,
  defaultPort: number,
): URL | undefined {
  try {
    return parseEndpoint(endpoint, { source: "endpoint", defaultPort });
  } catch (cause) {
    if (!isSlotwiseError(cause)) throw cause;
    for (const { code, summary, fix } of cause.diagnostics)
      report.refuse({ code, prop: "endpoint", summary, fix });
    return undefined;
  }
}

/** Undefined where the provider reads that same variable by itself. */
export function loginPassword(
  { shared, report }: NativeContext,
  password: SecretRef,
  providersVariable: string,
): Expression | undefined {
  if (password.from === "env" && password.name === providersVariable) return undefined;
  return shared.secret(password, "credentials.password", report);
}

/** Whether any certificate is trusted, which is all that either provider can be told. */
export function isInsecure({ cluster, report }: NativeContext): boolean | undefined {
  const { tls = {} } = cluster.connection;
  for (const key of ["ca", "fingerprint"] as const) {
    if (tls[key] === undefined) continue;
    const fix = 'Add the authority to those of the system, or use terraform: "bridge".';
    report.unsupported(`tls.${key}`, "trusts only the system's authorities", fix);
  }
  return tls.insecure;
}
