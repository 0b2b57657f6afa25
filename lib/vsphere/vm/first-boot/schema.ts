import type { LinuxCustomization, WindowsCustomization } from "../../../../constructs/props/vsphere";
import { checkEncoding, normalizeText } from "../../../cloud-init/normalize";
import { badText } from "../../../kinds/guest/parse/first-boot-schema";
import { isObject } from "../../../spec/declaration";
import {
  choose,
  fixed,
  integer,
  Mistake,
  notA,
  numeric,
  oneOf,
  optional,
  props,
  type Schema,
  textual,
} from "../../../spec/props/schema";
import { line, secret } from "../../../spec/props/values";
import type { SecretRef } from "../../../spec/secret";

export type GuestCustomization =
  | LinuxCustomization
  | (Omit<WindowsCustomization, "adminPassword" | "productKey"> & {
      readonly adminPassword?: SecretRef;
      readonly productKey?: SecretRef;
    });

/** The parser's own message is left out, because it quotes the text, which often holds secrets. */
export const ignitionSchema = textual((value) => {
  const text = typeof value === "string" ? normalizeText(value) : JSON.stringify(value);
  const problem = checkEncoding(text);
  if (problem) return badText("ignition-invalid", problem);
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
