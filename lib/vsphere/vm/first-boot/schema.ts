import type { LinuxCustomization, WindowsCustomization } from "../../../../constructs/props/vsphere";
import { checkEncoding, normalizeText } from "../../../cloud-init/normalize";
import { parseJson } from "../../../spec/json";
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

export const ignitionSchema = textual((value) => {
  const text = typeof value === "string" ? normalizeText(value) : JSON.stringify(value);
  const problem = checkEncoding(text);
  if (problem) return badText("ignition-invalid", problem);
  const config = parseJson(text);
  if (isObject(config) && "ignition" in config) return text;
  const summary = 'This is not an Ignition config: a JSON object with the key "ignition".';
  return new Mistake({ code: "ignition-invalid", summary, fix: "Compile a Butane file to JSON first." });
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
