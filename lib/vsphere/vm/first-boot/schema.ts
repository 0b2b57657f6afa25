import type { LinuxCustomization, WindowsCustomization } from "../../../../constructs/props/vsphere";
import { checkEncoding, normalizeText } from "../../../cloud-init/normalize";
import { parseJson } from "../../../spec/json";
import { badText } from "../../../kinds/guest/parse/first-boot-schema";
import { textOrTemplate } from "../../../kinds/guest/parse/template-schema";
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
  SECRET_IN_TEXT,
} from "../../../spec/props/schema";
import { badSecret } from "../../../spec/props/secret";
import { line, secret } from "../../../spec/props/values";
import type { SecretRef } from "../../../spec/secret";
import { PLACEHOLDER } from "../../../spec/secret-text";

type SecretProp = "adminPassword" | "productKey" | "domainPassword";

export type WindowsSpec = Omit<WindowsCustomization, SecretProp> & {
  readonly [Prop in SecretProp]?: SecretRef;
};
export type GuestCustomization = LinuxCustomization | WindowsSpec;

export const ignitionSchema = textOrTemplate((value) => {
  const text = typeof value === "string" ? normalizeText(value) : JSON.stringify(value);
  if (typeof value !== "string" && (text.includes('{"$secret":') || text.includes(SECRET_IN_TEXT))) {
    const fix = "Write the config's JSON as Secret.template`…`.";
    return badSecret("Nothing would fill in a Secret within this object.", fix);
  }
  const problem = checkEncoding(text);
  if (problem) return badText("ignition-invalid", problem);
  const config = parseJson(text);
  if (isObject(config) && "ignition" in config) return text;
  const summary = 'This is not an Ignition config: a JSON object with the key "ignition".';
  const hint = text.search(PLACEHOLDER) < 0 ? "" : " Put each Secret within the quotes of a string.";
  const fix = `Compile a Butane file to JSON first.${hint}`;
  return new Mistake({ code: "ignition-invalid", summary, fix });
});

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
    domain: line,
    domainUser: line,
    domainPassword: secret,
    organization: line,
    fullName: line,
    productKey: secret,
    timeZone: numeric(integer(0, 300)),
  }),
});
const neither = fixed<never>((value) => notA('an object whose `os` is "linux" or "windows"', value));

export const customizeSchema: Schema<GuestCustomization> = choose<GuestCustomization>((value) => {
  const os = isObject(value) ? value.os : undefined;
  if (os === "linux") return linux;
  return os === "windows" ? windows : neither;
});
