import { checkMetaData } from "../../../cloud-init/meta-data";
import { normalizeText, type TextProblem } from "../../../cloud-init/normalize";
import { parseSshKeys } from "../../../cloud-init/ssh-keys";
import { checkUserData } from "../../../cloud-init/user-data";
import type { Code } from "../../../spec/codes";
import {
  fixed,
  matching,
  Mistake,
  notA,
  oneOrMore,
  optional,
  props,
  type Reader,
  type Shape,
  textual,
} from "../../../spec/props/schema";
import { flag, ipAddress, line, secret } from "../../../spec/props/values";
import { isTextToken, isToken } from "../../../spec/token";
import type { CloudInitSpec } from "../spec";
import { textOrTemplate } from "./template-schema";

/* What a guest is told when it first boots. */

export const badText = (code: Code, { problem, fix }: TextProblem): Mistake =>
  new Mistake({ code, summary: problem, fix });

const AS_TEXT = 'Read a file with readFileSync(path, "utf8").';

const keyText = fixed((value) => {
  if (isToken(value)) return isTextToken(value) ? [value] : undefined;
  if (typeof value !== "string") return notA("the text of a public key", value, AS_TEXT);
  const result = parseSshKeys(value);
  return "keys" in result ? result.keys : badText("ssh-key-invalid", result);
});

export const sshKeysSchema = oneOrMore(keyText).transform((texts) => texts && [...new Set(texts.flat())]);

const checkedText =
  (check: (text: string) => TextProblem | undefined): Reader<string> =>
  (value) => {
    if (typeof value !== "string") return notA("text", value, AS_TEXT);
    const problem = check(value);
    return problem ? badText("user-data-invalid", problem) : normalizeText(value);
  };

const userData = textOrTemplate(checkedText(checkUserData));

export const cloudInitSchema = props(
  optional({
    user: line,
    sshKeys: sshKeysSchema,
    password: secret,
    upgrade: flag,
    userData,
    vendorData: userData,
    metaData: textual(checkedText(checkMetaData)),
    slot: fixed(matching(/^\S+$/, 'a slot, such as "scsi30"')),
    storage: line,
  } satisfies Shape<CloudInitSpec>),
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
