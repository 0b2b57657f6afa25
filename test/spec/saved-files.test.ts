import { X509Certificate } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { z } from "zod";
import { readConfig } from "../../lib/cli/files";
import { normalizeText } from "../../lib/cloud-init/normalize";
import { resolveTls } from "../../lib/http/tls";
import { resolveSecret } from "../../lib/spec/secret";
import { selfSigned } from "../http/certificate";
import { temporaryFolder } from "../proxmox/images/samples";

function saved(contents: string | Buffer) {
  const path = join(temporaryFolder(), "saved");
  writeFileSync(path, contents);
  return path;
}

const [one, two] = [selfSigned().cert, selfSigned().cert];
const caOf = (contents) =>
  resolveTls({ ca: saved(contents) }, {}, { caFile: "", fingerprint: "", insecure: [] }).ca;

test.each([
  ["CR line ends", one.replaceAll("\n", "\r"), one],
  ["indented lines", one.replace(/^/gm, "  "), one],
  ["DER, as Windows exports it", new X509Certificate(one).raw, one],
  ["two files with byte-order marks, joined", `\uFEFF${one.trim()}\uFEFF${two}`, one + two],
])("a CA file with %s is read", (_form, contents, pem) => {
  expect(caOf(contents)).toBe(pem);
});

test.each([two.replace(/\n.{8}/, "\n"), two.slice(0, 200)])(
  "a damaged later certificate is named (%#)",
  (bad) => {
    expect(() => caOf(one + bad)).toThrow("certificate 2");
  },
);

test.each(["pass word\n  \n", "\r\npass word\r\n\t"])(
  "blank lines around a secret are left out: %j",
  (text) => {
    expect(resolveSecret({ from: "file", name: saved(text) }, {})).toBe("pass word");
  },
);

test.each([
  ['{\n  "a": "hunter2",\n}', /^(?!.*hunter2).*not valid JSON at line 3/],
  [" \n", /It is empty/],
])("broken JSON says where: %j", (text, message) => {
  expect(() => readConfig(saved(text), z.unknown())).toThrow(message);
});

test("a script with CR line ends gets LF", () => {
  expect(normalizeText("#!/bin/sh\recho hi\r")).toBe("#!/bin/sh\necho hi\n");
});
