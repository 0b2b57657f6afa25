import {
  checkEncoding,
  checkUserData,
  normalizeText,
  parseSshKeys,
  type TextProblem,
} from "../../../cloud-init/text";
import { isObject } from "../../../spec/declaration";
import { isTextToken, isToken } from "../../../spec/token";
import type { GuestCustomization } from "../spec";
import {
  choose,
  fixed,
  integer,
  matching,
  Mistake,
  notA,
  numeric,
  oneOf,
  oneOrMore,
  optional,
  props,
  type Schema,
  textual,
} from "../../../spec/props/schema";
import { flag, ipAddress, line, secret } from "../../../spec/props/values";

/* What a guest is told when it first boots. */

const refuse = (code: string, { problem, fix }: TextProblem): Mistake =>
  new Mistake({ code, summary: problem, fix });

const AS_TEXT = 'Read a file with readFileSync(path, "utf8").';

/** A fleet shares its keys, so the last text is remembered. */
let lastKeys: { text: string; result: ReturnType<typeof parseSshKeys> } | undefined;

const keyText = fixed((value) => {
  if (isToken(value)) return isTextToken(value) ? [value] : undefined;
  if (typeof value !== "string") return notA("the text of a public key", value, AS_TEXT);
  if (lastKeys?.text !== value) lastKeys = { text: value, result: parseSshKeys(value) };
  return "keys" in lastKeys.result ? lastKeys.result.keys : refuse("ssh-key-invalid", lastKeys.result);
});

const userData = textual((value) => {
  if (typeof value !== "string") return notA("text", value, AS_TEXT);
  const problem = checkUserData(value);
  return problem ? refuse("user-data-invalid", problem) : normalizeText(value);
});

export const cloudInitSchema = props(
  optional({
    user: line,
    sshKeys: oneOrMore(keyText).transform((texts) => texts && [...new Set(texts.flat())]),
    password: secret,
    upgrade: flag,
    userData,
    vendorData: userData,
    storage: line,
  }),
);

const domains = matching(/^(?:[\w.-]+(?: +[\w.-]+)*)?$/, 'a domain, such as "example.com"');

export const dnsSchema = props(
  optional({
    servers: oneOrMore(textual(ipAddress(4, 6))),
    search: oneOrMore(textual(domains)).transform((texts) =>
      texts?.flatMap((text) => text.split(" ").filter(Boolean)),
    ),
  }),
);

/** The parser's own message is left out, because it quotes the text, which often holds secrets. */
export const ignitionSchema = textual((value) => {
  const text = typeof value === "string" ? normalizeText(value) : JSON.stringify(value);
  const problem = checkEncoding(text);
  if (problem) return refuse("ignition-invalid", problem);
  if (isIgnition(text)) return text;
  return new Mistake({
    code: "ignition-invalid",
    summary: 'This is not an Ignition config: a JSON object with the key "ignition".',
    fix: "Compile a Butane file to JSON first.",
  });
});

function isIgnition(text: string): boolean {
  try {
    const config: unknown = JSON.parse(text);
    return isObject(config) && "ignition" in config;
  } catch {
    return false;
  }
}

const linux = props({
  os: fixed(oneOf("linux")),
  ...optional({ hostname: line, domain: line, timeZone: line }),
});
const windows = props({
  os: fixed(oneOf("windows")),
  ...optional({
    hostname: line,
    adminPassword: secret,
    workgroup: line,
    organization: line,
    fullName: line,
    productKey: secret,
    timeZone: numeric(integer(0, 300)),
  }),
});
const neither = fixed<never>((value) => notA('an object whose `os` is "linux" or "windows"', value));

export const customizeSchema: Schema<GuestCustomization> = choose<GuestCustomization>((value) => {
  const os = isObject(value) ? value.os : undefined;
  return os === "linux" ? linux : os === "windows" ? windows : neither;
});
