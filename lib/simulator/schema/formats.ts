import { isIP, isIPv4, isIPv6 } from "node:net";
import { fail } from "../errors";
import { formatted, listOf, type Field } from "./field";
import { parseSize } from "./size";

function format(isValid: (value: string) => boolean, complaint: (value: string) => string): Field {
  return formatted((value) => {
    if (!isValid(value)) fail(complaint(value));
  });
}

export const pattern = (regex: RegExp, complaint: (value: string) => string): Field =>
  format((value) => regex.test(value), complaint);

const notA = (what: string) => (): string => `value does not look like a valid ${what}`;

const DNS_NAME = /^([a-z0-9]([a-z0-9-]*[a-z0-9])?\.)*[a-z0-9]([a-z0-9-]*[a-z0-9])?$/i;
export const VOLUME_ID = /^([a-z][a-z0-9_.-]*[a-z0-9]):(.+)$/i;

function isCidr(value: string, isAddress: (address: string) => boolean, bits: number): boolean {
  const [, address = "", prefix] = /^(.+)\/(\d+)$/.exec(value) ?? [];
  return isAddress(address) && Number(prefix) > 7 && Number(prefix) <= bits;
}

export const vmid: Field = { ...pattern(/^[1-9]\d{2,8}$/, notA("VM ID")), type: "integer" };
export const dnsName = pattern(DNS_NAME, notA("DNS name"));
export const nodeName = pattern(/^[a-z0-9]([a-z0-9-]*[a-z0-9])?$/i, notA("node name"));
export const configId = pattern(/^[a-z][a-z0-9_-]+$/i, (id) => `invalid configuration ID '${id}'`);
export const snapshotName: Field = { ...configId, maxLength: 40 };
export const storageId = pattern(
  /^[a-z][a-z0-9_.-]*[a-z0-9]$/i,
  (id) => `storage ID '${id}' contains illegal characters`,
);
export const poolId = pattern(
  /^[\w.-]+(\/[\w.-]+){0,2}$/,
  (id) =>
    `pool name '${id}' ${id.split("/").length > 3 ? "nested too deeply (max levels = 3)" : "contains invalid characters"}`,
);
export const bridgeId = pattern(/^[\w.-]+$/, (id) => `invalid bridge ID '${id}'`);
export const tagList = listOf(pattern(/^[a-z0-9_][a-z0-9_+.-]*$/i, () => "invalid characters in tag"));
export const urlEncoded = pattern(/^[-%\w.!~*'()]*$/, (value) => `invalid urlencoded string: ${value}`);
export const macAddress = pattern(/^[0-9a-f][02468ace](:[0-9a-f]{2}){5}$/i, notA("unicast MAC address"));
export const diskSize = format((value) => parseSize(value) !== undefined, notA("disk size"));

const unparsableVolume = (value: string): string => `unable to parse volume ID '${value}'`;
export const volumeId = pattern(VOLUME_ID, unparsableVolume);
export const volumeOrPath = format(
  (value) => value.startsWith("/") || VOLUME_ID.test(value),
  unparsableVolume,
);
export const driveFile = format(
  (value) => /^(none$|cdrom$|\/)/.test(value) || VOLUME_ID.test(value),
  unparsableVolume,
);

export const ipv4 = format(isIPv4, notA("IPv4 address"));
export const ipv6 = format(isIPv6, notA("IPv6 address"));
export const ipv4Config = format(
  (value) => ["dhcp", "manual"].includes(value) || isCidr(value, isIPv4, 32),
  notA("ipv4 network configuration"),
);
export const ipv6Config = format(
  (value) => ["auto", "dhcp", "manual"].includes(value) || isCidr(value, isIPv6, 128),
  notA("ipv6 network configuration"),
);
export const addressList = listOf(
  format(
    (value) => isIP(value) !== 0 || DNS_NAME.test(value),
    (value) => `value does not look like a valid address: ${value}`,
  ),
);

/** Percent-decoding that, like Proxmox's, leaves a stray `%` alone. */
export const percentDecode = (value: string): string =>
  value.replace(/(%[0-9a-f]{2})+/gi, (run) => Buffer.from(run.replaceAll("%", ""), "hex").toString());
