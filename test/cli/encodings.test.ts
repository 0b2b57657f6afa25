import { describe, expect, test } from "vitest";
import { Lab, Sandbox, stackWith, vm } from "./sandbox";

const utf16 = (text: string) => Buffer.from(text, "utf16le");
const latin1 = (text: string) => Buffer.from(text, "latin1");

const READABLE = Object.entries({
  "UTF-8 with a BOM": (text: string) => Buffer.from(`\uFEFF${text}`),
  "UTF-16 LE": utf16,
  "UTF-16 BE": (text: string) => utf16(text).swap16(),
  "UTF-16 LE with a BOM": (text: string) => utf16(`\uFEFF${text}`),
  "UTF-16 BE with a BOM": (text: string) => utf16(`\uFEFF${text}`).swap16(),
});

const KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIOMqqnkVzrm0SdG6UOoqKLsabgH5C9okWi0dh2l9GKJl";
const READ = 'require("node:fs").readFileSync("saved.txt", "utf8")';

const withPassword = (secret: string) =>
  `new Vm(pve, "db", { template: "debian-12", cloudInit: { password: ${secret} } });`;

test.each(READABLE)(
  "a password, CA, cdktf.json, saved plan and lock in %s are read rightly",
  async (_name, encode) => {
    const lab = await Lab.start({ tls: true });
    lab.write("ca.pem", encode(lab.simulator.certificate.pem));
    lab.write("password.txt", encode("pässwörd\r\n\r\n"));
    lab.write("cdktf.json", encode('{ "context": { "notes": "Zürich" } }'));
    const db = `new Vm(pve, "db", {
    template: "debian-12", description: app.node.tryGetContext("notes"), cloudInit: { password: Secret.fromFile("password.txt") },
  });`;
    lab.write("main.ts", stackWith(db, 'tls: { ca: "ca.pem" }'));

    await lab.succeeds("plan main.ts --out plan.json");
    lab.write("plan.json", encode(lab.read("plan.json")));
    await lab.succeeds("apply --plan plan.json --yes");
    const { controls } = lab.simulator;
    expect(controls.requests.flatMap(({ params }) => params.cipassword ?? [])).toEqual(["pässwörd"]);
    expect(controls.config(100).description).toContain("Zürich");

    lab.write("slotwise.lock.json", encode(lab.read("slotwise.lock.json")));
    await lab.succeeds("plan main.ts --frozen --detailed-exitcode");
  },
);

test("the comments of a CA file may be in Latin-1", async () => {
  const lab = await Lab.start({ tls: true });
  lab.write("ca.pem", latin1(`# Zürich\n${lab.simulator.certificate.pem}`));
  lab.write("main.ts", stackWith(vm("db"), 'tls: { ca: "ca.pem" }'));
  expect(await lab.succeeds("plan main.ts")).toContain("1 to create");
});

test.each([
  ["Latin-1", latin1("plantéd\n")],
  ["UTF-16 with no BOM, beyond Latin-1", utf16("пароль")],
  ["UTF-32", Buffer.from("\xFF\xFE\0\0p\0\0\0", "latin1")],
  ["UTF-16 with a byte added", Buffer.concat([utf16("\uFEFFplanted"), Buffer.from("\n")])],
  ["UTF-8 with UTF-16 added", Buffer.concat([Buffer.from("plan"), utf16("ted\r\n")])],
])("a password file in %s is refused by name, before any write", async (_name, bytes) => {
  const lab = await Lab.start();
  lab.write("password.txt", bytes);
  lab.declare(withPassword('Secret.fromFile("password.txt")'));
  const message = await lab.fails("apply main.ts --yes");
  expect(message).toMatch(/The file password\.txt .*\s+Save it as UTF-8/);
  expect(message).not.toContain("plant");
  expect(await lab.names()).toEqual([]);
});

test("a password file with a second line is refused by name", async () => {
  const lab = await Lab.start();
  lab.write("password.txt", "password\nlogin: ops\n");
  lab.declare(withPassword('Secret.fromFile("password.txt")'));
  expect(await lab.fails("plan main.ts")).toContain("password.txt has more than one line");
});

test("a password that the shell read from such a file is read rightly, or refused", async () => {
  const lab = await Lab.start();
  lab.declare(withPassword('Secret.fromEnv("PASSWORD")'));
  const apply = "PASSWORD=$(cat password.txt) slotwise apply main.ts --yes";
  lab.write("password.txt", latin1("pässwörd\n"));
  await expect(lab.shell(apply)).rejects.toThrow("variable PASSWORD is not valid UTF-8");
  lab.write("password.txt", "\uFEFFpässwörd\r\n");
  await lab.shell(apply);
  expect(lab.simulator.controls.requests.flatMap(({ params }) => params.cipassword ?? [])).toEqual([
    "pässwörd",
  ]);
});

