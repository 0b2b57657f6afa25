import { expect, test } from "vitest";
import { Lab, Sandbox, stackWith } from "./sandbox";

const withPassword = (cluster: string, name: string, path: string) =>
  `new Vm(${cluster}, "${name}", { template: "debian-12", cloudInit: { password: Secret.fromFile(${path}) } });`;

/** Three VMs on two clusters, the last of which may know the stream by another path. */
const STACK = [
  withPassword("pve", "a", "process.env.STREAM"),
  withPassword("pve", "b", "process.env.STREAM"),
  'const other = new ProxmoxCluster(stack, "other", { defaults: { node: "pve1", storage: "local-lvm" } });',
  withPassword("other", "c", "process.env.ALIAS ?? process.env.STREAM"),
];

const APPLY = "slotwise apply main.ts --yes";

const passwordsSent = ({ simulator }: Lab) =>
  simulator.controls.requests.flatMap(({ params }) => params.cipassword ?? []);

test.each([
  ["a pipe", `echo word | STREAM=/dev/stdin ALIAS=/dev/fd/0 ${APPLY}`],
  ["a here-string", `STREAM=/dev/stdin ${APPLY} <<< word`],
  ["a process substitution", `run() { STREAM=$1 ${APPLY}; }; run <(echo word)`],
  ["a FIFO", `mkfifo fifo; (echo word > fifo; rm fifo) & STREAM=fifo ALIAS=./fifo ${APPLY}`],
])("a secret from %s serves the plan, the apply and every VM", async (_what, line) => {
  const lab = await Lab.start();
  lab.declare(...STACK);
  await lab.shell(line);
  expect(passwordsSent(lab)).toEqual(["word", "word", "word"]);
});

test("so does one that a Node program writes late, to the socket that it gives its child", async () => {
  const lab = await Lab.start();
  lab.declare(...STACK, 'void process.stdin.isTTY; console.log("declared");');
  const { child, sees, ended } = lab.start("apply main.ts --yes", { STREAM: "/dev/stdin" });
  child.stdin.on("error", () => {}).write("wo");
  await sees(/declared/);
  setTimeout(() => child.stdin.end("rd\n"), 1000);
  expect(await ended).toMatchObject({ code: 0 });
  expect(passwordsSent(lab)).toEqual(["word", "word", "word"]);
});

test("two clusters share a token and a CA that come from streams", async () => {
  const lab = await Lab.start({ tls: true });
  lab.write("ca.pem", lab.simulator.certificate.pem);
  const props = 'credentials: { apiToken: Secret.fromFile("/dev/stdin") }, tls: { ca: "/dev/fd/9" }';
  lab.write(
    "main.ts",
    stackWith(`new ProxmoxCluster(stack, "other", { ${props} }); new Vm(pve, "a");`, props),
  );
  expect(await lab.shell(`echo "$PROXMOX_VE_API_TOKEN" | ${APPLY} 9< <(cat ca.pem)`)).toContain(
    "1 to create",
  );
});

test.each(["/dev/stdin", "/dev/fd/63", "fifo"])("the bridge refuses %s in its plan", async (path) => {
  const lab = await Lab.start();
  await lab.shell("mkfifo fifo");
  lab.declare(withPassword("pve", "a", `"${path}"`));
  await lab.succeeds("synth main.ts");
  const { status, message } = JSON.parse(await lab.bridge("plan"));
  expect(status).toBe("failed");
  expect(message).toContain(`${path} is a stream`);
});

test("a native route refuses a stream at synth", async () => {
  const project = new Sandbox();
  const props = 'terraform: "telmate", credentials: { apiToken: Secret.fromFile("/dev/stdin") }';
  project.write("main.ts", stackWith('new Vm(pve, "a");', props));
  expect(await project.fails("synth main.ts")).toContain("cannot read the stream /dev/stdin");
});
