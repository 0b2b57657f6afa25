import { randomBytes } from "node:crypto";
import type { Cluster } from "../model/cluster";
import { printProperties, readProperties, type Properties } from "../schema/property-string";
import { NET } from "../schema/vm-options";

export const DEFAULT_MAC_PREFIX = "BC:24:11";

export const isNicSlot = (key: string): boolean => /^net\d+$/.test(key);
export const parseNic = (value: string): Properties => readProperties(NET, value);

export function randomMac(cluster: Cluster): string {
  const prefix = (cluster.options.mac_prefix ?? DEFAULT_MAC_PREFIX).split(":").filter(Boolean);
  const rest = [...randomBytes(6 - prefix.length)].map((byte) => byte.toString(16).padStart(2, "0"));
  return [...prefix, ...rest].join(":").toUpperCase();
}

/** A NIC without a MAC gets a new one, on updates too. */
export function printNic(cluster: Cluster, { model, macaddr, ...options }: Properties): string {
  return printProperties(`${model}=${macaddr ?? randomMac(cluster)}`, options);
}

export function hasBridge(cluster: Cluster, node: string, { bridge }: Properties): boolean {
  return bridge === undefined || cluster.node(node).bridges.some(({ name }) => name === bridge);
}
