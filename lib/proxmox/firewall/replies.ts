import * as z from "zod";
import type { Values } from "../../kinds/guest/record";
import type { ProxmoxClient } from "../client";
import { type Row, rowOf } from "./rule";

export const DATACENTER = "/cluster/firewall";

/** Every reply of the firewall is flat, but for the `errors` of a rule. */
const valuesReply = z
  .record(z.string(), z.unknown())
  .transform((reply): Values =>
    Object.fromEntries(
      Object.entries(reply).flatMap(([key, value]) =>
        typeof value === "string" || typeof value === "number" ? [[key, String(value)]] : [],
      ),
    ),
  );
const listReply = z.array(valuesReply);

export const readValues = (client: ProxmoxClient, path: string): Promise<Values> =>
  client.get(path, valuesReply);

export const readList = (client: ProxmoxClient, path: string): Promise<Values[]> =>
  client.get(path, listReply);

export interface RuleList {
  readonly rows: readonly Row[];
  /** An empty list has none. */
  readonly digest?: string;
}

export async function readRules(client: ProxmoxClient, path: string): Promise<RuleList> {
  const listed = await readList(client, path);
  return {
    rows: listed.toSorted((a, b) => Number(a.pos) - Number(b.pos)).map(rowOf),
    digest: listed[0]?.digest,
  };
}
