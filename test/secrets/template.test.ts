import { TerraformVariable } from "cdktf";
import fc from "fast-check";
import { Secret, Vm } from "slotwise";
import { expect, test } from "vitest";
import { parse, parseAllDocuments } from "yaml";
import { collect } from "../../constructs/collect";
import { fillSecrets } from "../../lib/cloud-init/fill-secrets";
import { fillInputs, Inputs } from "../../lib/terraform/bridge-file";
import { cloudInitSchema } from "../../lib/kinds/guest/parse/first-boot-schema";
import { toPlain } from "../../constructs/model/plain";
import { ignitionSchema } from "../../lib/vsphere/vm/first-boot/schema";
import { lab, messagesOf, specFor } from "../constructs/support";
import { nativeProject } from "../terraform/native-support";

const token = Secret.fromEnv("TOKEN");
const vmWith = (cloudInit) => new Vm(lab().pve, "db", { template: "debian-12", cloudInit });
const parsed = (userData) => collect(vmWith({ userData })).clusters[0].resources[0].cloudInit.userData;
const filled = (userData, TOKEN: string) => fillSecrets(parsed(userData), { TOKEN });

test("any value stays text, in each way that YAML has to write one", () => {
  const text = parsed(Secret.template`#cloud-config
plain: ${token} # kept
single: 'it''s ${token}'
double: "a\\t${token}"
flow: [join ${token}, { key: ${token} }]
literal: |
  ${token}
  second

folded: >-
  one
  ${token}
list:
  - |+
    ${token}

  - &same ${token}
  - *same
last: 1
`);
  const holds = (value: string) => {
    expect(parse(fillSecrets(text, { TOKEN: value }), { version: "1.1" })).toEqual({
      plain: value,
      single: `it's ${value}`,
      double: `a\t${value}`,
      flow: [`join ${value}`, { key: value }],
      literal: `${value}\nsecond\n`,
      folded: `one ${value}`,
      list: [`${value}\n\n`, value, value],
      last: 1,
    });
  };
  for (const value of [
    "a: b",
    `"'`,
    "- x",
    "*a",
    "] #",
    "0123",
    "no",
    "  x ",
    "\\",
    "$&",
    "\u0085\u2028",
    "---",
  ])
    holds(value);
  fc.assert(fc.property(fc.string({ minLength: 1 }), holds), { numRuns: 50 });
  expect(fillSecrets(text, { TOKEN: "x" })).toMatch(/^#cloud-config\nplain: "x" # kept\n/);
});

test("several lines are taken only as a whole value", () => {
  const key = Secret.template`#cloud-config\nkey: |\n  ${token}\nnext: 1`;
  expect(parse(filled(key, "a\r\nb: c\n"))).toEqual({ key: "a\nb: c\n", next: 1 });
  expect(() => filled(Secret.template`#cloud-config\nruncmd: [join ${token}]`, "a\nb")).toThrow(
    "TOKEN has more than one line",
  );
});

test("templates nest, and Talos may have several documents", () => {
  const machine = Secret.template`machine:\n  token: ${token}\n`;
  const text = filled(Secret.template`${machine}---\nport: ${6443}\nkey: ${token}`, "a: b");
  expect(parseAllDocuments(text).map((each) => each.toJS())).toEqual([
    { machine: { token: "a: b" } },
    { port: 6443, key: "a: b" },
  ]);
});

test("Ignition stays JSON, and a data URL gets its value encoded", () => {
  const config = Secret.template`{\n\t"ignition": {"version": "3.4.0"},\n\t"hash": "${token}",\n\t"contents": {"source": "data:,k=${token}"}\n}`;
  const text = ignitionSchema.parse(toPlain(config, {}));
  expect(JSON.parse(fillSecrets(text, { TOKEN: 'a"#%\\\nb' }))).toMatchObject({
    hash: 'a"#%\\\nb',
    contents: { source: "data:,k=a%22%23%25%5C%0Ab" },
  });
  expect(ignitionSchema.safeParse(toPlain({ ignition: {}, hash: token }, {})).success).toBe(false);
});

test("where nothing can be quoted, only a plain word is taken", () => {
  const script = Secret.template`#!/bin/sh\njoin '${token}'\n`;
  expect(filled(script, "-K10a::b/c=")).toBe("#!/bin/sh\njoin '-K10a::b/c='\n");
  for (const value of ["a'b", "a b", "$HOME", "a\nb"])
    expect(() => filled(script, value)).toThrow("cannot quote");
  const jinja = Secret.template`## template: jinja\n#cloud-config\nkey: ${token}`;
  expect(filled(jinja, "abc.123")).toMatch(/key: abc.123$/);
  for (const value of ["-", "0123", "no", "a:", "{{x}}"])
    expect(() => filled(jinja, value)).toThrow("cannot quote");
});

test.each([
  [{ userData: Secret.template`#cloud-config\n${token}: 1` }, "line 2 is in a key or a comment"],
  [{ userData: Secret.template`#cloud-config\na: 1\n# ${token}` }, "line 3 is in a key or a comment"],
  [{ userData: Secret.template`#cloud-config\na: [${token}` }, "not valid YAML"],
  [{ vendorData: Secret.template`a: ${token}` }, "no first line that cloud-init knows"],
  [{ userData: Secret.template`#cloud-config\na: ${undefined}` }, "no Secret, text or number"],
  [{ userData: Secret.template`#cloud-config\na: ${`x${String(token)}`}` }, "turned into text"],
  [{ userData: Secret.template`#!/bin/sh\nslotwise_secret_0_00000000 ${token}` }, "keeps for the place"],
  [{ userData: token }, "cannot be the whole text"],
  [{ password: Secret.template`a${token}` }, "only for user-data"],
  [{ password: Secret.fromCommand("op read x") }, "a program and its arguments"],
  [{ password: Secret.fromCommand(["op", token]) }, "a program and its arguments"],
  [{ password: Secret.fromCommand(["op"], { timeout: 5 }) }, "is not a duration"],
])("a mistake is refused at synth: %#", (cloudInit, words) => {
  expect(messagesOf(vmWith(cloudInit))).toEqual([expect.stringContaining(words)]);
});

test("the placeholder, which names seeds, stays as it is", () => {
  const userData = Secret.template`#cloud-config\na: ${token}`;
  expect(specFor({ template: "debian-12", cloudInit: { userData } }).cloudInit.userData).toBe(
    "#cloud-config\na: slotwise_secret_0_e3b0c442",
  );
});

test("the bridge fills in a Terraform token beside a Secret", () => {
  const host = new TerraformVariable(lab().stack, "host", {}).stringValue;
  const plain = toPlain({ userData: Secret.template`#cloud-config\nhost: ${host}\nkey: ${token}` }, {});
  expect(cloudInitSchema.safeParse(plain).success).toBe(true);
  const { userData } = cloudInitSchema.parse(fillInputs(new Inputs().extract(plain), { input0: "cp" }));
  expect(fillSecrets(userData, { TOKEN: "x" })).toBe('#cloud-config\nhost: cp\nkey: "x"');
});

test("the native routes refuse templates and commands", () => {
  const synth = (route, props) => () => nativeProject(route).db({ template: "debian-12", ...props });
  const cloudInit = { userData: Secret.template`#cloud-config\na: ${token}` };
  const ignition = Secret.template`{"ignition": {"version": "3.4.0"}, "a": "${token}"}`;
  expect(synth("vsphere", { cloudInit })).toThrow("values of its Secrets");
  expect(synth("vsphere", { vsphere: { ignition } })).toThrow("values of its Secrets");
  expect(synth("telmate", { cloudInit })).toThrow("cannot hand text");
  expect(synth("telmate", { cloudInit: { password: Secret.fromCommand(["op"]) } })).toThrow(
    "cannot run the command",
  );
});
