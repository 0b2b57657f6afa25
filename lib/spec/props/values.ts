import { isIP } from "node:net";
import * as z from "zod";
import type { SecretRef } from "../secret";
import { formatSize, GiB, MiB, parseSize } from "../size";
import { isNumberToken, isToken } from "../token";
import {
  deferrable,
  fixed,
  integer,
  matching,
  Mistake,
  notA,
  oneOrMore,
  type Reader,
  type Schema,
  textual,
  trueOrFalse,
} from "./schema";
import { readSecretRef } from "./secret";

/* Values that many props share. */

export const flag = deferrable(trueOrFalse);

const LONGEST_LINE = 1024;

export const oneLine: Reader<string> = (value) => {
  if (typeof value === "string" && value.trim() === "")
    return new Mistake({
      code: "prop-invalid",
      summary: "This is empty.",
      fix: "Write something, or leave it out.",
    });
  const length = typeof value === "string" ? Array.from(value).length : 0;
  if (length <= LONGEST_LINE) return matching(/^\P{Cc}+$/u, "one line of text")(value);
  const summary = `This has ${length} characters, and may have ${LONGEST_LINE}.`;
  return new Mistake({ code: "prop-invalid", summary, fix: "Shorten it." });
};
export const line = textual(oneLine);

export const anyText: Reader<string> = (value) => (typeof value === "string" ? value : notA("text", value));

export const deviceName = matching(
  /^[\w.-]{1,40}$/,
  "a device name",
  'Use up to 40 letters, digits, "_", "-" and ".".',
);

/** `spell` guesses what a bare number meant. */
function size(spell: (amount: number) => string): Reader<number> {
  return (value) => {
    const bytes = typeof value === "string" ? parseSize(value) : undefined;
    if (bytes !== undefined && bytes > 0) return bytes;
    const amount = typeof value === "string" || typeof value === "number" ? Number(value) : Number.NaN;
    if (!(amount > 0 && Number.isFinite(amount))) {
      return notA("a size above zero, in whole bytes", value, 'Write it with a unit, such as "20G".');
    }
    const summary = `The size ${JSON.stringify(value)} has no unit.`;
    const fix = `Write it as a string with one, such as "${amount >= GiB ? formatSize(amount) : spell(amount)}".`;
    return new Mistake({ code: "size-without-unit", summary, fix });
  };
}

export const diskSize = size((amount) => `${amount}G`);

const anyMemorySize = size((amount) => `${amount}${amount < 256 ? "G" : "M"}`);

export const memorySize: Reader<number> = (value) => {
  const bytes = anyMemorySize(value);
  if (bytes instanceof Mistake || bytes % MiB === 0) return bytes;
  return notA("a whole number of MiB", value, `Write "${Math.ceil(bytes / MiB)}M".`);
};

export const macAddress: Reader<string> = (value) => {
  if (typeof value !== "string" || !/^[0-9a-f]{2}(?:[:-][0-9a-f]{2}){5}$/i.test(value)) {
    return notA("a MAC address", value, 'Write six pairs of hex digits, such as "02:00:00:AB:CD:EF".');
  }
  const isMulticast = Number.parseInt(value.slice(0, 2), 16) % 2 === 1;
  if (isMulticast) return notA("a unicast MAC address", value, 'Start it with an even byte, such as "02".');
  return value.toUpperCase().replaceAll("-", ":");
};

type Family = 4 | 6;
const EXAMPLE_CIDRS = { 4: "192.0.2.10/24", 6: "2001:db8::10/64" };
const familyOf = (text: string): number => (text.includes("%") ? 0 : isIP(text));

export function ipAddress(...families: Family[]): Reader<string> {
  const expected = `a bare ${families.map((family) => `IPv${family}`).join(" or ")} address`;
  return (value) =>
    typeof value === "string" && families.some((family) => family === familyOf(value))
      ? value
      : notA(expected, value);
}

export function addressSetting(family: Family, ...modes: string[]): Reader<string> {
  const fix = `Write an address with its prefix length, such as "${EXAMPLE_CIDRS[family]}", or "${modes.join('" or "')}".`;
  return (value) => {
    if (typeof value !== "string") return notA(`an IPv${family} CIDR`, value, fix);
    const [, address = "", prefix] = /^(.+)\/([1-9]\d*)$/.exec(value) ?? [];
    const isCidr = familyOf(address) === family && Number(prefix) <= (family === 4 ? 32 : 128);
    return isCidr || modes.includes(value) ? value : notA(`an IPv${family} CIDR`, value, fix);
  };
}

/** The address in a CIDR. Undefined for `"dhcp"`, `"auto"` and a token. */
export function staticAddress(setting: string | undefined): string | undefined {
  return setting?.includes("/") && !isToken(setting) ? setting.split("/")[0] : undefined;
}

export const secret: Schema<SecretRef> = fixed(readSecretRef);

export type RawValue = string | number | boolean;
export type RawOptions = Readonly<Record<string, RawValue>>;

const rawValue = fixed((value): RawValue | undefined | Mistake => {
  if (value === undefined || typeof value === "string" || typeof value === "boolean") return value;
  if (isNumberToken(value) || (typeof value === "number" && Number.isFinite(value))) return value;
  return isToken(value) ? undefined : notA("text, a number or a boolean", value);
});

export const rawOptions: Schema<RawOptions> = z.record(z.string(), rawValue).transform((options, context) => {
  for (const key of Object.keys(options).filter((each) => !/^[\w.:/[\]-]+$/.test(each))) {
    const { finding } = notA("a key", key, 'Use letters, digits and "_.:/-".');
    if (options[key] !== undefined) context.addIssue({ code: "custom", path: [key], params: { finding } });
  }
  const isKnown = (entry: [string, RawValue | undefined]): entry is [string, RawValue] =>
    entry[1] !== undefined;
  return Object.fromEntries(Object.entries(options).filter(isKnown));
});

export const vmid = integer(100, 999_999_999);
export const nodesSchema = oneOrMore(line);