test.each([
  ["cdktf.json", '{ "context": { "notes": "Zürich" } }', "plan main.ts"],
  ["plan.json", '{ "entry": "zürich.ts" }', "apply --plan plan.json"],
  [
    "slotwise.lock.json",
    '{ "version": 1, "entries": [{"owner":"zürich","project":"1398ab4f6311"}] }',
    "synth main.ts",
  ],
])("%s in Latin-1 is refused by name", async (name, text, command) => {
  const lab = await Lab.start();
  lab.declare(vm("db"));
  lab.write(name, latin1(text));
  expect(await lab.fails(command)).toContain(`${name} is not valid UTF-8 at line 1`);
});

describe("a file that the stack itself reads as UTF-8", () => {
  test.each([
    ["cloudInit.userData", latin1("#cloud-config\nfqdn: zürich\n"), "line 2"],
    ["cloudInit.vendorData", utf16("\uFEFF#cloud-config\n"), "UTF-16"],
    ["cloudInit.sshKeys", latin1(`# Jörg\n${KEY} jörg\n`), "line 2"],
    ["vsphere.ignition", latin1('{ "ignition": {}, "note": "Zürich" }'), "Latin-1"],
  ])("is refused as %s if it is not", async (prop, bytes, words) => {
    const project = new Sandbox();
    const [group, name] = prop.split(".");
    project.write("saved.txt", bytes);
    const cluster = group === "vsphere" ? 'new VsphereCluster(stack, "vc")' : "pve";
    project.declare(`new Vm(${cluster}, "db", { template: "debian-12", ${group}: { ${name}: ${READ} } });`);
    expect(await project.fails("synth main.ts")).toMatch(
      new RegExp(`${prop}: .*${words}.*\\s+Save the file as UTF-8`),
    );
  });

  test("gets a warning as a description, and nothing for a comment line among keys", async () => {
    const project = new Sandbox();
    project.write("saved.txt", latin1(`# Jörg\n${KEY}\n`));
    project.declare(
      `new Vm(pve, "db", { template: "debian-12", description: ${READ}, cloudInit: { sshKeys: ${READ} } });`,
    );
    expect(await project.json("plan main.ts --simulate")).toMatchObject({
      ok: true,
      diagnostics: [{ severity: "warning", code: "text-garbled", prop: "description" }],
    });
  });
});

describe("the stack's own files", () => {
  const STACK = stackWith(vm("db", { description: "Zürich" }));

  test.each([
    ["main.ts", latin1(STACK), "main.ts:6: This file is saved as Latin-1"],
    ["main.ts", utf16(`${STACK}// пароль`), "main.ts:1: This file holds control characters"],
    ["notes.json", latin1('"Zürich"'), "notes.json:1: This file is saved as Latin-1"],
  ])("%s is refused by name if its text would change", async (name, bytes, words) => {
    const project = new Sandbox();
    project.declare('import description from "./notes.json"; new Vm(pve, "db", { description });');
    project.write(name, bytes);
    expect(await project.fails("plan main.ts --simulate")).toContain(words);
  });

  test.each(READABLE)("may be in %s", async (_name, encode) => {
    const project = new Sandbox();
    const body = 'import notes from "./notes.json"; new Vm(pve, "db", { description: `${notes} Genève` });';
    project.write("main.ts", encode(stackWith(body)));
    project.write("notes.json", encode('"Zürich"'));
    expect(await project.succeeds("plan main.ts --simulate")).toContain("Zürich Genève");
  });

  test("may have comments in Latin-1", async () => {
    const project = new Sandbox();
    project.write("main.ts", latin1(stackWith(`/** Zürich */ ${vm("db")} // Zürich`)));
    expect(await project.succeeds("plan main.ts --simulate")).toContain("1 to create");
  });
});

describe("a config for the simulator", () => {
  const CONF = "#Zürich\r\nname: old\r\ncores: 3\r\n";

  test.each(READABLE)("in %s is read rightly", async (_name, encode) => {
    const project = new Sandbox();
    project.write("configs/300.conf", encode(CONF));
    const { child, sees, ended } = project.start("sim --port 0 --load configs --state world.json");
    await sees(/is running|300\.conf/);
    child.kill();
    expect((await ended).code).toBe(0);
    const { config } = JSON.parse(project.read("world.json")).vms.find(({ vmid }) => vmid === 300);
    expect(config).toEqual({ description: "Zürich", name: "old", cores: "3" });
  });

  test("in Latin-1 is refused by name", async () => {
    const project = new Sandbox();
    project.write("configs/300.conf", latin1(CONF));
    const { sees, output } = project.start("sim --port 0 --load configs");
    await sees(/is running|300\.conf/);
    expect(output.stderr).toContain("300.conf is not valid UTF-8 at line 1");
  });
});
