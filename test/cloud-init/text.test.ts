import { describe, expect, it } from "vitest";
import { normalizeText } from "../../lib/cloud-init/normalize";
import { parseSshKeys } from "../../lib/cloud-init/ssh-keys";
import { checkUserData, MAX_USER_DATA_BYTES } from "../../lib/cloud-init/user-data";

function blob(...fields: (string | Buffer)[]) {
  const framed = fields.flatMap((field) => [Buffer.from([0, 0, 0, field.length]), Buffer.from(field)]);
  return Buffer.concat(framed).toString("base64");
}

const ED25519 = `ssh-ed25519 ${blob("ssh-ed25519", Buffer.alloc(32, 7))}`;
const RSA = `ssh-rsa ${blob("ssh-rsa", Buffer.from([1, 0, 1]), Buffer.alloc(129, 9))}`;

it("normalizes text saved on Windows", () => {
  expect(normalizeText("\uFEFF#!/bin/sh\r\nls\r\n")).toBe("#!/bin/sh\nls\n");
});

describe("parseSshKeys", () => {
  it("reads an authorized_keys file", () => {
    const restricted = `command="ssh-add -l \\"x\\"",no-pty ${RSA} ci`;
    expect(parseSshKeys(`\uFEFF# team\r\n${ED25519} Zoë's laptop\r\n\r\n  ${restricted}  \r\n`)).toEqual({
      keys: [`${ED25519} Zoë's laptop`, restricted],
    });
  });

  it.each([
    ["-----BEGIN OPENSSH PRIVATE KEY-----\nSECRET\n-----END OPENSSH PRIVATE KEY-----", "private key"],
    ["PuTTY-User-Key-File-3: ssh-ed25519\nPrivate-Lines: 1\nSECRET", "private key"],
    [`/SECRET${"a".repeat(60)}`, "not an OpenSSH public key"],
    ["---- BEGIN SSH2 PUBLIC KEY ----\nAAAA", "RFC 4716"],
    ["-----BEGIN PUBLIC KEY-----\nAAAA", "PEM"],
    ["~/.ssh/id_ed25519.pub", "path of a file"],
    ["C:\\Users\\me\\.ssh\\id_rsa.pub", "path of a file"],
    [Buffer.from(ED25519, "utf16le").toString(), "UTF-16"],
    [ED25519.slice(0, -8), "cut-off"],
    [`${ED25519}!`, "damaged"],
    [RSA.replace("ssh-rsa", "ssh-ed25519"), "holds an ssh-rsa key"],
    [ED25519.replace("25519", "2551"), "unknown key type"],
    [`${ED25519}\nSECRET`, "Line 2 is not"],
    ["# nothing\n", "no SSH key"],
  ])("refuses %j", (text, problem) => {
    const result = parseSshKeys(text);
    expect(result).toMatchObject({ problem: expect.stringContaining(problem) });
    expect(JSON.stringify(result)).not.toContain("SECRET");
  });
});

describe("checkUserData", () => {
  it.each([
    "\uFEFF#cloud-config\r\npackages: [git]\r\n",
    "\n#cloud-config\n",
    "#!/bin/sh\n: {",
    "#include\nhttps://example.com/a",
    "## template: jinja\n#cloud-config\nhostname: {{ v1.local_hostname }}",
    "#cloud-config-archive\n- content: x",
    "#ps1_sysnative\nGet-Date",
    'Content-Type: multipart/mixed; boundary="b"\nMIME-Version: 1.0\n\n--b--',
    "version: v1alpha1\nmachine:\n  type: worker\n---\napiVersion: v1alpha1\nkind: HostnameConfig\n",
    '{"ignition":{"version":"3.4.0"}}',
    "#cloud-config\nruncmd: [a]\nruncmd: [b]",
    '#cloud-config\nruncmd: [\n"a]",\nb # it\'s\n]\nmotd: "one\ntwo"#note',
    "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----",
    "rem  cmd\necho hi",
    "<persist>true</persist>\n<powershell>Get-Date</powershell>",
    "##  template:  jinja\n#ps1\n",
    'From nobody Fri Jan  1 00:00:00 2021\nContent-Type: multipart/mixed; boundary="b"\nMIME-Version: 1.0\n\n--b--',
  ])("accepts %j", (text) => {
    expect(checkUserData(text)).toBeUndefined();
  });

  it.each([
    ["#cloud-config\npassword: SECRET\nusers:\n\t- a", "line 4"],
    ['#cloud-config\na: "SECRET', "not valid YAML"],
    ["#cloud-config\na: 1\n---\nb: 2", "second document"],
    ["#cloud-config\n- git", "must be a YAML mapping"],
    ["packages: [git]", "no first line"],
    ["# cloud-config\npackages: [git]", "no first line"],
    ["machine:\n  a: [", "not valid YAML"],
    ["machine:\n  a: 1\n  a: 2", "line 3"],
    ["Content-Type: text/cloud-config\n\na: 1", "MIME-Version"],
    ["user-data.yaml", "path of a file"],
  ])("refuses %j", (text, problem) => {
    expect(checkUserData(text)?.problem).toContain(problem);
    expect(checkUserData(text)?.problem).not.toContain("SECRET");
  });

  it.each([
    ["#cloud-config\n", (index) => `key${index}: 1\n`],
    ["machine:\n", (index) => `  key${index}: 1\n`],
    ["text\n", () => "\n\n\n{\n"],
  ])("checks many lines after %j in linear time", (start, line) => {
    const text = start + Array.from({ length: 40_000 }, (_, index) => line(index)).join("");
    const before = process.cpuUsage();
    checkUserData(text);
    expect(process.cpuUsage(before).user).toBeLessThan(6e6);
  });

  it("refuses text over the limit", () => {
    expect(checkUserData(`#!${"x".repeat(MAX_USER_DATA_BYTES)}`)?.problem).toContain("limit of 1M");
  });
});
